//! The instances of `session` isolation, and the memory of those that were lost.
//!
//! Dispatch runs one call of a session at a time, so nothing here waits.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcell_catalog::{Digest, EnvId, TenantId};

use crate::WarmLimits;

/// How many of a tenant's sessions are remembered, lost ones included, and for how long.
const REMEMBERED: usize = 4096;
const MEMORY_SPAN: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub env: EnvId,
    /// Of the plugin's name and the session's id, which a client may make as long as it likes.
    pub id: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    Failed,
    Changed,
    Idle,
    Crowded,
}

pub(crate) struct Sessions<T> {
    limits: WarmLimits,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// Only tenants that have one.
    live: HashMap<TenantId, HashMap<Key, Live<T>>>,
    lost: HashMap<TenantId, HashMap<Key, (Loss, Instant)>>,
    count: usize,
    memory: u64,
}

struct Live<T> {
    instance: T,
    plugin: Digest,
    memory: u64,
    since: Instant,
}

impl Loss {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Failed => "its last call crashed, passed a limit or was cancelled",
            Self::Changed => "the plugin or its settings changed",
            Self::Idle => "it was idle for too long",
            Self::Crowded => "there was no room to keep it",
        }
    }
}

impl<T> Sessions<T> {
    pub fn new(limits: WarmLimits) -> Self {
        let state = State { live: HashMap::new(), lost: HashMap::new(), count: 0, memory: 0 };
        Self { limits, state: Mutex::new(state) }
    }

    /// The session's instance, or None if it is new. A loss is told once, and the session is new after it.
    ///
    /// Until [`put`](Self::put), the session counts as lost, which covers every way for a call to go wrong.
    pub fn take(&self, tenant: &TenantId, key: &Key, plugin: Digest) -> Result<Option<T>, Loss> {
        let mut state = self.state.lock();
        if let Some(loss) = state.forget_loss(tenant, key) {
            return Err(loss);
        }
        let live = state.remove(tenant, key);
        if live.as_ref().is_some_and(|live| live.plugin != plugin) {
            return Err(Loss::Changed);
        }
        state.remember_loss(tenant, key.clone(), Loss::Failed);
        Ok(live.map(|live| live.instance))
    }

    /// Keeps an instance. Room is made at the cost of whichever tenant holds the most.
    pub fn put(&self, tenant: &TenantId, key: Key, plugin: Digest, instance: T, memory: u64) {
        // Declared first, so that instances are freed after the lock is released.
        let mut gone = Vec::new();
        let mut state = self.state.lock();
        state.forget_loss(tenant, &key);
        let live = Live { instance, plugin, memory, since: Instant::now() };
        state.live.entry(tenant.clone()).or_default().insert(key, live);
        (state.count, state.memory) = (state.count + 1, state.memory + memory);
        while let Some((tenant, key)) = state.surplus(&self.limits) {
            gone.push(state.lose(&tenant, key, Loss::Crowded));
        }
    }

    pub fn sweep(&self) {
        self.lose_where(Loss::Idle, |_, _, live| live.since.elapsed() >= self.limits.session_idle);
        self.state.lock().lost.retain(|_, lost| {
            lost.retain(|_, (_, since)| since.elapsed() < MEMORY_SPAN);
            !lost.is_empty()
        });
    }

    /// Takes back a [`take`](Self::take) of a new session whose instance never started.
    pub fn forget(&self, tenant: &TenantId, key: &Key) {
        self.state.lock().forget_loss(tenant, key);
    }

    /// Frees a slot of the pool. False if no session is idle.
    pub fn make_room(&self) -> bool {
        let mut state = self.state.lock();
        let gone = state.most_dispensable().and_then(|(tenant, key)| state.lose(&tenant, key, Loss::Crowded));
        drop(state);
        gone.is_some()
    }

    pub fn retire(&self, goes: impl Fn(&TenantId, &EnvId, &T) -> bool) {
        self.lose_where(Loss::Changed, |tenant, key, live| goes(tenant, &key.env, &live.instance));
    }

