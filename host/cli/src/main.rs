//! The `toolcell` command.

mod apply;
mod args;
mod author;
mod commands;
mod config;
mod connect;
mod disk;
mod exec;
mod folder;
mod guard;
mod host;
mod inspection;
mod keys;
mod logging;
mod manual;
mod messages;
mod options;
mod output;
mod registry;
mod reload;
mod serve;
mod signals;
mod traces;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match run(args::Cli::parse()) {
        Ok(code) => code,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            let is_wrong_usage =
                error.is::<host::NoWorkspace>() || error.downcast_ref().is_some_and(guard::is_unknown_format);
            if is_wrong_usage { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn run(cli: args::Cli) -> anyhow::Result<ExitCode> {
    if let args::Command::Compile { arguments } = &cli.command {
        toolcell::Compiler::serve(arguments)?;
        return Ok(ExitCode::SUCCESS);
    }
    raise_descriptor_limit();
    let _flush_on_exit = logging::start(&cli);
    let executor = tokio::runtime::Runtime::new()?;
    let outcome = executor.block_on(commands::run(cli));
    // A pending read of standard input cannot be interrupted, so do not wait for it.
    executor.shutdown_background();
    outcome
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
