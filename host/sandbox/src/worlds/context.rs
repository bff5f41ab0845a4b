//! The import `toolcell:plugin/host`: what a tool or a connector can do with its call's context.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use toolcell_catalog::internal::text::clip;
use toolcell_catalog::internal::{CallExt, CatalogExt, PluginSettingsExt, StartedCall, ToolIdExt, Wait};
use toolcell_catalog::{Call, Error, ErrorKind, Limits, Output, Tool, ToolId};
use wasmtime::StoreContextMut;
use wasmtime::component::{HasSelf, Linker, Resource};

use crate::bindings::host::{self, Context, HostContext, Level};
use crate::bindings::types;
use crate::instance::{charge, set_fuel};
use crate::store::grants::secrets;
use crate::store::{Remedy, State};

const MAX_PROGRESS_MESSAGE: usize = 1024;
/// How many started calls a guest may have whose answers it has not taken.
const MAX_STARTED_CALLS: usize = 16;

/// Returns the handle that a guest gets with a call. It is only lent for that call, so it carries nothing.
pub(super) fn handle() -> Resource<Context> {
    Resource::new_borrow(0)
}

/// Links the context. The functions through which other calls run are linked again by hand, since a generated binding
/// cannot access the store's fuel.
pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    host::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    let mut interface = linker.allow_shadowing(true).instance("toolcell:plugin/host@0.1.0")?;
    interface.func_wrap_async("[method]context.call", |mut store, (context, tool, arguments)| {
        Box::new(async move {
            let call = hand_over_fuel(&mut store)?;
            let answer = HostContext::call(store.data_mut(), context, tool, arguments).await?;
            take_back_fuel(&mut store, &call).map(|()| (answer,))
        })
    })?;
    interface.func_wrap("[method]context.start", |mut store, (context, tool, arguments)| {
        let call = hand_over_fuel(&mut store)?;
        let number = HostContext::start(store.data_mut(), context, tool, arguments)?;
        take_back_fuel(&mut store, &call).map(|()| (number,))
    })?;
    interface.func_wrap_async("[method]context.wait-any", |mut store, (context, calls, timeout)| {
        Box::new(async move {
            let call = hand_over_fuel(&mut store)?;
            let ended = HostContext::wait_any(store.data_mut(), context, calls, timeout).await?;
            take_back_fuel(&mut store, &call).map(|()| (ended,))
        })
    })?;
    linker.allow_shadowing(false);
    Ok(())
}

/// A call and those that it makes share one budget: they get what is left, and so does their caller afterwards.
fn hand_over_fuel(store: &mut StoreContextMut<'_, State>) -> wasmtime::Result<Call> {
    let call = store.data().current_call()?.clone();
    charge(&mut *store, &call);
    // A nested call may end at the deadline that both share. Its caller must then yield, and so be stopped.
    store.data_mut().clock.start();
    Ok(call)
}

fn take_back_fuel(store: &mut StoreContextMut<'_, State>, call: &Call) -> wasmtime::Result<()> {
    set_fuel(store, call.shared_fuel_left().unwrap_or_else(|| call.limits_left().fuel))
}

impl State {
    /// Returns the catalog's name of a tool that the plugin was granted.
    fn granted_tool<'a>(&self, call: &'a Call, tool: &'a str) -> Result<&'a str, Error> {
        let (catalog, settings) = (call.catalog().whole(), &self.binding.settings);
        // Matching on the full id also finds a tool whose catalog name has no prefix or was shortened.
        let found =
            catalog.tools().iter().find(|it| it.id().is_spelled(tool)).or_else(|| catalog.find_named(tool));
        let is_granted = match found {
            _ if settings.calls.iter().any(|entry| entry == tool) => true,
            // Toolcell's own tools run commands and list or reload the whole scope, so a pattern does not cover them.
            Some(found) if found.id().plugin() == ToolId::BUILT_IN => false,
            Some(found) => settings.may_call(&format!("{}__{}", found.id().plugin(), found.id().operation())),
            None => settings.may_call(tool),
        };
        if is_granted {
            return Ok(found.map_or(tool, Tool::name));
        }
        let tool = clip(tool, 128);
        let line = format!("[allow] calls = [{tool:?}]");
        let why = self.binding.refuse(call, &format!("a call to '{tool}'"), Remedy::Setting(&line));
        Err(Error::new(ErrorKind::Denied, why))
    }
}

impl types::Host for State {}

impl host::Host for State {}

impl HostContext for State {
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
        let answer = match self.granted_tool(&call, &tool) {
            Ok(name) => call.call_tool(name, arguments).await,
            Err(refusal) => Err(refusal),
        };
        Ok(guest_answer(answer))
    }

    fn start(
        &mut self,
        _: Resource<Context>,
        tool: String,
        arguments: String,
    ) -> wasmtime::Result<Option<u32>> {
        let call = self.current_call()?.clone();
        if self.started_calls.len() == MAX_STARTED_CALLS {
            return Ok(None);
        }
        let name = match call.script() {
            Some(script) if script.is_out_of_calls() => {
                wasmtime::bail!("the script passed its limit on calls")
            }
            Some(_) => Ok(&*tool),
            None => self.granted_tool(&call, &tool),
        };
        let started = match name {
            Ok(name) => call.start_tool(name, arguments.into()),
            Err(refusal) => StartedCall::refused(&call, refusal),
        };
        let number = started.number();
        self.started_calls.push(started);
        Ok(Some(number))
    }

    async fn wait_any(
        &mut self,
        _: Resource<Context>,
        calls: Vec<u32>,
        timeout_ms: Option<u64>,
    ) -> wasmtime::Result<Option<(u32, Result<types::Output, types::CallError>)>> {
        let call = self.current_call()?.clone();
        let started = &mut self.started_calls;
        let awaited =
            Vec::from_iter((0..started.len()).filter(|&index| calls.contains(&started[index].number())));
        let mut first = poll_fn(|context| {
            let ended = awaited.iter().find_map(|&index| match started[index].poll_unpin(context) {
                Poll::Ready(answer) => Some((index, answer)),
                Poll::Pending => None,
            });
            ended.map_or(Poll::Pending, Poll::Ready)
        });
        let mut ended = (&mut first).now_or_never();
        // Tokio's timers take at least a millisecond, so a timeout of 0 sets none.
        if ended.is_none() && timeout_ms.map_or(!awaited.is_empty(), |timeout| timeout > 0) {
            let _wait = Wait::for_calls(&call);
            let timeout = timeout_ms.map_or(Duration::MAX, Duration::from_millis).min(Limits::MAX.timeout);
            ended = tokio::time::timeout(timeout, first).await.ok();
        }
        Ok(ended.map(|(index, answer)| (started.remove(index).number(), guest_answer(answer))))
    }

    fn cancel(&mut self, _: Resource<Context>, call: u32) -> wasmtime::Result<()> {
        self.started_calls.retain(|started| started.number() != call);
        Ok(())
    }

    fn drop(&mut self, _: Resource<Context>) -> wasmtime::Result<()> {
        Ok(())
    }
}

fn guest_answer(answer: Result<Output, Error>) -> Result<types::Output, types::CallError> {
    answer.map(|it| output(&it)).map_err(|error| call_error(&error))
}

fn output(output: &Output) -> types::Output {
    let attachments = output.attachments().iter();
    let attachments =
        attachments.map(|it| types::Attachment { media_type: it.media_type.clone(), data: it.data.clone() });
    types::Output { value: output.json().to_owned(), attachments: attachments.collect() }
}

pub(super) fn call_error(error: &Error) -> types::CallError {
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
