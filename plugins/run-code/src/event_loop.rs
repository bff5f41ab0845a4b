//! Runs a script to its end: starts its calls, and gives it their answers and its timers.

use rquickjs::convert::List;
use rquickjs::function::IntoArgs;
use rquickjs::{Array, Ctx, Error, FromJs, Function, IntoJs, Object, TypedArray, Value};

use crate::bindings::toolcell::plugin::types::{Attachment, CallError, Output};
use crate::bindings::toolcell::plugin::{host, scripts};
use crate::shorten::shorten;
use crate::source::Source;
use crate::{Failure, Limits};

type Result<T> = rquickjs::Result<T>;

/// Returns the script's value, or what it threw.
pub fn run<'js>(
    host: &host::Context,
    main: &Object<'js>,
    script: Value<'js>,
    limits: &Limits,
) -> std::result::Result<Output, Value<'js>> {
    let outcome = call::<()>(main, "begin", (script, limits.calls)).and_then(|()| drive(host, main));
    outcome.and_then(|()| output(main, limits)).map_err(|error| thrown(main.ctx(), error))
}

fn drive(host: &host::Context, main: &Object) -> Result<()> {
    let mut running = Vec::new();
    loop {
        main.ctx().drain_jobs().map_err(|_| Error::Exception)?;
        call::<()>(main, "throwIfFailed", ())?;
        while let Some(List((tool, arguments))) =
            call::<Option<List<(String, String)>>>(main, "nextCall", ())?
            && let Some(number) = host.start(&tool, &arguments)
        {
            running.push(number);
            call::<()>(main, "noteStart", (number,))?;
        }
        if call(main, "isOver", ())? {
            return Ok(());
        }
        let delay: Option<f64> = call(main, "nextDelay", ())?;
        match host.wait_any(&running, delay.map(|milliseconds| milliseconds.ceil() as u64)) {
            Some((number, answer)) => {
                running.retain(|other| *other != number);
                settle(main, number, answer)?;
            }
            None => call(main, "runTimer", ())?,
        }
    }
}

fn settle(main: &Object, number: u32, answer: std::result::Result<Output, CallError>) -> Result<()> {
    match answer {
        Ok(Output { value, attachments }) => {
            let mut listed = Vec::new();
            for Attachment { media_type, data } in attachments {
                listed.push(List((media_type, TypedArray::<u8>::new_copy(main.ctx().clone(), data)?)));
            }
            call(main, "resolveCall", (number, value, listed))
        }
        Err(CallError { kind, failure }) => {
            let fields = Vec::from_iter(failure.fields.into_iter().map(|it| List((it.pointer, it.message))));
            call(
                main,
                "rejectCall",
                (number, kind, failure.message, fields, failure.retry_after_ms.map(|it| it as f64)),
            )
        }
    }
}

fn output(main: &Object, limits: &Limits) -> Result<Output> {
    let List((mut value, listed)): List<(String, Array)> = call(main, "result", ())?;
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
        attachments.push(Attachment { media_type, data: crate::natives::bytes_of(&bytes) });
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
    // QuickJS throws `null` when it has no memory left for an `Error`.
    let has_filled_memory = std::arch::wasm32::memory_size::<0>() as u64 * (64 << 10) > limits.memory / 2;
    if (is_internal && matches!(&*message, "out of memory" | "string too long"))
        || (thrown.is_null() && has_filled_memory)
    {
        return Failure { out_of_memory: true, message, line, call: None };
    }
    let explained = call::<List<(String, Option<u32>)>>(main, "explain", (thrown.clone(),));
    let (message, call) = explained.map_or((message, None), |List(explained)| explained);
    Failure { message, line, call, out_of_memory: false }
}
