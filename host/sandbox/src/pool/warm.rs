//! Idle instances that wait for their scope's next call, bounded by count, memory and idle time.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use parking_lot::Mutex;
use toolcell_catalog::{Digest, ScopeId, TenantId};

/// What an instance holds beside its memories and tables: its stack and the engine's records.
const OVERHEAD: u64 = 64 << 10;
/// The map has so many shards that two threads seldom meet at one lock.
const SHARDS: usize = 256;

/// How many instances are kept between calls, over all tenants. The tenant that has the most loses its longest idle
/// ones first, so that one tenant's many users cannot push out another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WarmLimits {
    /// The most warm instances. Default: 1,000.
    pub instances: usize,
    /// The most bytes that warm instances may claim, which is often far more than they touch. Default: 2 GiB.
    pub memory: u64,
    /// How long a warm instance is kept without a call. Default: 5 minutes.
    pub idle: Duration,
    /// The most instances of `session` isolation, which are counted separately. Past this number or `session_memory`,
    /// the tenant that holds the most loses its longest idle session. Default: 256.
    pub sessions: usize,
    /// The most bytes that sessions may claim. Default: 2 GiB.
    pub session_memory: u64,
    /// How long a session is kept without a call. Default: 30 minutes.
    pub session_idle: Duration,
    /// The most bytes that stay mapped between the calls of large plugins with `fresh` isolation, such as those with an
    /// interpreter. Each 8 MiB speeds up one such call at a time, and less than that none. Default: 128 MiB.
    pub resident: u64,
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
            resident: 128 << 20,
        }
    }
}

/// Instances with the same key are interchangeable.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct WarmKey {
    pub scope: ScopeId,
    pub user: Option<Arc<str>>,
    pub plugin: Digest,
}

pub(crate) struct WarmCache<T> {
    limits: WarmLimits,
    idle_lists: DashMap<WarmKey, IdleList<T>, foldhash::fast::RandomState>,
    totals: Arc<Totals>,
    evicting: Mutex<()>,
    /// The hits that were moved out of the idle lists when instances were last removed.
    past_hits: Mutex<u64>,
    misses: AtomicU64,
}

struct IdleList<T> {
    /// The most recently used instance is last and is taken first, so that a surplus ages out.
    idle: Vec<IdleInstance<T>>,
    /// Hits are counted for each key, since one counter for the whole cache would move between cores with every call.
    hits: u64,
}

struct IdleInstance<T> {
    /// This lock is never contended. The map needs `Sync`, which a wasmtime store is not.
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

/// The totals that count an instance, if any do, and the weight that they count for it.
struct Counted(Option<(Arc<Totals>, u64)>);

impl<T: Send + 'static> WarmCache<T> {
    pub fn new(limits: WarmLimits) -> Self {
        Self {
            limits,
            idle_lists: DashMap::with_hasher_and_shard_amount(Default::default(), SHARDS),
            totals: Arc::default(),
            evicting: Mutex::default(),
            past_hits: Mutex::default(),
            misses: AtomicU64::new(0),
        }
    }

    pub fn sweep(&self) {
        self.remove_where(|_, it| it.since.elapsed() >= self.limits.idle);
    }

    pub fn retire(&self, should_drop: impl Fn(&WarmKey, &T) -> bool) {
        self.remove_where(|key, it| should_drop(key, &it.lease.lock()));
    }

    pub fn take(&self, key: &WarmKey) -> Option<Lease<T>> {
        if let Some(mut list) = self.idle_lists.get_mut(key)
            && let Some(idle) = list.idle.pop()
        {
            list.hits += 1;
            return Some(idle.lease.into_inner());
        }
        self.misses.fetch_add(1, Relaxed);
        None
    }

    /// Returns how often [`take`](Self::take) found an instance, and how often it did not.
    pub fn lookups(&self) -> (u64, u64) {
        let past_hits = self.past_hits.lock();
        (*past_hits + self.idle_lists.iter().map(|list| list.hits).sum::<u64>(), self.misses.load(Relaxed))
    }

    /// Keeps an instance that holds `memory` bytes and is idle `since` then, and evicts others if that passes a limit.
    pub fn put(&self, key: WarmKey, mut lease: Lease<T>, memory: u64, since: Instant) {
        let WarmLimits { instances: max_instances, memory: max_memory, .. } = self.limits;
        let weight = memory + OVERHEAD;
        if weight > max_memory || max_instances == 0 {
            return;
        }
        lease.count(&self.totals, weight);
        let idle = IdleInstance { lease: lease.into(), weight, since };
        self.idle_lists
            .entry(key)
            .or_insert_with(|| IdleList { idle: Vec::with_capacity(1), hits: 0 })
            .idle
            .push(idle);
        let (instances, memory) = self.totals();
        if instances > max_instances || memory > max_memory {
            // Going well below the limits spreads the cost of an eviction over many calls.
            self.evict_down_to(max_instances - max_instances / 8, max_memory - max_memory / 8);
        }
    }

    /// Frees slots of wasmtime's pool. Returns false if no instance is idle.
    pub fn make_room(&self) -> bool {
        let (instances, _) = self.totals();
        self.evict_down_to(instances - instances.div_ceil(8), u64::MAX)
    }

    pub fn totals(&self) -> (usize, u64) {
        (self.totals.instances.load(Relaxed), self.totals.memory.load(Relaxed))
    }

    fn evict_down_to(&self, max_instances: usize, max_memory: u64) -> bool {
        let _evicting = self.evicting.lock();
        let mut by_tenant = HashMap::<TenantId, Vec<_>>::new();
        for list in &self.idle_lists {
            let own = by_tenant.entry(list.key().scope.tenant().clone()).or_default();
            own.extend(list.idle.iter().map(|it| (it.since, it.weight)));
        }
        let (mut instances, mut memory) = self.totals();
        // An instance's rank is how much its tenant would hold with it and all newer ones.
        let mut ranked = Vec::new();
        for (tenant, own) in &mut by_tenant {
            own.sort_unstable();
            let mut rank = 0;
            for &(since, weight) in own.iter().rev() {
                rank += if memory > max_memory { weight } else { 1 };
                ranked.push((Reverse(rank), since, weight, tenant));
            }
        }
        ranked.sort_unstable();
        let mut newest_to_go = HashMap::new();
        for &(_, since, weight, tenant) in &ranked {
            if instances <= max_instances && memory <= max_memory {
                break;
            }
            instances = instances.saturating_sub(1);
            memory = memory.saturating_sub(weight);
            newest_to_go.insert(tenant, since);
        }
        self.remove_where(|key, it| Some(&it.since) <= newest_to_go.get(key.scope.tenant()));
        !ranked.is_empty()
    }

    fn remove_where(&self, should_drop: impl Fn(&WarmKey, &IdleInstance<T>) -> bool) {
        // Freeing an instance takes system calls, so it waits until the locks are released.
        let mut removed = Vec::new();
        let mut past_hits = self.past_hits.lock();
        self.idle_lists.retain(|key, list| {
            removed.extend(list.idle.extract_if(.., |it| should_drop(key, it)));
            *past_hits += std::mem::take(&mut list.hits);
            !list.idle.is_empty()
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

    /// Adds the instance to the totals, or raises its weight there. An instance never shrinks.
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
