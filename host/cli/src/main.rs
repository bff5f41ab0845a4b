//! The `toolcell` command.

mod args;
mod commands;
mod logging;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match run(args::Cli::parse()) {
        Ok(code) => code,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: args::Cli) -> anyhow::Result<ExitCode> {
    let _flush_on_exit = logging::start(cli.options.log.clone());
    let executor = tokio::runtime::Runtime::new()?;
    let outcome = executor.block_on(commands::run(cli));
    // Neither a compilation nor a read of standard input can be interrupted, and neither matters now.
    executor.shutdown_background();
    outcome
}
