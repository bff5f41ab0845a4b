//! The addon, which passes requests and events between Node and `toolcell-binding`.
//!
//! `lib/native.ts` has its types.

#![expect(missing_docs, reason = "napi's macros make public items without any")]

use napi::bindgen_prelude::{Either, External, Function};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Error, Result, Status};
use napi_derive::napi;
use toolcell_binding::{Answer, Body, Event, Handle, Inbox, Misuse, Program};

/// An event's kind, operation, question and body.
type Received = (&'static str, u32, u32, Either<String, External<Handle>>);

/// Node frees this when its thread ends. A worker's runtimes then close, and write their last records.
pub struct ThreadInbox(Inbox);

impl Drop for ThreadInbox {
    fn drop(&mut self) {
        self.0.close_runtimes();
    }
}

/// Creates this thread's inbox. It does not keep the event loop alive.
#[napi(catch_unwind)]
pub fn new_inbox(notify: Function<(), ()>) -> Result<External<ThreadInbox>> {
    let notify = notify.build_threadsafe_function::<()>().weak::<true>().build()?;
    let inbox = Inbox::new(move || _ = notify.call((), ThreadsafeFunctionCallMode::NonBlocking));
    Ok(External::new(ThreadInbox(inbox)))
}

#[napi(catch_unwind)]
pub fn start(
    inbox: &External<ThreadInbox>,
    id: u32,
    handle: Option<&External<Handle>>,
    request: String,
    arguments: String,
) -> Result<()> {
    let operation = handle.map_or_else(|| Handle::open(&request), |it| it.request(&request, arguments));
    inbox.0.start(id, operation.map_err(misused)?);
    Ok(())
}

#[napi(catch_unwind)]
pub fn cancel(inbox: &External<ThreadInbox>, id: u32) {
    inbox.0.cancel(id);
}

#[napi(catch_unwind)]
pub fn take(inbox: &External<ThreadInbox>) -> Vec<Received> {
    inbox.0.take().into_iter().map(received).collect()
}

#[napi(catch_unwind)]
pub fn answer(inbox: &External<ThreadInbox>, number: u32, json: Option<String>, refusal: Option<String>) {
    inbox.0.answer(number, Answer::new(json, refusal));
}

#[napi(catch_unwind)]
pub fn query(handle: &External<Handle>, query: String) -> Result<Received> {
    handle.query(&query).map(received).map_err(misused)
}

#[napi(catch_unwind)]
pub fn shut_down() {
    toolcell_binding::shut_down();
}

#[napi(catch_unwind)]
pub fn run_command(interpreter: String, first: Vec<String>, arguments: Vec<String>) -> u32 {
    let program = Program::Interpreter(interpreter.into(), first.into_iter().map(Into::into).collect());
    toolcell_binding::run_command(program, arguments.into_iter().map(Into::into)).into()
}

fn received(event: Event) -> Received {
    let body = match event.body {
        Body::Json(text) => Either::A(text),
        Body::Handle(handle) => Either::B(External::new(handle)),
    };
    (event.kind, event.id, event.number, body)
}

fn misused(misuse: Misuse) -> Error {
    Error::new(Status::InvalidArg, misuse.to_string())
}
