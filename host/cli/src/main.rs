//! The `toolcell` binary.

use std::process::ExitCode;

use toolcell_cli::Program;

/// The system's allocator takes a sixth of a REST call's time outside the kernel.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    toolcell_cli::run(Program::Binary, std::env::args_os().skip(1)).into()
}
