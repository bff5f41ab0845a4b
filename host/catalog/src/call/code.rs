//! Code mode: a model searches a catalog, and writes a script that calls its tools.

mod declarations;
mod logs;
mod script;
mod search;

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;

pub(crate) use self::declarations::{catalog_name, declarations_if_few, overview};
pub use self::script::{Script, ScriptFailure};
pub(crate) use self::search::{DEFAULT_MATCHES, MAX_MATCHES, SearchIndex, SearchTools};
use crate::call::parallel::Children;
use crate::call::{Call, CallExt, Catalog, Handler, Wait};
use crate::capacity::workers;
use crate::model::text::size;
use crate::model::{Error, ErrorKind, Limits, Output, Result};
use crate::settings::CodeSettings;

/// The name of the plugin that runs scripts.
pub const RUN_CODE: &str = "run-code";

/// The description of `run_code`. A model reads it on every turn, so it is short.
pub(crate) const INSTRUCTIONS: &str = "\
Runs JavaScript or TypeScript that calls tools, and gives {result, logs, calls}. Use `await` and `return` at the top \
level, and return only what you need to read.
- `await tools.PLUGIN.OPERATION(args)` or `tools[\"name\"](args)` gives a tool's result. Promise.all runs calls in \
parallel. A failed call throws an Error with `kind` and `fields`. A call that is not read-only may wait for a person's \
approval.
- There are search(query), describe(name), console, setTimeout, URL, TextEncoder, atob and btoa, and no fetch, files \
or imports.
- Integers beyond 2^53 are BigInts. A result's `attachments` can be returned, or passed on as base64.
- After a failure, `calls` shows what has already run.";

/// The most bytes that a script's `calls` take for each call.
const BYTES_PER_CALL: u64 = 4 << 10;

/// A plugin of the `run-code` world.
#[async_trait]
pub trait Interpreter: Send + Sync + 'static {
    /// Whether [`load`](Self::load) has nothing left to do.
    fn is_loaded(&self) -> bool {
        true
    }

    /// Compiles the plugin, if it is compiled at its first use.
    async fn load(&self) -> Result<()> {
        Ok(())
    }

    /// Runs the code of a call that has a [`Script`]. The output is the value that the code returned.
    async fn run(&self, call: &Call, code: &str) -> Result<Result<Output, ScriptFailure>>;
}

/// The handler of `run_code`.
pub(crate) struct RunCode;

/// The limits of the tool `run_code`, whose output has the result, the logs and the calls beside the attachments.
pub(crate) fn limits(settings: &CodeSettings) -> Limits {
    // Escaping makes a log line up to six times as long.
    let report = settings.output.saturating_mul(8).saturating_add(BYTES_PER_CALL * u64::from(settings.calls));
    Limits { output: settings.limits.output.saturating_add(report), ..settings.limits }
}

pub(crate) fn interpreter(catalog: &Catalog) -> Result<&Arc<dyn Interpreter>> {
    let missing = "no plugin runs scripts. Add run-code.wasm, or turn on the feature `bundled`.";
    catalog.interpreter().ok_or_else(|| Error::new(ErrorKind::Unavailable, missing))
}

#[async_trait]
impl Handler for RunCode {
    async fn run(&self, call: &Call) -> Result<Output> {
        #[derive(Deserialize)]
        struct Request {
            code: String,
        }

        let settings = &call.catalog().dispatcher().code;
        let Request { code } = serde_json::from_str(call.arguments_json())
            .map_err(|error| Error::invalid(error.to_string()).with_field("/code", error.to_string()))?;
        if code.len() as u64 > settings.size {
            let why = format!("is larger than the limit of {}", size(settings.size));
            let message = format!("the code {why}. Have a tool read the data, and leave it out of the code.");
            return Err(Error::invalid(message).with_field("/code", format!("it {why}")));
        }
        call.0.children.get_or_init(|| Children::new(Some(Script::new(settings))));
        let script =
            call.script().ok_or_else(|| Error::new(ErrorKind::Internal, "the call has no script"))?;
        let interpreter = interpreter(call.catalog())?;
        if !interpreter.is_loaded() {
            // Compiling is not the script's work, so its clock stands still.
            let _wait = Wait::for_person(call);
            interpreter.load().await?;
        }
        // A script may hold the executor for two milliseconds before it moves, and many at once would delay other tenants.
        if call.catalog().dispatcher().admission.admitted_calls(call.scope().tenant()) > 1 {
            workers::leave_executor().await;
        }
        match interpreter.run(call, &code).await? {
            Ok(returned) => script.report(returned),
            Err(failure) => Err(script.explain(call, &code, failure)),
        }
    }
}
