//! An error as an HTTP response.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use toolcell::{Error, ErrorKind};

const CALL_ID: HeaderName = HeaderName::from_static("toolcell-call-id");

pub(crate) struct Failure {
    pub status: StatusCode,
    pub error: Error,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Error::new(kind, message).into()
    }

    pub fn busy(why: &str) -> Self {
        let error = Error::new(ErrorKind::Busy, format!("{why}; try again shortly"));
        error.with_retry_after(Duration::from_secs(1)).into()
    }

    pub fn unauthorized(why: impl Into<String>) -> Self {
        Self::new(ErrorKind::Denied, why).with_status(StatusCode::UNAUTHORIZED)
    }

    /// Overrides the status, where HTTP has a more exact one than the error's kind implies.
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::UnknownTool => StatusCode::NOT_FOUND,
            ErrorKind::InvalidArguments => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Tool => StatusCode::BAD_REQUEST,
            ErrorKind::Denied | ErrorKind::ApprovalRequired => StatusCode::FORBIDDEN,
            ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            ErrorKind::Unavailable | ErrorKind::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error }
    }
}

impl From<PathRejection> for Failure {
    fn from(rejection: PathRejection) -> Self {
        Self::new(ErrorKind::InvalidArguments, rejection.body_text())
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(ErrorKind::InvalidArguments, rejection.body_text())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.respond_with(self.error.to_json())
    }
}

impl Failure {
    pub fn respond_with(&self, body: serde_json::Value) -> Response {
        let mut response = (self.status, Json(body)).into_response();
        set_call_id(&mut response, self.error.call_id());
        if let Some(wait) = self.error.retry_after() {
            response.headers_mut().insert(RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// Names the call that a response answers.
pub(crate) fn set_call_id(response: &mut Response, call_id: Option<&str>) {
    if let Some(id) = call_id.and_then(|id| HeaderValue::from_str(id).ok()) {
        response.headers_mut().insert(CALL_ID, id);
    }
}
