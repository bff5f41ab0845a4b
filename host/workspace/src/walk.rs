//! Lists the files under a path in a stable order, as git would see them.
//!
//! The `ignore` crate's own walker opens by ordinary paths. It would follow a `.gitignore` that is a link out of the
//! workspace, and wait for ever on one that is a FIFO.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, OpenOptions};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Serialize;
use toolcell_catalog::Result;
use toolcell_catalog::internal::text::size;

use crate::glob::Glob;
use crate::root::{failure, open_regular};
use crate::tools::Job;

/// The files that hold ignore rules. Of two rules for a path, that of the later file wins.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
const ALWAYS_SKIPPED: [&str; 5] = [".git", ".hg", ".jj", ".svn", crate::patch::journal::JOURNAL];
const MAX_IGNORE_FILE: u64 = 256 << 10;
/// The deepest level that is walked, since each level holds a file descriptor.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) struct Walk<'a> {
    job: &'a Job<'a>,
    glob: Option<Glob>,
    /// The open folders, from the workspace down to the one that is being listed.
    levels: Vec<Level>,
    /// No folder is entered once there are this many levels.
    last_level: u64,
    /// The folders that could not be entered and the ignore files that were not applied, until they are yielded.
    skipped: VecDeque<Skipped>,
    /// Whether the path that was asked for is a file.
    pub is_one_file: bool,
}

struct Level {
    dir: Arc<Dir>,
    path: PathBuf,
    ignored: Gitignore,
    /// The entries that are left, in reverse order, so that `pop` takes the next.
    entries: Vec<(OsString, EntryType)>,
}

pub(crate) struct Entry {
    dir: Arc<Dir>,
    name: OsString,
    pub path: String,
    pub r#type: EntryType,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EntryType {
    File,
    Folder,
    Link,
}

/// A file or folder that could not be searched, or an ignore file that was not applied.
#[derive(Serialize)]
pub(crate) struct Skipped {
    pub path: String,
    pub reason: String,
    /// Whether only ignore rules were skipped, which leaves no file unsearched.
    #[serde(skip)]
    pub is_ignore_file: bool,
}

impl Skipped {
    pub fn unsearched(path: String, reason: String) -> Self {
        Self { path, reason, is_ignore_file: false }
    }
}

impl<'a> Walk<'a> {
    /// Starts a walk at `path`, which is walked even if it is ignored.
    pub fn new(job: &'a Job<'a>, path: Option<&str>, glob: Option<&str>) -> Result<Self> {
        let path = path.unwrap_or_default();
        let real = job.root.resolve(path)?;
        let glob = glob.filter(|glob| !glob.is_empty()).map(|glob| Glob::new(glob, &real)).transpose()?;
        let is_one_file = !job.root.dir.is_dir(Path::new(".").join(&real));
        let mut walk = Self {
            job,
            glob,
            levels: Vec::new(),
            last_level: u64::MAX,
            skipped: VecDeque::new(),
            is_one_file,
        };
        walk.descend_to(&real).map_err(|error| failure(path, &error))?;
        Ok(walk)
    }

    /// Limits the walk's depth: with 1, it yields only the folder's own entries. Call this before taking the first
    /// entry.
    pub fn limit_depth(&mut self, depth: u64) {
        self.last_level = (self.levels.len() as u64 - 1).saturating_add(depth);
    }

