//! The requests of streamable HTTP. rmcp keeps the session, and decides what to send.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, io};

use futures_util::stream::{BoxStream, StreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{IntoUrl, Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::json;
use sse_stream::{Sse, SseStream};
use toolcell_catalog::internal::text::size;

use super::stored_headers::StoredHeaders;
use super::target::Target;
use super::wire::{MAX_MESSAGE, REQUEST_COST, Wire};
use crate::offer::http_client::{http_client, unreachable};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
pub(super) const JSON: &str = "application/json";
/// The code of the error that takes the place of a response that is too large.
pub(super) const TOO_LARGE: i32 = -32_413;
const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_BODY: usize = 64 << 10;
const SESSION_HEADER: &str = "mcp-session-id";

pub(super) type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Failure = StreamableHttpError<HttpError>;

/// A request that failed. It displays as a sentence about the server, which may quote the server's words.
#[derive(Debug)]
pub(super) struct HttpError {
    pub status: Option<StatusCode>,
    pub retry_after: Option<Duration>,
    message: String,
    /// What the server said, if it refused.
    body: String,
}

impl HttpError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { status: None, retry_after: None, message: message.into(), body: String::new() }
    }

    /// Finds the `HttpError` inside an error of either HTTP transport.
    pub fn behind(error: &DynamicTransportError) -> Option<&Self> {
        let error = error.error.downcast_ref::<io::Error>()?.get_ref()?;
        match error.downcast_ref::<Failure>() {
            Some(Failure::Client(error)) => Some(error),
            _ => error.downcast_ref(),
        }
    }

    /// Whether the server is there, and may well answer the same request later.
    pub fn is_temporary(&self) -> bool {
        self.status.is_some_and(|it| it.is_server_error() || matches!(it.as_u16(), 408 | 429))
    }

    pub async fn of_refusal(response: Response) -> Self {
        let status = response.status();
        let retry_after = header(&response, RETRY_AFTER.as_str()).and_then(|it| it.parse().ok());
        let body = read_body(response, MAX_ERROR_BODY).await.ok().flatten().unwrap_or_default();
        let mut message = format!("it answered {status}");
        if status.is_redirection() {
            message += ", and only a 307 or 308 within its origin is followed. Correct its `url`";
        }
        Self {
            status: Some(status),
            retry_after: retry_after.map(Duration::from_secs),
            message,
            body: body.trim().to_owned(),
        }
    }
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self::new(format!("it {}", unreachable(error)))
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        Self::Client(error)
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if self.body.is_empty() { Ok(()) } else { write!(f, ": {}", self.body) }
    }
}

impl std::error::Error for HttpError {}

/// Makes the requests to one server, with the headers of its entry.
#[derive(Clone)]
pub(super) struct Http {
    client: reqwest::Client,
    stored: Arc<StoredHeaders>,
    pub wire: Arc<Wire>,
}

impl Http {
    pub fn new(target: &Target, wire: Arc<Wire>) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in &target.server.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| format!("its header '{name}' is not valid"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        // Another status would turn the POST into a GET, and another origin would get the credentials.
        let redirects = Policy::custom(|attempt| {
            let is_same_origin = attempt.previous().iter().all(|it| it.origin() == attempt.url().origin());
            let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
            if is_same_origin && keeps_method && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let client = http_client().default_headers(headers).redirect(redirects).build();
        Ok(Self {
            client: client.map_err(|error| target.redact(error))?,
            stored: target.stored.clone(),
            wire,
        })
    }

    /// Begins a request with all of the entry's headers.
    pub fn begin(&self, method: Method, url: impl IntoUrl) -> RequestBuilder {
        self.client.request(method, url).headers(self.stored.current())
    }

    fn request(&self, method: Method, url: &str, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = self.begin(method, url).headers(headers.into_iter().collect());
        let request = request.header(ACCEPT, format!("{JSON}, {EVENT_STREAM}"));
        match session {
            Some(session) => request.header(SESSION_HEADER, session),
            None => request,
        }
    }

    /// A response's events, with each message as rmcp should see it. A message that is too large ends the stream, and
    /// is replaced by `if_too_large`.
    pub fn events(&self, response: Response, if_too_large: Option<String>) -> Events {
        let unparsed = Arc::new(AtomicUsize::new(0));
        let wire = self.wire.clone();
        let counter = unparsed.clone();
        let chunks = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
            if counter.fetch_add(chunk.len(), Relaxed) > MAX_MESSAGE {
                return Err(io::Error::from(io::ErrorKind::FileTooLarge));
            }
            Ok(chunk)
        });
        let filter = move |event: Result<Sse, sse_stream::Error>| {
            let (wire, if_too_large) = (wire.clone(), if_too_large.clone());
            let length = unparsed.swap(0, Relaxed);
            async move {
                let data_length = event.as_ref().map_or(length, |it| it.data.as_ref().map_or(0, String::len));
                if data_length > MAX_MESSAGE {
                    wire.rate_limit.charge(data_length);
                    let error =
                        || sse_stream::Error::Body(Box::new(io::Error::from(io::ErrorKind::FileTooLarge)));
                    return if_too_large.map(|message| Sse::default().data(message)).ok_or_else(error);
                }
                let mut event = event?;
                let data = event.data.take().unwrap_or_default();
                event.data = if matches!(event.event.as_deref(), None | Some("" | "message")) {
                    wire.incoming(&data).await
                } else {
                    wire.rate_limit.spend(data.len().max(REQUEST_COST)).await;
                    Some(data)
                };
                Ok(event)
            }
        };
        SseStream::from_bytes_stream(chunks).then(filter).boxed()
    }
}

