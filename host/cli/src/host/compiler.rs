//! Has plugins compiled in a child process, which is this program run as `toolcell compile`.

use anyhow::Result;
use toolcell::Compiler;

use crate::args::Options;
use crate::config::Settings;

pub fn child_compiler(options: &Options, settings: &Settings) -> Result<Compiler> {
    let (program, mut arguments) = options.program.for_child()?;
    arguments.push("compile".into());
    Ok(settings.compiler.clone().with_child(program, arguments))
}
