//! The npm packages of the interop tests, among them a Node that is new enough for the conformance suite.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::{root, run};

/// A package's program, to be run in `tests/interop` once the packages are installed.
pub fn program(name: &str) -> Result<Command> {
    let (home, programs) = (root().join("tests/interop"), install()?);
    let others = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs].into_iter().chain(env::split_paths(&others)))?;
    let mut command = Command::new(name);
    command.env("PATH", path).current_dir(home);
    Ok(command)
}

/// Gives the folder of the packages' programs.
pub fn install() -> Result<PathBuf> {
    let home = root().join("tests/interop");
    let (wanted, installed) = (home.join("package-lock.json"), home.join("node_modules/installed.json"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        run(Command::new("npm").args(["ci", "--ignore-scripts", "--loglevel=error"]).current_dir(&home))
            .context("this needs npm")?;
        fs::copy(wanted, installed)?;
    }
    Ok(home.join("node_modules/.bin"))
}
