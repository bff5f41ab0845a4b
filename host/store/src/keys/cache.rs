//! A process's cache of keys.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;
use toolcell_catalog::Digest;

use super::Key;

const MAX_CACHED: usize = 65_536;

/// A key, or `None` if it was revoked, and the time at which the database was asked.
type Lookup = (Option<Arc<Key>>, Instant);

#[derive(Default)]
pub(crate) struct KeyCache {
    /// Whether a key exists. This never turns false again: a database that is emptied must not open the server to all.
    pub(super) has_keys: AtomicBool,
    pub(super) had_none_at: Mutex<Option<Instant>>,
    known: Mutex<HashMap<Digest, Lookup>>,
}

impl KeyCache {
    pub fn has_any(&self) -> bool {
        self.has_keys.load(Relaxed)
    }

    pub(super) fn get(&self, hash: Digest) -> Option<Lookup> {
        self.known.lock().get(&hash).cloned()
    }

    /// Caches a lookup, unless a later one is cached. A full cache first drops the half that was looked up longest ago.
    pub(super) fn put(&self, hash: Digest, key: Option<Arc<Key>>, asked: Instant) {
        let mut known = self.known.lock();
        if known.len() >= MAX_CACHED {
            let mut times = Vec::from_iter(known.values().map(|(_, at)| *at));
            let median = *times.select_nth_unstable(MAX_CACHED / 2).1;
            known.retain(|_, (_, at)| *at > median);
        }
        if known.get(&hash).is_none_or(|(_, at)| *at <= asked) {
            known.insert(hash, (key, asked));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;
    use crate::Terms;

    #[test]
    fn a_revocation_outlasts_a_slower_read_and_the_latest_keys_outlast_the_rest() {
        let key = Arc::new(Key { id: "a".into(), terms: Terms::admin(), created: UNIX_EPOCH, revoked: None });
        let cache = KeyCache::default();
        let start = Instant::now();
        let (hash, at) =
            (|n: usize| Digest::of(n.to_le_bytes()), |n| start + Duration::from_micros(n as u64));
        cache.put(hash(0), None, at(1));
        cache.put(hash(0), Some(key.clone()), at(0));
        assert_eq!(cache.get(hash(0)), Some((None, at(1))));

        (1..=MAX_CACHED).for_each(|n| cache.put(hash(n), Some(key.clone()), at(n)));
        assert!(cache.get(hash(1)).is_none() && cache.get(hash(MAX_CACHED - 1)).is_some());
    }
}
