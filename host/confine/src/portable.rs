//! Systems other than Linux, which confine nothing.

use std::io;
use std::process::Command;

use crate::{Error, Rules, Started, Support};

/// No process has a lifeline here.
pub enum Lifeline {}

/// Memory and processes are not limited here.
pub enum Resources {}

impl Lifeline {
    /// Is never called.
    pub fn started(&self) -> io::Result<Started> {
        match *self {}
    }

    /// Is never called.
    pub fn terminate(&self) {
        match *self {}
    }
}

/// Always fails.
pub fn support() -> Result<Support, Error> {
    Err(unsupported())
}

/// Always fails.
pub fn prepare(_: &mut Command, _: Option<&Rules>, _: Option<&Resources>) -> Result<Lifeline, Error> {
    Err(unsupported())
}

fn unsupported() -> Error {
    Error::Unsupported("that takes Linux".to_owned())
}
