//! A Python environment of the checkout's own, for the outside clients, the SDK's toolchain and the linters.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::{root, run, target_dir};

/// `python -m name`, once the requirements are installed.
pub fn module(name: &str) -> Result<Command> {
    let home = target_dir().join("python");
    let python = environment(&home)?;
    let (wanted, installed) = (root().join("tests/interop/requirements.txt"), home.join("installed.txt"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "--requirement"]).arg(&wanted))?;
        fs::copy(wanted, installed)?;
    }
    let others = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([python.with_file_name("")].into_iter().chain(env::split_paths(&others)))?;
    let mut command = Command::new(python);
    command.args(["-m", name]).env("PATH", path).current_dir(root());
    Ok(command)
}

/// Makes a virtual environment unless it exists, and returns its interpreter.
pub fn environment(home: &Path) -> Result<PathBuf> {
    let programs = home.join(if cfg!(windows) { "Scripts" } else { "bin" });
    if !programs.join("pip").with_extension(env::consts::EXE_EXTENSION).exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(home))
            .context("this needs Python 3.10 or later, with venv")?;
    }
    Ok(programs.join("python").with_extension(env::consts::EXE_EXTENSION))
}
