//! SQLite's locks, which must not outlive the instance that holds them.
//!
//! WASI has no file locks, so SQLite locks `a.db` by making the folder `a.db.lock`. A guest that is stopped would leave
//! that behind. So the host also holds the system's lock on `a.db`, which ends even with a killed process, and a lock
//! folder of the host's without it is stale.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_primitives::fs::{self, DirOptions, FollowSymlinks, Metadata, OpenOptions};

const HEADER: &[u8] = b"SQLite format 3\0";
/// An empty file is taken for a new database only under such a name.
const EXTENSIONS: [&str; 4] = ["db", "db3", "sqlite", "sqlite3"];
/// The sticky bit marks the lock folders that go with a lock of the system.
#[cfg(unix)]
const MARK: u32 = 0o1000;
/// Another program may hold a folder without that mark, unless it is this old.
const FOREIGN_LOCK_LIFETIME: Duration = Duration::from_secs(600);

/// A lock that an instance holds. Dropping this removes the folder, and then ends the system's lock.
pub(super) struct SqliteLock {
    parent: Arc<File>,
    folder: PathBuf,
    has_folder: bool,
    pub file: Arc<File>,
}

impl SqliteLock {
    /// Makes a folder whose name ends in `.lock`, or takes over a stale one. Returns the lock, if it is of a file.
    pub fn create_folder(parent: Arc<File>, folder: PathBuf) -> io::Result<Option<Self>> {
        let Some(file) = lock_file(&parent, &folder.with_extension(""))? else {
            return fs::create_dir(&parent, &folder, &DirOptions::new()).map(|()| None);
        };
        let mut lock = Self { parent, folder, has_folder: false, file: Arc::new(file) };
        if let Some(existing) = lock.stat(&lock.folder) {
            if !lock.is_of_database() || !is_stale(&existing) {
                return Err(ErrorKind::AlreadyExists.into());
            }
            fs::remove_dir(&lock.parent, &lock.folder).map_err(|_| ErrorKind::AlreadyExists)?;
        }
        // An older SQLite takes even its own lock folder for another writer's, and then would not roll the journal back.
        if !lock.has_journal() {
            let mut options = DirOptions::new();
            #[cfg(unix)]
            fs::DirBuilderExt::mode(&mut options, 0o777 | MARK);
            fs::create_dir(&lock.parent, &lock.folder, &options)?;
            lock.has_folder = true;
        }
        Ok(Some(lock))
    }

    /// Whether the guest has ended this lock by removing a folder, perhaps under another spelling of its path.
    pub fn is_ended_by(&self, parent: &Arc<File>, folder: &Path) -> bool {
        match self.has_folder {
            true => self.stat(&self.folder).is_none(),
            false => Arc::ptr_eq(&self.parent, parent) && self.folder == folder,
        }
    }

    fn stat(&self, path: &Path) -> Option<Metadata> {
        fs::stat(&self.parent, path, FollowSymlinks::No).ok()
    }

    fn has_journal(&self) -> bool {
        let mut journal = self.folder.with_extension("").into_os_string();
        journal.push("-journal");
        self.stat(journal.as_ref()).is_some()
    }

    /// Other programs make such folders too, and those are left alone.
    fn is_of_database(&self) -> bool {
        let (mut file, mut start) = (&*self.file, Vec::new());
        let is_read =
            file.rewind().and_then(|()| file.take(HEADER.len() as u64).read_to_end(&mut start)).is_ok();
        let has_name = self
            .folder
            .with_extension("")
            .extension()
            .is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known));
        start == HEADER || (is_read && start.is_empty() && has_name) || self.has_journal()
    }
}

impl Drop for SqliteLock {
    fn drop(&mut self) {
        if self.has_folder && self.is_of_database() {
            let _ = fs::remove_dir(&self.parent, &self.folder);
        }
    }
}

/// Takes the system's lock on a file. Returns `None` if there is no file to write, or its file system has no locks.
fn lock_file(parent: &File, path: &Path) -> io::Result<Option<File>> {
    use ErrorKind::{IsADirectory, NotFound, PermissionDenied};
    let file = match fs::open(parent, path, OpenOptions::new().read(true).write(true).nonblock(true)) {
        Err(error) if matches!(error.kind(), NotFound | IsADirectory | PermissionDenied) => return Ok(None),
        opened => opened?,
    };
    match file.try_lock() {
        Ok(()) => Ok(file.metadata()?.is_file().then_some(file)),
        Err(TryLockError::WouldBlock) => Err(ErrorKind::AlreadyExists.into()),
        Err(TryLockError::Error(_)) => Ok(None),
    }
}

fn is_stale(folder: &Metadata) -> bool {
    #[cfg(unix)]
    if fs::MetadataExt::mode(folder) & MARK != 0 {
        return true;
    }
    let age = folder.modified().ok().and_then(|time| time.into_std().elapsed().ok());
    age.is_some_and(|age| age > FOREIGN_LOCK_LIFETIME)
}
