//! Queries JSON with jq filters. A filter returns what it returns in jq 1.8, or fails.
//!
//! `syntax` parses a filter into a tree, `eval` runs the tree on a `value`, and `builtins` has the functions.
//! Where a comment says that jq does something odd, the oddity is kept on purpose.

mod builtins;
mod error;
mod eval;
mod filter;
mod json;
mod number;
mod operators;
mod path;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use serde::Serialize;
use serde_json::value::RawValue;
use toolcell_sdk::{JsonSchema, Result, plugin};

#[derive(Serialize, JsonSchema)]
struct Answer {
    /// Every value that the filter gave, in order.
    results: Vec<Box<RawValue>>,
}

/// Has the engine for regular expressions build its tables, which it does when a pattern first needs them.
#[toolcell_sdk::init]
fn prepare() -> Result<()> {
    filter::run(r#"test("\\w\\d|\\s|\\X\\X\\X"; "i")"#, r#""αβ""#).map(drop)
}

#[plugin]
mod jq {
    /// Runs a jq filter on a JSON value, to select, reshape, count or sum its parts.
    ///
    /// The language is that of jq 1.8, without modules, further inputs or command-line options. As in jq,
    /// arithmetic is on doubles, and a number that is only passed along keeps all its digits.
    #[tool(read_only, idempotent)]
    #[expect(clippy::boxed_local, reason = "a `RawValue` can only be owned in a box")]
    fn query(
        /// A jq filter, such as `.items[] | select(.price > 10) | .name`.
        filter: &str,
        /// The JSON value to query. If it is JSON inside a string, start the filter with `fromjson |`.
        input: Box<RawValue>,
    ) -> Result<Answer> {
        Ok(Answer { results: filter::run(filter, input.get())? })
    }
}
