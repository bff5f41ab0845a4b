//! How the command is started again: as its own compiler, or by an MCP client.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// What holds the command.
#[derive(Clone, Debug, Default)]
pub enum Program {
    /// The running executable.
    #[default]
    Binary,
    /// A package's native module, which this interpreter loads when it is given these arguments.
    Interpreter(PathBuf, Vec<OsString>),
}

impl Program {
    /// The executable, and the arguments that come before the command's own.
    pub(crate) fn command_line(&self) -> Result<(PathBuf, Vec<OsString>)> {
        match self {
            Self::Binary => Ok((std::env::current_exe().context("cannot find this program")?, Vec::new())),
            Self::Interpreter(path, arguments) => Ok((path.clone(), arguments.clone())),
        }
    }

    /// The command line for a child. On Linux it names the running binary even after an upgrade has replaced the file.
    pub(crate) fn for_child(&self) -> Result<(PathBuf, Vec<OsString>)> {
        let running = Path::new("/proc/self/exe");
        match self {
            Self::Binary if running.exists() => Ok((running.to_owned(), Vec::new())),
            _ => self.command_line(),
        }
    }
}
