//! One instance in a store of its own, and the limits that are armed whenever it runs.

use std::sync::Arc;

use toolcell_catalog::internal::{CallExt, ToolExt, workers};
use toolcell_catalog::{Call, Limits, Output};
use wasmtime::component::{self, ComponentExportIndex, InstancePre, Resource, TypedFunc};
use wasmtime::{AsContextMut, Store, UpdateDeadline};

use crate::context::bindings::toolcell::plugin::host::Context;
use crate::context::bindings::toolcell::plugin::types::{self, Failure};
use crate::descriptor::Requests;
use crate::engine::Machine;
use crate::fault::Fault;
use crate::handler::{Work, output, refusal};
use crate::role::Role;
use crate::state::{MAX_HANDLES, State, Wasi};
use crate::{detector, grants};

/// A loop keeps its count of fuel in a register. This has it written out now and then, so that a call
/// which is cut short is still charged.
pub(crate) const FUEL_CHECKPOINT: u64 = 10_000_000;
/// The least that a guest may pass to the host at once, since a small output limit should not cut its
/// calls to other tools.
const MIN_TRANSFER: u64 = 4 << 20;
/// Room for a result that is a little too large to arrive, and be told its limit.
const TRANSFER_SLACK: u64 = 64 << 10;
/// The headers of one request, and the value that a swap began with.
const HANDLE_WEIGHT: u64 = 32 << 10;
const SWAP_WEIGHT: u64 = 1 << 20;

type Answer = Result<types::Output, Failure>;
/// Spelled out, since the generated binding would need a copy of the arguments.
type Invoke<'a> = TypedFunc<(Resource<Context>, &'a str, &'a str), (Answer,)>;
type Provide<'a> = TypedFunc<(Resource<Context>, &'a str, &'a str), (Result<String, Failure>,)>;

/// A component with its imports resolved and its exports found.
pub(crate) struct Code {
    pub linked: InstancePre<State>,
    /// None if its typed functions are called instead.
    pub operations: Option<Exports>,
    pub providers: Option<Exports>,
    pub requests: Arc<Requests>,
}

/// The two functions of an exported interface.
#[derive(Clone, Copy)]
pub(crate) struct Exports {
    pub describe: ComponentExportIndex,
    pub run: ComponentExportIndex,
}

type Started = (component::Instance, Option<Invoke<'static>>);

/// After a [`Fault`], or a run that was dropped unfinished, an instance must not run again.
pub(crate) struct Instance {
    pub store: Store<State>,
    /// Made in the first run, so that start-up code is under that run's limits.
    started: Option<Started>,
    /// Takes the place of `started` in a detector.
    pub detector: Option<Box<detector::Exports>>,
}

impl Instance {
    pub fn new(machine: &Machine, role: Arc<Role>) -> Self {
        let mut store = Store::new(&machine.engine, State::new(role, machine));
        store.limiter(|state| &mut state.memory);
        store.set_max_component_handles(MAX_HANDLES);
        let ticker = machine.ticker.clone();
        store.epoch_deadline_callback(move |mut store| {
            let (ticker, state) = (ticker.clone(), store.data_mut());
            // A tick can fall into the shortest call, so the first one sends no guest to a worker.
            let is_long = std::mem::replace(&mut state.has_yielded, true) || state.memory.is_large();
            let pause = async move {
                if is_long {
                    workers::yield_now().await
                } else {
                    tokio::task::yield_now().await
                }
                ticker.wake();
            };
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(pause)))
        });
        Self { store, started: None, detector: None }
    }

    /// The bytes in its memories and tables.
    pub fn memory(&self) -> u64 {
        self.store.data().memory.used
    }

    /// What it costs to keep: its memory with the most that its handles can hold, and their number.
    pub fn weigh(&mut self) -> (u64, usize) {
        let state = self.store.data_mut();
        let handles = state.wasi.as_mut().map_or(0, |wasi| wasi.table.iter_mut().count());
        (
            state.memory.used
                + state.memory.held
                + handles as u64 * HANDLE_WEIGHT
                + state.open_swaps as u64 * SWAP_WEIGHT,
            handles,
        )
    }

    pub fn plugin(&self) -> &str {
        &self.store.data().role.name
    }

    /// The caller keeps the time limit, by dropping the future.
    pub async fn describe(
        &mut self,
        machine: &Machine,
        code: &Code,
        interface: Exports,
        limits: &Limits,
    ) -> Result<String, Fault> {
        let mut run = Run { store: &mut self.store, limits, call: None };
        let outcome = async {
            run.arm(machine)?;
            let started @ (instance, _) = run.instantiate(code).await?;
            let describe = instance.get_typed_func::<(), (String,)>(&mut *run.store, interface.describe)?;
            self.started = Some(started);
            Ok(describe.call_async(&mut *run.store, ()).await?.0)
        };
        outcome.await.map_err(|error| run.fault(error, self.started.is_some()))
    }

    /// The outer error is a fault, and the inner one the guest's answer. The caller keeps the time limit, by
    /// dropping the future.
    pub async fn work(
        &mut self,
        machine: &Machine,
        code: &Code,
        work: Work<'_>,
        call: &Call,
    ) -> Result<toolcell_catalog::Result<Output>, Fault> {
        let mut run = Run { store: &mut self.store, limits: &call.limits_left(), call: Some(call) };
        let outcome = async {
            run.arm(machine)?;
            if run.store.data().folders.has_missing() {
                Box::pin(grants::files::reopen(run.store.data_mut(), None)).await?;
            }
            let (instance, invoke): (_, Option<Invoke>) = match self.started {
                Some(started) => started,
                // Boxed, as are the rarer kinds of work, or every warm call would carry and move these large futures.
                None => *self.started.insert(Box::pin(run.instantiate(code)).await?),
            };
            let providers = code.providers.filter(|_| call.tool().provider_descriptor().is_some());
            let answer = match (work, providers, invoke) {
                (Work::Function(function), ..) => {
                    return Box::pin(function.call(run.store, instance, call)).await;
                }
                (Work::ConnectorRequest(connection, errand), ..) => {
                    return Box::pin(connection.call(&mut run, instance, errand)).await;
                }
                (Work::Operation, Some(providers), _) => {
                    Box::pin(run.provide(instance, providers, call)).await?
                }
                (Work::Operation, None, Some(invoke)) => {
                    invoke.call_async(&mut *run.store, arguments(call)).await?.0
                }
                (Work::Operation, None, None) => wasmtime::bail!("it has no such operation"),
            };
            Ok(answer.map(output).map_err(refusal))
        };
        outcome.await.map_err(|error| run.fault(error, self.started.is_some()))
    }
}

