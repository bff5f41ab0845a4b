//! The plugins that are part of Toolcell, as bytes.
//!
//! Hosts use the `toolcell` crate. What is here may change in any release.

macro_rules! component {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm"))
    };
}

/// The component of `plugins/detectors/stream-guard`.
pub const STREAM_GUARD: &[u8] = component!("stream-guard");

/// The component of `plugins/code-exec`.
pub const CODE_EXEC: &[u8] = component!("code-exec");

/// The plugins that an operator may add to a folder: each one's name, what it does, and its component.
#[cfg(feature = "ready-made")]
pub static READY_MADE: &[(&str, &str, &[u8])] = &[
    ("fetch", "Reads web pages, PDFs and images", component!("fetch")),
    ("files", "Reads and writes files in the folders that it is granted", component!("files")),
    ("jq", "Runs jq filters on JSON", component!("jq")),
    ("notes", "Keeps and searches notes", component!("notes")),
    ("redact", "Hides given patterns in a model's stream", component!("redact")),
    ("text", "Counts, searches and compares text", component!("text")),
    ("time", "Tells the time, converts between zones and counts with dates", component!("time")),
];

/// The connectors, each under its body type. `liquid` renders templates for the host.
#[cfg(feature = "connectors")]
pub static CONNECTORS: &[(&str, &[u8])] = &[
    ("aws_lambda", component!("connector-aws-lambda")),
    ("cloud_watch_log_group", component!("connector-cloud-watch-log-group")),
    ("email", component!("connector-email")),
    ("liquid", component!("connector-liquid")),
    ("rest_api", component!("connector-rest-api")),
    ("s3", component!("connector-s3")),
    ("sns", component!("connector-sns")),
    ("twilio", component!("connector-twilio")),
];

/// Empty without the feature `connectors`.
#[cfg(not(feature = "connectors"))]
pub static CONNECTORS: &[(&str, &[u8])] = &[];
