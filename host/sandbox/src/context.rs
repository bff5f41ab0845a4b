//! The host's side of the `tool` world: what a guest can do with its call's context.

use std::time::{Duration, Instant};

use toolcell_catalog::internal::text::clip;
use toolcell_catalog::internal::{CallExt, CatalogExt, ToolIdExt};
use toolcell_catalog::{Call, Error, ErrorKind, LogLevel, Output, Tool};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::toolcell::plugin::host::{self, Context, Level};
use self::bindings::toolcell::plugin::types;
use crate::grants::secrets;
use crate::instance::{charge, set_fuel};
use crate::state::State;

pub(crate) mod bindings {
    wasmtime::component::bindgen!({
        world: "tool",
        imports: {
            "toolcell:plugin/host.[method]context.call": async | trappable,
            "toolcell:plugin/host.[method]context.has-secret": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

const FREE_PROGRESS_REPORTS: u32 = 100;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
const MAX_PROGRESS_MESSAGE: usize = 1024;

/// Lets a call's first reports of progress through, and then thins them out.
#[derive(Default)]
pub(crate) struct ProgressGate {
    passed: u32,
    latest: Option<Instant>,
}

impl ProgressGate {
    pub fn admits(&mut self) -> bool {
        let now = Instant::now();
        let rested = self.latest.is_none_or(|latest| now - latest >= PROGRESS_INTERVAL);
        let admitted = rested || self.passed < FREE_PROGRESS_REPORTS;
        if admitted {
            (self.passed, self.latest) = (self.passed.saturating_add(1), Some(now));
        }
        admitted
    }
}

impl State {
    /// A context is only ever lent for a call, so the handle itself carries nothing.
    pub fn current_call(&self) -> wasmtime::Result<&Call> {
        self.call.as_ref().ok_or_else(|| wasmtime::format_err!("it used a context outside of a call"))
    }
}

/// Links the context. Its `call` is linked again by hand, since the generated binding has no way to the store's fuel.
pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    host::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    let mut interface = linker.allow_shadowing(true).instance("toolcell:plugin/host@0.1.0")?;
    interface.func_wrap_async(
        "[method]context.call",
        |mut store, (context, tool, arguments): (Resource<Context>, String, String)| {
            Box::new(async move {
                // The two calls share one budget: the nested one gets what is left, and so does its caller afterwards.
                let call = store.data().current_call()?.clone();
                charge(&mut store, &call);
                let answer = host::HostContext::call(store.data_mut(), context, tool, arguments).await?;
                set_fuel(&mut store, call.limits_left().fuel)?;
                Ok((answer,))
            })
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}

impl types::Host for State {}

impl host::Host for State {}

impl host::HostContext for State {
    fn tenant(&mut self, _: Resource<Context>) -> wasmtime::Result<String> {
        Ok(self.current_call()?.scope().tenant().to_string())
    }

    fn environment(&mut self, _: Resource<Context>) -> wasmtime::Result<String> {
        Ok(self.current_call()?.scope().env().to_string())
    }

    fn settings(&mut self, _: Resource<Context>) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(&self.role.settings.config)?)
    }

    async fn has_secret(&mut self, _: Resource<Context>, name: String) -> wasmtime::Result<bool> {
        let (role, call) = (self.role.clone(), self.current_call()?.clone());
        let Some(secret) = role.settings.secrets.get(&name) else { return Ok(false) };
        Ok(matches!(secrets::value(&role, &call, &name, secret).await, Ok(Some(_))))
    }

    fn log(&mut self, _: Resource<Context>, level: Level, message: String) -> wasmtime::Result<()> {
        if let Some(line) = self.console().log(level, &message) {
            let level = match level {
                Level::Debug => LogLevel::Debug,
                Level::Info => LogLevel::Info,
                Level::Warn => LogLevel::Warn,
                Level::Error => LogLevel::Error,
            };
            self.current_call()?.log(level, &line);
        }
        Ok(())
    }

    fn progress(
        &mut self,
        _: Resource<Context>,
        done: f64,
        total: Option<f64>,
        message: Option<String>,
    ) -> wasmtime::Result<()> {
        if self.progress.admits() {
            let message = message.map(|message| clip(&message, MAX_PROGRESS_MESSAGE).into_owned());
            self.current_call()?.progress(done, total, message);
        }
        Ok(())
    }

    async fn call(
        &mut self,
        _: Resource<Context>,
        tool: String,
        arguments: String,
    ) -> wasmtime::Result<Result<types::Output, types::CallError>> {
        let call = self.current_call()?.clone();
        if !self.role.settings.calls.contains(&tool) {
            let tool = clip(&tool, 128);
            let why = self.role.refuse(
                &call,
                &format!("a call to '{tool}'"),
                &format!("[allow] calls = [{tool:?}]"),
            );
            return Ok(Err(call_error(&Error::new(ErrorKind::Denied, why))));
        }
        // The full spelling finds a tool also where its catalog name is bare or shortened.
        let spelled = call.catalog().whole().tools().iter().find(|it| it.id().is_spelled(&tool));
        let name = spelled.map_or(&*tool, Tool::name);
        Ok(call.call_tool(name, arguments).await.map(|it| output(&it)).map_err(|error| call_error(&error)))
    }

    fn drop(&mut self, _: Resource<Context>) -> wasmtime::Result<()> {
        Ok(())
    }
}

fn output(output: &Output) -> types::Output {
    let attachments = output.attachments().iter();
    let attachments =
        attachments.map(|it| types::Attachment { media_type: it.media_type.clone(), data: it.data.clone() });
    types::Output { value: output.json().to_owned(), attachments: attachments.collect() }
}

fn call_error(error: &Error) -> types::CallError {
    let fields = error.fields().iter();
    let fields =
        fields.map(|it| types::FieldError { pointer: it.pointer.clone(), message: it.message.clone() });
    let failure = types::Failure {
        message: error.message().to_owned(),
        fields: fields.collect(),
        retry_after_ms: error.retry_after().map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX)),
    };
    types::CallError { kind: error.kind().as_str().to_owned(), failure }
}
