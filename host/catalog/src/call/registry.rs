//! The sources, the scopes in use, and what all of their calls share.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use easy_ext::ext;
use futures_util::FutureExt;
use tokio::sync::Notify;

use crate::call::approval::Approver;
use crate::call::catalog::TableInterner;
use crate::call::dispatch::{Dispatcher, Hook};
use crate::call::erasures::Erasures;
use crate::call::queues::CallQueues;
use crate::call::scope::ScopeSlot;
use crate::call::stream::Streams;
use crate::call::{Approval, Audit, Call, Decision, Quotas, Scope, StreamLimits, StreamStats, ToolSource};
use crate::capacity::workers::Workers;
use crate::capacity::{Admission, Capacity};
use crate::model::{Budget, Erasure, Limits, LimitsExt, Result, ScopeId, Sweeper, TenantId};
use crate::settings::CodeSettings;

/// The bytes that large arguments may take on the node once they are decoded, which is up to 70 times their text.
const NODE_DECODED_BYTES: usize = 1 << 30;
const TENANT_DECODED_BYTES: usize = 256 << 20;
/// The most bytes of recordings in memory. A call that finds no room runs unrecorded.
const NODE_RECORDED_BYTES: usize = 256 << 20;
const TENANT_RECORDED_BYTES: usize = 64 << 20;
/// How many calls may wait for a person at once.
const NODE_APPROVAL_WAITS: usize = 4096;
const TENANT_APPROVAL_WAITS: usize = 256;

/// The sources of tools, and the catalogs built from them. Cloning it is cheap.
#[derive(Clone)]
pub struct Registry(pub(crate) Arc<RegistryState>);

/// A handle that does not keep the registry alive, for the sources inside it.
#[derive(Clone)]
pub struct WeakRegistry(Weak<RegistryState>);

impl WeakRegistry {
    /// Returns the registry, unless it has been dropped.
    pub fn upgrade(&self) -> Option<Registry> {
        self.0.upgrade().map(Registry)
    }
}

pub(crate) struct RegistryState {
    pub sources: Vec<Arc<dyn ToolSource>>,
    pub dispatcher: Arc<Dispatcher>,
    pub ttl: Duration,
    /// Rises whenever all catalogs are invalidated.
    pub generation: AtomicU64,
    pub invalidated: Notify,
    slots: DashMap<ScopeId, Arc<ScopeSlot>>,
    sweeper: Sweeper,
}

impl Registry {
    /// Returns a builder with no sources, no hook and the default capacity.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder {
            sources: Vec::new(),
            hooks: Vec::new(),
            approvers: Vec::new(),
            quotas: None,
            audits: Vec::new(),
            ttl: Duration::from_secs(300),
            capacity: Capacity::default(),
            streams: StreamLimits::default(),
            ceilings: Limits::MAX,
            code: CodeSettings::default(),
        }
    }

    /// Returns a handle on one environment of one tenant. Fails if an id is invalid.
    pub fn scope(&self, tenant: impl AsRef<str>, env: impl AsRef<str>) -> Result<Scope> {
        let id = ScopeId::new(tenant, env)?;
        let known = self.0.slots.get(&id).map(|slot| slot.clone());
        let slot = known.unwrap_or_else(|| {
            self.forget_unused_scopes();
            self.0.slots.entry(id.clone()).or_insert_with(|| Arc::new(ScopeSlot::new(id))).clone()
        });
        Ok(Scope::new(self.clone(), slot))
    }

    /// Makes every scope rebuild its catalog when it is next needed.
    pub fn invalidate(&self) {
        self.0.generation.fetch_add(1, SeqCst);
        self.0.invalidated.notify_waiters();
    }

    /// Returns the counts for all guard streams so far.
    pub fn stream_stats(&self) -> StreamStats {
        self.0.dispatcher.streams.stats()
    }

    /// Keeps the map in proportion to the scopes in use, at a constant cost per new scope.
    fn forget_unused_scopes(&self) {
        let RegistryState { slots, sweeper, .. } = &*self.0;
        sweeper.sweep_if_large(slots.len(), || {
            let now = Instant::now();
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.current(self, now).is_some());
            slots.len()
        });
    }
}

/// Methods of [`Registry`] for Toolcell's own crates.
#[ext(RegistryExt)]
pub impl Registry {
    /// Like [`invalidate`](Registry::invalidate), but only for the scopes that `is_stale` selects.
    fn invalidate_where(&self, is_stale: impl Fn(&ScopeId) -> bool) {
        self.0.slots.iter().filter(|slot| is_stale(slot.key())).for_each(|slot| slot.invalidate());
    }

    /// Drops an erased tenant's catalogs, and marks the calls in progress that the erasure covers.
    fn forget(&self, erasure: Erasure) {
        self.0.dispatcher.erasures.add(erasure);
        if erasure.user.is_none() {
            self.invalidate_where(|scope| erasure.covers(scope.tenant().as_str(), None));
        }
    }

    /// Whether the tenant, or any of its users, has been erased since this time.
    fn has_erased_since(&self, tenant: &TenantId, time: Instant) -> bool {
        self.0.dispatcher.erasures.any_since(|| time, |it| it.tenant == Erasure::of(tenant, None).tenant)
    }

