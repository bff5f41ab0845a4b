//! JSON text as jq reads and writes it. serde_json would lose the digits of numbers, and has other error messages.

mod read;
mod write;

pub use read::{parse, unescape};
pub use write::{to_prefix, to_string};
