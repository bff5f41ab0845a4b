//! The lock on a workspace's folder, held by one plan that writes or by any number that do not.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::RwLock;
use toolcell_catalog::internal::Sweeper;

const RETRY: Duration = Duration::from_millis(10);

/// A queue for each folder, which keeps this process's plans in a fair order. The file lock holds off other processes.
static QUEUES: Mutex<BTreeMap<PathBuf, Weak<RwLock<()>>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Lock {
    folder: Option<File>,
    _guard: Box<dyn Send>,
}

impl Lock {
    /// Waits for the lock. Other processes are held off only if `folder` is given, and the system can lock it.
    pub async fn acquire(path: &Path, folder: Option<File>, is_exclusive: bool) -> Self {
        let queue = queue(path);
        let guard: Box<dyn Send> = if is_exclusive {
            Box::new(queue.write_owned().await)
        } else {
            Box::new(queue.read_owned().await)
        };
        let attempt = if is_exclusive { File::try_lock } else { File::try_lock_shared };
        while let Some(Err(TryLockError::WouldBlock)) = folder.as_ref().map(attempt) {
            tokio::time::sleep(RETRY).await;
        }
        Self { folder, _guard: guard }
    }
}

impl Drop for Lock {
    /// Unlocks explicitly. Closing the file would not do, since a child that was just forked has the descriptor too.
    fn drop(&mut self) {
        let _ = self.folder.as_ref().map(File::unlock);
    }
}

fn queue(path: &Path) -> Arc<RwLock<()>> {
    static SWEEPER: LazyLock<Sweeper> = LazyLock::new(Sweeper::default);
    let mut queues = QUEUES.lock();
    if let Some(queue) = queues.get(path).and_then(Weak::upgrade) {
        return queue;
    }
    SWEEPER.sweep_if_due(queues.len(), || {
        queues.retain(|_, queue| queue.strong_count() > 0);
        queues.len()
    });
    let queue = Arc::default();
    queues.insert(path.to_owned(), Arc::downgrade(&queue));
    queue
}
