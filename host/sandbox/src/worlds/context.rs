//! The import `toolcell:plugin/host`: what a tool or a connector can do with its call's context.

use toolcell_catalog::internal::text::clip;
use toolcell_catalog::internal::{CallExt, CatalogExt, ToolIdExt};
use toolcell_catalog::{Error, ErrorKind, Output, Tool};
use wasmtime::component::{HasSelf, Linker, Resource};

use crate::bindings::host::{self, Context, Level};
use crate::bindings::types;
use crate::instance::{charge, set_fuel};
use crate::store::grants::secrets;
use crate::store::{Remedy, State};

const MAX_PROGRESS_MESSAGE: usize = 1024;

/// Returns the handle that a guest gets with a call. It is only lent for that call, so it carries nothing.
pub(super) fn handle() -> Resource<Context> {
    Resource::new_borrow(0)
}

/// Links the context. Its `call` is linked again by hand, since the generated binding cannot access the store's fuel.
pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    host::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    let mut interface = linker.allow_shadowing(true).instance("toolcell:plugin/host@0.1.0")?;
    interface.func_wrap_async(
        "[method]context.call",
        |mut store, (context, tool, arguments): (Resource<Context>, String, String)| {
            Box::new(async move {
                // The two calls share one budget: the nested one gets what is left, and so does its caller afterwards.
                let call = store.data().current_call()?.clone();
                charge(&mut store, &call);
                // A nested call may end at the deadline that both share. Its caller must then yield, and so be stopped.
                store.data_mut().clock.start();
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

    fn user(&mut self, _: Resource<Context>) -> wasmtime::Result<Option<String>> {
        Ok(self.current_call()?.user().map(str::to_owned))
    }

    fn settings(&mut self, _: Resource<Context>) -> wasmtime::Result<String> {
        Ok(serde_json::to_string(&self.binding.settings.config)?)
    }

    async fn has_secret(&mut self, _: Resource<Context>, name: String) -> wasmtime::Result<bool> {
        let (binding, call) = (self.binding.clone(), self.current_call()?.clone());
        let Some(secret) = binding.settings.secrets.get(&name) else { return Ok(false) };
        Ok(secrets::is_set(&binding, &call, &name, secret).await)
    }

    fn log(&mut self, _: Resource<Context>, level: Level, message: String) -> wasmtime::Result<()> {
        self.log_message(level, &message);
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
        if !self.binding.settings.calls.contains(&tool) {
            let tool = clip(&tool, 128);
            let line = format!("[allow] calls = [{tool:?}]");
            let why = self.binding.refuse(&call, &format!("a call to '{tool}'"), Remedy::Setting(&line));
            return Ok(Err(call_error(&Error::new(ErrorKind::Denied, why))));
        }
        // Matching on the full id also finds a tool whose catalog name has no prefix or was shortened.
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
