//! The world `code-exec` of 0.1.0. It uses every function of a plan.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use self::exports::toolcell::plugin::runner::{Failure, Guest};
use self::toolcell::plugin::plans::Plan;

wit_bindgen::generate!({ path: "../released/0.1.0/wit", world: "code-exec" });

struct Runner;

impl Guest for Runner {
    fn describe() -> String {
        r#"{"description": "Of 0.1.0.", "parameters": {"type": "object"}, "result": {"type": "object"}}"#
            .to_owned()
    }

    fn run(request: String) -> Result<String, Failure> {
        let outcome = if request.contains("refuse") { Err("told to".to_owned()) } else { work() };
        outcome.map_err(|message| Failure { message, fields: Vec::new(), retry_after_ms: None })
    }
}

/// Adds two files, and keeps only the first.
fn work() -> Result<String, String> {
    let plan = Plan::open(r#"{"atomic": true}"#)?;
    let add = |name: &str| {
        let patch = format!(r#"{{"patch": "--- /dev/null\n+++ {name}\n@@\n+a\n"}}"#);
        plan.invoke("add", "apply_patch", &patch)
    };
    add("kept")?;
    plan.commit()?;
    add("undone")?;
    plan.roll_back()?;
    let kept = plan.invoke("read", "read", r#"{"path": "kept"}"#)?;
    let undone = plan.invoke("read", "read", r#"{"path": "undone"}"#).unwrap_err();
    Ok(format!(r#"{{"policy": {}, "kept": {kept}, "undone": {undone}}}"#, plan.policy()))
}

export!(Runner);
