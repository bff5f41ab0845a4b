//! Calls a typed function with JSON.

use std::io;
use std::sync::Arc;

use tokio::task::spawn_blocking;
use toolcell_catalog::text::size;
use toolcell_catalog::{Call, Error, ErrorKind, Output, Result};
use wasmtime::component::{Instance, Type, Val};
use wasmtime::{Store, format_err};

use super::Function;
use super::from_json::{Fault, Reader};
use super::to_json::Json;
use crate::handler::tool_error;
use crate::state::State;

/// Longer arguments take too long to convert on an executor thread.
const MAX_BRIEF_ARGUMENTS: usize = 8 << 10;

impl Function {
    /// The outer error is the guest's fault, and the inner one leaves it in use.
    pub async fn call(
        self: &Arc<Self>,
        store: &mut Store<State>,
        instance: Instance,
        call: &Call,
    ) -> wasmtime::Result<Result<Output>> {
        // Wasmtime holds each element of a list as a `Val`, even a byte.
        let room = store.hostcall_fuel().saturating_mul(size_of::<Val>());
        let (function, owned) = (self.clone(), call.clone());
        let is_long = call.arguments_json().len() > MAX_BRIEF_ARGUMENTS;
        let arguments = match aside(is_long, move || function.arguments(&owned, room)).await? {
            Ok(arguments) => arguments,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if self.returns_list {
            store.set_hostcall_fuel(room);
        }
        let exported =
            instance.get_func(&mut *store, self.index).ok_or_else(|| format_err!("no such export"))?;
        let mut results = Vec::from_iter(self.result.as_ref().map(|_| Val::Bool(false)));
        exported.call_async(&mut *store, &arguments, &mut results).await?;

        let (function, owned) = (self.clone(), call.clone());
        let answer = move || {
            drop(arguments);
            function.answer(&owned, results.first())
        };
        aside(is_long || self.returns_list, answer).await
    }

    fn arguments(&self, call: &Call, room: usize) -> Result<Vec<Val>> {
        let parameters = self.parameters.iter().map(|(name, ty)| (name.as_str(), ty.clone()));
        match (Reader { room }).members(parameters, call.arguments()) {
            Ok(members) => Ok(members.into_iter().map(|(_, value)| value).collect()),
            Err(Fault { pointer, message }) => {
                let whole = format!("the input of '{}' is refused: {pointer}: {message}", call.tool().id());
                Err(Error::new(ErrorKind::InvalidArguments, whole).with_field(pointer, message))
            }
        }
    }

    fn answer(&self, call: &Call, value: Option<&Val>) -> Result<Output> {
        let write = |json: Json| {
            let mut text = Bounded { bytes: Vec::new(), limit: call.limits().output };
            let fault = match serde_json::to_writer(&mut text, &json) {
                Ok(()) => return Ok(String::from_utf8(text.bytes).unwrap_or_default()),
                Err(error) if error.is_io() => format!(
                    "is larger than the limit of {}. Ask for less at once, or have the operator raise its output limit.",
                    size(text.limit)
                ),
                Err(what) => format!("has {what} in it, which JSON cannot express. Try other arguments."),
            };
            Err(Error::new(ErrorKind::Output, format!("the output of '{}' {fault}", call.tool().id())))
        };
        match (&self.result, value) {
            (Some(Type::Result(result)), Some(Val::Result(outcome))) => match outcome {
                Ok(ok) => write(Json(result.ok(), ok.as_deref())).map(Output::from_json),
                Err(err) => Err(match err.as_deref() {
                    None => tool_error(ErrorKind::Tool, ""),
                    Some(Val::String(text) | Val::Enum(text) | Val::Variant(text, None)) => {
                        tool_error(ErrorKind::Tool, text)
                    }
                    other => tool_error(ErrorKind::Tool, &write(Json(result.err(), other))?),
                }),
            },
            (ty, value) => write(Json(ty.clone(), value)).map(Output::from_json),
        }
    }
}

/// Escapes can make text six times as long, so it is cut off as it is written.
struct Bounded {
    bytes: Vec<u8>,
    limit: u64,
}

impl io::Write for Bounded {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let fits = (self.bytes.len() + piece.len()) as u64 <= self.limit;
        if fits { self.bytes.write(piece) } else { Err(io::ErrorKind::FileTooLarge.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn aside<T: Send + 'static>(
    is_long: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> wasmtime::Result<T> {
    Ok(if is_long { spawn_blocking(work).await? } else { work() })
}
