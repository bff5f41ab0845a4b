//! `toolcell call`: calls one tool, and prints its result.

mod recording_file;

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use toolcell::{CallOptions, Error, Offer, Output, Scope, ToolId};
use toolcell_catalog::internal::text::{clip, duration, one_line, size};
use toolcell_catalog::internal::{CallOptionsExt, ToolIdExt, Trace};

use self::recording_file::RecordingFile;
use crate::args::{Call, CallLimits, Options};
use crate::support::input::read_arguments;
use crate::support::output::{log_diagnostics, print, say};
use crate::support::signals::cancelled_by_signal;

/// Returns whether the call succeeded.
pub async fn run(scope: &Scope, call: &Call, options: &Options) -> Result<bool> {
    let (mut for_call, trace) = (options.for_call(), Arc::<Trace>::default());
    let recording_file = call.record.as_deref().map(RecordingFile::create).transpose()?;
    if call.trace {
        for_call = for_call.trace(trace.clone());
    }
    if let Some(file) = &recording_file {
        for_call = for_call.taping(file.taping());
    }
    let outcome = call_tool(scope, call, for_call).await;
    if call.trace {
        say(trace);
    }
    let has_succeeded = print_outcome(&outcome, &call.limits)?;
    recording_file.map_or(Ok(()), |file| file.save(options))?;
    Ok(has_succeeded)
}

/// Prints a call's result or its error, and returns whether it succeeded.
pub fn print_outcome(outcome: &toolcell::Result<Output>, limits: &CallLimits) -> Result<bool> {
    if limits.usage {
        let usage = outcome.as_ref().map_or_else(Error::usage, Output::usage);
        let time = duration(usage.time);
        let memory = size(usage.peak_memory);
        let _ = writeln!(io::stderr(), "used {} fuel, {time} and {memory}", usage.fuel);
    }
    match outcome {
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

pub fn with_limits(mut options: CallOptions, limits: &CallLimits) -> CallOptions {
    if let Some(timeout) = limits.timeout {
        options = options.timeout(timeout);
    }
    if let Some(fuel) = limits.fuel {
        options = options.fuel(fuel);
    }
    if let Some(memory) = limits.memory {
        options = options.memory(memory);
    }
    options
}

async fn call_tool(scope: &Scope, call: &Call, mut options: CallOptions) -> toolcell::Result<Output> {
    let arguments = match call.arguments.as_str() {
        "-" => read_arguments("standard input", Ok(io::stdin()))?,
        text => text.to_owned(),
    };
    // Only Toolcell's own tools have work to undo or to report when a signal comes. Other calls end with the process.
    let is_own = call.plugin.trim_start_matches("component:") == ToolId::BUILT_IN;
    if is_own && let Ok(token) = cancelled_by_signal() {
        options = options.cancellation(token);
    }
    let catalog = scope.catalog().await;
    log_diagnostics(&catalog);
    // Whoever runs the command has named the tool, so there is nothing to keep from them.
    let catalog = if is_own { catalog.offering(Offer::TOOLS | Offer::SEARCH | Offer::CODE) } else { catalog };
    catalog.call(&call.plugin, &call.operation, arguments, with_limits(options, &call.limits)).await
}
