//! The routes of the chat proxy.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use toolcell::ErrorKind;
use toolcell_catalog::internal::Share;
use toolcell_catalog::internal::json::tree_size;

use super::access::{Caller, WatchesItsKey, presented_key, revoked};
use super::{ServerState, body, shapes, tenants};
use crate::caller::CallerScope;
use crate::failure::Failure;
use crate::proxy::dialect::{chat, messages, responses};
use crate::proxy::{ChatError, Dialect, Exchange, ExchangeEvent, Proxy, Writer};

/// The largest request, in bytes. A conversation may hold images.
const MAX_REQUEST: usize = 32 << 20;
/// The largest request that is parsed on an executor thread. A larger one would hold the thread too long.
const MAX_INLINE_REQUEST: usize = 16 << 10;
/// The most memory that a parsed request may take, which is about half a million values.
const MAX_TREE: usize = 80 << 20;
/// The longest silence in a stream. A held call or a running tool must not look like a dead connection.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// How many events an exchange may be ahead of its client.
const BACKLOG: usize = 16;

/// OpenAI's chat completions, passed on to the model's server and guarded. The key decides the scope.
#[utoipa::path(
    post, path = "/v1/chat/completions", params(shapes::ScopeHeaders),
    request_body(content = Object, description = "As OpenAI has it"),
    responses(
        (status = 200, description = "A completion, or its chunks", content((Object = "application/json"), (String = "text/event-stream"))),
        (status = "default", description = "A failure", body = shapes::ChatError),
    ),
)]
pub(super) async fn complete(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Response {
    serve(&chat::DIALECT, node, caller, headers, body).await
}

/// Anthropic's Messages API, passed on to the model's server as a chat completion and guarded.
#[utoipa::path(
    post, path = "/v1/messages",
    params(shapes::ScopeHeaders, ("beta" = Option<bool>, Query, description = "Sent by Anthropic's clients, and ignored")),
    request_body(content = Object, description = "As Anthropic has it"),
    responses(
        (status = 200, description = "A message, or its events", content((Object = "application/json"), (String = "text/event-stream"))),
        (status = "default", description = "A failure, as Anthropic has it", body = Object),
    ),
)]
pub(super) async fn create_message(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Response {
    serve(&messages::DIALECT, node, caller, headers, body).await
}

/// Estimates the tokens of a request for a message, without asking the model's server.
#[utoipa::path(
    post, path = "/v1/messages/count_tokens",
    params(shapes::ScopeHeaders, ("beta" = Option<bool>, Query, description = "Sent by Anthropic's clients, and ignored")),
    request_body(content = Object, description = "As Anthropic has it"),
    responses(
        (status = 200, description = "An object with `input_tokens`", body = Object),
        (status = "default", description = "A failure, as Anthropic has it", body = Object),
    ),
)]
pub(super) async fn count_tokens(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let counting =
        async { read(&node, &caller.caller_by_headers(&node, &headers)?, body, Proxy::count_tokens).await };
    match counting.await {
        Ok((count, _)) => Json(json!({"input_tokens": count})).into_response(),
        Err(error) => messages::DIALECT.refuse(&error),
    }
}

