//! What a process remembers of keys.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;
use toolcell_catalog::Digest;

use super::Key;

const MAX_KNOWN: usize = 65_536;

/// None for a key that was revoked, and when the database was asked.
type Answer = (Option<Arc<Key>>, Instant);

#[derive(Default)]
pub(crate) struct KeyCache {
    /// Once true, it stays so: a database that is emptied must not open the server.
    pub(super) has_keys: AtomicBool,
    pub(super) had_none_at: Mutex<Option<Instant>>,
    known: Mutex<HashMap<Digest, Answer>>,
}

impl KeyCache {
    pub fn has_any(&self) -> bool {
        self.has_keys.load(Relaxed)
    }

    pub(super) fn get(&self, hash: Digest) -> Option<Answer> {
        self.known.lock().get(&hash).cloned()
    }

    /// A slow answer never replaces a later one. When it is full, the half that was used longest ago goes.
    pub(super) fn put(&self, hash: Digest, key: Option<Arc<Key>>, asked: Instant) {
        let mut known = self.known.lock();
        if known.len() >= MAX_KNOWN {
            let mut times = Vec::from_iter(known.values().map(|(_, at)| *at));
            let median = *times.select_nth_unstable(MAX_KNOWN / 2).1;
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
    use crate::KeyPermissions;

    #[test]
    fn a_revocation_outlasts_a_slower_read_and_the_latest_keys_outlast_the_rest() {
        let key = Arc::new(Key {
            id: "a".into(),
            terms: KeyPermissions::admin(),
            created: UNIX_EPOCH,
            revoked: None,
        });
        let (cache, start) = (KeyCache::default(), Instant::now());
        let (hash, at) =
            (|n: usize| Digest::of(n.to_le_bytes()), |n| start + Duration::from_micros(n as u64));
        cache.put(hash(0), None, at(1));
        cache.put(hash(0), Some(key.clone()), at(0));
        assert_eq!(cache.get(hash(0)), Some((None, at(1))));

        (1..=MAX_KNOWN).for_each(|n| cache.put(hash(n), Some(key.clone()), at(n)));
        assert!(cache.get(hash(1)).is_none() && cache.get(hash(MAX_KNOWN - 1)).is_some());
    }
}
