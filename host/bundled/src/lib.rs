//! The plugins that are part of Toolcell, as bytes.

macro_rules! component {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm"))
    };
}

/// The component of `plugins/stream-guard`.
pub const STREAM_GUARD: &[u8] = component!("stream-guard");

/// The component of `plugins/code-exec`.
pub const CODE_EXEC: &[u8] = component!("code-exec");

/// The plugins that an operator may add to a folder: each one's name, what it does, and its component.
#[cfg(feature = "ready-made")]
pub static READY_MADE: &[(&str, &str, &[u8])] = &[
    ("fetch", "Fetches a web page as Markdown", component!("fetch")),
    ("files", "Reads and writes files in the folders that it is granted", component!("files")),
    ("jq", "Runs jq filters on JSON", component!("jq")),
    ("notes", "Keeps and searches notes", component!("notes")),
    ("redact", "Hides given patterns in a model's stream", component!("redact")),
    ("text", "Counts, searches and compares text", component!("text")),
    ("time", "Tells the time, converts between zones and counts with dates", component!("time")),
];
