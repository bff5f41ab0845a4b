//! Runs a script to its end: starts its calls, and gives it their answers and its timers.

use std::cell::Cell;

use rquickjs::convert::List;
use rquickjs::function::IntoArgs;
use rquickjs::{Array, Ctx, Error, FromJs, Function, IntoJs, Object, Persistent, Promise, TypedArray, Value};

use crate::bindings::toolcell::plugin::types::{Attachment, Output};
use crate::bindings::toolcell::plugin::{host, scripts};
use crate::shorten::shorten;
use crate::source::Source;
use crate::{Failure, Limits, calls};

type Result<T> = rquickjs::Result<T>;

thread_local! {
    static FATAL: Cell<Option<Persistent<Value<'static>>>> = const { Cell::new(None) };
}

/// Returns the script's value, or what it threw.
pub fn run<'js>(
    host: &host::Context,
    main: &Object<'js>,
    script: Value<'js>,
    limits: &Limits,
) -> std::result::Result<Output, Value<'js>> {
    let value = call(main, "begin", (script, limits.calls)).and_then(|running| drive(host, main, &running));
    value.and_then(|value| output(main, value, limits)).map_err(|error| thrown(main.ctx(), error))
}

/// Ends the script with this error once its current turn is over, whatever it catches.
pub fn fail<'js>(js: Ctx<'js>, error: Value<'js>) {
    FATAL.set(Some(Persistent::save(&js, error)));
}

fn drive<'js>(host: &host::Context, main: &Object<'js>, script: &Promise<'js>) -> Result<Value<'js>> {
    let js = main.ctx();
    loop {
        if let Err(error) = js.drain_jobs() {
            return Err(js.throw(error.into_value(js)?));
        }
        if let Some(error) = FATAL.take() {
            return Err(js.throw(error.restore(js)?));
        }
        let returned = script.result().transpose()?;
        let running = calls::start(host);
        if let Some(value) = returned.filter(|_| !calls::are_wanted()) {
            return Ok(value);
        }
        // Most calls have ended by now, and are spared a look at the timers.
        let mut ended = host.wait_any(&running, Some(0));
        if ended.is_none() {
            let delay: Option<f64> = call(main, "timeToWait", (running.len(),))?;
            ended = host.wait_any(&running, delay.map(|milliseconds| milliseconds.ceil() as u64));
        }
        match ended {
            Some((number, answer)) => calls::settle(main, number, answer)?,
            None => call(main, "runTimer", ())?,
        }
    }
}

fn output<'js>(main: &Object<'js>, value: Value<'js>, limits: &Limits) -> Result<Output> {
    let List((mut value, listed)): List<(String, Array)> = call(main, "result", (value,))?;
    let limit = limits.output.try_into().unwrap_or(usize::MAX);
    if value.len() > limit {
        scripts::print(&format!(
            "[warn] The result had {} bytes, and is cut to {limit}. Return less.",
            value.len()
        ));
        value = shorten(&value, limit);
    }
    let mut attachments = Vec::new();
    for item in listed.iter() {
        let List((media_type, bytes)): List<(String, TypedArray<u8>)> = item?;
        attachments.push(Attachment { media_type, data: bytes_of(&bytes) });
    }
    Ok(Output { value, attachments })
}

fn call<'js, R: FromJs<'js>>(main: &Object<'js>, name: &str, arguments: impl IntoArgs<'js>) -> Result<R> {
    main.get::<_, Function>(name)?.call(arguments)
}

/// Returns the value behind an error.
pub fn thrown<'js>(js: &Ctx<'js>, error: Error) -> Value<'js> {
    match error {
        Error::Exception => js.catch(),
        other => other.to_string().into_js(js).unwrap_or_else(|_| Value::new_null(js.clone())),
    }
}

pub fn explain<'js>(main: &Object<'js>, thrown: Value<'js>, source: &Source, limits: &Limits) -> Failure {
    let text =
        |key| thrown.as_object().and_then(|error| error.get::<_, String>(key).ok()).unwrap_or_default();
    let (line, message) = (source.line_in(&text("stack")), text("message"));
    let is_internal = text("name") == "InternalError";
    // With no memory left for an `Error`, QuickJS throws `null`, or even fails to reject the script's promise.
    let has_filled_memory = std::arch::wasm32::memory_size::<0>() >= limits.heap() / (64 << 10);
    if (is_internal && matches!(&*message, "out of memory" | "string too long"))
        || (!thrown.is_object() && has_filled_memory)
    {
        return Failure { out_of_memory: true, message, line, call: None };
    }
    let explained = call::<List<(String, Option<u32>)>>(main, "explain", (thrown.clone(),));
    let (message, call) = explained.map_or((message, None), |List(explained)| explained);
    Failure { message, line, call, out_of_memory: false }
}

#[expect(unsafe_code, reason = "rquickjs lends an array's bytes in no other way")]
pub fn bytes_of(array: &TypedArray<u8>) -> Vec<u8> {
    // SAFETY: The bytes are copied before any JavaScript can resize or detach their buffer.
    unsafe { array.as_bytes() }.unwrap_or_default().to_vec()
}
