//! Instances that wait for their scope's next call, bounded by count, memory and idle time.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use parking_lot::Mutex;
use toolcell_catalog::{Digest, ScopeId};

/// What an instance holds beside its memories and tables: its stack and the engine's records.
const OVERHEAD: u64 = 64 << 10;
/// So many that two threads seldom meet at one lock.
const SHARDS: usize = 256;

/// How many instances are kept between calls, over all tenants. The longest idle go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WarmLimits {
    /// Their number. Default: 1,000.
    pub instances: usize,
    /// The bytes that they have claimed, which is often far more than they touch. Default: 2 GiB.
    pub memory: u64,
    /// How long one is kept without a call. Default: 5 minutes.
    pub idle: Duration,
    /// Apart from those, the instances of `session` isolation. Past this number or the next limit, the
    /// tenant that holds the most loses its longest idle one. Default: 256.
    pub sessions: usize,
    /// The bytes that sessions have claimed. Default: 2 GiB.
    pub session_memory: u64,
    /// How long a session is kept without a call. Default: 30 minutes.
    pub session_idle: Duration,
}

impl Default for WarmLimits {
    fn default() -> Self {
        Self {
            instances: 1000,
            memory: 2 << 30,
            idle: Duration::from_secs(300),
            sessions: 256,
            session_memory: 2 << 30,
            session_idle: Duration::from_secs(1800),
        }
    }
}

/// Instances with the same key are interchangeable.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub scope: ScopeId,
    pub plugin: Digest,
}

pub(crate) struct WarmCache<T> {
    limits: WarmLimits,
    shelves: DashMap<Key, Shelf<T>, foldhash::fast::RandomState>,
    totals: Arc<Totals>,
    evicting: Mutex<()>,
    /// What the shelves had counted when they were last tidied.
    past_hits: Mutex<u64>,
    misses: AtomicU64,
}

struct Shelf<T> {
    /// The most recently used is last, so that a surplus ages out.
    idle: Vec<Idle<T>>,
    /// One count for the whole cache would move between the cores with every call.
    hits: u64,
}

struct Idle<T> {
    /// Never contended. The map needs `Sync`, which a store is not.
    lease: Mutex<Lease<T>>,
    weight: u64,
    since: Instant,
}

/// An instance stays in the totals while it serves a call, so that a warm call need not write them.
#[derive(Default)]
struct Totals {
    instances: AtomicUsize,
    memory: AtomicU64,
}

/// An instance that is out of the cache. Dropping it takes it out of the totals.
pub(crate) struct Lease<T> {
    instance: T,
    counted: Counted,
}

struct Counted(Option<(Arc<Totals>, u64)>);

impl<T: Send + 'static> WarmCache<T> {
    pub fn new(limits: WarmLimits) -> Self {
        Self {
            limits,
            shelves: DashMap::with_hasher_and_shard_amount(Default::default(), SHARDS),
            totals: Arc::default(),
            evicting: Mutex::default(),
            past_hits: Mutex::default(),
            misses: AtomicU64::new(0),
        }
    }

    pub fn sweep(&self) {
        self.remove_where(|_, it| it.since.elapsed() >= self.limits.idle);
    }

    pub fn retire(&self, goes: impl Fn(&ScopeId, &T) -> bool) {
        self.remove_where(|key, it| goes(&key.scope, &it.lease.lock()));
    }

    pub fn take(&self, key: &Key) -> Option<Lease<T>> {
        let found =
            self.shelves.get_mut(key).and_then(|mut shelf| shelf.idle.pop().inspect(|_| shelf.hits += 1));
        if found.is_none() {
            self.misses.fetch_add(1, Relaxed);
        }
        Some(found?.lease.into_inner())
    }

    /// How often [`take`](Self::take) found an instance, and how often it did not.
    pub fn lookups(&self) -> (u64, u64) {
        let past_hits = self.past_hits.lock();
        (*past_hits + self.shelves.iter().map(|shelf| shelf.hits).sum::<u64>(), self.misses.load(Relaxed))
    }

    /// Keeps an instance that now holds `memory` bytes, and evicts others if that passes a limit.
    pub fn put(&self, key: Key, mut lease: Lease<T>, memory: u64) {
        let WarmLimits { instances: max_instances, memory: max_memory, .. } = self.limits;
        let weight = memory + OVERHEAD;
        if weight > max_memory || max_instances == 0 {
            return;
        }
        lease.count(&self.totals, weight);
        let idle = Idle { lease: lease.into(), weight, since: Instant::now() };
        self.shelves
            .entry(key)
            .or_insert_with(|| Shelf { idle: Vec::with_capacity(1), hits: 0 })
            .idle
            .push(idle);
        let (instances, memory) = self.totals();
        if instances > max_instances || memory > max_memory {
            // Going well below the limits spreads the cost of a pass over many calls.
            self.evict_down_to(max_instances - max_instances / 8, max_memory - max_memory / 8);
        }
    }

    /// Frees slots of the pool. False if no instance is idle.
    pub fn make_room(&self) -> bool {
        let (instances, _) = self.totals();
        self.evict_down_to(instances - instances.div_ceil(8), u64::MAX)
    }

    pub fn totals(&self) -> (usize, u64) {
        (self.totals.instances.load(Relaxed), self.totals.memory.load(Relaxed))
    }

    fn evict_down_to(&self, max_instances: usize, max_memory: u64) -> bool {
        let _alone = self.evicting.lock();
        let mut idle = Vec::new();
        self.shelves.iter().for_each(|shelf| idle.extend(shelf.idle.iter().map(|it| (it.since, it.weight))));
        idle.sort_unstable();

        let (mut instances, mut memory) = self.totals();
        let mut newest_to_go = None;
        for &(since, weight) in &idle {
            if instances <= max_instances && memory <= max_memory {
                break;
            }
            (instances, memory) = (instances.saturating_sub(1), memory.saturating_sub(weight));
            newest_to_go = Some(since);
        }
        self.remove_where(|_, it| Some(it.since) <= newest_to_go);
        !idle.is_empty()
    }

    fn remove_where(&self, goes: impl Fn(&Key, &Idle<T>) -> bool) {
        // Freeing an instance takes system calls, so it waits until the locks are released.
        let mut gone = Vec::new();
        let mut past_hits = self.past_hits.lock();
        self.shelves.retain(|key, shelf| {
            gone.extend(shelf.idle.extract_if(.., |it| goes(key, it)));
            *past_hits += std::mem::take(&mut shelf.hits);
            !shelf.idle.is_empty()
        });
    }
}

impl<T> Lease<T> {
    pub fn new(instance: T) -> Self {
        Self { instance, counted: Counted(None) }
    }

    pub fn into_inner(self) -> T {
        self.instance
    }

    /// An instance only ever grows.
    fn count(&mut self, totals: &Arc<Totals>, weight: u64) {
        let (_, counted) = self.counted.0.get_or_insert_with(|| {
            totals.instances.fetch_add(1, Relaxed);
            (totals.clone(), 0)
        });
        if weight > *counted {
            totals.memory.fetch_add(weight - *counted, Relaxed);
            *counted = weight;
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        if let Some((totals, weight)) = &self.0 {
            totals.instances.fetch_sub(1, Relaxed);
            totals.memory.fetch_sub(*weight, Relaxed);
        }
    }
}

impl<T> Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.instance
    }
}

impl<T> DerefMut for Lease<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.instance
    }
}