    /// Returns a handle that does not keep the registry alive.
    fn downgrade(&self) -> WeakRegistry {
        WeakRegistry(Arc::downgrade(&self.0))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.sources.iter().map(|source| source.name())).finish()
    }
}

/// Configures a [`Registry`].
#[must_use]
pub struct RegistryBuilder {
    sources: Vec<Arc<dyn ToolSource>>,
    hooks: Vec<Hook>,
    approvers: Vec<Approver>,
    quotas: Option<Arc<dyn Quotas>>,
    audits: Vec<Box<dyn Audit>>,
    ttl: Duration,
    capacity: Capacity,
    streams: StreamLimits,
    ceilings: Limits,
    code: CodeSettings,
}

impl RegistryBuilder {
    /// Adds a source of tools. If two sources offer the same name, the earlier source keeps it.
    pub fn source(mut self, source: impl ToolSource) -> Self {
        self.sources.push(Arc::new(source));
        self
    }

    /// Adds a hook that allows or denies every call, nested ones included. The hook runs after the arguments are
    /// checked and before the call is admitted, and its time counts against the call's deadline. With several
    /// hooks, all must allow the call.
    pub fn hook<F>(mut self, hook: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        self.hooks.push(Box::new(move |call| hook(call).boxed()));
        self
    }

    /// Adds a function that asks a person about each call that [needs approval](crate::Tool::needs_approval), nested
    /// ones included. It runs after the hooks. For up to 15 minutes, the call holds no slot and its timeout stands
    /// still. With several approvers, the first that answers decides.
    pub fn approver<F>(mut self, approver: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Approval> + Send + 'static,
    {
        self.approvers.push(Approver::new(approver));
        self
    }

    /// Sets the quotas that decide whether a tenant may make another call. By default, only the capacity limits calls.
    pub fn quotas(self, quotas: impl Quotas) -> Self {
        Self { quotas: Some(Arc::new(quotas)), ..self }
    }

    /// Adds a receiver of every call's record.
    pub fn audit(mut self, audit: impl Audit) -> Self {
        self.audits.push(Box::new(audit));
        self
    }

    /// Sets how long a catalog is used before it is rebuilt. Default: 5 minutes.
    pub fn catalog_ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// Sets how many calls may run and wait at once.
    pub fn capacity(self, capacity: Capacity) -> Self {
        Self { capacity, ..self }
    }

    /// Sets the limits for guard streams.
    pub fn stream_limits(self, streams: StreamLimits) -> Self {
        Self { streams, ..self }
    }

    /// Sets limits that neither a tool's settings nor a call's options can exceed. Default: [`Limits::MAX`].
    pub fn ceilings(self, ceilings: Limits) -> Self {
        Self { ceilings, ..self }
    }

    /// Sets what the scripts of `run_code` may do and use.
    pub fn code(self, code: CodeSettings) -> Self {
        Self { code, ..self }
    }

    /// Builds the registry. No source is asked until a catalog is needed.
    pub fn build(self) -> Registry {
        let mut ceilings = self.ceilings.capped(&Limits::MAX);
        // A call that needs more than this could never be admitted.
        ceilings.memory = ceilings.memory.min(self.capacity.tenant_memory).min(self.capacity.memory);
        let half = |bytes: u64| (bytes / 2).try_into().unwrap_or(usize::MAX);
        let dispatcher = Dispatcher {
            hooks: self.hooks,
            approvers: self.approvers,
            approval_waits: Budget::new(NODE_APPROVAL_WAITS, TENANT_APPROVAL_WAITS),
            waiting_memory: Budget::new(half(self.capacity.memory), half(self.capacity.tenant_memory)),
            erasures: Erasures::default(),
            admission: Admission::new(self.capacity),
            wait: self.capacity.wait,
            workers: Workers::new(),
            tables: TableInterner::default(),
            values: Budget::new(NODE_DECODED_BYTES, TENANT_DECODED_BYTES),
            queues: CallQueues::new(self.capacity.tenant_calls.saturating_add(self.capacity.tenant_queue)),
            streams: Streams::new(self.streams),
            quotas: self.quotas,
            keeps_recordings: self.audits.iter().any(|audit| audit.keeps_recordings()),
            recordings: Budget::new(NODE_RECORDED_BYTES, TENANT_RECORDED_BYTES),
            audits: self.audits,
            code: self.code,
            ceilings,
        };
        Registry(Arc::new(RegistryState {
            sources: self.sources,
            dispatcher: Arc::new(dispatcher),
            ttl: self.ttl,
            generation: AtomicU64::new(0),
            invalidated: Notify::new(),
            slots: DashMap::new(),
            sweeper: Sweeper::default(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn scopes_that_nobody_uses_are_forgotten() {
        let registry = Registry::builder().build();
        let held = registry.scope("held", "prod").unwrap();
        registry.scope("cached", "prod").unwrap().catalog().await;
        for tenant in 0..10 * Sweeper::LARGE {
            registry.scope(tenant.to_string(), "prod").unwrap();
        }
        assert!(registry.0.slots.len() <= Sweeper::LARGE);
        assert!(registry.0.slots.contains_key(held.id()));
        assert!(registry.0.slots.contains_key(&ScopeId::new("cached", "prod").unwrap()));
    }
}
