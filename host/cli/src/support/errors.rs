//! The errors that count as wrong usage, for which the exit status is 2.

use toolcell::Error;

/// The error of a command that needs a workspace and has none.
#[derive(Debug)]
pub struct NoWorkspace;

impl std::fmt::Display for NoWorkspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("there is no workspace. Name its folder with --workspace DIR.")
    }
}

pub fn is_wrong_usage(error: &anyhow::Error) -> bool {
    error.is::<NoWorkspace>() || error.downcast_ref().is_some_and(is_unknown_format)
}

pub fn is_unknown_format(error: &Error) -> bool {
    error.fields().iter().any(|field| field.pointer == "/format")
}
