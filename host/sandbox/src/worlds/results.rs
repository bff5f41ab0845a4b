//! Converts what a guest returned, or why it stopped, to the catalog's outputs and errors.

use std::time::Duration;

use toolcell_catalog::internal::TapingExt;
use toolcell_catalog::internal::text::clip;
use toolcell_catalog::{Call, Error, ErrorKind, Output};

use crate::bindings::types;
use crate::instance::RunError;

const MAX_MESSAGE: usize = 8 << 10;
const MAX_FIELDS: usize = 20;
const MAX_FIELD_TEXT: usize = 500;
const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(super) fn guest_output(output: types::Output) -> Output {
    let attachments = output.attachments.into_iter();
    attachments
        .fold(Output::from_json(output.value), |output, it| output.with_attachment(it.media_type, it.data))
}

/// Converts a failure that a guest returned, within limits on its size.
pub(super) fn guest_error(failure: types::Failure) -> Error {
    let kind = if failure.fields.is_empty() { ErrorKind::Tool } else { ErrorKind::InvalidArguments };
    let mut error = tool_error(kind, &failure.message);
    for field in failure.fields.iter().take(MAX_FIELDS) {
        error = error.with_field(clip(&field.pointer, MAX_FIELD_TEXT), clip(&field.message, MAX_FIELD_TEXT));
    }
    match failure.retry_after_ms {
        Some(wait) => error.with_retry_after(Duration::from_millis(wait)),
        None => error,
    }
}

pub(super) fn tool_error(kind: ErrorKind, message: &str) -> Error {
    match message.trim() {
        "" => Error::new(kind, "the tool failed and gave no reason"),
        _ => Error::new(kind, clip(message, MAX_MESSAGE)),
    }
}

/// Explains to the caller why a guest stopped without returning, and what to do about it.
pub(super) fn run_error(call: &Call, error: &RunError) -> Error {
    let (kind, what) = (error.kind(), format!("'{}' {}", call.tool().id(), error.what()));
    match kind {
        ErrorKind::Busy if error.started => {
            let advice = "It may have done a part of its work. Try again shortly.";
            Error::new(kind, format!("{what}. {advice}")).with_retry_after(RETRY_AFTER)
        }
        ErrorKind::Busy => {
            Error::new(kind, format!("{what}; try again shortly")).with_retry_after(RETRY_AFTER)
        }
        ErrorKind::Unavailable => Error::new(kind, format!("{what}. The host's log says why.")),
        ErrorKind::Trap | ErrorKind::Internal => Error::new(kind, what + &error.backtrace()),
        // A replay runs out of fuel where the recorded call was stopped.
        ErrorKind::Fuel if call.replay().is_some() => Error::new(kind, what + &error.backtrace()),
        _ if error.started => {
            Error::new(kind, format!("{what}. Ask for less at once, or have the operator raise the limit."))
        }
        _ => Error::new(kind, format!("{what}. The operator must raise the limit.")),
    }
}
