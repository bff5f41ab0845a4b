//! Says in which of its functions a guest stopped.

use toolcell_catalog::internal::text::{clip, one_line};
use wasmtime::{FrameInfo, WasmBacktrace};

use crate::compile::{SourceFrame, SourceLines};

/// A model reads the error too, so its backtrace is short.
const MAX_SHOWN: usize = 12;
const MAX_NAME: usize = 200;
/// The functions that report a panic or an exit. They and those that they called say nothing of its cause.
const PANIC_HANDLERS: [&str; 6] = [
    "core::panicking::",
    "std::panicking::begin_panic",
    "core::option::unwrap_failed",
    "core::option::expect_failed",
    "core::result::unwrap_failed",
    "std::process::",
];

/// Returns a line feed and a line for each of the innermost frames that have a name.
pub(super) fn describe(backtrace: &WasmBacktrace, source: Option<&SourceLines>) -> String {
    let frames = Vec::from_iter(backtrace.frames().iter().filter(|frame| !is_glue(frame)));
    let mut frames = match source {
        Some(source) => source.resolve(&frames),
        None => frames.into_iter().filter_map(SourceFrame::named).collect(),
    };
    let is_handler = |frame: &SourceFrame| PANIC_HANDLERS.iter().any(|it| frame.function.starts_with(it));
    frames.drain(..frames.iter().rposition(is_handler).map_or(0, |last| last + 1));
    let mut text = String::new();
    for (shown, same) in frames.chunk_by(|a, b| a == b).enumerate() {
        if shown == MAX_SHOWN {
            return text + "\n  …";
        }
        let SourceFrame { function, location } = &same[0];
        text.extend(["\n  at ", &one_line(&clip(function, MAX_NAME))]);
        text.extend(location.iter().map(|it| format!(" ({})", one_line(&clip(it, MAX_NAME)))));
        text.extend((same.len() > 1).then_some(", recursively"));
    }
    text
}

/// Whether a frame is of the code that a toolchain puts between a module and its imports.
fn is_glue(frame: &FrameInfo) -> bool {
    frame
        .module()
        .name()
        .is_some_and(|name| name.starts_with("wit-component") || name.starts_with("wasi_snapshot_preview1"))
}
