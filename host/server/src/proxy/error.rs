//! A failure of the proxy, and its shape in chat completions.

use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use toolcell::{Error, ErrorKind};

use super::Object;
use crate::failure::Failure;

pub(crate) struct ChatError {
    failure: Failure,
    /// The fields of the upstream's error other than its message, such as `code`.
    pub(super) details: Box<Object>,
    /// Whether a tool that is not read-only has run. The client must then not retry the request automatically.
    pub(super) had_effects: bool,
    /// The text that the default log shows in place of a message that may quote the conversation.
    summary: Option<String>,
}

impl ChatError {
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Failure::new(ErrorKind::InvalidArguments, message).with_status(StatusCode::BAD_REQUEST).into()
    }

    /// An error of the upstream's. `what` completes the sentence "the upstream model server ...".
    pub(super) fn upstream(what: impl std::fmt::Display) -> Self {
        let message = format!("the upstream model server {what}");
        Failure::new(ErrorKind::Unavailable, message).with_status(StatusCode::BAD_GATEWAY).into()
    }

    /// An error for an invalid event from the upstream. `what` is a clause that describes the event.
    pub(super) fn broken(what: &str) -> Self {
        Self::upstream(format!("sent a broken event, {what}"))
    }

    /// Sets what the default log shows. Use it if the message quotes the upstream or a detector.
    pub(super) fn with_summary(self, summary: String) -> Self {
        Self { summary: Some(summary), ..self }
    }

    pub(super) fn log(&self, tenant: &str) {
        if self.summary.is_some() {
            tracing::debug!(target: "toolcell::proxy", tenant, "a chat completion's error: {}", self.message());
        }
        let cause = self.summary.as_deref().unwrap_or(self.message());
        tracing::warn!(target: "toolcell::proxy", tenant, "a chat completion failed: {cause}");
    }

    pub(super) fn status(&self) -> StatusCode {
        self.failure.status
    }

    pub(super) fn message(&self) -> &str {
        self.failure.error.message()
    }

    /// Whether the upstream refused the conversation as too long. An agent then shortens it, provided that the error is
    /// worded as the agent's API words it.
    pub(super) fn is_context_overflow(&self) -> bool {
        // Upstreams share no error code for this. These phrases are OpenAI's, vLLM's and SGLang's, and llama.cpp's.
        let words = ["context length", "maximum model length", "context window", "context size"];
        self.status().is_client_error()
            && self.summary.is_some()
            && (words.iter().any(|it| self.message().contains(it))
                || self.details.get("code").is_some_and(|it| it == "context_length_exceeded"))
    }

    pub fn to_json(&self) -> Value {
        let kind = self.failure.error.kind().as_str();
        let mut error = (*self.details).clone();
        error.insert("message".to_owned(), self.message().into());
        error.entry("type").or_insert(kind.into());
        json!({"error": error, "kind": kind})
    }

    pub(super) fn respond_with(&self, body: Value) -> Response {
        let mut response = self.failure.respond_with(body);
        if self.had_effects {
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response
    }
}

impl From<Failure> for ChatError {
    fn from(failure: Failure) -> Self {
        Self { failure, details: Box::default(), had_effects: false, summary: None }
    }
}

impl From<Error> for ChatError {
    fn from(error: Error) -> Self {
        let kind = error.kind();
        let error: Self = match kind {
            ErrorKind::InvalidArguments => Self::invalid(error.message()),
            // A detector that gives up is not the client's fault.
            ErrorKind::Tool => Failure::from(error).with_status(StatusCode::INTERNAL_SERVER_ERROR).into(),
            ErrorKind::Trap => Failure::from(error).into(),
            _ => return Failure::from(error).into(),
        };
        error.with_summary(format!("a detector refused it or crashed ({})", kind.as_str()))
    }
}

impl IntoResponse for ChatError {
    fn into_response(self) -> Response {
        self.respond_with(self.to_json())
    }
}
