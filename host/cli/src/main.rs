//! The `toolcell` command.
//!
//! Each folder uses only those before it: `args`, `support`, `config`, `host`, `commands`.

mod args;
mod commands;
mod config;
mod host;
mod support;

use std::process::ExitCode;

use crate::support::errors::is_wrong_usage;
use crate::support::output::say;

/// The system's allocator takes a sixth of a REST call's time outside the kernel.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match commands::run(args::Cli::read()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            say(format_args!("error: {error:#}"));
            if is_wrong_usage(&error) { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}
