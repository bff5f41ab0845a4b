//! A plugin without the SDK that follows a script, which a test writes into its bytes.
//!
//! `start`, `describe` and `invoke` name a misbehaviour. `descriptor` and `answer` are returned as they
//! are, `repeat` times over.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

mod misbehave;

use serde_json::Value;

use self::exports::toolcell::plugin::operations::{Context, Failure, Guest, Output};

wit_bindgen::generate!({ path: "../../wit", world: "tool" });

const MARK: &[u8] = b"<script goes here>";

static SCRIPT: [u8; 1 << 16] = {
    let mut script = [b' '; 1 << 16];
    script.split_at_mut(MARK.len()).0.copy_from_slice(MARK);
    script
};

fn perform(stage: &str, reply: &str) -> String {
    let script: Value = serde_json::from_slice(std::hint::black_box(&SCRIPT)).unwrap();
    let text = |key: &str| script[key].as_str().unwrap_or_default();
    misbehave::misbehave(text(stage));
    text(reply).repeat(script["repeat"].as_u64().unwrap_or(1) as usize)
}

/// A component runs this while it is instantiated.
#[unsafe(no_mangle)]
extern "C" fn _initialize() {
    perform("start", "");
}

struct Scripted;

impl Guest for Scripted {
    fn describe() -> String {
        perform("describe", "descriptor")
    }

    fn invoke(_: &Context, _: String, _: String) -> Result<Output, Failure> {
        Ok(Output { value: perform("invoke", "answer"), attachments: Vec::new() })
    }
}

export!(Scripted);
