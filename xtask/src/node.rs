//! The npm packages of the JavaScript SDK and the interop tests, with a Node new enough for the conformance suite.

use std::path::{Path, PathBuf};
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

/// Installs the packages, and returns the folder of their programs.
pub fn install() -> Result<PathBuf> {
    install_in(&root().join("guest-sdk/js"))?;
    install_in(&root().join("tests/interop"))
}

/// TypeScript's compiler, on the project in this folder.
pub fn tsc(home: &Path) -> Result<Command> {
    let mut command = Command::new(install_in(home)?.join("tsc"));
    command.current_dir(home);
    Ok(command)
}

pub fn install_in(home: &Path) -> Result<PathBuf> {
    let (wanted, installed) = (home.join("package-lock.json"), home.join("node_modules/installed.json"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        run(Command::new("npm").args(["ci", "--ignore-scripts", "--loglevel=error"]).current_dir(home))
            .context("this needs npm")?;
        fs::copy(wanted, installed)?;
    }
    Ok(home.join("node_modules/.bin"))
}
