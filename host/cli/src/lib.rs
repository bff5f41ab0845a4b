//! The `toolcell` command, as a library for its binary and for the bindings. **Any release may change it.**
//!
//! Each folder uses only those before it: `args`, `support`, `config`, `host`, `commands`.

mod args;
mod commands;
mod config;
mod host;
mod support;

use std::ffi::OsString;

pub use crate::args::program::Program;
pub use crate::host::Host;
pub use crate::host::embedded::Embedding;
use crate::support::errors::is_wrong_usage;
use crate::support::output::say;

/// Runs the command, and returns its exit status. `program` is how it starts itself again.
pub fn run(program: Program, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match commands::run(args::Cli::read(program, arguments)) {
        Ok(true) => 0,
        Ok(false) => 1,
        Err(error) => {
            say(format_args!("error: {error:#}"));
            if is_wrong_usage(&error) { 2 } else { 1 }
        }
    }
}
