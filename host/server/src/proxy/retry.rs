//! The messages that tell a model what was wrong with its answer.

use serde_json::{Value, json};
use toolcell::Rejection;
use toolcell_catalog::internal::text::clip;

use super::agent::OwnCall;

/// A larger call is shown only in part, so that it leaves the model room to write it again.
const MAX_SHOWN: usize = 32 << 10;
const GO_ON: &str = "Do not repeat what you have already said.";

/// A rejected call, as the model is shown it.
pub(super) enum Shown {
    /// Its template writes it again as the model did, and the rejection is its result.
    Call(OwnCall),
    /// For one that a server would refuse as a call.
    Text(String),
}

pub(super) fn shown(rejection: &Rejection) -> Shown {
    let Rejection { id, name, arguments, text, .. } = rejection;
    let arguments = arguments.as_deref().map(|it| if it.trim().is_empty() { "{}" } else { it });
    let is_object = |it: &str| it.len() <= MAX_SHOWN && serde_json::from_str::<super::Object>(it).is_ok();
    match (text, name, arguments) {
        (Some(text), ..) => Shown::Text(clip(text.trim(), MAX_SHOWN).into_owned()),
        (None, Some(name), Some(arguments)) if is_object(arguments) => {
            let (id, name, arguments) = (id.clone(), name.clone(), arguments.to_owned());
            Shown::Call(OwnCall { id, name, arguments, unknown: Default::default() })
        }
        (None, Some(name), Some(arguments)) => Shown::Text(format!(
            r#"{{"name": {}, "arguments": {}}}"#,
            json!(name),
            clip(arguments, MAX_SHOWN)
        )),
        _ => Shown::Text("(a tool call)".to_owned()),
    }
}

pub(super) fn correction(rejection: &Rejection, shown: &Shown) -> Value {
    let content = format!("{}. Correct this, and go on. {GO_ON}", rejection.message);
    match shown {
        Shown::Call(call) => json!({"role": "tool", "tool_call_id": call.id, "content": content}),
        Shown::Text(_) => json!({"role": "user", "content": content}),
    }
}

/// What a `tool_choice` demands a call to, if it demands one.
pub(super) fn demanded(tool_choice: &Value) -> Option<String> {
    let allowed = tool_choice.get("allowed_tools").unwrap_or(tool_choice);
    if let Some(name) = tool_choice.get("function").unwrap_or(tool_choice)["name"].as_str() {
        return Some(format!("the tool '{}'", clip(name, 128)));
    }
    let mode = tool_choice.as_str().or(allowed["mode"].as_str()).or(tool_choice["type"].as_str());
    matches!(mode, Some("required" | "any")).then(|| "one of the tools".to_owned())
}

pub(super) fn demand(tool: &str) -> Value {
    json!({"role": "user", "content": format!("A tool call is required here. Call {tool} now, and do not answer in words.")})
}
