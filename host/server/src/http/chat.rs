//! The routes of the chat proxy.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::timeout;
use toolcell::ErrorKind;
use toolcell_catalog::json;

use super::access::{Caller, WatchesItsKey, revoked};
use super::{Node, body, shapes, tenants};
use crate::failure::Failure;
use crate::proxy::{ChatError, Completion, Exchange, Piece};

/// A conversation may hold images.
const MAX_REQUEST: usize = 32 << 20;
/// A longer request takes too long to parse on an executor thread.
const MAX_BRIEF_REQUEST: usize = 16 << 10;
/// What a request may take once it is parsed, which is about half a million values.
const MAX_TREE: usize = 80 << 20;
/// A call that is held back, or a tool that runs, must not look like a dead connection.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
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
    State(node): State<Arc<Node>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ChatError> {
    let view = caller.view_by_headers(&node, &headers)?;
    view.check_room_for_reply().map_err(Failure::from)?;
    let (bytes, mut share) = body::read(&node, view.tenant(), body, MAX_REQUEST).await?;
    let (parser, is_long) = (node.clone(), bytes.len() > MAX_BRIEF_REQUEST);
    let parsing = view.work(is_long, move || {
        let tree = json::tree_size(&bytes);
        if tree > MAX_TREE {
            let refusal = body::refused("has too many values. Send fewer messages or tools.");
            return Err(refusal.with_status(StatusCode::PAYLOAD_TOO_LARGE).into());
        }
        if is_long && !share.grow_to(bytes.len() + tree) {
            return Err(Failure::busy("too many large requests are in progress").into());
        }
        parser.proxy.request(bytes).map(|request| (request, share))
    });
    let (request, share) = parsing.await.map_err(Failure::from)??;
    let options = tenants::options(&node, &view, &headers);
    let (is_streamed, (sender, mut pieces)) = (request.is_streamed, mpsc::channel(BACKLOG));
    let exchange = Exchange::new(request, view.catalog().await, options, sender.clone());
    // Dropping the exchange drops its request to the model's server, which cancels the generation.
    tokio::spawn(async move {
        let (_share, shutdown) = (share, Failure::new(ErrorKind::Cancelled, "the server is shutting down"));
        let outcome = tokio::select! {
            outcome = exchange.run() => outcome,
            () = node.shutdown.ending.cancelled() => Err(shutdown.into()),
            failure = revoked(&node, headers.get(AUTHORIZATION)) => Err(failure.into()),
            () = sender.closed() => return,
        };
        let _ = sender.send(outcome.map_or_else(Piece::Failed, |()| Piece::Done)).await;
    });
    let mut completion = Completion::default();
    loop {
        match pieces.recv().await {
            Some(Piece::Accepted) if is_streamed => return Ok(events(pieces)),
            Some(Piece::Accepted) => {}
            Some(Piece::Chunk(chunk)) => completion.add(&chunk)?,
            Some(Piece::Done) => return Ok(Json(completion.into_json()).into_response()),
            Some(Piece::Failed(error)) => return Err(error),
            None => return Err(lost()),
        }
    }
}

fn events(pieces: mpsc::Receiver<Piece>) -> Response {
    let events = futures_util::stream::unfold(Some(pieces), async |pieces| {
        let mut pieces = pieces?;
        let (event, goes_on): (Vec<u8>, _) = match timeout(KEEP_ALIVE, pieces.recv()).await {
            Err(_) | Ok(Some(Piece::Accepted)) => (":\n\n".into(), true),
            Ok(Some(Piece::Chunk(chunk))) => (chunk.to_event(), true),
            Ok(Some(Piece::Done)) => ("data: [DONE]\n\n".into(), false),
            Ok(Some(Piece::Failed(error))) => (format!("data: {}\n\n", error.to_json()).into(), false),
            Ok(None) => (format!("data: {}\n\n", lost().to_json()).into(), false),
        };
        Some((Ok::<_, Infallible>(event), goes_on.then_some(pieces)))
    });
    let unbuffered = (HeaderName::from_static("x-accel-buffering"), "no");
    (
        [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache"), unbuffered],
        Extension(WatchesItsKey),
        Body::from_stream(events),
    )
        .into_response()
}

fn lost() -> ChatError {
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
pub(super) async fn models(State(node): State<Arc<Node>>) -> Result<Json<Value>, ChatError> {
    node.proxy.models().await.map(Json)
}
