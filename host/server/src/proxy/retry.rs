//! The messages that tell a model what was wrong with its answer.

use serde_json::{Value, json};
use toolcell::Rejection;
use toolcell_catalog::internal::text::clip;

use super::agent::AgentCall;

/// The most bytes of a rejected call that the model is shown, which leaves it room to write the call again.
const MAX_SHOWN: usize = 32 << 10;
const GO_ON: &str = "Do not repeat what you have already said.";

/// A rejected call, as the model is shown it.
pub(super) enum RejectedCall {
    /// Shown as a tool call, which the chat template renders as the model wrote it. The rejection is its result.
    Call(AgentCall),
    /// Shown as text, since the upstream would refuse it as a tool call.
    Text(String),
}

pub(super) fn rejected_call(rejection: &Rejection) -> RejectedCall {
    let Rejection { id, name, arguments, text, .. } = rejection;
    let arguments = arguments.as_deref().map(|it| if it.trim().is_empty() { "{}" } else { it });
    let is_object = |it: &str| it.len() <= MAX_SHOWN && serde_json::from_str::<super::Object>(it).is_ok();
    match (text, name, arguments) {
        (Some(text), ..) => RejectedCall::Text(clip(text.trim(), MAX_SHOWN).into_owned()),
        (None, Some(name), Some(arguments)) if is_object(arguments) => {
            let (id, name, arguments) = (id.clone(), name.clone(), arguments.to_owned());
            RejectedCall::Call(AgentCall { id, name, arguments, unknown: Default::default() })
        }
        (None, Some(name), Some(arguments)) => RejectedCall::Text(format!(
            r#"{{"name": {}, "arguments": {}}}"#,
            json!(name),
            clip(arguments, MAX_SHOWN)
        )),
        _ => RejectedCall::Text("(a tool call)".to_owned()),
    }
}

pub(super) fn correction(rejection: &Rejection, shown: &RejectedCall) -> Value {
    let content = format!("{}. Correct this, and go on. {GO_ON}", rejection.message);
    match shown {
        RejectedCall::Call(call) => json!({"role": "tool", "tool_call_id": call.id, "content": content}),
        RejectedCall::Text(_) => json!({"role": "user", "content": content}),
    }
}

/// Describes the tool that a `tool_choice` demands a call to, if it demands one.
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
