//! Picks the command, and runs those that only need the folder.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use toolcell::internal::{log_diagnostic, read};
use toolcell::{Arguments, CallOptions, Catalog, Error, ErrorKind, Output, Runtime, Scope};
use toolcell_catalog::internal::text::{clip, duration, one_line, size};

use crate::args::delivery::Delivering;
use crate::args::managing::Managing;
use crate::args::serving::Serve;
use crate::args::{Call, Cli, Command, Options};
use crate::host::Host;
use crate::output::{self, print};
use crate::signals::cancelled_by_signal;
use crate::{apply, author, connect, exec, folder, guard, keys, manual, messages, registry, reload, serve};

pub async fn run(Cli { command, options }: Cli) -> Result<ExitCode> {
    let succeeded = match command {
        Command::Keys(command) => keys::run(command, &options).await,
        Command::Backup { file } => back_up(&file, &options).await.map(|()| true),
        Command::Reload(arguments) => reload::run(arguments, &options).await,
        Command::Authoring(command) => author::run(command, &options).await,
        Command::Managing(command) => manage(command, &options).await.map(|()| true),
        Command::Completions { shell } => manual::completions(shell).map(|()| true),
        Command::Man { out } => manual::man(out.as_deref()).map(|()| true),
        command => on_a_host(command, &options).await,
    };
    Ok(if succeeded? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn back_up(file: &Path, options: &Options) -> Result<()> {
    let store = options.store()?;
    let stop_signal = crate::signals::stop_signal()?;
    tokio::select! {
        outcome = store.back_up(file) => outcome?,
        () = stop_signal => anyhow::bail!("the backup was interrupted, and nothing was written"),
    }
    tracing::info!("wrote {}. The credentials key is not in it; keep that apart.", file.display());
    Ok(())
}

async fn manage(command: Managing, options: &Options) -> Result<()> {
    match command {
        Managing::Add { names, force } => folder::add(&names, force, options).await,
        Managing::Grant(grant) => folder::grant(&grant, options),
        Managing::Push { file, reference } => registry::push(&file, &reference).await,
        Managing::Pull(pull) => registry::pull(pull, options).await,
        Managing::Connect(connect) => connect::run(&connect, options),
    }
}

async fn on_a_host(command: Command, options: &Options) -> Result<bool> {
    let host = Host::start(&command, options).await?;
    let scope = host.runtime.scope(&options.tenant, &options.env)?;
    let succeeded = match command {
        Command::List { json, .. } => list(&scope.catalog().await, json).map(|()| true),
        Command::Call(arguments) => call(&scope, arguments).await,
        Command::Exec { plan, .. } => exec::run(&scope, &plan).await,
        Command::Guard(arguments) => guard::run(&scope, arguments).await.map(|()| true),
        Command::Check { json, .. } => check(&host.runtime, &scope, json).await,
        Command::Delivering(Delivering::Apply { file, dry_run, prune, json }) => {
            apply::run(
                &host,
                &scope,
                &file,
                toolcell_delivery::internal::ApplyOptions { dry_run, prune },
                json,
            )
            .await
        }
        Command::Delivering(Delivering::Messages(arguments)) => {
            messages::run(&host, &scope, &arguments).await.map(|()| true)
        }
        Command::Serve(Serve { listen: Some(address), .. }) => {
            serve::http(&host, &address, options).await.map(|()| true)
        }
        Command::Serve(_) => serve::stdio(scope).await.map(|()| true),
        Command::Keys(_)
        | Command::Backup { .. }
        | Command::Reload(_)
        | Command::Authoring(_)
        | Command::Managing(_)
        | Command::Completions { .. }
        | Command::Man { .. }
        | Command::Compile { .. } => unreachable!("these run without a host"),
    };
    host.stop().await;
    succeeded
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
        print(format_args!("{name:width$}  {}", output::summary(tool)))?;
    }
    Ok(())
}

async fn call(scope: &Scope, call: Call) -> Result<bool> {
    let outcome = outcome(scope, &call).await;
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

async fn outcome(scope: &Scope, call: &Call) -> toolcell::Result<Output> {
    let arguments = match call.arguments.as_str() {
        "-" => read_arguments("standard input", Ok(io::stdin()))?,
        text => text.to_owned(),
    };
    let mut options = CallOptions::new();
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

pub fn read_arguments(name: &str, source: io::Result<impl Read>) -> toolcell::Result<String> {
    let refused = |problem: String| {
        Error::new(ErrorKind::InvalidArguments, format!("{name} {problem}")).with_field("", problem)
    };
    let mut bytes = Vec::new();
    let limit = Arguments::MAX_SIZE as u64;
    source
        .and_then(|source| source.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| refused(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > limit {
        return Err(refused(format!("is larger than the limit of {}", size(limit))));
    }
    read::decode(&bytes).map_err(|_| refused("is not valid JSON: it must be UTF-8".to_owned()))
}

async fn check(runtime: &Runtime, scope: &Scope, json: bool) -> Result<bool> {
    let report = runtime.reload(scope).await;
    if json || !io::stdout().is_terminal() {
        report.diagnostics().for_each(log_diagnostic);
    }
    output::report(&report.to_json(), json)
}

pub fn log_diagnostics(catalog: &Catalog) {
    catalog.diagnostics().iter().for_each(log_diagnostic);
}
