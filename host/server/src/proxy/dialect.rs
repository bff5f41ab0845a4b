//! The APIs that clients speak. Each dialect translates its requests into chat completions, and the guarded chunks into
//! its answers.
//!
//! To add one, write a module with a `DIALECT`, list it in [`ALL`], and give it a route.

mod blocks;
pub(crate) mod chat;
mod conversation;
pub(crate) mod messages;
pub(crate) mod responses;

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use super::chunk::Chunk;
use super::fields::Fields;
use super::{ChatError, Object, object, thinking};

const ALL: [&Dialect; 3] = [&chat::DIALECT, &messages::DIALECT, &responses::DIALECT];

pub(crate) struct Dialect {
    /// The path of the dialect's route.
    pub path: &'static str,
    /// Translates a request into the body of a chat completion, and returns the writer for its answer too.
    pub(super) translate: fn(Object) -> Result<Translated, ChatError>,
    /// False for chat completions, whose clients write their messages for the model's template themselves.
    pub(super) is_translated: bool,
    error_body: fn(&ChatError) -> Value,
}

pub(super) type Translated = (Object, Box<dyn Writer>);

/// Writes one answer, as server-sent events or in one piece.
pub(crate) trait Writer: Send {
    /// Returns the server-sent events for a chunk.
    fn events(&mut self, chunk: &Chunk) -> Result<Vec<u8>, ChatError>;

    /// Returns the events that end a stream.
    fn last_events(&mut self, failure: Option<&ChatError>) -> Vec<u8>;

    /// Whether a failure before the first event is sent as a stream, and not as a status.
    fn sends_as_stream(&self, _failure: &ChatError) -> bool {
        false
    }

    /// Returns the event that shows the client that a silent stream is alive.
    fn keep_alive(&mut self) -> Vec<u8> {
        ":\n\n".into()
    }

    /// Adds a chunk to an answer that is not streamed.
    fn gather(&mut self, chunk: &Chunk) -> Result<(), ChatError>;

    /// Returns the JSON of the answer that `gather` has built.
    fn into_body(self: Box<Self>) -> Vec<u8>;
}

impl Dialect {
    /// Finds the dialect whose route is this path, or a parent of it.
    pub fn of_path(path: &str) -> Option<&'static Self> {
        let is_below =
            |it: &&Self| path.strip_prefix(it.path).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        ALL.into_iter().find(is_below)
    }

    pub fn refuse(&self, error: &ChatError) -> Response {
        error.respond_with((self.error_body)(error))
    }
}

/// Appends an event that is named after the `type` in its data.
fn write_event(out: &mut Vec<u8>, data: &Value) {
    out.extend_from_slice(
        format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default()).as_bytes(),
    );
}

fn to_body(answer: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(answer).expect("an answer is plain data")
}

/// The fields that mean the same in every dialect, and the extensions for the proxy and for a model's template.
fn shared_fields(body: &mut Fields) -> Result<Object, ChatError> {
    let mut chat = object(
        json!({"model": body.required::<String>("model")?, "stream_options": {"include_usage": true}}),
    );
    for key in ["stream", "temperature", "top_p", "top_k", "chat_template_kwargs", "toolcell"] {
        if let Some(value) = body.optional(key)? {
            chat.insert(key.to_owned(), value);
        }
    }
    Ok(chat)
}

/// Sets the messages. `is_prefill` says whether, in the client's API, the model continues a final assistant message.
fn set_messages(chat: &mut Object, messages: Value, is_prefill: bool) {
    let last = messages.as_array().and_then(|it| it.last());
    if last.is_some_and(|it| it["role"] == "assistant" && it["tool_calls"].is_null()) {
        thinking::set_prefill(chat, is_prefill);
    }
    chat.insert("messages".into(), messages);
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}
