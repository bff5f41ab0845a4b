//! A Python environment of the checkout's own, for the outside clients and their linter.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::{root, run, target_dir};

/// `python -m name`, once the requirements are installed.
pub fn module(name: &str) -> Result<Command> {
    let home = target_dir().join("python");
    let python = home.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    let (wanted, installed) = (root().join("tests/interop/requirements.txt"), home.join("installed.txt"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        run(Command::new("python3").args(["-m", "venv"]).arg(&home))
            .context("this needs Python 3.10 or later, with venv")?;
        run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "--requirement"]).arg(&wanted))?;
        fs::copy(wanted, installed)?;
    }
    let mut command = Command::new(python);
    command.args(["-m", name]).current_dir(root());
    Ok(command)
}
