//! Anthropic's Messages API.

mod answer;
mod request;

use serde_json::{Value, json};

use self::answer::Answer;
use super::Dialect;
use crate::proxy::fields::Fields;
use crate::proxy::{ChatError, Object};

pub(crate) const DIALECT: Dialect = Dialect {
    path: "/v1/messages",
    translate: |body| {
        let mut fields = Fields::of(body);
        let max_tokens: std::num::NonZeroU64 = fields.required("max_tokens")?;
        let answer = Answer::new(&fields.rest);
        let mut chat = request::to_chat(fields)?;
        chat.insert("max_tokens".into(), max_tokens.get().into());
        Ok((chat, Box::new(answer)))
    },
    is_translated: true,
    error_body,
};

/// The estimated tokens of an image or a file.
const MEDIA_TOKENS: usize = 1600;
/// The estimated tokens that a chat template adds to each message or tool.
const FRAME_TOKENS: usize = 4;

/// Estimates a request's tokens, since chat completions have no way to count without running the model.
pub(in crate::proxy) fn count_tokens(body: Object) -> Result<usize, ChatError> {
    let chat = request::to_chat(Fields::of(body))?;
    let listed = |key| chat.get(key).and_then(Value::as_array).into_iter().flatten();
    let tools = listed("tools").map(|tool| FRAME_TOKENS + tokens_in_text(&tool.to_string()));
    let messages = listed("messages").map(|message| FRAME_TOKENS + tokens_in(message));
    Ok(tools.chain(messages).sum())
}

fn tokens_in(value: &Value) -> usize {
    match value {
        Value::String(text) => tokens_in_text(text),
        Value::Array(items) => items.iter().map(tokens_in).sum(),
        Value::Object(_) if value["type"] == "image_url" || value["type"] == "file" => MEDIA_TOKENS,
        Value::Object(members) => members.values().map(tokens_in).sum(),
        _ => 0,
    }
}

/// A token has about 3.5 ASCII characters, or one other.
fn tokens_in_text(text: &str) -> usize {
    let sevenths: usize = text.chars().map(|it| if it.is_ascii() { 2 } else { 7 }).sum();
    sevenths.div_ceil(7)
}

fn error_body(error: &ChatError) -> Value {
    let kind = match error.status().as_u16() {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        400..500 => "invalid_request_error",
        503 => "overloaded_error",
        504 => "timeout_error",
        _ => "api_error",
    };
    let start = if error.is_context_overflow() { "prompt is too long: " } else { "" };
    json!({"type": "error", "error": {"type": kind, "message": format!("{start}{}", error.message())}})
}