impl StreamableHttpClient for Http {
    type Error = HttpError;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let request = self.request(Method::POST, &url, session.as_deref(), headers);
        let request = request.header(CONTENT_TYPE, JSON).body(self.wire.outgoing(&message)?);
        let response = request.send().await.map_err(HttpError::from)?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            return Err(Failure::SessionExpired);
        }
        let request =
            if let ClientJsonRpcMessage::Request(request) = &message { Some(request) } else { None };
        if !response.status().is_success() {
            let error = HttpError::of_refusal(response).await;
            // The stateless revision refuses a call's arguments with 400 and a JSON-RPC error.
            let call = request.filter(|it| matches!(it.request, ClientRequest::CallToolRequest(_)));
            let body = serde_json::from_str(&error.body).ok();
            return match (call, body) {
                (Some(call), Some(ServerJsonRpcMessage::Error(body)))
                    if body.id.as_ref() == Some(&call.id)
                        && error.status == Some(StatusCode::BAD_REQUEST) =>
                {
                    Ok(StreamableHttpPostResponse::Json(ServerJsonRpcMessage::Error(body), None))
                }
                _ => Err(error.into()),
            };
        }
        let Some(request) = request.filter(|_| response.status() != StatusCode::ACCEPTED) else {
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        let session = header(&response, SESSION_HEADER).map(str::to_owned);
        let error = json!({"code": TOO_LARGE, "message": too_large()});
        let if_too_large = json!({"jsonrpc": "2.0", "id": request.id, "error": error}).to_string();
        if is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(self.events(response, Some(if_too_large)), session));
        }
        let text = match read_body(response, MAX_MESSAGE).await? {
            Some(body) => self.wire.incoming(&body).await,
            None => Some(if_too_large),
        };
        let answer = text.and_then(|text| serde_json::from_str(&text).ok());
        let answer =
            answer.ok_or_else(|| HttpError::new("its answer is no JSON-RPC response. Check its `url`"))?;
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.request(Method::DELETE, &url, Some(&session), headers).send().await.map_err(HttpError::from)?;
        Ok(())
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Failure> {
        // A server can close each stream at once, and ask for the next without delay.
        self.wire.rate_limit.spend(REQUEST_COST).await;
        let mut request = self.request(Method::GET, &url, session.as_deref(), headers);
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id);
        }
        let response = request.send().await.map_err(HttpError::from)?;
        if response.status().is_success() && is_event_stream(&response) {
            return Ok(self.events(response, None));
        }
        let error = HttpError::of_refusal(response).await;
        Err(if error.is_temporary() { error.into() } else { Failure::ServerDoesNotSupportSse })
    }
}

pub(super) fn too_large() -> String {
    format!("its answer is larger than the limit of {}", size(MAX_MESSAGE as u64))
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str())
        .is_some_and(|it| it.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads a response's body, or returns `None` if it is longer than `limit`.
async fn read_body(mut response: Response, limit: usize) -> Result<Option<String>, HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(String::from_utf8_lossy(&body).into_owned()))
}
