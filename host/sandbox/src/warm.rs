//! Instances that wait for their scope's next call, bounded by count, memory and idle time.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use parking_lot::Mutex;
use toolcell_catalog::{Digest, ScopeId};

/// What an instance holds beside its memories and tables: its stack and the engine's records.
const OVERHEAD: u64 = 64 << 10;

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
}

impl Default for WarmLimits {
    fn default() -> Self {
        Self { instances: 1000, memory: 2 << 30, idle: Duration::from_secs(300) }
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
    /// Each shelf has its most recently used instance last, so that a surplus ages out.
    shelves: DashMap<Key, Vec<Idle<T>>, foldhash::fast::RandomState>,
    totals: Arc<Totals>,
    evicting: Mutex<()>,
    /// Dropping this ends the sweeper.
    _alive: mpsc::Sender<()>,
}

struct Idle<T> {
    /// Never locked. The map needs `Sync`, which a store is not.
    lease: Mutex<Lease<T>>,
    weight: u64,
    since: Instant,
}

/// An instance stays in the totals while it serves a call, so that a warm call writes nothing shared.
#[derive(Default)]
struct Totals {
    instances: AtomicUsize,
    memory: AtomicU64,
}

/// An instance that is out of the cache. Dropping it takes it out of the totals.
pub(crate) struct Lease<T> {
    instance: T,
    counted: Option<(Arc<Totals>, u64)>,
}

impl<T: Send + 'static> WarmCache<T> {
    pub fn start(limits: WarmLimits) -> io::Result<Arc<Self>> {
        let (alive, ended) = mpsc::channel();
        let cache = Arc::new(Self {
            limits,
            shelves: DashMap::default(),
            totals: Arc::default(),
            evicting: Mutex::default(),
            _alive: alive,
        });
        let weak = Arc::downgrade(&cache);
        thread::Builder::new()
            .name("toolcell-sweeper".into())
            .spawn(move || Self::sweep(&weak, &ended, limits.idle))?;
        Ok(cache)
    }

    fn sweep(cache: &Weak<Self>, ended: &mpsc::Receiver<()>, idle: Duration) {
        let period = (idle / 8).clamp(Duration::from_millis(10), Duration::from_secs(10));
        while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout)
            && let Some(cache) = cache.upgrade()
        {
            cache.remove_where(|it| it.since.elapsed() >= idle);
        }
    }

    pub fn take(&self, key: &Key) -> Option<Lease<T>> {
        Some(self.shelves.get_mut(key)?.pop()?.lease.into_inner())
    }

    /// Keeps an instance that now holds `memory` bytes, and evicts others if that passes a limit.
    pub fn put(&self, key: Key, mut lease: Lease<T>, memory: u64) {
        let WarmLimits { instances: max_instances, memory: max_memory, .. } = self.limits;
        let weight = memory + OVERHEAD;
        if weight > max_memory || max_instances == 0 {
            return;
        }
        lease.count(&self.totals, weight);
        self.shelves.entry(key).or_default().push(Idle {
            lease: lease.into(),
            weight,
            since: Instant::now(),
        });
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
        self.shelves.iter().for_each(|shelf| idle.extend(shelf.iter().map(|it| (it.since, it.weight))));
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
        self.remove_where(|it| Some(it.since) <= newest_to_go);
        !idle.is_empty()
    }

    fn remove_where(&self, goes: impl Fn(&Idle<T>) -> bool) {
        // Freeing an instance takes system calls, so it waits until the locks are released.
        let mut gone = Vec::new();
        self.shelves.retain(|_, shelf| {
            gone.extend(shelf.extract_if(.., |it| goes(it)));
            !shelf.is_empty()
        });
    }
}

impl<T> Lease<T> {
    pub fn new(instance: T) -> Self {
        Self { instance, counted: None }
    }

    /// An instance only ever grows.
    fn count(&mut self, totals: &Arc<Totals>, weight: u64) {
        let (_, counted) = self.counted.get_or_insert_with(|| {
            totals.instances.fetch_add(1, Relaxed);
            (totals.clone(), 0)
        });
        if weight > *counted {
            totals.memory.fetch_add(weight - *counted, Relaxed);
            *counted = weight;
        }
    }
}

impl<T> Drop for Lease<T> {
    fn drop(&mut self) {
        if let Some((totals, weight)) = &self.counted {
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