fn arguments(call: &Call) -> (Resource<Context>, &str, &str) {
    (Resource::new_borrow(0), call.tool().id().operation(), call.arguments_json())
}

/// Sets the limits for the next spell of guest code, all but the one on time.
pub(crate) fn arm(store: &mut Store<State>, machine: &Machine, limits: &Limits) -> wasmtime::Result<()> {
    let state = store.data_mut();
    state.memory.arm(limits.memory);
    state.has_yielded = false;
    // A large guest is interrupted at once, and so runs on a worker from its start.
    let ticks = if state.memory.is_large() { 0 } else { 1 };
    let transfer = limits.output.max(MIN_TRANSFER) + TRANSFER_SLACK;
    store.set_hostcall_fuel(transfer.try_into().unwrap_or(usize::MAX));
    store.set_epoch_deadline(ticks);
    machine.ticker.wake();
    set_fuel(store, limits.fuel)
}

pub(crate) fn set_fuel(mut store: impl AsContextMut<Data = State>, fuel: u64) -> wasmtime::Result<()> {
    let mut store = store.as_context_mut();
    store.data_mut().fuel_mark = fuel;
    store.set_fuel(fuel)
}

/// Charges a call for the fuel that its guest has burnt since the last charge.
pub(crate) fn charge(mut store: impl AsContextMut<Data = State>, call: &Call) {
    let mut store = store.as_context_mut();
    let left = store.get_fuel().unwrap_or(0);
    let before = std::mem::replace(&mut store.data_mut().fuel_mark, left);
    call.charge(before.saturating_sub(left), store.data().memory.used);
}

/// One spell of guest code. However it ends, dropping this charges the call for it.
pub(crate) struct Run<'a> {
    pub store: &'a mut Store<State>,
    pub limits: &'a Limits,
    pub call: Option<&'a Call>,
}

impl Run<'_> {
    pub fn arm(&mut self, machine: &Machine) -> wasmtime::Result<()> {
        self.store.data_mut().call = self.call.cloned();
        arm(self.store, machine, self.limits)
    }

    async fn instantiate(&mut self, code: &Code) -> wasmtime::Result<Started> {
        let state = self.store.data_mut();
        if let Some(call) = self.call.filter(|_| grants::need_preparing(&state.role, &code.requests)) {
            let (role, requests, call) = (state.role.clone(), code.requests.clone(), call.clone());
            let (mut wasi, open_files) = (state.empty_wasi(), state.open_files.clone());
            let prepare = move || {
                let folders = grants::prepare(&role, &requests, &call, &open_files, &mut wasi);
                folders.map(|folders| (Some(Wasi::new(wasi)), folders))
            };
            (state.wasi, state.folders) = tokio::task::spawn_blocking(prepare).await??;
        }
        self.store.fuel_async_yield_interval(Some(FUEL_CHECKPOINT))?;
        let instance = code.linked.instantiate_async(&mut *self.store).await?;
        let invoke = code.operations.map(|it| instance.get_typed_func(&mut *self.store, it.run));
        Ok((instance, invoke.transpose()?))
    }

    async fn provide(
        &mut self,
        instance: component::Instance,
        exports: Exports,
        call: &Call,
    ) -> wasmtime::Result<Answer> {
        let provide: Provide = instance.get_typed_func(&mut *self.store, exports.run)?;
        let (text,) = provide.call_async(&mut *self.store, arguments(call)).await?;
        Ok(text.map(|text| types::Output {
            value: serde_json::Value::from(text).to_string(),
            attachments: Vec::new(),
        }))
    }

    pub fn fault(&mut self, error: wasmtime::Error, started: bool) -> Fault {
        Fault { error, started, limits: *self.limits, last_words: self.store.data_mut().end_call() }
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.call {
            charge(&mut *self.store, call);
        }
        self.store.data_mut().end_call();
    }
}