/// OpenAI's Responses API without stored state, passed on to the model's server as a chat completion and guarded.
#[utoipa::path(
    post, path = "/v1/responses", params(shapes::ScopeHeaders),
    request_body(content = Object, description = "As OpenAI has it"),
    responses(
        (status = 200, description = "A response, or its events", content((Object = "application/json"), (String = "text/event-stream"))),
        (status = "default", description = "A failure, as OpenAI has it", body = Object),
    ),
)]
pub(super) async fn create_response(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Response {
    serve(&responses::DIALECT, node, caller, headers, body).await
}

/// Responds with a failure from before the route, in the shape of the API at `path`. Chat completions keep the server's
/// usual shape.
pub(super) fn refuse(path: &str, failure: Failure) -> Response {
    match Dialect::of_path(path).filter(|dialect| dialect.path != chat::DIALECT.path) {
        Some(dialect) => dialect.refuse(&failure.into()),
        None => failure.into_response(),
    }
}

async fn serve(
    dialect: &'static Dialect,
    node: Arc<ServerState>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Response {
    answer(dialect, node, caller, headers, body).await.unwrap_or_else(|error| dialect.refuse(&error))
}

async fn answer(
    dialect: &'static Dialect,
    node: Arc<ServerState>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ChatError> {
    let view = caller.caller_by_headers(&node, &headers)?;
    let ((request, mut writer), share) =
        read(&node, &view, body, |proxy, bytes| proxy.request(dialect, bytes)).await?;
    let options = tenants::options(&node, &view, &headers);
    let is_streamed = request.is_streamed;
    let (sender, mut receiver) = mpsc::channel(BACKLOG);
    let exchange = Exchange::new(request, view.catalog().await, options, sender.clone());
    // Dropping the exchange drops its request to the model's server, which cancels the generation.
    tokio::spawn(async move {
        let _share = share;
        let shutdown = Failure::new(ErrorKind::Cancelled, "the server is shutting down");
        let outcome = tokio::select! {
            outcome = exchange.run() => outcome,
            () = node.shutdown.ending.cancelled() => Err(shutdown.into()),
            failure = revoked(&node, presented_key(&headers)) => Err(failure.into()),
            () = sender.closed() => return,
        };
        let _ = sender.send(outcome.map_or_else(ExchangeEvent::Failed, |()| ExchangeEvent::Done)).await;
    });
    loop {
        match receiver.recv().await {
            Some(ExchangeEvent::Accepted) if is_streamed => {
                return Ok(event_stream(events(receiver, writer)));
            }
            Some(ExchangeEvent::Accepted) => {}
            Some(ExchangeEvent::Chunk(chunk)) => writer.gather(&chunk)?,
            Some(ExchangeEvent::Done) => {
                return Ok(([(CONTENT_TYPE, "application/json")], writer.into_body()).into_response());
            }
            Some(ExchangeEvent::Failed(error)) if is_streamed && writer.sends_as_stream(&error) => {
                return Ok(event_stream(writer.last_events(Some(&error)).into()));
            }
            Some(ExchangeEvent::Failed(error)) => return Err(error),
            None => return Err(exchange_lost()),
        }
    }
}

/// Reads and parses a request within its tenant's budgets. The share counts its memory.
async fn read<T: Send + 'static>(
    node: &Arc<ServerState>,
    view: &CallerScope,
    body: Body,
    parse: impl FnOnce(&Proxy, &[u8]) -> Result<T, ChatError> + Send + 'static,
) -> Result<(T, Share), ChatError> {
    view.check_room_for_reply().map_err(Failure::from)?;
    let (bytes, mut share) = body::read(node, view.tenant(), body, MAX_REQUEST).await?;
    let node = node.clone();
    let is_long = bytes.len() > MAX_INLINE_REQUEST;
    let parsing = view.work(is_long, move || {
        let tree = tree_size(&bytes);
        if tree > MAX_TREE {
            let refusal = body::refused("has too many values. Send fewer messages or tools.");
            return Err(refusal.with_status(StatusCode::PAYLOAD_TOO_LARGE).into());
        }
        if is_long && !share.grow_to(bytes.len() + tree) {
            return Err(Failure::busy("too many large requests are in progress").into());
        }
        parse(&node.proxy, &bytes).map(|parsed| (parsed, share))
    });
    parsing.await.map_err(Failure::from)?
}

fn events(receiver: mpsc::Receiver<ExchangeEvent>, writer: Box<dyn Writer>) -> Body {
    Body::from_stream(futures_util::stream::unfold(Some((receiver, writer)), async |state| {
        let (mut receiver, mut writer) = state?;
        Some(match next_events(&mut receiver, &mut *writer).await {
            Ok(events) => (Ok::<_, Infallible>(events), Some((receiver, writer))),
            Err(failure) => (Ok(writer.last_events(failure.as_ref())), None),
        })
    }))
}

/// Waits for the next server-sent events. `Err` ends the stream, and holds the failure if there was one.
async fn next_events(
    receiver: &mut mpsc::Receiver<ExchangeEvent>,
    writer: &mut dyn Writer,
) -> Result<Vec<u8>, Option<ChatError>> {
    let silence_ends = Instant::now() + KEEP_ALIVE;
    loop {
        let events = match timeout_at(silence_ends, receiver.recv()).await {
            Err(_) | Ok(Some(ExchangeEvent::Accepted)) => writer.keep_alive(),
            Ok(Some(ExchangeEvent::Chunk(chunk))) => writer.events(&chunk)?,
            Ok(Some(ExchangeEvent::Done)) => return Err(None),
            Ok(Some(ExchangeEvent::Failed(error))) => return Err(Some(error)),
            Ok(None) => return Err(Some(exchange_lost())),
        };
        // Reasoning that the client has turned off makes no events.
        if !events.is_empty() {
            return Ok(events);
        }
    }
}

fn event_stream(events: Body) -> Response {
    let unbuffered = (HeaderName::from_static("x-accel-buffering"), "no");
    (
        [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache"), unbuffered],
        Extension(WatchesItsKey),
        events,
    )
        .into_response()
}

fn exchange_lost() -> ChatError {
    Failure::new(ErrorKind::Internal, "the proxy failed; see the host's log").into()
}

/// Lists the models of the settings, and those of the server that takes all others.
#[utoipa::path(
    get, path = "/v1/models",
    responses(
        (status = 200, description = "As OpenAI has it", body = Object),
        (status = "default", description = "A failure", body = shapes::ChatError),
    ),
)]
pub(super) async fn models(State(node): State<Arc<ServerState>>) -> Result<Json<Value>, ChatError> {
    node.proxy.models().await.map(Json)
}
