//! Changes files and folders, and remembers how to undo each step: in memory, and on the disk in case the host is
//! killed.

mod log;
mod recovery;

use std::io::{self, ErrorKind};

use cap_std::fs::Dir;

pub(crate) use self::log::JOURNAL;
use self::log::Log;
pub(crate) use self::recovery::{is_needed as needs_recovery, recover};
use super::disk::{self, Attributes, Content, folders_above, locate};
use crate::root::quoted;

#[derive(Default)]
pub(crate) struct Journal {
    steps: Vec<Step>,
    /// The journal's copy on the disk, or `None` until the first step.
    log: Option<Log>,
}

struct Step {
    path: String,
    was: PriorState,
    /// The SHA-256 of what the step writes, if it writes a file.
    written: Option<String>,
}

/// What was at a path before a step.
enum PriorState {
    File(Content),
    NoFile,
    Folder(Attributes),
    NoFolder,
}

impl Journal {
    /// The bytes of memory that the steps hold.
    pub fn size(&self) -> u64 {
        let content_size =
            |was: &PriorState| if let PriorState::File(content) = was { content.bytes.len() } else { 0 };
        self.steps
            .iter()
            .map(|step| (size_of::<Step>() + step.path.len() + content_size(&step.was)) as u64)
            .sum()
    }

    /// How many steps have been taken.
    pub fn steps(&self) -> usize {
        self.steps.len()
    }

    pub(super) fn write(
        &mut self,
        root: &Dir,
        path: &str,
        new: &Content,
        old: Option<Content>,
    ) -> io::Result<()> {
        for folder in folders_above(path) {
            if disk::probe(root, folder)?.is_none() {
                self.take_step(root, folder, PriorState::NoFolder, None, || {
                    make_folder(root, folder).map(drop)
                })?;
            }
        }
        self.take_step(root, path, old.map_or(PriorState::NoFile, PriorState::File), Some(new), || {
            disk::write(root, path, new)
        })
    }

    pub(super) fn delete(&mut self, root: &Dir, path: &str, old: Content) -> io::Result<()> {
        let remove = || locate(root, path).and_then(|(dir, name)| dir.remove_file(name));
        self.take_step(root, path, PriorState::File(old), None, remove)
    }

    /// Removes the folders above a path that are now empty, as git does.
    pub(super) fn prune(&mut self, root: &Dir, path: &str) -> io::Result<()> {
        for folder in folders_above(path).rev() {
            let (dir, name) = locate(root, folder)?;
            if dir.read_dir(name)?.next().is_some() {
                break;
            }
            let was = PriorState::Folder(Attributes::of(&dir.symlink_metadata(name)?));
            self.take_step(root, folder, was, None, || dir.remove_dir(name))?;
        }
        Ok(())
    }

    /// Takes one step. The step is logged first, so the log is never behind the files.
    fn take_step(
        &mut self,
        root: &Dir,
        path: &str,
        was: PriorState,
        new: Option<&Content>,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let written = new.map(|content| toolcell_catalog::Digest::of(&*content.bytes).to_string());
        let step = Step { path: path.to_owned(), was, written };
        let log = self.log(root)?;
        if let Err(error) = log.append(&step).and_then(|()| change()) {
            if let Some(log) = &mut self.log {
                log.truncate(self.steps.len())?;
            }
            return Err(error);
        }
        log.touch();
        self.steps.push(step);
        Ok(())
    }

    fn log(&mut self, root: &Dir) -> io::Result<&mut Log> {
        match &mut self.log {
            Some(log) => Ok(log),
            unmade => Ok(unmade.insert(Log::create(root, &self.steps)?)),
        }
    }

    /// Notes that the files are still the plan's, whatever its command has done to them.
    pub fn touch(&self) {
        if let Some(log) = &self.log {
            log.touch();
        }
    }

    /// Writes the log again if a command has deleted or changed it, as `git clean` would. Removes a log that a command
    /// has made.
    pub fn repair_log(&mut self, root: &Dir) -> io::Result<()> {
        if self.log.take_if(|log| !log.is_intact(root)).is_some() {
            self.log(root)?;
        } else if self.log.is_none() && needs_recovery(root) {
            log::remove(root)?;
        }
        self.touch();
        Ok(())
    }

    /// Keeps all the changes. After an error they can still be undone.
    pub fn commit(&mut self, root: &Dir) -> io::Result<()> {
        if self.log.is_some() {
            log::remove(root)?;
        }
        *self = Self::default();
        Ok(())
    }

    /// Undoes all but the first `kept` steps, as far as possible. The error names what could not be restored. The steps
    /// then stay in the log, which has the only copy of the old contents, so the next use tries again.
    pub fn undo(&mut self, root: &Dir, kept: usize) -> Result<(), String> {
        let undo =
            |Step { path, was, .. }: &Step| restore(root, path, was).err().map(|error| (path.clone(), error));
        report(&Vec::from_iter(self.steps[kept..].iter().rev().filter_map(undo)))?;
        self.steps.truncate(kept);
        let logged = match &mut self.log {
            Some(log) if kept > 0 => log.truncate(kept),
            _ => self.commit(root),
        };
        logged.or_else(|error| report(&[(JOURNAL.to_owned(), error)]))
    }
}

fn report(failures: &[(String, io::Error)]) -> Result<(), String> {
    if failures.is_empty() {
        return Ok(());
    }
    let some =
        Vec::from_iter(failures.iter().take(10).map(|(path, error)| format!("{}: {error}", quoted(path))));
    Err(format!("{} changes could not be undone, so check these files: {}", failures.len(), some.join("; ")))
}

/// Creates a folder. Returns false if something already has its name.
fn make_folder(root: &Dir, path: &str) -> io::Result<bool> {
    match locate(root, path).and_then(|(dir, name)| dir.create_dir(name)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|()| true),
    }
}

/// Puts back what was at a path, allowing for whatever a command has changed since.
fn restore(root: &Dir, path: &str, was: &PriorState) -> io::Result<()> {
    let make_folders = || folders_above(path).try_for_each(|folder| make_folder(root, folder).map(drop));
    let removed = match was {
        PriorState::File(content) => return make_folders().and_then(|()| disk::write(root, path, content)),
        PriorState::Folder(attributes) => {
            let is_made = make_folders().and_then(|()| make_folder(root, path))?;
            return if is_made { attributes.give_to_folder(root, path) } else { Ok(()) };
        }
        PriorState::NoFile => locate(root, path).and_then(|(dir, name)| dir.remove_file(name)),
        PriorState::NoFolder => locate(root, path).and_then(|(dir, name)| dir.remove_dir(name)),
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => Ok(()),
        removed => removed,
    }
}
