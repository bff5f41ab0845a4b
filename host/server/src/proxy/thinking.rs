//! Tells whether a request's prompt opens the reasoning block, so that the output starts inside it.

use serde_json::Value;

use super::Object;
use super::families::{Quirks, quirks_of};
use super::model::{Model, Thinking};

/// The values of an effort or a mode that turn thinking off. `adaptive` leaves the block to the model.
const OFF: [&str; 5] = ["none", "off", "no_think", "disabled", "adaptive"];

/// Tells the upstream whether to continue the last message, or to start a new one.
pub(super) fn set_prefill(body: &mut Object, is_prefill: bool) {
    body.insert("continue_final_message".into(), is_prefill.into());
    body.insert("add_generation_prompt".into(), (!is_prefill).into());
}

/// Whether the prompt opens the reasoning block when the model starts a new message after `last_message`.
pub(super) fn new_message_opens_reasoning(
    model: &Model,
    body: &Object,
    last_message: Option<&Value>,
) -> bool {
    let quirks = quirks_of(model.format.as_deref());
    if quirks.opens_reasoning_only_after_tool && last_message.is_none_or(|it| it["role"] != "tool") {
        return false;
    }
    let switch = |body: &Object| {
        let in_template = body.get("chat_template_kwargs").and_then(Value::as_object);
        in_template.and_then(|it| switch(it, quirks)).or_else(|| switch(body, quirks))
    };
    match model.thinking.unwrap_or(Thinking::Off) {
        Thinking::Never => false,
        Thinking::Always => true,
        default => switch(&model.request).or_else(|| switch(body)).unwrap_or(default == Thinking::On),
    }
}

/// Reads whether a request turns thinking on or off. Each server and template spells that switch its own way.
fn switch(fields: &Object, quirks: Quirks) -> Option<bool> {
    if let Some(flag) = fields.get("enable_thinking").or(fields.get("thinking")) {
        let is_on = flag.as_bool().or(flag["type"].as_str().map(|it| it != "disabled"));
        if is_on.is_some() {
            return is_on;
        }
    }
    let is_on = |key| Some(!OFF.contains(&fields.get(key)?.as_str()?));
    let by_effort = is_on("reasoning_effort").filter(|is_on| !is_on || quirks.effort_enables_thinking);
    is_on("thinking_mode").or(by_effort)
}

/// Whether a conversation's last message is a prefill: an assistant message that the model continues.
pub(super) fn is_prefill(message: &Value, model: &Model, body: &Object) -> bool {
    let flag = |key| model.request.get(key).or(body.get(key)).and_then(Value::as_bool);
    message["role"] == "assistant"
        && message["tool_calls"].as_array().is_none_or(Vec::is_empty)
        && flag("continue_final_message").or(flag("add_generation_prompt").map(|it| !it)) != Some(false)
}

/// Whether a prefill ends inside the reasoning block.
pub(super) fn is_inside_reasoning(prefill: &Value) -> bool {
    let content = &prefill["content"];
    let last_part = content.as_array().and_then(|parts| parts.last()?["text"].as_str());
    match content.as_str().or(last_part).unwrap_or_default().trim_start() {
        "" => super::REASONING_KEYS.iter().any(|key| prefill[key].as_str().is_some_and(|it| !it.is_empty())),
        text => text.starts_with("<think>") && !text.contains("</think>"),
    }
}
