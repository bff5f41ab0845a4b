//! One instance in a store of its own, and the limits that are set whenever it runs.

use std::any::Any;
use std::sync::Arc;

use toolcell_catalog::{Call, Limits};
use wasmtime::{Store, component, format_err};

use super::{Code, RunError, SharedEngine, charge, intercept, set_fuel, yielding};
use crate::compile::SourceLines;
use crate::store::grants::Grant;
use crate::store::{MAX_HANDLES, PluginBinding, State, YieldClock};

/// A guest may always pass this many bytes to the host at once, since a small output limit should not cut its calls
/// to other tools.
const MIN_TRANSFER: u64 = 4 << 20;
/// A result that is too large by less than this still arrives, so that its error can name the limit.
const TRANSFER_SLACK: u64 = 64 << 10;
/// The bytes that each handle of an idle instance counts as: enough for the headers of one request.
const HANDLE_WEIGHT: u64 = 32 << 10;

/// After a [`RunError`], or a run that was dropped unfinished, an instance must not run again.
pub(crate) struct Instance {
    pub store: Store<State>,
    /// The exports that the instance's world looked up, in a type that only the world knows. `None` until it starts.
    exports: Option<Box<dyn Any + Send>>,
    source_lines: Option<Arc<SourceLines>>,
}

/// Returns how many bytes a guest may pass to the host at once.
pub(crate) fn transfer_limit(limits: &Limits) -> usize {
    (limits.output.max(MIN_TRANSFER) + TRANSFER_SLACK).try_into().unwrap_or(usize::MAX)
}

impl Instance {
    /// Makes the store. The component is instantiated in the first run, so that start-up code is under its limits.
    pub fn new(engine: &SharedEngine, code: &Code, binding: Arc<PluginBinding>) -> Self {
        let state = State::new(
            binding,
            yielding::fuel_slice(engine.kind),
            engine.open_files.clone(),
            engine.logs_guest_output,
        );
        let mut store = Store::new(code.linked.engine(), state);
        store.limiter(|state| &mut state.memory);
        store.set_max_component_handles(MAX_HANDLES);
        Self { store, exports: None, source_lines: code.source_lines.clone() }
    }

    /// Returns the bytes in the instance's memories and tables.
    pub fn memory(&self) -> u64 {
        self.store.data().memory.used
    }

    /// Returns what the idle instance costs: its bytes, with the most that the host holds for it, and its handles.
    pub fn weigh(&mut self) -> (u64, usize) {
        let state = self.store.data_mut();
        let handles = state.handle_count();
        let in_host = state.memory.held + handles as u64 * HANDLE_WEIGHT + state.grants.weight();
        (state.memory.used + in_host, handles)
    }

    pub fn plugin(&self) -> &str {
        &self.store.data().binding.name
    }

    /// Sets the limits for the next run of guest code. The caller enforces the time limit, by dropping the future.
    pub fn set_limits(&mut self, limits: &Limits) -> wasmtime::Result<()> {
        let store = &mut self.store;
        let state = store.data_mut();
        state.memory.set_limit(limits.memory);
        state.clock = YieldClock::default();
        store.set_hostcall_fuel(transfer_limit(limits));
        set_fuel(store, limits.fuel)
    }

    /// Returns a guard for one run of guest code, which may be for a call.
    pub fn run<'a>(&'a mut self, limits: &'a Limits, call: Option<&'a Call>) -> Run<'a> {
        Run { instance: self, limits, call }
    }

    /// Returns the store and the exports. The first time, it instantiates `code` and keeps what `find_exports` finds.
    pub async fn start<T: Send + 'static>(
        &mut self,
        code: &Code,
        find_exports: impl FnOnce(&mut Store<State>, component::Instance) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<(&mut Store<State>, &T)> {
        if !self.has_started() {
            // The future is boxed, or every warm call would carry and move its large state.
            let instance = Box::pin(self.instantiate(code)).await?;
            self.exports = Some(Box::new(find_exports(&mut self.store, instance)?));
        }
        self.exports()
    }

    async fn instantiate(&mut self, code: &Code) -> wasmtime::Result<component::Instance> {
        self.store.data_mut().prepare_grants(&code.requests).await?;
        yielding::install(&mut self.store)?;
        if let Some(proxy) = &code.proxy {
            Box::pin(intercept::begin(&mut self.store, proxy)).await?;
        }
        code.linked.instantiate_async(&mut self.store).await
    }

    pub fn has_started(&self) -> bool {
        self.exports.is_some()
    }

    /// Returns the store, and the exports that [`start`](Self::start) kept.
    pub fn exports<T: 'static>(&mut self) -> wasmtime::Result<(&mut Store<State>, &T)> {
        let exports = self.exports.as_ref().and_then(|exports| exports.downcast_ref());
        Ok((&mut self.store, exports.ok_or_else(|| format_err!("it has not started"))?))
    }

    /// Ends the call after an error, and gathers what is needed to explain it.
    pub fn fail(&mut self, error: wasmtime::Error, limits: &Limits) -> RunError {
        let last_stderr = self.store.data_mut().end_call();
        RunError {
            error,
            started: self.has_started(),
            limits: *limits,
            last_stderr,
            source_lines: self.source_lines.clone(),
        }
    }
}

/// One run of guest code. However the run ends, dropping this charges the call for it and ends the call in the store.
pub(crate) struct Run<'a> {
    pub instance: &'a mut Instance,
    limits: &'a Limits,
    call: Option<&'a Call>,
}

impl Run<'_> {
    /// Puts the call into the store, and sets the limits.
    pub fn begin(&mut self) -> wasmtime::Result<()> {
        self.instance.store.data_mut().call = self.call.cloned();
        self.instance.set_limits(self.limits)
    }

    pub fn fail(&mut self, error: wasmtime::Error) -> RunError {
        self.instance.fail(error, self.limits)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.call {
            charge(&mut self.instance.store, call);
            let state = self.instance.store.data_mut();
            if let Some(tape) = state.tape.take() {
                tape.finish(call, state.fuel_burnt);
            }
        }
        self.instance.store.data_mut().end_call();
    }
}
