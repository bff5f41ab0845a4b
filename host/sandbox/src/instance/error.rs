//! Explains why a guest stopped without returning.

use std::sync::Arc;

use toolcell_catalog::internal::text::{clip, one_line, size};
use toolcell_catalog::{ErrorKind, Limits};
use wasmtime::component::ResourceTableError;
use wasmtime::{PoolConcurrencyLimitError, Trap};
use wasmtime_wasi::I32Exit;

use super::backtrace;
use crate::compile::SourceLines;
use crate::pool::TooManyOpenFiles;
use crate::store::grants::GrantUnavailable;
use crate::store::tape::Departed;
use crate::store::{MAX_HANDLES, MAX_HEADERS, OverMemoryLimit, OverOutputLimit, is_host_exhausted};

/// A trap, a passed limit or a failure of the host, which ended a run of guest code.
pub(crate) struct RunError {
    pub error: wasmtime::Error,
    /// Whether the component had been instantiated.
    pub started: bool,
    pub limits: Limits,
    /// What the guest last wrote to standard error.
    pub last_stderr: String,
    pub source_lines: Option<Arc<SourceLines>>,
}

impl RunError {
    pub fn kind(&self) -> ErrorKind {
        self.classify().0
    }

    /// Whether the instance could not be made for lack of memory. Its operation has then not begun.
    pub fn found_no_room(&self) -> bool {
        !self.started && is_host_full(&self.error)
    }

    /// Whether an export turned out to have another signature than the world's.
    pub fn is_type_mismatch(&self) -> bool {
        !self.started && self.error.chain().any(|cause| cause.to_string().starts_with("type mismatch with"))
    }

    /// Describes what the guest did, as the rest of a sentence about it, with no full stop.
    pub fn what(&self) -> String {
        let when = if self.started { "" } else { " while it was starting" };
        match self.classify() {
            _ if let Some(departed) = self.error.downcast_ref::<Departed>() => departed.to_string(),
            (ErrorKind::Trap, what) if self.last_stderr.starts_with("panicked at ") && what.is_empty() => {
                format!("crashed{when}: it {}", one_line(&self.last_stderr))
            }
            (ErrorKind::Trap, what) => {
                let what = if what.is_empty() { "it aborted" } else { &what };
                match self.last_stderr.as_str() {
                    "" => format!("crashed{when}: {what}"),
                    words => format!("crashed{when}: {what}, after it wrote: {}", one_line(words)),
                }
            }
            (_, what) => format!("{what}{when}"),
        }
    }

    /// Returns a line for each of the guest's innermost functions, each after a line feed, if they have names.
    pub fn backtrace(&self) -> String {
        self.error
            .downcast_ref()
            .map(|frames| backtrace::describe(frames, self.source_lines.as_deref()))
            .unwrap_or_default()
    }

    /// Returns the error's kind and its description, which is empty for an abort. That is how a panic ends.
    fn classify(&self) -> (ErrorKind, String) {
        let Self { error, limits, .. } = self;
        let cause = error.root_cause().to_string();
        if error.is::<OverMemoryLimit>() {
            (ErrorKind::Memory, format!("needed more than its memory limit of {}", size(limits.memory)))
        } else if is_host_full(error) {
            (ErrorKind::Busy, "found that the host has no memory to spare".to_owned())
        } else if error.is::<TooManyOpenFiles>() {
            (ErrorKind::Busy, cause)
        } else if error.is::<GrantUnavailable>() {
            (ErrorKind::Unavailable, cause)
        } else if let Some(I32Exit(status)) = error.downcast_ref() {
            let status = if *status == 0 { "success" } else { "failure" };
            (ErrorKind::Trap, format!("it exited with {status} instead of returning"))
        } else if let Some(trap) = error.downcast_ref::<Trap>() {
            match trap {
                Trap::OutOfFuel => (ErrorKind::Fuel, format!("used up its fuel limit of {}", limits.fuel)),
                Trap::StackOverflow => (ErrorKind::Trap, "it recursed until its stack overflowed".to_owned()),
                Trap::UnreachableCodeReached => (ErrorKind::Trap, String::new()),
                _ => (ErrorKind::Trap, cause),
            }
        // Wasmtime keeps the types of the next errors private.
        } else if error.is::<OverOutputLimit>() || cause.contains("hostcalls has been exhausted") {
            (ErrorKind::Output, format!("produced more than its output limit of {}", size(limits.output)))
        } else if cause.contains("total size of fields exceeds limit") {
            (ErrorKind::Trap, format!("it gave a request more than {} of headers", size(MAX_HEADERS as u64)))
        } else if cause.contains("handle limit exceeded")
            || matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        {
            (ErrorKind::Trap, format!("it held more than {MAX_HANDLES} handles, such as streams and timers"))
        } else {
            (ErrorKind::Trap, one_line(&clip(&cause, 500)))
        }
    }
}

/// Whether the pool of instances or the system refused memory.
pub(crate) fn is_host_full(error: &wasmtime::Error) -> bool {
    error.is::<PoolConcurrencyLimitError>() || is_host_exhausted(error)
}
