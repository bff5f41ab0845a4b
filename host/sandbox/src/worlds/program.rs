//! The operation `run` of a WASI command, which takes a command line and returns what the program printed.

use serde::Deserialize;
use serde_json::json;
use toolcell_catalog::internal::text::size;
use toolcell_catalog::internal::{Definition, workers};
use toolcell_catalog::{Call, Error, ErrorKind, Hints, Output, Result};
use wasmtime::component::{ComponentExportIndex, TypedFunc};
use wasmtime_wasi::I32Exit;

use super::handler::Work;
use crate::instance::{Code, Instance};
use crate::store::ProgramIo;

/// The interface that a command exports, before its version.
pub(super) const RUN: &str = "wasi:cli/run@";

// The adapter for preview 1 reads a command line into a buffer of a fixed size.
const MAX_ARGUMENTS: usize = 1024;
const MAX_ARGUMENT_BYTES: usize = 32 << 10;
/// Longer text takes too long to convert on an executor thread.
const MAX_BRIEF_TEXT: usize = 64 << 10;

/// A program's `main`, which cannot be entered twice.
pub(super) struct Main(pub ComponentExportIndex);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    args: Vec<String>,
    stdin: String,
}

pub(super) fn definition() -> Result<Definition> {
    let parameters = json!({
        "type": "object",
        "properties": {
            "args": {
                "type": "array", "items": {"type": "string"}, "maxItems": MAX_ARGUMENTS,
                "description": "The command-line arguments, without the program's name. No shell reads them.",
            },
            "stdin": {"type": "string", "description": "The text on standard input."},
        },
        "additionalProperties": false,
    });
    let result = json!({
        "type": "object",
        "properties": {"stdout": {"type": "string"}, "stderr": {"type": "string"}, "exit_code": {"type": "integer"}},
        "required": ["stdout", "stderr", "exit_code"],
    });
    let description = "Runs this command-line program, and returns what it printed and its exit code. Most programs \
                       explain themselves when `args` is [\"--help\"].";
    Definition::new(description.to_owned(), parameters, Some(result), Hints::default())
}

impl Work for Main {
    const IS_FRESH: bool = true;

    async fn run(
        &self,
        instance: &mut Instance,
        code: &Code,
        call: &Call,
    ) -> wasmtime::Result<Result<Output>> {
        if call.arguments_json().len() > MAX_BRIEF_TEXT {
            workers::leave_executor().await;
        }
        let Input { mut args, stdin } = serde_json::from_str(call.arguments_json())?;
        if let Err(why) = check_arguments(&args) {
            let message = format!("the input of '{}' is refused: /args: {why}", call.tool().id());
            return Ok(Err(Error::new(ErrorKind::InvalidArguments, message).with_field("/args", why)));
        }
        args.insert(0, instance.plugin().to_owned());
        let io = ProgramIo::new(args, stdin, call.limits().output);
        instance.store.data_mut().program = Some(io.clone());
        let running = async {
            let (store, started) = instance.start(code, |_, started| Ok(started)).await?;
            let main: TypedFunc<(), (Result<(), ()>,)> =
                started.get_typed_func(&mut *store, code.export(self.0))?;
            main.call_async(store, ()).await
        };
        let exit_code = match running.await {
            Ok((status,)) => i32::from(status.is_err()),
            Err(error) => error.downcast::<I32Exit>()?.0,
        };
        let [stdout, stderr] = io.take_printed();
        if stdout.len() + stderr.len() > MAX_BRIEF_TEXT {
            workers::leave_executor().await;
        }
        Ok(Ok(output(stdout, &stderr, exit_code)))
    }
}

fn check_arguments(args: &[String]) -> Result<(), String> {
    if args.iter().any(|it| it.contains('\0')) {
        return Err("an argument has a NUL character, at which the program would cut it".to_owned());
    }
    if args.iter().map(String::len).sum::<usize>() > MAX_ARGUMENT_BYTES {
        return Err(format!(
            "they are longer than {} in all; pass data in `stdin`",
            size(MAX_ARGUMENT_BYTES as u64)
        ));
    }
    Ok(())
}

/// Standard output that is not UTF-8 loses bytes as text, so it is attached whole as well.
fn output(stdout: Vec<u8>, stderr: &[u8], exit_code: i32) -> Output {
    let text = String::from_utf8_lossy;
    let output =
        Output::from(json!({"stdout": text(&stdout), "stderr": text(stderr), "exit_code": exit_code}));
    match str::from_utf8(&stdout) {
        Ok(_) => output,
        Err(_) => output.with_attachment("application/octet-stream", stdout),
    }
}
