//! Has plugins compiled in a child process, which is this program run as `toolcell compile`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toolcell::Compiler;

use crate::config::Settings;

pub fn child_compiler(settings: &Settings) -> Result<Compiler> {
    Ok(settings.compiler.clone().with_child(this_program()?, ["compile"]))
}

/// The path of this program. On Linux it names the running program even after an upgrade has replaced the file.
fn this_program() -> Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() {
        Ok(running.to_owned())
    } else {
        std::env::current_exe().context("cannot find this program")
    }
}
