//! `toolcell call`: calls one tool, and prints its result.

use std::io::{self, Write};

use anyhow::Result;
use toolcell::{CallOptions, Error, Output, Scope};
use toolcell_catalog::internal::text::{clip, duration, one_line, size};

use crate::args::Call;
use crate::support::input::read_arguments;
use crate::support::output::{log_diagnostics, print};
use crate::support::signals::cancelled_by_signal;

/// Returns whether the call succeeded.
pub async fn run(scope: &Scope, call: &Call, options: CallOptions) -> Result<bool> {
    let outcome = call_tool(scope, call, options).await;
    if call.usage {
        let usage = outcome.as_ref().map_or_else(Error::usage, Output::usage);
        let time = duration(usage.time);
        let memory = size(usage.peak_memory);
        let _ = writeln!(io::stderr(), "used {} fuel, {time} and {memory}", usage.fuel);
    }
    match &outcome {
        Ok(output) => {
            for attachment in output.attachments() {
                let media_type = one_line(&clip(&attachment.media_type, 100));
                tracing::info!(
                    "an attachment is not shown: {media_type}, {}",
                    size(attachment.data.len() as u64)
                );
            }
            print(output)?;
        }
        Err(error) => print(error.to_json())?,
    }
    Ok(outcome.is_ok())
}

async fn call_tool(scope: &Scope, call: &Call, mut options: CallOptions) -> toolcell::Result<Output> {
    let arguments = match call.arguments.as_str() {
        "-" => read_arguments("standard input", Ok(io::stdin()))?,
        text => text.to_owned(),
    };
    // Only a plan has work to undo, so only `code_exec` is cancelled by a signal. Other calls end with the process.
    if call.operation == "code_exec"
        && let Ok(token) = cancelled_by_signal()
    {
        options = options.cancellation(token);
    }
    if let Some(timeout) = call.timeout {
        options = options.timeout(timeout);
    }
    if let Some(fuel) = call.fuel {
        options = options.fuel(fuel);
    }
    if let Some(memory) = call.memory {
        options = options.memory(memory);
    }
    let catalog = scope.catalog().await;
    log_diagnostics(&catalog);
    catalog.call(&call.plugin, &call.operation, arguments, options).await
}
