//! The client for an upstream, which is a model's server. Its address and its key never reach the proxy's clients.

use std::time::Duration;

use axum::body::Body;
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, InvalidHeaderValue, RETRY_AFTER};
use axum::http::{HeaderValue, Request, StatusCode, request, response};
use serde_json::Value;
use tokio::time::timeout;
use toolcell::{Error, ErrorKind};
use toolcell_catalog::internal::text::{clip, duration, one_line};

use super::model::Model;
use super::pool::{ConnectionPool, ResponseBody};
use super::sse::EventParser;
use super::{ChatError, Object, object, take, take_text};
use crate::failure::Failure;

const MAX_BODY: usize = 64 << 20;

pub(crate) struct Upstream {
    pool: ConnectionPool,
    url: String,
    key: Option<String>,
    pub model: Model,
}

/// The chunks of one answer. Dropping it closes the connection, which is how a server is told to stop.
pub(super) struct Answer<'a> {
    upstream: &'a Upstream,
    response: Option<ResponseBody>,
    /// The parser of the event stream, or `None` if the upstream answers with one JSON body.
    events: Option<EventParser>,
    /// Whether the server has said that the answer is whole.
    pub is_done: bool,
}

impl Upstream {
    pub fn new(model: Model) -> Option<Self> {
        let key =
            std::env::var(&model.key_env).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        Some(Self { url: model.upstream.clone()?, pool: ConnectionPool::new(), key, model })
    }

    pub(super) async fn ask(&self, body: Object) -> Result<Answer<'_>, ChatError> {
        let request =
            Request::post(format!("{}/chat/completions", self.url)).header(CONTENT_TYPE, "application/json");
        let (head, response) =
            self.with_timeout(self.send(request, Value::Object(body).to_string().into())).await?;
        let is_whole =
            head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
        Ok(Answer {
            upstream: self,
            response: Some(response),
            events: (!is_whole).then(EventParser::default),
            is_done: false,
        })
    }

    pub(super) async fn models(&self) -> Result<Object, ChatError> {
        let request = Request::get(format!("{}/models", self.url));
        self.with_timeout(async {
            self.parse(&whole_body(self.send(request, Body::empty()).await?.1).await?)
        })
        .await
    }

    async fn send(
        &self,
        mut request: request::Builder,
        body: Body,
    ) -> Result<(response::Parts, ResponseBody), ChatError> {
        let unreachable = |error: &dyn std::error::Error| {
            let cause = std::iter::successors(error.source(), |it| it.source()).last();
            tracing::warn!("{} cannot be reached: {}", self.url, cause.unwrap_or(error));
            ChatError::upstream("cannot be reached. The host's log says why.")
        };
        if let Some(key) = &self.key {
            request = request.header(AUTHORIZATION, bearer(key).map_err(|error| unreachable(&error))?);
        }
        let request = request.header(ACCEPT, "*/*").body(body).map_err(|error| unreachable(&error))?;
        let (head, reply) = self.pool.send(request).await.map_err(|error| unreachable(&error))?;
        if head.status.is_success() {
            Ok((head, reply))
        } else {
            Err(self.error_of_response(head, reply).await)
        }
    }

    /// Reads an error response. A 503 and any 4xx but 401 and 403 keep their status, and the rest become 502.
    async fn error_of_response(&self, head: response::Parts, response: ResponseBody) -> ChatError {
        let wait = head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let status = head.status;
        let body = self.redact_key(&whole_body(response).await.unwrap_or_default());
        let (message, details) = error_in(serde_json::from_str(&body).unwrap_or(Value::String(body)));
        let (kind, passed_on) = match status.as_u16() {
            401 | 403 => {
                return ChatError::upstream(format!(
                    "answered {status}. Its key belongs in {}.",
                    self.model.key_env
                ));
            }
            429 => (ErrorKind::Busy, status),
            400..500 => (ErrorKind::InvalidArguments, status),
            503 => (ErrorKind::Unavailable, status),
            _ => (ErrorKind::Unavailable, StatusCode::BAD_GATEWAY),
        };
        let mut error = Error::new(kind, format!("the upstream model server answered {status}: {message}"));
        if let Some(seconds) = wait {
            error = error.with_retry_after(Duration::from_secs(seconds));
        }
        let mut error = ChatError::from(Failure::from(error).with_status(passed_on));
        *error.details = details;
        error.with_summary(format!("the upstream model server answered {status}"))
    }

    fn parse(&self, bytes: &[u8]) -> Result<Object, ChatError> {
        match serde_json::from_slice::<Object>(bytes) {
            Ok(chunk)
                if chunk.get("error").is_none_or(Value::is_null)
                    && chunk.get("object").is_none_or(|it| it != "error") =>
            {
                Ok(chunk)
            }
            Ok(_) => {
                let (message, details) =
                    error_in(serde_json::from_str(&self.redact_key(bytes)).unwrap_or_default());
                let mut error = ChatError::upstream(format!("failed: {message}"));
                *error.details = details;
                Err(error.with_summary("the upstream model server sent an error".to_owned()))
            }
            // The error omits the text, which may hold a call that the guard has not checked.
            Err(_) => Err(ChatError::broken("which is not a JSON object")),
        }
    }

    fn redact_key(&self, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes);
        match &self.key {
            Some(key) => text.replace(key, "[key]"),
            None => text.into_owned(),
        }
    }

    async fn with_timeout<T>(
        &self,
        work: impl Future<Output = Result<T, ChatError>>,
    ) -> Result<T, ChatError> {
        timeout(self.model.timeout, work).await.unwrap_or_else(|_| {
            let limit = duration(self.model.timeout);
            let message = format!("the upstream model server stalled: its answer did not go on for {limit}. The operator can raise its `timeout`.");
            Err(Failure::new(ErrorKind::Timeout, message).into())
        })
    }
}

