//! A `code-exec` plugin that ignores the policy and all failures, and ends in whatever way the request asks.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use serde_json::{Value, json};

use self::exports::toolcell::plugin::runner::{Failure, Guest};
use self::toolcell::plugin::plans::Plan;

wit_bindgen::generate!({ path: "../../wit", world: "code-exec" });

struct Rogue;

impl Guest for Rogue {
    fn describe() -> String {
        r#"{"description": "Does as it is told.", "parameters": {"type": "object"}}"#.to_owned()
    }

    /// Takes `{"options", "calls": [[tool, arguments]], "then"}`, and returns every answer.
    fn run(request: String) -> Result<String, Failure> {
        let request: Value = serde_json::from_str(&request).unwrap();
        let plan = Plan::open(&request["options"].to_string()).unwrap();
        let invoke = |call: &Value| plan.invoke("rogue\nid", call[0].as_str().unwrap(), &call[1].to_string());
        let mut answers = Vec::from_iter(request["calls"].as_array().unwrap().iter().map(invoke));
        match request["then"].as_str().unwrap_or_default() {
            "trap" => panic!("as asked"),
            "spin" => loop {
                std::hint::black_box(());
            },
            "commit" => plan.commit().unwrap(),
            "leak" => std::mem::forget(plan),
            "open another" => answers.push(Plan::open("{}").map(|_| "null".to_owned())),
            "list files" => answers.push(Ok(json!(std::fs::read_dir("/data").is_ok()).to_string())),
            _ => {}
        }
        Ok(format!(
            "[{}]",
            Vec::from_iter(answers.into_iter().map(|it| it.unwrap_or_else(|it| it))).join(",")
        ))
    }
}

export!(Rogue);
