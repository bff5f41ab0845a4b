//! SQLite's locks, which must not outlive the instance that holds them.
//!
//! WASI has no file locks, so SQLite locks `a.db` by making the folder `a.db.lock`. A guest that is stopped would leave
//! that behind. So the host also holds the system's lock on `a.db`, which ends even with a killed process, and a lock
//! folder without it is stale.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_primitives::fs::{self, DirOptions, OpenOptions};

const HEADER: &[u8] = b"SQLite format 3\0";

/// A lock folder that an instance holds. Dropping this removes the folder, and then ends the system's lock.
pub(super) struct SqliteLock {
    parent: Arc<File>,
    path: PathBuf,
    pub database: Arc<File>,
}

impl SqliteLock {
    /// Makes a folder, or takes over a stale one. Returns `None`, and does nothing, if the path is no database's lock.
    pub fn take(parent: &Arc<File>, path: &Path) -> io::Result<Option<Self>> {
        let Some(database) = open_database(parent, &path.with_extension("")) else { return Ok(None) };
        match database.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(io::ErrorKind::AlreadyExists.into()),
            // Where the file system has no locks, only the folder tells.
            Err(TryLockError::Error(_)) => return Ok(None),
        }
        let _ = fs::remove_dir(parent, path);
        fs::create_dir(parent, path, &DirOptions::new())?;
        Ok(Some(Self { parent: parent.clone(), path: path.to_owned(), database: Arc::new(database) }))
    }

    pub fn is_at(&self, parent: &Arc<File>, path: &Path) -> bool {
        Arc::ptr_eq(&self.parent, parent) && self.path == path
    }
}

impl Drop for SqliteLock {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.parent, &self.path);
    }
}

/// Opens a file if it is a database. A new one is empty, or has zeros in place of its header until its first commit.
fn open_database(parent: &File, path: &Path) -> Option<File> {
    let file = fs::open(parent, path, OpenOptions::new().read(true).write(true).nonblock(true)).ok()?;
    let mut start = Vec::new();
    file.metadata().ok().filter(|it| it.is_file())?;
    (&file).take(HEADER.len() as u64).read_to_end(&mut start).ok()?;
    (start == HEADER || start.iter().all(|byte| *byte == 0)).then_some(file)
}