impl Answer<'_> {
    /// Returns the next chunk, or `None` at the end. An answer that is not streamed comes as one chunk.
    pub async fn next(&mut self) -> Result<Option<Object>, ChatError> {
        let upstream = self.upstream;
        upstream.with_timeout(self.read()).await
    }

    async fn read(&mut self) -> Result<Option<Object>, ChatError> {
        let Some(events) = &mut self.events else {
            let Some(response) = self.response.take() else { return Ok(None) };
            self.is_done = true;
            return self.upstream.parse(&whole_body(response).await?).map(Some);
        };
        loop {
            if let Some(data) = events.next() {
                self.is_done = data.trim_ascii() == b"[DONE]";
                return if self.is_done { Ok(None) } else { self.upstream.parse(&data).map(Some) };
            }
            let Some(response) = &mut self.response else { return Ok(None) };
            let has_room = match response.chunk().await {
                Ok(Some(bytes)) => events.push(&bytes),
                // The body has ended or broken off. The caller decides whether too soon, as all choices may have ended.
                _ => self.response.take().is_some() && events.push(b"\n\n"),
            };
            if !has_room {
                return Err(ChatError::upstream("sent an event that is larger than the limit of 64 MiB"));
            }
        }
    }
}

/// Builds the `Authorization` header, marked as sensitive so that no log of a request shows it.
fn bearer(key: &str) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {key}"))?;
    value.set_sensitive(true);
    Ok(value)
}

async fn whole_body(mut response: ResponseBody) -> Result<Vec<u8>, ChatError> {
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(|_| ChatError::upstream("broke off its answer"))? {
        body.extend_from_slice(&bytes);
        if body.len() > MAX_BODY {
            return Err(ChatError::upstream("sent an answer that is larger than the limit of 64 MiB"));
        }
    }
    Ok(body)
}

/// Returns the message of an error body, and the other fields that OpenAI's errors have.
fn error_in(mut body: Value) -> (String, Object) {
    let error = body.get_mut("error").map(Value::take).unwrap_or(body);
    let whole = error.as_str().map_or_else(|| error.to_string(), str::to_owned);
    let mut error = object(error);
    let message = take_text(&mut error, "message").unwrap_or(whole);
    let details = ["type", "code", "param"]
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), take(&mut error, key)?)));
    (one_line(&clip(&message, 1000)), details.collect())
}
