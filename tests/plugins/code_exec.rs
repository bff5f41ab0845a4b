//! The least that implements the `code-exec` world: a plan of one read.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use self::exports::toolcell::plugin::runner::{Failure, Guest};
use self::toolcell::plugin::plans::Plan;

wit_bindgen::generate!({ path: "../../wit", world: "code-exec" });

struct OneRead;

impl Guest for OneRead {
    fn describe() -> String {
        r#"{"description": "Reads a file.", "parameters": {"type": "object"}}"#.to_owned()
    }

    fn run(request: String) -> Result<String, Failure> {
        Plan::open("{}").and_then(|plan| plan.invoke("1", "read", &request)).map_err(|error| error.failure)
    }
}

export!(OneRead);
