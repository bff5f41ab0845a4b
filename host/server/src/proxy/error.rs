//! A failure in the shape that OpenAI's clients read.

use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use toolcell::{Error, ErrorKind};

use super::Object;
use crate::failure::Failure;

pub(crate) struct ChatError {
    failure: Failure,
    /// What the model's server said beside its message, such as a `code`.
    pub(super) details: Box<Object>,
    /// Whether a tool that changes things has run, which a client must not bring about again by itself.
    pub(super) had_effects: bool,
}

impl ChatError {
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Failure::new(ErrorKind::InvalidArguments, message).with_status(StatusCode::BAD_REQUEST).into()
    }

    /// `what` completes a sentence about the model's server.
    pub(super) fn upstream(what: impl std::fmt::Display) -> Self {
        let message = format!("the upstream model server {what}");
        Failure::new(ErrorKind::Unavailable, message).with_status(StatusCode::BAD_GATEWAY).into()
    }

    /// `what` completes a sentence about one event of that server's.
    pub(super) fn broken(what: &str) -> Self {
        Self::upstream(format!("sent a broken event, {what}"))
    }

    pub(super) fn message(&self) -> &str {
        self.failure.error.message()
    }

    pub fn to_json(&self) -> Value {
        let (kind, mut error) = (self.failure.error.kind().as_str(), (*self.details).clone());
        error.insert("message".to_owned(), self.message().into());
        error.entry("type").or_insert(kind.into());
        json!({"error": error, "kind": kind})
    }
}

impl From<Failure> for ChatError {
    fn from(failure: Failure) -> Self {
        Self { failure, details: Box::default(), had_effects: false }
    }
}

impl From<Error> for ChatError {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidArguments => Self::invalid(error.message()),
            // A detector that gives up is not the client's fault.
            ErrorKind::Tool => Failure::from(error).with_status(StatusCode::INTERNAL_SERVER_ERROR).into(),
            _ => Failure::from(error).into(),
        }
    }
}

impl IntoResponse for ChatError {
    fn into_response(self) -> Response {
        let mut response = self.failure.respond_with(self.to_json());
        if self.had_effects {
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response
    }
}
