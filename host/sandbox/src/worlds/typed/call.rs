//! Calls a typed function with JSON.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use toolcell_catalog::internal::text::size;
use toolcell_catalog::internal::{CallExt, OutputExt, workers};
use toolcell_catalog::{Call, Error, ErrorKind, Output, Result};
use wasmtime::component::{self, ComponentExportIndex, Type, Val};
use wasmtime::{Store, format_err};

use super::Function;
use super::from_json::{ArgumentError, Reader};
use super::to_json::Json;
use crate::instance::{Code, Instance, transfer_limit};
use crate::store::State;
use crate::worlds::handler::Work;
use crate::worlds::results::tool_error;

/// Longer arguments take too long to convert on an executor thread.
const MAX_BRIEF_ARGUMENTS: usize = 8 << 10;
/// A list takes a few megabytes at most if wasmtime copies it out of the guest this fast, or if its JSON is this short.
const BRIEF_COPY: Duration = Duration::from_millis(5);
const MAX_BRIEF_RESULT: u64 = 64 << 10;

impl Work for Arc<Function> {
    async fn run(
        &self,
        instance: &mut Instance,
        code: &Code,
        call: &Call,
    ) -> wasmtime::Result<Result<Output>> {
        let (store, &started) = instance.start(code, |_, started| Ok(started)).await?;
        self.call(store, started, code.export(self.index), call).await
    }
}

impl Function {
    async fn call(
        &self,
        store: &mut Store<State>,
        instance: component::Instance,
        index: ComponentExportIndex,
        call: &Call,
    ) -> wasmtime::Result<Result<Output>> {
        // Wasmtime holds each element of a list as a `Val`, even a byte.
        let bytes_left = transfer_limit(call.limits()).saturating_mul(size_of::<Val>());
        let length = call.arguments_json().len();
        let mut share = None;
        if length > MAX_BRIEF_ARGUMENTS && self.takes_list {
            share = Some(call.reserve_for_values(bytes_left.min(length * size_of::<Val>())).await);
        }
        if length > MAX_BRIEF_ARGUMENTS || self.slow_results.load(Relaxed) > 0 {
            workers::leave_executor().await;
        }
        let mut reader = Reader { bytes_left };
        let arguments = match self.arguments(&mut reader, call) {
            Ok(arguments) => arguments,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Some(share) = &mut share {
            share.set(bytes_left - reader.bytes_left);
        }
        let exported = instance.get_func(&mut *store, index).ok_or_else(|| format_err!("no such export"))?;
        let mut results = Vec::from_iter(self.result.as_ref().map(|_| Val::Bool(false)));
        if !self.returns_list {
            exported.call_async(&mut *store, &arguments, &mut results).await?;
            return Ok(self.answer(call, results.first()));
        }
        store.set_hostcall_fuel(bytes_left);
        let (outcome, was_slow) =
            self.run_watching_polls(exported.call_async(&mut *store, &arguments, &mut results)).await;
        outcome?;
        if was_slow {
            workers::leave_executor().await;
        }
        let answer = self.answer(call, results.first());
        let is_small = answer.as_ref().is_ok_and(|output| output.size() <= MAX_BRIEF_RESULT);
        if was_slow && is_small {
            self.slow_results.fetch_sub(1, Relaxed);
        }
        Ok(answer)
    }

    /// Runs a call whose result's size is unknown until wasmtime has copied it, which it does without a pause.
    ///
    /// After a poll that was long enough for a large copy, the call keeps its turn. So a tenant holds no more
    /// such copies than it has turns. Also returns whether there was such a poll.
    async fn run_watching_polls<T>(&self, running: impl Future<Output = T>) -> (T, bool) {
        let (mut running, mut was_slow) = (pin!(running), false);
        let outcome = poll_fn(|context| {
            let began = Instant::now();
            let polled = running.as_mut().poll(context);
            if !was_slow && began.elapsed() > BRIEF_COPY {
                was_slow = true;
                self.slow_results.fetch_add(1, Relaxed);
            }
            if was_slow {
                workers::keep_turn();
            }
            polled
        });
        (outcome.await, was_slow)
    }

    fn arguments(&self, reader: &mut Reader, call: &Call) -> Result<Vec<Val>> {
        let parameters = self.parameters.iter().map(|(name, ty)| (name.as_str(), ty.clone()));
        match reader.members(parameters, call.arguments_json()) {
            Ok(members) => Ok(members.into_iter().map(|(_, value)| value).collect()),
            Err(ArgumentError { pointer, message }) => {
                let whole = format!("the input of '{}' is refused: {pointer}: {message}", call.tool().id());
                Err(Error::new(ErrorKind::InvalidArguments, whole).with_field(pointer, message))
            }
        }
    }

    fn answer(&self, call: &Call, value: Option<&Val>) -> Result<Output> {
        let write = |json: Json| {
            let mut text = BoundedBuffer { bytes: Vec::new(), limit: call.limits().output };
            let problem = match serde_json::to_writer(&mut text, &json) {
                Ok(()) => return Ok(String::from_utf8(text.bytes).unwrap_or_default()),
                Err(error) if error.is_io() => format!(
                    "is larger than the limit of {}. Ask for less at once, or have the operator raise its \
                     output limit.",
                    size(text.limit)
                ),
                Err(what) => format!("has {what} in it, which JSON cannot express. Try other arguments."),
            };
            Err(Error::new(ErrorKind::Output, format!("the output of '{}' {problem}", call.tool().id())))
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

/// A buffer with a limit. Escapes can make text six times as long, so the limit is checked while it is written.
struct BoundedBuffer {
    bytes: Vec<u8>,
    limit: u64,
}

impl io::Write for BoundedBuffer {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let fits = (self.bytes.len() + piece.len()) as u64 <= self.limit;
        if fits { self.bytes.write(piece) } else { Err(io::ErrorKind::FileTooLarge.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
