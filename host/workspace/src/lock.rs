//! A folder has one plan that writes, or any number that do not.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::RwLock;

const RETRY: Duration = Duration::from_millis(10);

/// These keep a process's plans in a fair order. The system's lock on the folder holds off other processes.
static QUEUES: Mutex<BTreeMap<PathBuf, Weak<RwLock<()>>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Lock {
    folder: Option<File>,
    _turn: Box<dyn Send>,
}

impl Lock {
    /// Not every system can open or lock a folder.
    pub async fn acquire(path: &Path, folder: Option<File>, is_exclusive: bool) -> Self {
        let queue = queue(path);
        let turn: Box<dyn Send> = if is_exclusive {
            Box::new(queue.write_owned().await)
        } else {
            Box::new(queue.read_owned().await)
        };
        let attempt = if is_exclusive { File::try_lock } else { File::try_lock_shared };
        while let Some(Err(TryLockError::WouldBlock)) = folder.as_ref().map(attempt) {
            tokio::time::sleep(RETRY).await;
        }
        Self { folder, _turn: turn }
    }
}

impl Drop for Lock {
    /// Closing would not do, while a child that was just forked has the descriptor too.
    fn drop(&mut self) {
        let _ = self.folder.as_ref().map(File::unlock);
    }
}

fn queue(path: &Path) -> Arc<RwLock<()>> {
    let mut queues = QUEUES.lock();
    queues.get(path).and_then(Weak::upgrade).unwrap_or_else(|| {
        let queue = Arc::default();
        queues.retain(|_, queue| queue.strong_count() > 0);
        queues.insert(path.to_owned(), Arc::downgrade(&queue));
        queue
    })
}