    fn lose_where(&self, loss: Loss, goes: impl Fn(&TenantId, &Key, &Live<T>) -> bool) {
        let mut gone = Vec::new();
        let mut state = self.state.lock();
        let sessions = state.live.iter().flat_map(|(tenant, live)| live.iter().map(move |it| (tenant, it)));
        let going = sessions.filter(|(tenant, (key, live))| goes(tenant, key, live));
        for (tenant, key) in going.map(|(tenant, (key, _))| (tenant.clone(), key.clone())).collect::<Vec<_>>()
        {
            gone.push(state.lose(&tenant, key, loss));
        }
    }

    pub fn count(&self) -> usize {
        self.state.lock().count
    }
}

impl<T> State<T> {
    fn surplus(&self, limits: &WarmLimits) -> Option<(TenantId, Key)> {
        if self.memory > limits.session_memory {
            self.live
                .iter()
                .max_by_key(|(_, live)| live.values().map(|it| it.memory).sum::<u64>())
                .and_then(longest_idle)
        } else {
            (self.count > limits.sessions).then(|| self.most_dispensable())?
        }
    }

    fn most_dispensable(&self) -> Option<(TenantId, Key)> {
        let oldest = |live: &HashMap<Key, Live<T>>| Reverse(live.values().map(|it| it.since).min());
        self.live.iter().max_by_key(|(_, live)| (live.len(), oldest(live))).and_then(longest_idle)
    }

    fn remove(&mut self, tenant: &TenantId, key: &Key) -> Option<Live<T>> {
        let sessions = self.live.get_mut(tenant)?;
        let live = sessions.remove(key)?;
        if sessions.is_empty() {
            self.live.remove(tenant);
        }
        (self.count, self.memory) = (self.count - 1, self.memory - live.memory);
        Some(live)
    }

    fn lose(&mut self, tenant: &TenantId, key: Key, loss: Loss) -> Option<Live<T>> {
        let live = self.remove(tenant, &key);
        self.remember_loss(tenant, key, loss);
        live
    }

    fn remember_loss(&mut self, tenant: &TenantId, key: Key, loss: Loss) {
        let lost = self.lost.entry(tenant.clone()).or_default();
        if lost.len() >= REMEMBERED {
            let mut times: Vec<_> = lost.values().map(|(_, since)| *since).collect();
            let (_, &mut oldest_kept, _) = times.select_nth_unstable(REMEMBERED / 8);
            lost.retain(|_, (_, since)| *since > oldest_kept);
        }
        lost.insert(key, (loss, Instant::now()));
    }

    fn forget_loss(&mut self, tenant: &TenantId, key: &Key) -> Option<Loss> {
        Some(self.lost.get_mut(tenant)?.remove(key)?.0)
    }
}

fn longest_idle<T>((tenant, live): (&TenantId, &HashMap<Key, Live<T>>)) -> Option<(TenantId, Key)> {
    Some((tenant.clone(), live.iter().min_by_key(|(_, live)| live.since)?.0.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_that_opens_many_sessions_loses_only_its_own() {
        let sessions = Sessions::new(WarmLimits { sessions: 4, ..WarmLimits::default() });
        let (quiet, greedy, plugin) = ("quiet".parse().unwrap(), "greedy".parse().unwrap(), Digest::of(""));
        let key = |n: usize| Key { env: "prod".parse().unwrap(), id: Digest::of(n.to_string()) };
        sessions.put(&quiet, key(0), plugin, "kept", 1);
        (0..2 * REMEMBERED).for_each(|n| sessions.put(&greedy, key(n), plugin, "new", 1));

        assert_eq!(sessions.count(), 4);
        assert!(sessions.state.lock().lost[&greedy].len() <= REMEMBERED);
        assert_eq!(sessions.take(&quiet, &key(0), plugin), Ok(Some("kept")));
        assert_eq!(sessions.take(&greedy, &key(2 * REMEMBERED - 4), plugin), Err(Loss::Crowded));
        assert_eq!(sessions.take(&greedy, &key(2 * REMEMBERED - 4), plugin), Ok(None));
    }
}
