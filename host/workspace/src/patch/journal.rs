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
    /// None until the first step.
    log: Option<Log>,
}

struct Step {
    path: String,
    was: Was,
    /// The SHA-256 of what the step writes, if it writes a file.
    written: Option<String>,
}

/// What was at a path before a step.
enum Was {
    File(Content),
    NoFile,
    Folder(Attributes),
    NoFolder,
}

impl Journal {
    /// The bytes that it holds.
    pub fn size(&self) -> u64 {
        let held = |was: &Was| if let Was::File(content) = was { content.bytes.len() } else { 0 };
        self.steps.iter().map(|step| (size_of::<Step>() + step.path.len() + held(&step.was)) as u64).sum()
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
                self.take(root, folder, Was::NoFolder, None, || make_folder(root, folder).map(drop))?;
            }
        }
        self.take(root, path, old.map_or(Was::NoFile, Was::File), Some(new), || disk::write(root, path, new))
    }

    pub(super) fn delete(&mut self, root: &Dir, path: &str, old: Content) -> io::Result<()> {
        let remove = || locate(root, path).and_then(|(dir, name)| dir.remove_file(name));
        self.take(root, path, Was::File(old), None, remove)
    }

    /// Removes the folders above a path that are now empty, as git does.
    pub(super) fn prune(&mut self, root: &Dir, path: &str) -> io::Result<()> {
        for folder in folders_above(path).rev() {
            let (dir, name) = locate(root, folder)?;
            if dir.read_dir(name)?.next().is_some() {
                break;
            }
            let was = Was::Folder(Attributes::of(&dir.symlink_metadata(name)?));
            self.take(root, folder, was, None, || dir.remove_dir(name))?;
        }
        Ok(())
    }

    /// The step is logged before it is taken, so the log is never behind the files.
    fn take(
        &mut self,
        root: &Dir,
        path: &str,
        was: Was,
        new: Option<&Content>,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let written = new.map(|content| toolcell_catalog::Digest::of(&*content.bytes).to_string());
        let (step, log) = (Step { path: path.to_owned(), was, written }, self.log(root)?);
        if let Err(error) = log.append(&step).and_then(|()| change()) {
            let taken = self.steps.len();
            return self.log.iter_mut().try_for_each(|log| log.truncate(taken)).and(Err(error));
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
        self.log.iter().for_each(Log::touch);
    }

    /// Writes the log anew if a command has deleted or changed it, as `git clean` would, and removes one that a
    /// command has made.
    pub fn mend(&mut self, root: &Dir) -> io::Result<()> {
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

    /// Takes back all but the first `kept` steps, as far as it can. The error names what it could not restore. The
    /// steps then stay in the log, which has the only copy of the old contents, so the next use tries again.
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

/// False if something has its name.
fn make_folder(root: &Dir, path: &str) -> io::Result<bool> {
    match locate(root, path).and_then(|(dir, name)| dir.create_dir(name)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|()| true),
    }
}

/// A command may have changed anything since.
fn restore(root: &Dir, path: &str, was: &Was) -> io::Result<()> {
    let make_folders = || folders_above(path).try_for_each(|folder| make_folder(root, folder).map(drop));
    let removed = match was {
        Was::File(content) => return make_folders().and_then(|()| disk::write(root, path, content)),
        Was::Folder(attributes) => {
            let is_made = make_folders().and_then(|()| make_folder(root, path))?;
            return if is_made { attributes.give_to_folder(root, path) } else { Ok(()) };
        }
        Was::NoFile => locate(root, path).and_then(|(dir, name)| dir.remove_file(name)),
        Was::NoFolder => locate(root, path).and_then(|(dir, name)| dir.remove_dir(name)),
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => Ok(()),
        removed => removed,
    }
}
