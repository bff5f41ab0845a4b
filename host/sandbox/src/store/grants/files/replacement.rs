//! The resource `replacement`. A guest has one at a time, so the handle itself carries nothing.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::{Dir, Metadata};
use tokio::task::spawn_blocking;
use toolcell_catalog::internal::text::size;
use toolcell_replace::{Flush, is_same_file};
use wasmtime::component::Resource;
use wasmtime::format_err;

use super::folders::{HostReplacement, Refusal, Replacement};
use super::quota::{ENTRY_SIZE, Quota};
use crate::pool::FilePermit;
use crate::store::State;

const LOCK_RETRY: Duration = Duration::from_millis(5);

type Answer<T> = wasmtime::Result<Result<T, Refusal>>;

/// A replacement that is open and not yet committed.
pub(super) struct PendingReplacement {
    parent: Dir,
    name: OsString,
    /// The file that is being replaced, or `None` for a new file.
    original: Option<LockedFile>,
    content: Vec<u8>,
    quota: Arc<Quota>,
    /// The permits for the descriptors of `parent` and `original`.
    _permits: [FilePermit; 2],
}

/// A file under the system's lock, which holds off other scopes and processes that were granted the same folder.
struct LockedFile(File);

impl PendingReplacement {
    /// Locks the file at `path`, or returns `None` if another replacement holds it. Blocks on the file system.
    fn try_open(
        folder: &File,
        path: &Path,
        quota: Arc<Quota>,
        permits: [FilePermit; 2],
    ) -> Result<Option<Self>, Refusal> {
        let name = path.file_name().ok_or_else(|| Refusal::Other("it names no file".to_owned()))?;
        let parent = Path::new(".").join(path.parent().unwrap_or(path));
        let parent = Dir::from_std_file(folder.try_clone()?).open_dir(parent)?;
        let original = match parent.symlink_metadata(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
            Ok(found) if !found.is_file() => {
                return Err(Refusal::Other("it is not an ordinary file".to_owned()));
            }
            // The system would let root write to a read-only file.
            Ok(found) if found.permissions().readonly() => return Err(Refusal::ReadOnly),
            Ok(_) => {
                let file = LockedFile(toolcell_replace::open(&parent, name)?);
                // A file system without locks returns another error, and is used without them.
                let is_taken = matches!(file.0.try_lock(), Err(TryLockError::WouldBlock));
                // The lock's last holder may have renamed a new file over the one that was opened.
                if is_taken || !is_same_file(&Metadata::from_file(&file.0)?, &parent.symlink_metadata(name)?)
                {
                    return Ok(None);
                }
                Some(file)
            }
        };
        Ok(Some(Self {
            parent,
            name: name.to_owned(),
            original,
            content: Vec::new(),
            quota,
            _permits: permits,
        }))
    }

    /// Blocks on the file system.
    fn growth(&self) -> io::Result<u64> {
        let length = self.content.len() as u64;
        match &self.original {
            Some(LockedFile(file)) if self.is_at_its_name(file) => super::quota::growth_to(file, length),
            _ => Ok(length.max(ENTRY_SIZE)),
        }
    }

    /// Whether the original still has its name. If it was renamed, it stays in the folder and frees no space.
    fn is_at_its_name(&self, file: &File) -> bool {
        let both = (Metadata::from_file(file), self.parent.symlink_metadata(&self.name));
        matches!(both, (Ok(opened), Ok(found)) if is_same_file(&opened, &found))
    }

    /// Blocks on the file system.
    fn commit(&self) -> io::Result<()> {
        let Self { parent, name, original, content, .. } = self;
        match original {
            Some(LockedFile(file)) => toolcell_replace::replace(parent, name, file, content, Flush::Now),
            None => toolcell_replace::create(parent, name, content, Flush::Now),
        }
    }
}

impl Drop for LockedFile {
    /// Closing would not unlock the file while a child process that was just forked has the descriptor too.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl HostReplacement for State {
    async fn open(&mut self, folder: String, path: String) -> Answer<Resource<Replacement>> {
        let tenant = self.current_call()?.scope().tenant();
        let permits = [self.open_files.claim(tenant)?, self.open_files.claim(tenant)?];
        if self.grants.files.replacement.is_some() {
            return Ok(Err(Refusal::Other("another replacement is still open".to_owned())));
        }
        let granted = self.preopen_named(&folder).map(|index| self.grants.files.preopens[index].clone());
        let Some((quota, granted)) = granted.and_then(|it| Some((it.quota?, it.dir))) else {
            return Ok(Err(Refusal::NotPermitted));
        };
        if let Err(refusal) = super::check_write(self.current_call()?) {
            return Ok(Err(refusal.into()));
        }
        // The call's time limit ends this wait.
        loop {
            let (folder, path, quota, permits) =
                (granted.dir.clone(), path.clone(), quota.clone(), permits.clone());
            match spawn_blocking(move || {
                PendingReplacement::try_open(&folder, Path::new(&path), quota, permits)
            })
            .await?
            {
                Ok(Some(pending)) => {
                    self.grants.files.replacement = Some(Box::new(pending));
                    return Ok(Ok(Resource::new_own(0)));
                }
                Ok(None) => tokio::time::sleep(LOCK_RETRY).await,
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }

    async fn write(&mut self, _: Resource<Replacement>, bytes: Vec<u8>) -> Answer<()> {
        let pending = self.grants.files.replacement.as_mut().ok_or_else(ended)?;
        if self.memory.hold(bytes.len() as u64).is_err() {
            self.take_replacement();
            let limit = self.memory.limit;
            return Ok(Err(Refusal::Other(format!("it would be over the memory limit of {}", size(limit)))));
        }
        pending.content.extend(bytes);
        Ok(Ok(()))
    }

    async fn commit(&mut self, _: Resource<Replacement>) -> Answer<()> {
        let pending = Arc::<PendingReplacement>::from(self.take_replacement().ok_or_else(ended)?);
        let (measured, quota) = (pending.clone(), pending.quota.clone());
        // The thread finishes, and keeps the lock until then, also if the call is dropped.
        Ok(quota.change(move || measured.growth(), move || pending.commit()).await.map_err(Refusal::from))
    }

    async fn drop(&mut self, _: Resource<Replacement>) -> wasmtime::Result<()> {
        self.take_replacement();
        Ok(())
    }
}

impl State {
    /// Ends the open replacement, whose content then no longer counts against the instance's memory.
    pub(super) fn take_replacement(&mut self) -> Option<Box<PendingReplacement>> {
        self.grants
            .files
            .replacement
            .take()
            .inspect(|pending| self.memory.held -= pending.content.len() as u64)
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
