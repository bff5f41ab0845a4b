//! Runs a call for the worlds that have grants: finds an instance, runs it, and decides whether to keep it.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use toolcell_catalog::internal::{
    CallExt, Handler, OutputExt, PluginSettingsExt, RestrictionExt, TapingExt, ToolKind,
};
use toolcell_catalog::{Call, Digest, Error, ErrorKind, Isolation, Output, Result};

use super::component::{Component, Loaded};
use super::results::run_error;
use super::{profile, taping};
use crate::instance::{Code, Instance, MAX_IDLE_HANDLES, RunError};
use crate::pool::{Lease, SessionKey, WarmKey};
use crate::store::PluginBinding;
use crate::store::grants::{Grant, Grants};

/// A world's part of a call: which export to call, and how to convert its arguments and its result.
pub(super) trait Work: Sync {
    /// Whether each call needs a new instance, whatever the plugin's settings say.
    const IS_FRESH: bool = false;

    /// Runs the call on an instance whose limits are set. After the outer error the instance is dropped. The inner
    /// error is the call's answer, and leaves it usable.
    fn run(
        &self,
        instance: &mut Instance,
        code: &Code,
        call: &Call,
    ) -> impl Future<Output = wasmtime::Result<Result<Output>>> + Send;
}

/// A component's code together with one plugin's name and settings.
#[derive(Clone)]
pub(super) struct BoundPlugin {
    pub component: Component,
    pub code: Arc<Code>,
    pub binding: Arc<PluginBinding>,
    /// A digest of the name, the content and the settings, under which instances are kept.
    pub fingerprint: Digest,
}

/// Serves a catalog's entries: all operations and providers of one plugin, or one of its typed functions.
pub(super) struct ToolHandler<W> {
    pub plugin: BoundPlugin,
    pub work: W,
}

/// What has become of an instance in a call.
enum AfterCall {
    /// The instance may run again.
    Usable(Lease<Box<Instance>>),
    Dropped,
    /// The host could not start the instance, so the operation has not begun.
    NotStarted,
}

#[async_trait]
impl<W: Work + Send + 'static> Handler for ToolHandler<W> {
    async fn run(&self, call: &Call) -> Result<Output> {
        let Self { plugin, work } = self;
        let answer = match call.kept_session() {
            _ if call.is_taped() => return Box::pin(taping::run(plugin, call, work)).await,
            _ if W::IS_FRESH => plugin.run_without_session(call, work, false).await,
            Some(session) => Box::pin(plugin.run_in_session(call, work, session)).await,
            None => {
                plugin
                    .run_without_session(call, work, plugin.binding.settings.isolation == Isolation::Warm)
                    .await
            }
        };
        answer.map_err(|error| plugin.with_cause(call, error))
    }

    fn kind(&self) -> ToolKind {
        self.plugin.kind(W::IS_FRESH)
    }

    fn can_be_taped(&self) -> bool {
        true
    }

    fn profile(&self) -> Option<serde_json::Value> {
        Some(profile::of(&self.plugin.binding, self.plugin.component.requests()))
    }
}

impl BoundPlugin {
    /// Returns the kind of the plugin's tools. One that is always fresh keeps no session.
    pub fn kind(&self, is_fresh: bool) -> ToolKind {
        let sessions = !is_fresh && self.binding.settings.isolation == Isolation::Session;
        let is_shared = self.binding.settings.shares_instances();
        let records_failures = self.binding.settings.records_failures;
        ToolKind::Component { digest: self.component.0.digest, sessions, is_shared, records_failures }
    }

    /// Runs a call on a new instance or, if `is_warm`, on one from the warm cache, and then keeps the instance there.
    pub async fn run_without_session(&self, call: &Call, work: &impl Work, is_warm: bool) -> Result<Output> {
        let warm = &self.component.engine().warm;
        // The scope comes from the call, so not even a tool that is listed for the wrong scope can mix their instances.
        let key = is_warm.then(|| WarmKey {
            scope: call.scope().clone(),
            user: self.binding.instance_user(call.shared_user()),
            plugin: self.fingerprint,
        });
        let fits = |instance: &Lease<Box<Instance>>| instance.memory() <= call.limits().memory;
        let kept = key.as_ref().and_then(|key| warm.take(key)).filter(fits);
        let before = kept.as_ref().filter(|_| self.component.0.is_large).map(|instance| instance.memory());
        let (answer, after) = self.run_on(call, work, kept).await;
        // An interpreter collects garbage without knowing the limit, so this call's garbage could fail a later call.
        let is_filling = |now| before.is_some_and(|before| now > before.max(call.limits().memory / 4 * 3));
        if let (Some(key), AfterCall::Usable(instance)) = (key, after)
            && !is_filling(instance.memory())
            && !call.is_erased()
            // The call runs again, and must not meet what the guest made of the refusal.
            && call.refused_write().is_none()
        {
            // For the order of eviction, a brief call's start is as good as its end, and saves reading the clock.
            let since =
                if instance.store.data().clock.never_started() { call.began() } else { Instant::now() };
            self.component.engine().keep_warm(key, instance, since);
        }
        answer
    }

