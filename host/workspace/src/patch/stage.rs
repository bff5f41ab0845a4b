//! The tree as it would be after the sections so far.

use std::collections::{BTreeMap, HashMap};
use std::io;

use cap_std::fs::Dir;
use toolcell_catalog::internal::text::size;
use toolcell_patch::Refusal;

use super::disk::{self, Content, folders_above};
use super::journal::Journal;
use super::{links, read_only_file};
use crate::root::{NOT_REGULAR, quoted};
use crate::tools::Job;

pub(super) const MAX_FILE: u64 = 32 << 20;
/// The most bytes that a patch, or all patches of an atomic plan, may have to restore.
pub(super) const MAX_UNDO_BYTES: u64 = 128 << 20;
/// The most bytes that a patch's sections may go through. Each goes through its whole file, even if an earlier one did.
const MAX_PROCESSED: u64 = 2 * MAX_UNDO_BYTES;
const MAX_DEPTH: usize = 100;

pub(super) struct Stage<'a> {
    root: &'a Dir,
    files: BTreeMap<String, Staged>,
    undo_bytes: u64,
    processed_bytes: u64,
}

/// A path's content before and after the patch. `None` means no file, though there may be a folder.
struct Staged {
    before: Option<Content>,
    after: Option<Content>,
}

impl<'a> Stage<'a> {
    pub fn new(root: &'a Dir, undo_bytes: u64) -> Self {
        Self { root, files: BTreeMap::new(), undo_bytes, processed_bytes: 0 }
    }

    /// Removes a file from the staged tree, and returns its content.
    pub fn take(&mut self, path: &str) -> Result<Content, Refusal> {
        let missing =
            || Refusal::new("missing", "there is no such file. Paths are relative to the workspace");
        let content = self.staged(path)?.after.take().ok_or_else(missing)?;
        self.processed_bytes += content.bytes.len() as u64;
        if self.processed_bytes > MAX_PROCESSED {
            return Err(Refusal::new("too_large", "it has too many sections. Put a file's hunks into one"));
        }
        Ok(content)
    }

    pub fn put(&mut self, path: &str, content: Content) -> Result<(), Refusal> {
        let Staged { before, after } = self.staged(path)?;
        let changes_read_only =
            before.as_ref().is_some_and(|it| it.is_read_only() && it.bytes != content.bytes);
        match after.replace(content) {
            Some(_) => Err(Refusal::new("exists", "it already exists. Update it, or delete it first")),
            None if changes_read_only => Err(read_only_file()),
            None => Ok(()),
        }
    }

    fn staged(&mut self, path: &str) -> Result<&mut Staged, Refusal> {
        let before = if self.files.contains_key(path) { None } else { self.load(path)? };
        Ok(self.files.entry(path.to_owned()).or_insert(Staged { after: before.clone(), before }))
    }

    fn load(&mut self, path: &str) -> Result<Option<Content>, Refusal> {
        if folders_above(path).count() > MAX_DEPTH {
            return Err(Refusal::new("bad_path", format!("it lies more than {MAX_DEPTH} folders deep")));
        }
        let metadata = match disk::probe(self.root, path).map_err(unreadable)? {
            Some((metadata, _)) if metadata.is_symlink() => {
                let why = "it is, or passes through, a symbolic link. Name the real file, if that is in the workspace";
                return Err(Refusal::new("bad_path", why));
            }
            Some((metadata, true)) if metadata.is_file() => metadata,
            Some((metadata, true)) if !metadata.is_dir() => {
                return Err(Refusal::new("not_text", NOT_REGULAR));
            }
            _ => return Ok(None),
        };
        self.undo_bytes += metadata.len();
        if metadata.len() > MAX_FILE {
            let why =
                format!("it is too large, at {}. The limit is {}", size(metadata.len()), size(MAX_FILE));
            return Err(Refusal::new("too_large", why));
        }
        if self.undo_bytes > MAX_UNDO_BYTES {
            let why = format!(
                "more than {} would have to be kept for undoing. Change less at once",
                size(MAX_UNDO_BYTES)
            );
            return Err(Refusal::new("too_large", why));
        }
        disk::read(self.root, path, &metadata).map(Some).map_err(unreadable)
    }