    /// The next file, folder or link. A folder comes before what is in it. The walk ends early if its job stops.
    pub fn next_of_any_type(&mut self) -> Option<Result<Entry, Skipped>> {
        loop {
            if let Some(skipped) = self.skipped.pop_front() {
                return Some(Err(skipped));
            }
            let level = self.levels.last_mut()?;
            let Some((name, r#type)) = level.entries.pop() else {
                self.job.check_running().ok()?;
                self.levels.pop();
                continue;
            };
            let dir = level.dir.clone();
            let path = level.path.join(&name);
            let is_dir = r#type == EntryType::Folder;
            if ALWAYS_SKIPPED.iter().any(|skipped| name == *skipped) || self.is_left_out(&path, is_dir) {
                continue;
            }
            let shown = path.to_string_lossy().into_owned();
            let is_selected = self.glob.as_ref().is_none_or(|glob| glob.selects(&path, is_dir));
            if is_dir
                && (self.levels.len() as u64) < self.last_level
                && let Err(error) = self.enter(&dir, &name, path)
            {
                self.skipped.push_back(Skipped::unsearched(shown.clone(), error.to_string()));
            }
            if is_selected {
                return Some(Ok(Entry { dir, name, path: shown, r#type }));
            }
        }
    }

    fn descend_to(&mut self, real: &Path) -> io::Result<()> {
        let file = real.file_name().filter(|_| self.is_one_file);
        let folder = real.parent().filter(|_| self.is_one_file).unwrap_or(real);
        for path in Vec::from_iter(folder.ancestors().take(MAX_DEPTH)).into_iter().rev() {
            let dir = Arc::new(self.job.root.dir.open_dir(Path::new(".").join(path))?);
            let (ignored, entries) = match file {
                Some(name) => (
                    Gitignore::empty(),
                    Vec::from_iter((path == folder).then(|| (name.into(), EntryType::File))),
                ),
                None => (
                    rules(&dir, path, |_| true, &mut self.skipped),
                    if path == folder { list(&dir)? } else { Vec::new() },
                ),
            };
            self.levels.push(Level { dir, path: path.to_owned(), ignored, entries });
        }
        file.map_or(Ok(()), |_| open_regular(&self.job.root.dir, real).map(drop))
    }

    fn is_left_out(&self, path: &Path, is_dir: bool) -> bool {
        let with_rules = self.levels.iter().rev().filter(|level| !level.ignored.is_empty());
        let mut verdicts = with_rules
            .map(|level| level.ignored.matched(path.strip_prefix(&level.path).unwrap_or(path), is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
            || self.job.root.globs.hidden.names(path, is_dir)
            || self.glob.as_ref().is_some_and(|glob| glob.prunes(path, is_dir))
    }

    fn enter(&mut self, parent: &Dir, name: &OsString, path: PathBuf) -> io::Result<()> {
        if self.levels.len() >= MAX_DEPTH {
            return Err(io::Error::other(format!("it lies more than {MAX_DEPTH} folders deep")));
        }
        let dir = parent.open_dir_nofollow(name)?;
        let entries = list(&dir)?;
        let ignored =
            rules(&dir, &path, |first| entries.iter().any(|(name, _)| name == first), &mut self.skipped);
        self.levels.push(Level { dir: dir.into(), path, ignored, entries });
        Ok(())
    }
}

/// Iterating yields only the files.
impl Iterator for Walk<'_> {
    type Item = Result<Entry, Skipped>;

    fn next(&mut self) -> Option<Self::Item> {
        std::iter::from_fn(|| self.next_of_any_type())
            .find(|next| !next.as_ref().is_ok_and(|entry| entry.r#type != EntryType::File))
    }
}

impl Entry {
    /// The size in bytes, if the entry is a file.
    pub fn size(&self) -> Option<u64> {
        self.dir.symlink_metadata(&self.name).ok().filter(|it| it.is_file()).map(|it| it.len())
    }

    pub fn open(&self) -> io::Result<File> {
        self.dir
            .open_with(&self.name, OpenOptions::new().read(true).nonblock(true).follow(FollowSymlinks::No))
    }
}

/// A folder's regular files, folders and links, in reverse order of their names.
fn list(dir: &Dir) -> io::Result<Vec<(OsString, EntryType)>> {
    let mut entries = Vec::new();
    for entry in dir.entries()? {
        let entry = entry?;
        let mut kind = entry.file_type()?;
        // Some file systems do not say what an entry is.
        if !kind.is_file() && !kind.is_dir() && !kind.is_symlink() {
            kind = entry.metadata()?.file_type();
        }
        let r#type = match kind {
            _ if kind.is_file() => EntryType::File,
            _ if kind.is_dir() => EntryType::Folder,
            _ if kind.is_symlink() => EntryType::Link,
            _ => continue,
        };
        entries.push((entry.file_name(), r#type));
    }
    entries.sort_unstable_by(|(a, _), (b, _)| b.cmp(a));
    Ok(entries)
}

/// Reads a folder's ignore rules. A rule that cannot be read is left out, which only widens the search. A file that is too
/// large is added to `skipped`.
fn rules(dir: &Dir, folder: &Path, has: impl Fn(&str) -> bool, skipped: &mut VecDeque<Skipped>) -> Gitignore {
    let mut builder = None;
    for path in IGNORE_FILES.iter().filter(|path| path.split('/').next().is_some_and(&has)) {
        let mut bytes = Vec::new();
        let read = match open_regular(dir, Path::new(path)) {
            Ok((file, ..=MAX_IGNORE_FILE)) => file.take(MAX_IGNORE_FILE).read_to_end(&mut bytes),
            Ok(_) => {
                skipped.push_back(Skipped {
                    path: folder.join(path).to_string_lossy().into_owned(),
                    reason: format!(
                        "its ignore rules are not applied, since it is over {}",
                        size(MAX_IGNORE_FILE)
                    ),
                    is_ignore_file: true,
                });
                continue;
            }
            Err(_) => continue,
        };
        let builder = builder.get_or_insert_with(|| GitignoreBuilder::new("."));
        for line in
            String::from_utf8_lossy(&bytes[..read.unwrap_or(0)]).trim_start_matches('\u{feff}').lines()
        {
            let _ = builder.add_line(None, line);
        }
    }
    builder.and_then(|builder| builder.build().ok()).unwrap_or_else(Gitignore::empty)
}
