//! The commands, each in its own file.
//!
//! To add one, declare its arguments in `args`, write a file with a `run` function, and list that here.

mod add;
mod apply;
mod approvals;
mod backup;
mod build;
mod call;
mod check;
mod connect;
mod dev;
mod exec;
mod grant;
mod guard;
mod inspect;
mod keys;
mod list;
mod lock;
mod manual;
mod messages;
mod new;
mod pin;
mod registry;
mod reload;
mod replay;
mod run;
mod secrets;
mod serve;
mod tenants;

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use toolcell::Scope;
use toolcell_delivery::internal::ApplyOptions;

use crate::args::authoring::AuthorCommand;
use crate::args::delivery::DeliveryCommand;
use crate::args::managing::PluginCommand;
use crate::args::serving::Serve;
use crate::args::{Cli, Command, Options};
use crate::host::Host;
use crate::support::logging;

/// Runs the command. Returns false if it failed and has already said why.
pub fn run(cli: Cli) -> Result<bool> {
    if let Command::Compile { arguments } = &cli.command {
        toolcell::Compiler::serve(arguments)?;
        return Ok(true);
    }
    raise_descriptor_limit();
    let _flush_on_exit = logging::start(&cli);
    let executor = match cli.command {
        // With one client, a second thread would only add a wake-up to each call. Long calls still move to workers.
        Command::Serve(Serve { listen: None, .. }) => Builder::new_current_thread().enable_all().build()?,
        _ => Runtime::new()?,
    };
    let outcome = executor.block_on(dispatch(cli.command, &cli.options));
    // A pending read of standard input cannot be interrupted, so do not wait for it.
    executor.shutdown_background();
    outcome
}

async fn dispatch(command: Command, options: &Options) -> Result<bool> {
    match command {
        Command::Keys(command) => keys::run(command, options).await?,
        Command::Tenants(command) => tenants::run(command, options).await?,
        Command::Approvals(arguments) => approvals::run(arguments, options).await?,
        Command::Secrets(command) => secrets::run(command, options).await?,
        Command::Backup { file } => backup::run(&file, options).await?,
        Command::Pin { names, remove: true } => pin::remove(&names, options)?,
        Command::Reload(arguments) => return reload::run(arguments, options).await,
        Command::AuthorCommand(AuthorCommand::New { folder, lang }) => new::run(&folder, lang)?,
        Command::AuthorCommand(AuthorCommand::Build(arguments)) => build::run(&arguments, options).await?,
        Command::AuthorCommand(AuthorCommand::Dev(arguments)) => dev::run(arguments, options).await?,
        Command::AuthorCommand(AuthorCommand::Replay(arguments)) => {
            return replay::run(&arguments, options).await;
        }
        Command::AuthorCommand(AuthorCommand::Inspect(arguments)) => {
            return inspect::run(&arguments, options).await;
        }
        Command::PluginCommand(PluginCommand::Add { names, force }) => {
            add::run(&names, force, options).await?
        }
        Command::PluginCommand(PluginCommand::Grant(arguments)) => grant::run(&arguments, options)?,
        Command::PluginCommand(PluginCommand::Push { file, reference }) => {
            registry::push(&file, &reference).await?
        }
        Command::PluginCommand(PluginCommand::Pull(arguments)) => registry::pull(arguments, options).await?,
        Command::PluginCommand(PluginCommand::Connect(arguments)) => connect::run(&arguments, options)?,
        Command::Completions { shell } => manual::completions(shell)?,
        Command::Man { out } => manual::man(out.as_deref())?,
        command => {
            let host = Host::start(&command, options).await?;
            let scope = host.runtime.scope(&options.tenant, &options.env)?;
            let outcome = dispatch_with_host(&command, &host, &scope, options).await;
            host.stop().await;
            return outcome;
        }
    }
    Ok(true)
}

/// Runs a command that needs a runtime.
async fn dispatch_with_host(
    command: &Command,
    host: &Host,
    scope: &Scope,
    options: &Options,
) -> Result<bool> {
    match command {
        Command::List { json, .. } => list::run(scope, host.settings.offer, *json).await?,
        Command::Call(arguments) => return call::run(scope, arguments, options).await,
        Command::Run(arguments) => return run::run(scope, arguments, options.for_call()).await,
        Command::Exec { plan, .. } => return exec::run(scope, plan, options.for_call()).await,
        Command::Guard(arguments) => guard::run(scope, arguments, options.user.as_deref()).await?,
        Command::Check { json, .. } => return check::run(&host.runtime, scope, *json).await,
        Command::Pin { names, remove: false } => {
            return pin::run(&host.runtime, scope, names, options).await;
        }
        Command::Serve(arguments) => serve::run(host, scope, arguments, options).await?,
        &Command::DeliveryCommand(DeliveryCommand::Apply { ref file, dry_run, prune, json }) => {
            return apply::run(host, scope, file, ApplyOptions { dry_run, prune }, json).await;
        }
        Command::DeliveryCommand(DeliveryCommand::Messages(arguments)) => {
            messages::run(host, scope, arguments).await?
        }
        Command::Keys(_)
        | Command::Tenants(_)
        | Command::Approvals(_)
        | Command::Secrets(_)
        | Command::Backup { .. }
        | Command::Reload(_)
        | Command::Pin { remove: true, .. }
        | Command::AuthorCommand(_)
        | Command::PluginCommand(_)
        | Command::Completions { .. }
        | Command::Man { .. }
        | Command::Compile { .. } => unreachable!("these run without a host"),
    }
    Ok(true)
}

/// Raises the limit on open files. Connections and guests each get a part of it, and the usual 1,024 is too few.
fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}
