//! What each command does. Results go to standard output, and all else to the log.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use toolcell::{Arguments, CallOptions, Capacity, Catalog, Error, ErrorKind, Limits, Output, Runtime, Scope};
use toolcell_catalog::text::{clip, duration, one_line, size};

use crate::args::{Call, Cli, Command, Options};

pub async fn run(Cli { command, options }: Cli) -> Result<ExitCode> {
    let runtime = start(&options, &command).await?;
    let scope = runtime.scope(&options.tenant, &options.env)?;
    let succeeded = match command {
        Command::List { json } => list(&scope.catalog().await, json).map(|()| true),
        Command::Call(arguments) => call(&scope, arguments).await,
        Command::Check { json } => check(&runtime, &scope, json).await,
        Command::Serve { stdio: _ } => serve(scope).await.map(|()| true),
    };
    Ok(if succeeded? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn start(options: &Options, command: &Command) -> Result<Runtime> {
    let folder = options.plugins.clone().map_or_else(default_folder, Ok)?;
    if folder.try_exists().is_ok_and(|exists| !exists) {
        tracing::warn!(
            "the plugin folder {} does not exist. Create it, or name another with --plugins.",
            folder.display()
        );
    }
    // There is one tenant, so it may have all the memory that a sidecar can ask for.
    let mut capacity = Capacity::default();
    capacity.tenant_memory = Limits::MAX.memory;
    let mut builder = Runtime::builder().plugins(folder).capacity(capacity);
    if let Some(cache) = &options.cache {
        builder = builder.compile_cache(cache);
    }
    if let Command::Call(call) = command {
        builder = builder.focus(&call.plugin);
    }
    Ok(builder.build().await?)
}

fn default_folder() -> Result<PathBuf> {
    let user =
        etcetera::choose_base_strategy().context("you have no home folder; name a folder with --plugins")?;
    Ok(user.data_dir().join("toolcell").join("plugins"))
}

fn list(catalog: &Catalog, json: bool) -> Result<()> {
    log_diagnostics(catalog);
    if json {
        return print(format_args!("{:#}", catalog.to_json()));
    }
    let names =
        catalog.tools().iter().map(|tool| format!("{} {}", tool.id().plugin(), tool.id().operation()));
    let width = names.clone().map(|name| name.len()).max().unwrap_or_default();
    for (name, tool) in names.zip(catalog.tools()) {
        let summary = tool.description().split("\n\n").next().unwrap_or_default();
        print(format_args!("{name:width$}  {}", one_line(&clip(summary, 200))))?;
    }
    Ok(())
}

async fn call(scope: &Scope, call: Call) -> Result<bool> {
    let outcome = outcome(scope, &call).await;
    if call.usage {
        let usage = outcome.as_ref().map_or_else(Error::usage, Output::usage);
        let (time, memory) = (duration(usage.time), size(usage.peak_memory));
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

async fn outcome(scope: &Scope, call: &Call) -> toolcell::Result<Output> {
    let arguments = if call.arguments == "-" { read_arguments()? } else { call.arguments.clone() };
    let options = CallOptions::new();
    let options = call.timeout.into_iter().fold(options, CallOptions::timeout);
    let options = call.fuel.into_iter().fold(options, CallOptions::fuel);
    let options = call.memory.into_iter().fold(options, CallOptions::memory);
    let catalog = scope.catalog().await;
    log_diagnostics(&catalog);
    catalog.call(&call.plugin, &call.operation, arguments, options).await
}

fn read_arguments() -> toolcell::Result<String> {
    let refused = |problem: String| {
        Error::new(ErrorKind::InvalidArguments, format!("standard input {problem}")).with_field("", problem)
    };
    let (mut bytes, limit) = (Vec::new(), Arguments::MAX_SIZE as u64);
    io::stdin()
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| refused(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > limit {
        return Err(refused(format!("is larger than the limit of {}", size(limit))));
    }
    String::from_utf8(bytes).map_err(|_| refused("is not valid JSON: it must be UTF-8".to_owned()))
}

async fn check(runtime: &Runtime, scope: &Scope, json: bool) -> Result<bool> {
    let report = runtime.check(scope).await;
    if json || !io::stdout().is_terminal() {
        report.diagnostics().for_each(log_diagnostic);
        print(format_args!("{:#}", report.to_json()))?;
    } else {
        print(&report)?;
    }
    Ok(report.is_ok())
}

async fn serve(scope: Scope) -> Result<()> {
    // Plugins load while the client shakes hands.
    let loading = scope.clone();
    tokio::spawn(async move { log_diagnostics(&loading.catalog().await) });
    toolcell_server::serve_stdio(scope).await.context("the MCP connection failed")
}

fn log_diagnostics(catalog: &Catalog) {
    catalog.diagnostics().iter().for_each(log_diagnostic);
}

fn log_diagnostic(diagnostic: &toolcell::Diagnostic) {
    if diagnostic.is_error() {
        tracing::error!("{}", diagnostic.message);
    } else {
        tracing::warn!("{}", diagnostic.message);
    }
}

/// A closed pipe is no error: the reader has all that it wants.
fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}
