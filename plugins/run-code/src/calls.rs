//! The script's calls that have yet to start or to be answered. They are kept here, since doing that in JavaScript
//! would take several times as long as a small call does.

use std::cell::RefCell;
use std::collections::VecDeque;

use rquickjs::convert::List;
use rquickjs::{Ctx, Function, Object, Persistent, Promise, Result, TypedArray, Value};

use crate::bindings::toolcell::plugin::host;
use crate::bindings::toolcell::plugin::types::{Attachment, CallError, Output};
use crate::source::has_long_digits;

#[derive(Default)]
struct Calls {
    /// The calls for which the host has had no room yet, each with its arguments.
    waiting: VecDeque<(Call, String)>,
    /// The calls in flight, each with the host's number for it.
    running: Vec<(Call, u32)>,
}

struct Call {
    tool: String,
    resolve: Persistent<Function<'static>>,
    reject: Persistent<Function<'static>>,
    /// The `Error` to throw if the call fails, or `undefined` if none has been made.
    error: Persistent<Value<'static>>,
    /// Whether the script's end need not wait for the call's answer.
    is_abandoned: bool,
}

thread_local! {
    static CALLS: RefCell<Calls> = RefCell::default();
}

pub fn add<'js>(js: Ctx<'js>, tool: String, arguments: String, error: Value<'js>) -> Result<Promise<'js>> {
    let (promise, resolve, reject) = js.promise()?;
    let [resolve, reject] = [resolve, reject].map(|function| Persistent::save(&js, function));
    let call = Call { tool, resolve, reject, error: Persistent::save(&js, error), is_abandoned: false };
    CALLS.with_borrow_mut(|calls| calls.waiting.push_back((call, arguments)));
    Ok(promise)
}

pub fn abandon_all() {
    CALLS.with_borrow_mut(|Calls { waiting, running }| {
        let open = waiting.iter_mut().map(|(call, _)| call).chain(running.iter_mut().map(|(call, _)| call));
        open.for_each(|call| call.is_abandoned = true);
    });
}

/// Starts as many calls as the host has room for, and returns the numbers of all that are in flight.
pub fn start(host: &host::Context) -> Vec<u32> {
    CALLS.with_borrow_mut(|Calls { waiting, running }| {
        while let Some(number) =
            waiting.front().and_then(|(call, arguments)| host.start(&call.tool, arguments))
        {
            running.extend(waiting.pop_front().map(|(call, _)| (call, number)));
        }
        running.iter().map(|(_, number)| *number).collect()
    })
}

/// Whether a script that has returned must still wait. It does for any call that has not started, since no report would
/// show that such a call was dropped.
pub fn are_wanted() -> bool {
    CALLS.with_borrow(|calls| {
        !calls.waiting.is_empty() || calls.running.iter().any(|(call, _)| !call.is_abandoned)
    })
}

/// Gives the script a call's answer. `main` has the functions for all but a plain result.
pub fn settle(main: &Object, number: u32, answer: std::result::Result<Output, CallError>) -> Result<()> {
    let taken =
        CALLS.with_borrow_mut(|calls| calls.running.extract_if(.., |(_, other)| *other == number).next());
    let (Some((call, _)), js) = (taken, main.ctx()) else { return Ok(()) };
    match answer {
        Ok(Output { value, attachments }) if attachments.is_empty() && !has_long_digits(&value) => {
            call.resolve.restore(js)?.call((js.json_parse(value)?,))
        }
        Ok(Output { value, attachments }) => {
            let mut listed = Vec::new();
            for Attachment { media_type, data } in attachments {
                listed.push(List((media_type, TypedArray::<u8>::new_copy(js.clone(), data)?)));
            }
            let value: Value = main.get::<_, Function>("readResult")?.call((value, listed))?;
            call.resolve.restore(js)?.call((value,))
        }
        Err(CallError { kind, failure }) => {
            let fields = Vec::from_iter(failure.fields.into_iter().map(|it| List((it.pointer, it.message))));
            let details = List((kind, failure.message, fields, failure.retry_after_ms.map(|it| it as f64)));
            let error: Value = main.get::<_, Function>("callError")?.call((
                call.error.restore(js)?,
                number,
                call.tool,
                details,
            ))?;
            call.reject.restore(js)?.call((error,))
        }
    }
}
