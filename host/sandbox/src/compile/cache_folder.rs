//! A folder of cached native code: private to the user, and pruned by least recent use.
//!
//! What is kept here runs unchecked. So a file is opened only if nobody else can write to it or to the folder.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Clone, Debug)]
pub(super) struct CacheFolder {
    pub path: PathBuf,
    /// The extension of the cache's files. Other files in the folder are left alone.
    extension: &'static str,
}

impl CacheFolder {
    pub fn open(path: PathBuf, extension: &'static str) -> io::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path)?;
        if is_private(&path.metadata()?) {
            return Ok(Self { path, extension });
        }
        Err(io::Error::other("other users can write to it. Make it your own, with mode 700."))
    }

    pub fn path_of(&self, stem: &str) -> PathBuf {
        self.path.join(format!("{stem}.{}", self.extension))
    }

    /// Writes a file whole, or not at all.
    pub fn write<'a>(&self, stem: &str, parts: impl IntoIterator<Item = &'a [u8]>) -> io::Result<()> {
        // With this suffix, what a crash leaves behind is pruned like any entry.
        let suffix = format!(".{}", self.extension);
        let mut file = io::BufWriter::new(tempfile::Builder::new().suffix(&suffix).tempfile_in(&self.path)?);
        parts.into_iter().try_for_each(|part| file.write_all(part))?;
        file.into_inner()?.persist(self.path_of(stem))?;
        Ok(())
    }

    /// Returns the cache's files with their sizes, the most recently used first.
    pub fn files(&self) -> io::Result<Vec<(PathBuf, u64)>> {
        let mut files = Vec::new();
        for path in fs::read_dir(&self.path)?.flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|extension| extension == self.extension)
                && let Ok(metadata) = path.metadata()
            {
                files.push((metadata.modified()?, path, metadata.len()));
            }
        }
        files.sort();
        Ok(files.into_iter().rev().map(|(_, path, size)| (path, size)).collect())
    }

    /// Deletes the least recently used files, until the rest are within both limits.
    pub fn prune(&self, max_size: u64, max_files: usize) -> io::Result<()> {
        let mut total = 0;
        for (position, (path, size)) in self.files()?.into_iter().enumerate() {
            total += size;
            if total > max_size || position >= max_files {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// Opens a file of a cache if it can be trusted, and returns it with its size.
pub(super) fn open_trusted(path: &Path) -> Option<(File, u64)> {
    let file = File::open(path).ok()?;
    let size = file.metadata().ok().filter(is_private)?.len();
    Some((file, size))
}

/// Records that a file was used. The time only orders files for pruning, and a read-only cache is still of use.
pub(super) fn mark_used(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Outside Unix, a user's cache folder is private by its inherited permissions.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[cfg(unix)]
    #[test]
    fn what_others_can_write_is_not_trusted() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let cache = CacheFolder::open(folder.path().to_owned(), "code").unwrap();
        cache.write("a", [&b"code"[..]]).unwrap();
        assert!(open_trusted(&cache.path_of("a")).is_some());
        fs::set_permissions(cache.path_of("a"), PermissionsExt::from_mode(0o666)).unwrap();
        assert!(open_trusted(&cache.path_of("a")).is_none());

        fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        assert!(CacheFolder::open(folder.path().to_owned(), "code").is_err());
    }

    #[test]
    fn pruning_keeps_the_recently_used_and_what_is_not_ours() {
        for (max_size, max_files) in [(150, 10), (1000, 1)] {
            let folder = tempfile::tempdir().unwrap();
            let cache = CacheFolder::open(folder.path().to_owned(), "code").unwrap();
            fs::write(folder.path().join("notes.txt"), [0; 1000]).unwrap();
            for (stem, age) in [("used", 200), ("unused", 100)] {
                cache.write(stem, [&[0; 100][..]]).unwrap();
                let file = File::options().append(true).open(cache.path_of(stem)).unwrap();
                file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
            }
            mark_used(&open_trusted(&cache.path_of("used")).unwrap().0);
            cache.prune(max_size, max_files).unwrap();
            assert_eq!(cache.files().unwrap(), [(cache.path_of("used"), 100)]);
            assert!(folder.path().join("notes.txt").exists());
        }
    }
}
