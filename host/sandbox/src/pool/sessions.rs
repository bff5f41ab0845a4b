//! The instances of `session` isolation, and a record of the sessions that were lost.
//!
//! Dispatch runs one call of a session at a time, so nothing here waits.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcell_catalog::internal::Erasure;
use toolcell_catalog::{Digest, EnvId, TenantId};

use super::WarmLimits;

/// How many of a tenant's lost sessions are remembered.
const MAX_LOSSES: usize = 4096;
/// How long a lost session is remembered.
const LOSS_LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct SessionKey {
    pub env: EnvId,
    pub user: Option<Arc<str>>,
    /// A digest of the plugin's name and the session's id, since a client may make the id as long as it likes.
    pub id: Digest,
}

/// Why a session's instance is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DropReason {
    Failed,
    Changed,
    Idle,
    Evicted,
}

pub(crate) struct Sessions<T> {
    limits: WarmLimits,
    table: Mutex<SessionTable<T>>,
}

struct SessionTable<T> {
    /// The idle sessions by tenant. A tenant without any has no entry.
    live: HashMap<TenantId, HashMap<SessionKey, IdleSession<T>>>,
    lost: HashMap<TenantId, HashMap<SessionKey, (DropReason, Instant)>>,
    count: usize,
    memory: u64,
}

struct IdleSession<T> {
    instance: T,
    plugin: Digest,
    memory: u64,
    since: Instant,
}

impl DropReason {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Failed => "its last call crashed, passed a limit or was cancelled",
            Self::Changed => "the plugin or its settings changed",
            Self::Idle => "it was idle for too long",
            Self::Evicted => "there was no room to keep it",
        }
    }
}

impl<T> Sessions<T> {
    pub fn new(limits: WarmLimits) -> Self {
        let table = SessionTable { live: HashMap::new(), lost: HashMap::new(), count: 0, memory: 0 };
        Self { limits, table: Mutex::new(table) }
    }

    /// Takes the session's instance, or `None` if the session is new. A loss is reported once, and then it is new.
    ///
    /// Until [`put`](Self::put), the session counts as lost, which covers every way for a call to go wrong.
    pub fn take(&self, tenant: &TenantId, key: &SessionKey, plugin: Digest) -> Result<Option<T>, DropReason> {
        let mut table = self.table.lock();
        if let Some(loss) = table.forget_loss(tenant, key) {
            return Err(loss);
        }
        let live = table.remove(tenant, key);
        if live.as_ref().is_some_and(|live| live.plugin != plugin) {
            return Err(DropReason::Changed);
        }
        table.remember_loss(tenant, key.clone(), DropReason::Failed);
        Ok(live.map(|live| live.instance))
    }

    /// Keeps an instance. If that passes a limit, the tenant that holds the most loses sessions.
    pub fn put(&self, tenant: &TenantId, key: SessionKey, plugin: Digest, instance: T, memory: u64) {
        // Declared first, so that instances are freed after the lock is released.
        let mut removed = Vec::new();
        let mut table = self.table.lock();
        table.forget_loss(tenant, &key);
        let live = IdleSession { instance, plugin, memory, since: Instant::now() };
        table.live.entry(tenant.clone()).or_default().insert(key, live);
        table.count += 1;
        table.memory += memory;
        while let Some((tenant, key)) = table.surplus(&self.limits) {
            removed.push(table.lose(&tenant, key, DropReason::Evicted));
        }
    }

    pub fn sweep(&self) {
        self.lose_where(DropReason::Idle, |_, _, live| live.since.elapsed() >= self.limits.session_idle);
        self.table.lock().lost.retain(|_, lost| {
            lost.retain(|_, (_, since)| since.elapsed() < LOSS_LIFETIME);
            !lost.is_empty()
        });
    }

    /// Undoes a [`take`](Self::take) of a new session whose instance never started.
    pub fn forget(&self, tenant: &TenantId, key: &SessionKey) {
        self.table.lock().forget_loss(tenant, key);
    }

    /// Frees a slot of wasmtime's pool. Returns false if no session is idle.
    pub fn make_room(&self) -> bool {
        let mut table = self.table.lock();
        let removed =
            table.next_to_evict().and_then(|(tenant, key)| table.lose(&tenant, key, DropReason::Evicted));
        drop(table);
        removed.is_some()
    }

    pub fn retire(&self, should_drop: impl Fn(&TenantId, &EnvId, &T) -> bool) {
        self.lose_where(DropReason::Changed, |tenant, key, live| {
            should_drop(tenant, &key.env, &live.instance)
        });
    }

