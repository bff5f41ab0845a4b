//! The resource `replacement`. A guest has one at a time, so the handle itself carries nothing.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use cap_std::fs::{Dir, Metadata};
use tokio::task::spawn_blocking;
use toolcell_catalog::text::size;
use toolcell_replace::{Flush, is_same_file};
use wasmtime::component::Resource;
use wasmtime::format_err;

use super::folders::{HostReplacement, Refusal, Replacement};
use crate::state::State;

const LOCK_RETRY: Duration = Duration::from_millis(5);

type Answer<T> = wasmtime::Result<Result<T, Refusal>>;

/// A replacement that is open and not yet committed.
pub(super) struct Pending {
    parent: Dir,
    name: OsString,
    /// None for a new file.
    original: Option<LockedFile>,
    content: Vec<u8>,
}

/// The system's lock holds off other scopes and processes that were granted the same folder.
struct LockedFile(File);

impl Pending {
    /// None if another replacement has the file. Blocks on the file system.
    fn try_open(folder: &File, path: &Path) -> Result<Option<Self>, Refusal> {
        let name = path.file_name().ok_or_else(|| Refusal::Other("it names no file".to_owned()))?;
        let parent = Path::new(".").join(path.parent().unwrap_or(path));
        let parent = Dir::from_std_file(folder.try_clone()?).open_dir(parent)?;
        let original = match parent.symlink_metadata(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
            Ok(found) if !found.is_file() => {
                return Err(Refusal::Other("it is not an ordinary file".to_owned()));
            }
            // The system would let root write it.
            Ok(found) if found.permissions().readonly() => return Err(Refusal::ReadOnly),
            Ok(_) => {
                let file = LockedFile(toolcell_replace::open(&parent, name)?);
                // A file system without locks gives another error, and is used without them.
                let is_taken = matches!(file.0.try_lock(), Err(TryLockError::WouldBlock));
                // The lock's last holder may have renamed a new file over the one that was opened.
                if is_taken || !is_same_file(&Metadata::from_file(&file.0)?, &parent.symlink_metadata(name)?)
                {
                    return Ok(None);
                }
                Some(file)
            }
        };
        Ok(Some(Self { parent, name: name.to_owned(), original, content: Vec::new() }))
    }

    /// Blocks on the file system.
    fn commit(self) -> io::Result<()> {
        let Self { parent, name, original, content } = &self;
        match original {
            Some(LockedFile(file)) => toolcell_replace::replace(parent, name, file, content, Flush::Now),
            None => toolcell_replace::create(parent, name, content, Flush::Now),
        }
    }
}

impl Drop for LockedFile {
    /// Closing would not unlock it while a child that was just forked has the descriptor too.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl HostReplacement for State {
    async fn open(&mut self, folder: String, path: String) -> Answer<Resource<Replacement>> {
        self.current_call()?;
        if self.folders.replacement.is_some() {
            return Ok(Err(Refusal::Other("another replacement is still open".to_owned())));
        }
        let granted = self.preopen_named(&folder).map(|place| self.folders.preopens[place].dir.clone());
        let Some(granted) = granted.filter(|dir| !dir.perms.write_not_permitted()) else {
            return Ok(Err(Refusal::NotPermitted));
        };
        // The call's time limit ends this wait.
        loop {
            let (folder, path) = (granted.dir.clone(), path.clone());
            match spawn_blocking(move || Pending::try_open(&folder, Path::new(&path))).await? {
                Ok(Some(pending)) => {
                    self.folders.replacement = Some(Box::new(pending));
                    return Ok(Ok(Resource::new_own(0)));
                }
                Ok(None) => tokio::time::sleep(LOCK_RETRY).await,
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }

    async fn write(&mut self, _: Resource<Replacement>, bytes: Vec<u8>) -> Answer<()> {
        let limit = self.memory.limit;
        let pending = self.folders.replacement.as_mut().ok_or_else(ended)?;
        if (pending.content.len() + bytes.len()) as u64 > limit {
            self.folders.replacement = None;
            return Ok(Err(Refusal::Other(format!("it would be over the memory limit of {}", size(limit)))));
        }
        pending.content.extend(bytes);
        Ok(Ok(()))
    }

    async fn commit(&mut self, _: Resource<Replacement>) -> Answer<()> {
        let pending = self.folders.replacement.take().ok_or_else(ended)?;
        // The thread finishes, and keeps the lock until then, also if the call is dropped.
        Ok(spawn_blocking(move || pending.commit()).await?.map_err(Refusal::from))
    }

    async fn drop(&mut self, _: Resource<Replacement>) -> wasmtime::Result<()> {
        self.folders.replacement = None;
        Ok(())
    }
}

fn ended() -> wasmtime::Error {
    format_err!("it used a replacement that has ended")
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::PermissionDenied => Self::NotPermitted,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Other(error.to_string()),
        }
    }
}
