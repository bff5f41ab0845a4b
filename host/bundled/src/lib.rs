//! The plugins that are part of Toolcell, as bytes.
//!
//! Hosts use the `toolcell` crate. What is here may change in any release.

/// A component as it is kept in the binary, at about a third of its size.
#[derive(Clone, Copy)]
pub struct Compressed(&'static [u8]);

impl Compressed {
    /// Returns the component's bytes, which takes a few milliseconds for each megabyte.
    pub fn wasm(self) -> Vec<u8> {
        miniz_oxide::inflate::decompress_to_vec(self.0).expect("the build script compressed it")
    }
}

macro_rules! component {
    ($name:literal) => {
        Compressed(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".deflate")))
    };
}

/// The component of `plugins/detectors/stream-guard`.
pub const STREAM_GUARD: Compressed = component!("stream-guard");

/// The component of `plugins/code-exec`.
pub const CODE_EXEC: Compressed = component!("code-exec");

/// The component of `plugins/run-code`, unless this build had no C compiler for it.
pub const RUN_CODE: Option<Compressed> = match component!("run-code") {
    Compressed([]) => None,
    built => Some(built),
};

/// The component of `plugins/openapi`.
#[cfg(feature = "openapi")]
pub const OPENAPI: Compressed = component!("openapi");

/// The plugins that an operator may add to a folder: each one's name, what it does, and its component.
#[cfg(feature = "ready-made")]
pub static READY_MADE: &[(&str, &str, Compressed)] = &[
    ("fetch", "Reads web pages, PDFs and images", component!("fetch")),
    ("files", "Reads and writes files in the folders that it is granted", component!("files")),
    ("jq", "Runs jq filters on JSON", component!("jq")),
    ("notes", "Keeps and searches notes", component!("notes")),
    ("redact", "Hides given patterns in a model's stream", component!("redact")),
    ("text", "Counts, compares and replaces text", component!("text")),
    ("time", "Tells the time, converts between zones and counts with dates", component!("time")),
];

/// The connectors, each under its body type. `liquid` renders templates for the host.
#[cfg(feature = "connectors")]
pub static CONNECTORS: &[(&str, Compressed)] = &[
    ("aws_lambda", component!("connector-aws-lambda")),
    ("cloud_watch_log_group", component!("connector-cloud-watch-log-group")),
    ("email", component!("connector-email")),
    ("liquid", component!("connector-liquid")),
    ("rest_api", component!("connector-rest-api")),
    ("s3", component!("connector-s3")),
    ("sns", component!("connector-sns")),
    ("sql_database", component!("connector-sql-database")),
    ("twilio", component!("connector-twilio")),
];

/// Empty without the feature `connectors`.
#[cfg(not(feature = "connectors"))]
pub static CONNECTORS: &[(&str, Compressed)] = &[];