    /// Fails if a new file clashes with a folder. That is known only at the end, since git adds `a` before it deletes
    /// `a/b`.
    pub fn check_folders(&self) -> Result<(), (String, Refusal)> {
        let mut new = self.files.iter().filter(|(_, file)| file.before.is_none() && file.after.is_some());
        new.try_for_each(|(path, _)| self.check_room(path).map_err(|refusal| (path.clone(), refusal)))
    }

    fn check_room(&self, path: &str) -> Result<(), Refusal> {
        let staged = |path: &str| self.files.get(path);
        let is_replaced =
            folders_above(path).any(|above| staged(above).is_some_and(|it| it.before.is_some()));
        let will_be_a_file =
            folders_above(path).find(|above| staged(above).is_some_and(|it| it.after.is_some()));
        let why = match (will_be_a_file, disk::probe(self.root, path).map_err(unreadable)?) {
            (Some(above), _) => format!("{} is a file, so nothing can be in it", quoted(above)),
            (_, Some((_, false))) if !is_replaced => "part of its path is a file, and no folder".to_owned(),
            (_, Some((_, true))) if !self.is_emptied(path).map_err(unreadable)? => {
                "it is a folder".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Refusal::new("exists", why))
    }

    /// Whether the patch deletes all that is in a folder, which then goes too.
    fn is_emptied(&self, folder: &str) -> io::Result<bool> {
        let inside = format!("{folder}/");
        if !self.files.range(inside.clone()..).next().is_some_and(|(path, _)| path.starts_with(&inside)) {
            return Ok(false);
        }
        for entry in self.root.read_dir(folder)? {
            let entry = entry?;
            let path = format!("{inside}{}", entry.file_name().to_string_lossy());
            let is_deleted = self.files.get(&path).is_some_and(|file| file.after.is_none());
            if !if entry.file_type()?.is_dir() { self.is_emptied(&path)? } else { is_deleted } {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Marks the updated files whose other hard links are to change with them.
    pub fn keep_links(&mut self, job: &Job) -> Result<(), (String, Refusal)> {
        let mut updates = Vec::from_iter(self.files.iter_mut().filter_map(|(path, file)| {
            Some((path, file.before.as_mut()?, file.after.as_mut()?))
                .filter(|(_, before, after)| before != after)
        }));
        let writable = links::all_writable(job, updates.iter().filter_map(|(_, before, _)| before.like));
        let mut new_bytes = HashMap::new();
        for (path, before, after) in &mut updates {
            let id = before.like.map(|like| like.id).filter(|id| writable.contains(id));
            let Some(id) = id.filter(|_| id == after.like.map(|like| like.id)) else { continue };
            if let Some((other, bytes)) = new_bytes.insert(id, (*path, after.bytes.clone()))
                && bytes != after.bytes
            {
                let why =
                    format!("it is a hard link to {}. Put both files' hunks under one name", quoted(other));
                return Err(((*path).clone(), Refusal::new("hard_link", why)));
            }
            (before.keeps_links, after.keeps_links) = (true, true);
        }
        Ok(())
    }

    /// Writes the changes, deletions last where possible, so that a moved file is never only in memory. The error has
    /// the path that failed.
    pub fn write(self, journal: &mut Journal) -> Result<(), (String, io::Error)> {
        let is_new = |path: &str| self.files.get(path).is_some_and(|file| file.after.is_some());
        let has_new_inside = |path: &str| {
            let inside = format!("{path}/");
            self.files.range(inside.clone()..).next().is_some_and(|(next, _)| next.starts_with(&inside))
        };
        let mut changes = Vec::from_iter(self.files.iter().filter(|(_, file)| file.before != file.after));
        changes.sort_by_cached_key(|(path, file)| match file.after {
            None if folders_above(path).any(is_new) || has_new_inside(path) => 0,
            Some(_) => 1,
            None => 2,
        });
        for (path, Staged { before, after }) in changes {
            let written = match (before.clone(), after) {
                (before, Some(after)) => journal.write(self.root, path, after, before),
                (Some(before), None) => {
                    // A folder that cannot be removed may stay.
                    journal.delete(self.root, path, before).map(|()| _ = journal.prune(self.root, path))
                }
                (None, None) => Ok(()),
            };
            written.map_err(|error| (path.clone(), error))?;
        }
        Ok(())
    }
}

fn unreadable(error: io::Error) -> Refusal {
    Refusal::new("unreadable", format!("it cannot be read: {error}"))
}