    async fn run_in_session(&self, call: &Call, work: &impl Work, session: &str) -> Result<Output> {
        let sessions = &self.component.engine().sessions;
        let (tenant, plugin) = (call.scope().tenant(), &self.binding.name);
        let key = SessionKey {
            env: call.scope().env().clone(),
            user: self.binding.instance_user(call.shared_user()),
            id: Digest::of(format!("{plugin}/{session}")),
        };
        let kept = sessions.take(tenant, &key, self.fingerprint).map_err(|loss| {
            Error::tool(format!(
                "the session was lost, since {}. All that '{plugin}' held for it is gone, and this call did \
                 not run. The next call starts the session anew.",
                loss.reason()
            ))
        })?;
        let (answer, after) = self.run_on(call, work, kept.map(Lease::new)).await;
        match after {
            _ if call.is_erased() => sessions.forget(tenant, &key),
            AfterCall::Usable(instance) => {
                let mut instance = instance.into_inner();
                let (weight, handles) = instance.weigh();
                if handles <= MAX_IDLE_HANDLES {
                    sessions.put(tenant, key, self.fingerprint, instance, weight);
                }
            }
            AfterCall::NotStarted => sessions.forget(tenant, &key),
            AfterCall::Dropped => {}
        }
        answer
    }

    async fn run_on(
        &self,
        call: &Call,
        work: &impl Work,
        kept: Option<Lease<Box<Instance>>>,
    ) -> (Result<Output>, AfterCall) {
        let engine = self.component.engine();
        let new = |code| Lease::new(Box::new(Instance::new(engine, code, self.binding.clone())));
        call.note_instance(kept.is_some());
        let mut resident = if kept.is_none() { self.resident_code() } else { None };
        let mut instance = kept.unwrap_or_else(|| new(resident.unwrap_or(&self.code)));
        let answer = loop {
            match run_once(&mut instance, resident.unwrap_or(&self.code), work, call).await {
                Ok(answer) => break answer,
                Err(error) if error.found_no_room() && (resident.take().is_some() || engine.make_room()) => {
                    instance = new(&self.code);
                }
                Err(error)
                    if !error.started && matches!(error.kind(), ErrorKind::Busy | ErrorKind::Unavailable) =>
                {
                    return (Err(run_error(call, &error)), AfterCall::NotStarted);
                }
                Err(error) => return (Err(run_error(call, &error)), AfterCall::Dropped),
            }
        };
        let is_too_large = answer.as_ref().is_ok_and(|output| output.size() > call.limits().output);
        (answer, if is_too_large { AfterCall::Dropped } else { AfterCall::Usable(instance) })
    }

    /// Returns the code for the resident pool, if this plugin's instances should come from there. An interpreter writes
    /// to hundreds of pages in each call, and faulting them in would take most of a fresh call's time.
    fn resident_code(&self) -> Option<&Code> {
        let Loaded { is_large, digest, .. } = *self.component.0;
        let is_wanted = is_large && self.binding.settings.isolation == Isolation::Fresh;
        is_wanted.then(|| self.code.resident(self.component.engine(), digest)).flatten()
    }

    /// Adds the host's refusals and outages to a guest's error, since the guest cannot say how to fix those.
    pub fn with_cause(&self, call: &Call, error: Error) -> Error {
        if error.kind() == ErrorKind::Tool {
            Grants::explain_failure(&self.binding, &self.code.requests, call);
        }
        let refusals = call.refusals();
        let kind = match error.kind() {
            ErrorKind::Tool if !refusals.is_empty() => ErrorKind::Denied,
            ErrorKind::Tool if call.met_outage() => ErrorKind::Unavailable,
            ErrorKind::Trap => ErrorKind::Trap,
            _ => return error,
        };
        let mut message = error.message().to_owned();
        for refusal in refusals.iter().filter(|refusal| !error.message().contains(*refusal)) {
            message.extend(["\n", refusal]);
        }
        match error.retry_after() {
            // Waiting does not help a call that lacks a grant.
            Some(wait) if kind != ErrorKind::Denied => Error::new(kind, message).with_retry_after(wait),
            _ => Error::new(kind, message),
        }
    }
}

async fn run_once(
    instance: &mut Instance,
    code: &Code,
    work: &impl Work,
    call: &Call,
) -> Result<Result<Output>, RunError> {
    let limits = call.limits_left();
    let mut run = instance.run(&limits, Some(call));
    let outcome = async {
        run.begin()?;
        let state = run.instance.store.data_mut();
        if state.grants.needs_refresh() {
            Box::pin(Grants::refresh(state)).await?;
        }
        work.run(run.instance, code, call).await
    };
    outcome.await.map_err(|error| run.fail(error))
}
