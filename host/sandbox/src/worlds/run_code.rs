//! The `run-code` world: the plugin that runs each script of the tool `run_code` on a new instance.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use toolcell_catalog::internal::{CallExt, Interpreter, Script, ScriptFailure, StartedCall};
use toolcell_catalog::{Call, Error, ErrorKind, Output, Result};
use wasmtime::component::{
    Component as Compiled, ComponentExportIndex, HasSelf, Linker, Resource, TypedFunc,
};

use self::bindings::toolcell::plugin::scripts;
use super::component::Component;
use super::describe::{Candidate, Interface, off_thread};
use super::results::{guest_output, run_error};
use super::{Described, World, context};
use crate::bindings::host::Context;
use crate::bindings::types;
use crate::instance::{Code, Instance, RunError};
use crate::store::{PluginBinding, State};

mod bindings {
    wasmtime::component::bindgen!({
        interfaces: "import toolcell:plugin/scripts@0.1.0;",
        path: "wit",
        imports: { "toolcell:plugin/scripts.search": async | trappable, default: trappable },
        with: { "toolcell:plugin/types": crate::bindings::types },
    });
}

const INTERPRETER: &str = "toolcell:plugin/interpreter@0.1.0";

type Run<'a> = TypedFunc<(Resource<Context>, &'a str, &'a str), (Result<types::Output, String>,)>;

pub(super) struct RunCodeWorld;

/// A component of this world, linked.
struct InterpreterCode {
    code: Code,
    run: ComponentExportIndex,
}

/// A component of this world under its name. It has no grants, whatever its sidecar.
struct InterpreterPlugin {
    component: Component,
    interpreter: Arc<InterpreterCode>,
    binding: Arc<PluginBinding>,
}

#[async_trait]
impl World for RunCodeWorld {
    fn name(&self) -> Option<&'static str> {
        Some("run-code")
    }

    fn link(&self, linker: &mut Linker<State>) -> wasmtime::Result<()> {
        scripts::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
    }

    fn matches(&self, compiled: &Compiled) -> Result<bool> {
        Ok(Interface::find(compiled, INTERPRETER).is_some())
    }

    async fn describe(&self, candidate: &Candidate<'_>) -> Result<Arc<dyn Described>> {
        let interface =
            Interface::find(candidate.compiled(), INTERPRETER).expect("`matches` found the interface");
        let run = interface.function("run")?;
        let (code, engine, digest) = (candidate.code(), candidate.engine.clone(), candidate.plugin.digest());
        let copy = move || {
            code.for_scripts(&engine, digest).map_err(|error| format!("it could not be set up: {error:#}"))
        };
        Ok(Arc::new(InterpreterCode { code: off_thread(copy).await?, run }))
    }
}

impl Described for InterpreterCode {}

impl Component {
    /// Returns the component as the plugin that runs scripts, if it is of the `run-code` world.
    pub fn interpreter(&self, name: &str) -> Option<Arc<dyn Interpreter>> {
        let (interpreter, binding) = (self.share_described()?, PluginBinding::without_grants(name));
        Some(Arc::new(InterpreterPlugin { component: self.clone(), interpreter, binding }))
    }
}

#[async_trait]
impl Interpreter for InterpreterPlugin {
    async fn run(&self, call: &Call, source: &str) -> Result<Result<Output, ScriptFailure>> {
        call.note_instance(false);
        let answer = self.run_on_new_instance(call, source).await.map_err(|error| run_error(call, &error))?;
        let unreadable = |error| {
            Error::new(
                ErrorKind::Output,
                format!("the script failed, for a reason that cannot be read: {error}"),
            )
        };
        match answer {
            Ok(output) => Ok(Ok(guest_output(output))),
            Err(failure) => serde_json::from_str(&failure).map(Err).map_err(unreadable),
        }
    }
}

impl InterpreterPlugin {
    async fn run_on_new_instance(
        &self,
        call: &Call,
        source: &str,
    ) -> Result<Result<types::Output, String>, RunError> {
        let code = &self.interpreter.code;
        let mut instance = Instance::new(self.component.engine(), code, self.binding.clone());
        let mut run = instance.run(call.limits(), Some(call));
        let outcome = async {
            run.begin()?;
            let limits = script(run.instance.store.data())?.0.limits(call);
            let find_run =
                |store: &mut _, started: wasmtime::component::Instance| -> wasmtime::Result<Run<'static>> {
                    started.get_typed_func(store, code.export(self.interpreter.run))
                };
            let (store, &function) = run.instance.start(code, find_run).await?;
            let function: Run = function;
            function.call_async(store, (context::handle(), source, &limits)).await
        };
        let outcome = outcome.await;
        // A write that is cut short leaves the caller in doubt, so those that have begun may finish.
        let open = std::mem::take(&mut run.instance.store.data_mut().started_calls);
        join_all(open.into_iter().map(StartedCall::wind_up)).await;
        outcome.map(|(answer,)| answer).map_err(|error| run.fail(error))
    }
}

/// The error traps a plugin of another world that has imported `scripts`.
fn script(state: &State) -> wasmtime::Result<(&Script, &Call)> {
    let call = state.current_call()?;
    Ok((call.script().ok_or_else(|| wasmtime::format_err!("it used `scripts` outside of a script"))?, call))
}

impl scripts::Host for State {
    fn print(&mut self, line: String) -> wasmtime::Result<()> {
        script(self).map(|(script, _)| script.print(&line))
    }

    async fn search(&mut self, query: String, limit: Option<u32>) -> wasmtime::Result<String> {
        let call = script(self)?.1.clone();
        Ok(Script::search(&call, &query, limit).await)
    }

    fn describe(&mut self, tool: String) -> wasmtime::Result<Result<String, types::CallError>> {
        Ok(Script::describe(script(self)?.1, &tool).map_err(|error| context::call_error(&error)))
    }

    fn names(&mut self, plugin: Option<String>) -> wasmtime::Result<Vec<String>> {
        Ok(Script::names(script(self)?.1, plugin.as_deref()))
    }

    fn must_stop(&mut self) -> wasmtime::Result<bool> {
        script(self).map(|(script, call)| script.must_stop(call))
    }
}
