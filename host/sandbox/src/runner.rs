//! The host's side of the `code-exec` world: the tool `code_exec`, on a new instance for each plan.

mod clock;
mod plans;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use toolcell_catalog::internal::text::duration;
use toolcell_catalog::internal::{
    Definition, Handler, OpenWorkspace, PlanPolicy, Runner, ToolExt, ToolIdExt, ToolKind,
};
use toolcell_catalog::{Arguments, Call, Error, ErrorKind, Hints, Limits, Output, Result, Tool, ToolId};

pub(crate) use self::bindings::CodeExecPre;
pub(crate) use self::bindings::toolcell::plugin::plans::add_to_linker;
use self::clock::Clock;
pub(crate) use self::plans::Planning;
use crate::Component;
use crate::context::bindings::toolcell::plugin::types::Failure;
use crate::engine::Machine;
use crate::fault::Fault;
use crate::handler::{explain, refusal};
use crate::instance::{FUEL_CHECKPOINT, Instance, Run};
use crate::role::Role;
use crate::state::State;

mod bindings {
    wasmtime::component::bindgen!({
        world: "code-exec",
        imports: { default: async | trappable },
        exports: { default: async },
        with: { "toolcell:plugin/types": crate::context::bindings::toolcell::plugin::types },
    });
}

const NAME: &str = "code_exec";
/// Beside its budget, a result repeats the request, and gives each op a little whatever is left.
const BEYOND_BUDGET: u64 = 2 * Arguments::MAX_SIZE as u64 + (2 << 20);

/// A component of this world, linked and described.
pub(crate) struct Described {
    pub linked: CodeExecPre<State>,
    pub definition: Definition,
}

/// Its role has no grants, whatever its sidecar says.
#[derive(Clone)]
pub(crate) struct RunnerPlugin {
    pub component: Component,
    pub described: Arc<Described>,
    pub role: Arc<Role>,
    pub limits: Limits,
}

struct CodeExec {
    plugin: RunnerPlugin,
    site: Arc<dyn OpenWorkspace>,
}

#[async_trait]
impl Runner for RunnerPlugin {
    async fn tool(&self, site: Arc<dyn OpenWorkspace>) -> Result<Tool> {
        let PlanPolicy { write, run, max_result_bytes } = site.plan_policy();
        let mut hints = Hints::default();
        (hints.read_only, hints.idempotent, hints.destructive) = (!write && !run, !write && !run, write);
        // The plugin's own time has a clock of its own, and each nested call a limit, so the sum needs none.
        let mut limits = self.limits;
        (limits.timeout, limits.output) =
            (Limits::MAX.timeout, limits.output.max(max_result_bytes + BEYOND_BUDGET));
        let (id, definition) = (
            ToolId::new(ToolId::BUILT_IN, NAME)?,
            self.described.definition.amended(site.describe_policy(), hints),
        );
        Ok(Tool::from_parts(
            id,
            false,
            definition.into(),
            limits,
            Arc::new(CodeExec { plugin: self.clone(), site }),
        ))
    }
}

#[async_trait]
impl Handler for CodeExec {
    async fn run(&self, call: &Call) -> Result<Output> {
        let RunnerPlugin { component, described, role, limits } = &self.plugin;
        let (machine, clock) = (component.machine(), Arc::new(Clock::new(limits.timeout)));
        loop {
            let mut instance = Instance::new(machine, role.clone());
            instance.store.data_mut().planning =
                Some(Box::new(Planning::new(self.site.clone(), clock.clone())));
            let outcome = tokio::select! {
                biased;
                outcome = instance.run_plan(machine, &described.linked, call) => Some(outcome),
                () = clock.expired() => None,
            };
            let unopened = match instance.store.data_mut().planning.take() {
                Some(planning) => planning.end().await,
                None => None,
            };
            return match outcome {
                Some(Ok(Ok(result))) => Ok(Output::from_json(result)),
                // The host's own error has the right kind, such as `busy`.
                Some(Ok(Err(failure))) => Err(unopened.unwrap_or_else(|| refusal(failure))),
                Some(Err(fault)) if fault.found_no_room() && machine.make_room() => continue,
                Some(Err(fault)) => Err(explain(call, &fault)),
                None => Err(out_of_time(limits.timeout)),
            };
        }
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Component { digest: self.plugin.component.0.digest, sessions: false }
    }
}

fn out_of_time(limit: Duration) -> Error {
    let why = format!(
        "the plugin behind '{NAME}' passed its time limit of {}, not counting its ops",
        duration(limit)
    );
    Error::new(ErrorKind::Timeout, why)
}

impl Instance {
    /// The caller keeps the time limit, by dropping the future.
    pub async fn describe_runner(
        &mut self,
        machine: &Machine,
        linked: &CodeExecPre<State>,
        limits: &Limits,
    ) -> Result<String, Fault> {
        let mut run = Run { store: &mut self.store, limits, call: None };
        let exports = start(&mut run, machine, linked).await?;
        let description = exports.toolcell_plugin_runner().call_describe(&mut *run.store).await;
        description.map_err(|error| run.fault(error, true))
    }

    async fn run_plan(
        &mut self,
        machine: &Machine,
        linked: &CodeExecPre<State>,
        call: &Call,
    ) -> Result<Result<String, Failure>, Fault> {
        let mut run = Run { store: &mut self.store, limits: call.limits(), call: Some(call) };
        let exports = start(&mut run, machine, linked).await?;
        let request = call.arguments_json().to_owned();
        let answer = exports.toolcell_plugin_runner().call_run(&mut *run.store, &request).await;
        answer.map_err(|error| run.fault(error, true))
    }
}

async fn start(
    run: &mut Run<'_>,
    machine: &Machine,
    linked: &CodeExecPre<State>,
) -> Result<bindings::CodeExec, Fault> {
    let starting = async {
        run.arm(machine)?;
        run.store.fuel_async_yield_interval(Some(FUEL_CHECKPOINT))?;
        linked.instantiate_async(&mut *run.store).await
    };
    starting.await.map_err(|error| run.fault(error, false))
}
