//! The `code-exec` world: the tool `code_exec`, which runs each plan on a new instance.

mod clock;
mod plans;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use toolcell_catalog::internal::text::duration;
use toolcell_catalog::internal::{
    ApproveExt, Definition, Handler, OpenWorkspace, PlanPolicy, Runner, ToolExt, ToolIdExt, ToolKind,
};
use toolcell_catalog::{
    Approve, Arguments, Call, Error, ErrorKind, Hints, Limits, Output, PluginSettings, Result, Tool, ToolId,
};
use wasmtime::component::{Component as Compiled, HasSelf, Linker};

use self::bindings::CodeExecIndices;
use self::clock::Clock;
use self::plans::PlanState;
use super::component::Component;
use super::describe::{Candidate, Interface, invalid_description, off_thread, wrong_exports};
use super::results::{guest_error, run_error};
use super::{Described, World};
use crate::bindings::types::Failure;
use crate::compile::descriptor;
use crate::instance::{Code, Instance, RunError};
use crate::store::{PluginBinding, State};

mod bindings {
    wasmtime::component::bindgen!({
        world: "code-exec",
        imports: { default: async | trappable },
        exports: { default: async },
        with: { "toolcell:plugin/types": crate::bindings::types },
    });
}

const RUNNER: &str = "toolcell:plugin/runner@0.1.0";
const NAME: &str = "code_exec";
/// How far a result may pass its budget: it repeats the request, and each op gets a little even if nothing is left.
const BEYOND_BUDGET: u64 = 2 * Arguments::MAX_SIZE as u64 + (2 << 20);

pub(super) struct CodeExecWorld;

/// A component of this world, linked and described.
struct RunnerCode {
    code: Code,
    indices: CodeExecIndices,
    definition: Definition,
}

/// A component of this world, with the name and limits that a scope gave it. It has no grants, whatever its sidecar.
#[derive(Clone)]
struct RunnerPlugin {
    component: Component,
    runner: Arc<RunnerCode>,
    binding: Arc<PluginBinding>,
    limits: Limits,
    approve: Approve,
}

/// The tool `code_exec` for one workspace.
struct CodeExec {
    plugin: RunnerPlugin,
    workspace: Arc<dyn OpenWorkspace>,
}

#[async_trait]
impl World for CodeExecWorld {
    fn name(&self) -> Option<&'static str> {
        Some("code-exec")
    }

    fn link(&self, linker: &mut Linker<State>) -> wasmtime::Result<()> {
        bindings::toolcell::plugin::plans::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
    }

    fn matches(&self, compiled: &Compiled) -> Result<bool> {
        Ok(Interface::find(compiled, RUNNER).is_some())
    }

    async fn describe(&self, candidate: &Candidate<'_>) -> Result<Arc<dyn Described>> {
        let indices = CodeExecIndices::new(&candidate.linked).map_err(|error| wrong_exports(&error))?;
        let description = candidate
            .call_describe(&|store, instance| {
                Ok(indices.load(store, &instance)?.toolcell_plugin_runner().func_describe())
            })
            .await?;
        let definition =
            off_thread(move || parse_definition(&description).map_err(invalid_description)).await?;
        Ok(Arc::new(RunnerCode { code: candidate.code(), indices, definition }))
    }
}

impl Described for RunnerCode {}

fn parse_definition(text: &str) -> Result<Definition, String> {
    #[derive(Deserialize)]
    struct Runner {
        description: Option<String>,
        parameters: Value,
        result: Option<Value>,
    }
    let Runner { description, parameters, result } = descriptor::read(text)?;
    Definition::new(description.unwrap_or_default(), parameters, result, Hints::default())
        .map_err(|it| it.to_string())
}

impl Component {
    /// Returns the component as the plugin that runs plans, if it is of the `code-exec` world.
    pub fn runner(&self, name: &str, settings: &PluginSettings) -> Option<Arc<dyn Runner>> {
        let runner = self.share_described()?;
        let binding = PluginBinding::without_grants(name);
        let (limits, approve) = (settings.limits, settings.approve.clone());
        Some(Arc::new(RunnerPlugin { component: self.clone(), runner, binding, limits, approve }))
    }
}

#[async_trait]
impl Runner for RunnerPlugin {
    async fn tool(&self, workspace: Arc<dyn OpenWorkspace>) -> Result<Tool> {
        let PlanPolicy { write, run, max_result_bytes } = workspace.plan_policy();
        let mut hints = Hints::default();
        hints.read_only = !write && !run;
        hints.idempotent = hints.read_only;
        hints.destructive = write;
        let mut limits = self.limits;
        // The plugin's own time has a clock, and each nested call has a limit, so the whole call needs no limit.
        limits.timeout = Limits::MAX.timeout;
        limits.output = limits.output.max(max_result_bytes + BEYOND_BUDGET);
        let id = ToolId::new(ToolId::BUILT_IN, NAME)?;
        let definition = self.runner.definition.amended(workspace.describe_policy(), hints);
        let needs_approval =
            [&self.approve, workspace.approve()].iter().any(|it| it.covers_sole_operation(hints));
        let definition = definition.with_approval(needs_approval);
        // The workspace's policy keeps the plans read-only, whatever the plugin does.
        let definition = if hints.read_only { definition.vouched_read_only() } else { definition };
        let handler = Arc::new(CodeExec { plugin: self.clone(), workspace });
        Ok(Tool::from_parts(id, false, definition.into(), limits, handler))
    }
}

#[async_trait]
impl Handler for CodeExec {
    async fn run(&self, call: &Call) -> Result<Output> {
        let RunnerPlugin { component, binding, limits, .. } = &self.plugin;
        let engine = component.engine();
        let clock = Arc::new(Clock::new(limits.timeout));
        loop {
            let mut instance = Instance::new(engine, &self.plugin.runner.code, binding.clone());
            PlanState::attach(instance.store.data_mut(), self.workspace.clone(), clock.clone());
            let outcome = tokio::select! {
                biased;
                outcome = self.run_plan(&mut instance, call) => Some(outcome),
                () = clock.expired() => None,
            };
            let open_error = PlanState::detach(instance.store.data_mut()).await;
            return match outcome {
                Some(Ok(Ok(result))) => Ok(Output::from_json(result)),
                // If the plan could not be opened, the host's own error has the right kind, such as `busy`.
                Some(Ok(Err(failure))) => Err(open_error.unwrap_or_else(|| guest_error(failure))),
                Some(Err(error)) if error.found_no_room() && engine.make_room() => continue,
                Some(Err(error)) => Err(run_error(call, &error)),
                None => Err(out_of_time(limits.timeout)),
            };
        }
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Component {
            digest: self.plugin.component.0.digest,
            sessions: false,
            is_shared: false,
            records_failures: false,
        }
    }
}

impl CodeExec {
    async fn run_plan(
        &self,
        instance: &mut Instance,
        call: &Call,
    ) -> Result<Result<String, Failure>, RunError> {
        let RunnerCode { code, indices, .. } = &*self.plugin.runner;
        let mut run = instance.run(call.limits(), Some(call));
        let outcome = async {
            run.begin()?;
            let (store, exports) = run.instance.start(code, |store, it| indices.load(store, &it)).await?;
            exports.toolcell_plugin_runner().call_run(store, &call.arguments_json().to_owned()).await
        };
        outcome.await.map_err(|error| run.fail(error))
    }
}

fn out_of_time(limit: Duration) -> Error {
    let why = format!(
        "the plugin behind '{NAME}' passed its time limit of {}, not counting its ops",
        duration(limit)
    );
    Error::new(ErrorKind::Timeout, why)
}
