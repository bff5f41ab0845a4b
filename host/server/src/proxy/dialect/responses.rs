//! OpenAI's Responses API, without its state: each request has the whole conversation.

mod answer;
mod request;
mod tools;

use serde_json::{Value, json};

use self::answer::Answer;
use self::tools::Tools;
use super::Dialect;
use crate::proxy::ChatError;
use crate::proxy::fields::Fields;

pub(crate) const DIALECT: Dialect = Dialect {
    path: "/v1/responses",
    translate: |body| {
        let head = answer::head(&body);
        let mut tools = Tools::default();
        let chat = request::to_chat(&mut Fields::of(body), &mut tools)?;
        Ok((chat, Box::new(Answer::new(head, tools))))
    },
    is_translated: true,
    error_body: |error| json!({"error": error_json(error)}),
};

/// Describes an error with the `type` and `code` that OpenAI would use.
fn error_json(error: &ChatError) -> Value {
    let (kind, code) = match error.status().as_u16() {
        401 => ("invalid_request_error", Some("invalid_api_key")),
        429 => ("rate_limit_error", Some("rate_limit_exceeded")),
        400..500 => ("invalid_request_error", None),
        _ => ("server_error", Some("server_error")),
    };
    let detail = |key| error.details.get(key).and_then(Value::as_str);
    let code =
        if error.is_context_overflow() { Some("context_length_exceeded") } else { detail("code").or(code) };
    json!({"message": error.message(), "type": kind, "param": detail("param"), "code": code})
}
