//! Keeps what was slow to find out, for a few minutes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolcell::Digest;

const MAX_ENTRIES: usize = 1024;
const LIFETIME: Duration = Duration::from_secs(300);

pub(super) struct Cache<T>(Arc<Mutex<HashMap<Digest, T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + 'static> Cache<T> {
    pub fn get(&self, key: Digest) -> Option<T> {
        self.0.lock().get(&key).cloned()
    }

    /// Keeps a value if there is room. A timer removes it, so that a deleted tool's key does not stay in memory.
    pub fn insert(&self, key: Digest, value: T) {
        let mut entries = self.0.lock();
        if entries.len() < MAX_ENTRIES && entries.insert(key, value).is_none() {
            let entries = Arc::downgrade(&self.0);
            tokio::spawn(async move {
                tokio::time::sleep(LIFETIME).await;
                if let Some(entries) = entries.upgrade() {
                    entries.lock().remove(&key);
                }
            });
        }
    }
}