    /// Drops the sessions of an erased tenant or user, and all record of them.
    pub fn erase(&self, erasure: Erasure) {
        let is_covered =
            |tenant: &TenantId, key: &SessionKey| erasure.covers(tenant.as_str(), key.user.as_deref());
        self.lose_where(DropReason::Changed, |tenant, key, _| is_covered(tenant, key));
        self.table.lock().lost.retain(|tenant, lost| {
            lost.retain(|key, _| !is_covered(tenant, key));
            !lost.is_empty()
        });
    }

    fn lose_where(
        &self,
        loss: DropReason,
        should_drop: impl Fn(&TenantId, &SessionKey, &IdleSession<T>) -> bool,
    ) {
        let mut removed = Vec::new();
        let mut table = self.table.lock();
        let sessions = table.live.iter().flat_map(|(tenant, live)| live.iter().map(move |it| (tenant, it)));
        let going = sessions.filter(|(tenant, (key, live))| should_drop(tenant, key, live));
        for (tenant, key) in going.map(|(tenant, (key, _))| (tenant.clone(), key.clone())).collect::<Vec<_>>()
        {
            removed.push(table.lose(&tenant, key, loss));
        }
    }

    pub fn count(&self) -> usize {
        self.table.lock().count
    }
}

impl<T> SessionTable<T> {
    /// Returns the session to drop next, if a limit is passed.
    fn surplus(&self, limits: &WarmLimits) -> Option<(TenantId, SessionKey)> {
        if self.memory > limits.session_memory {
            self.live
                .iter()
                .max_by_key(|(_, live)| live.values().map(|it| it.memory).sum::<u64>())
                .and_then(longest_idle)
        } else if self.count > limits.sessions {
            self.next_to_evict()
        } else {
            None
        }
    }

    /// Returns the longest idle session of the tenant that has the most.
    fn next_to_evict(&self) -> Option<(TenantId, SessionKey)> {
        let oldest =
            |live: &HashMap<SessionKey, IdleSession<T>>| Reverse(live.values().map(|it| it.since).min());
        self.live.iter().max_by_key(|(_, live)| (live.len(), oldest(live))).and_then(longest_idle)
    }

    fn remove(&mut self, tenant: &TenantId, key: &SessionKey) -> Option<IdleSession<T>> {
        let sessions = self.live.get_mut(tenant)?;
        let live = sessions.remove(key)?;
        if sessions.is_empty() {
            self.live.remove(tenant);
        }
        self.count -= 1;
        self.memory -= live.memory;
        Some(live)
    }

    fn lose(&mut self, tenant: &TenantId, key: SessionKey, loss: DropReason) -> Option<IdleSession<T>> {
        let live = self.remove(tenant, &key);
        self.remember_loss(tenant, key, loss);
        live
    }

    fn remember_loss(&mut self, tenant: &TenantId, key: SessionKey, loss: DropReason) {
        let lost = self.lost.entry(tenant.clone()).or_default();
        if lost.len() >= MAX_LOSSES {
            let mut times: Vec<_> = lost.values().map(|(_, since)| *since).collect();
            let (_, &mut oldest_kept, _) = times.select_nth_unstable(MAX_LOSSES / 8);
            lost.retain(|_, (_, since)| *since > oldest_kept);
        }
        lost.insert(key, (loss, Instant::now()));
    }

    fn forget_loss(&mut self, tenant: &TenantId, key: &SessionKey) -> Option<DropReason> {
        Some(self.lost.get_mut(tenant)?.remove(key)?.0)
    }
}

fn longest_idle<T>(
    (tenant, live): (&TenantId, &HashMap<SessionKey, IdleSession<T>>),
) -> Option<(TenantId, SessionKey)> {
    Some((tenant.clone(), live.iter().min_by_key(|(_, live)| live.since)?.0.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_that_opens_many_sessions_loses_only_its_own() {
        let sessions = Sessions::new(WarmLimits { sessions: 4, ..WarmLimits::default() });
        let (quiet, greedy, plugin) = ("quiet".parse().unwrap(), "greedy".parse().unwrap(), Digest::of(""));
        let key =
            |n: usize| SessionKey { env: "prod".parse().unwrap(), user: None, id: Digest::of(n.to_string()) };
        sessions.put(&quiet, key(0), plugin, "kept", 1);
        (0..2 * MAX_LOSSES).for_each(|n| sessions.put(&greedy, key(n), plugin, "new", 1));

        assert_eq!(sessions.count(), 4);
        assert!(sessions.table.lock().lost[&greedy].len() <= MAX_LOSSES);
        assert_eq!(sessions.take(&quiet, &key(0), plugin), Ok(Some("kept")));
        assert_eq!(sessions.take(&greedy, &key(2 * MAX_LOSSES - 4), plugin), Err(DropReason::Evicted));
        assert_eq!(sessions.take(&greedy, &key(2 * MAX_LOSSES - 4), plugin), Ok(None));
    }
}
