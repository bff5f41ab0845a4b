//! MCP over streamable HTTP.
//!
//! Each key, user and scope has an endpoint of its own, with its own sessions. So a session's id is of no use to
//! anyone else, and a handler has its scope before it reads any message.

mod events;
mod session;
mod sessions;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use rmcp::model::ServerJsonRpcMessage;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use toolcell::{Catalog, Error, ErrorKind, ScopeId};
use toolcell_catalog::internal::{Erasure, Sweeper};

use self::events::parse_event_id;
use self::sessions::{AnswerSlot, Sessions};
use super::access::Caller;
use super::{ServerState, body, shapes};
use crate::caller::CallerScope;
use crate::failure::Failure;
use crate::mcp::{Envelope, Exchange, MAX_MESSAGE, MCP_SESSION_HEADER, Reduced, Server, reduce};

const MAX_SESSIONS: usize = 1000;
/// A longer message takes too long to read on an executor thread.
const MAX_INLINE_MESSAGE: usize = 64 << 10;
/// What a request in a session costs beside its head and body. It can outlive its connection.
const REQUEST_OVERHEAD: usize = 16 << 10;

/// The id of a key, a user, whether they may reload, and a scope. A user's next token may have another role.
type Owner = (Option<Arc<str>>, Option<Arc<str>>, bool, ScopeId);

/// The endpoints of a node. One that has no request and no session may be dropped.
#[derive(Default)]
pub(super) struct McpEndpoints {
    by_owner: Mutex<HashMap<Owner, Arc<McpEndpoint>>>,
    sweeper: Sweeper,
}

type Service = StreamableHttpService<Server, Sessions>;

struct McpEndpoint {
    service: Service,
    sessions: Arc<Sessions>,
}

impl McpEndpoints {
    /// Ends the sessions of an erased tenant or user, and with them the answers that they keep.
    pub fn erase(&self, erasure: Erasure) {
        let is_covered =
            |(_, user, _, scope): &Owner| erasure.covers(scope.tenant().as_str(), user.as_deref());
        for (_, endpoint) in self.by_owner.lock().extract_if(|owner, _| is_covered(owner)) {
            endpoint.sessions.close_all();
        }
    }

    fn open(&self, node: &ServerState, view: &CallerScope) -> Arc<McpEndpoint> {
        let owner = (view.key_id.clone(), view.user.clone(), view.may_reload, view.scope.id().clone());
        let mut endpoints = self.by_owner.lock();
        if let Some(endpoint) = endpoints.get(&owner) {
            return endpoint.clone();
        }
        self.sweeper.sweep_if_large(endpoints.len(), || {
            endpoints.retain(|_, endpoint| Arc::strong_count(endpoint) > 1 || endpoint.sessions.count() > 0);
            endpoints.len()
        });
        let endpoint = Arc::new(McpEndpoint::new(node, view.clone()));
        endpoints.insert(owner, endpoint.clone());
        endpoint
    }
}

impl McpEndpoint {
    fn new(node: &ServerState, view: CallerScope) -> Self {
        let sessions = Arc::new(Sessions::new(view.budgets.clone(), view.tenant().clone()));
        Self { service: service(node, view, sessions.clone(), None), sessions }
    }
}

fn service(
    node: &ServerState,
    view: CallerScope,
    sessions: Arc<Sessions>,
    pinned: Option<Catalog>,
) -> Service {
    let mut config = StreamableHttpServerConfig::default();
    // `Host` and `Origin` have been checked, as for every route.
    config.allowed_hosts.clear();
    (config.max_request_body_bytes, config.json_response) = (MAX_MESSAGE, true);
    config.cancellation_token = node.stopped.clone();
    let (shutdown, questions) = (node.shutdown.clone(), node.questions.clone());
    let server =
        move || Ok(Server::new(view.clone(), None, &shutdown, questions.clone()).pinned_to(pinned.clone()));
    StreamableHttpService::new(server, sessions, config)
}

/// Speaks MCP over streamable HTTP, in the stateless and the session-based revisions. The key decides the scope.
#[utoipa::path(
    method(post, get, delete), path = "/mcp", operation_id = "mcp", params(shapes::ScopeHeaders, shapes::UserHeader),
    responses((status = "default", description = "As the MCP specification has it")),
)]
pub(super) async fn exchange(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    request: Request,
) -> Result<Response, Failure> {
    let (mut head, body) = request.into_parts();
    let view = caller.caller_by_headers(&node, &head.headers)?;
    let (message, mut share) = body::read(&node, view.tenant(), body, MAX_MESSAGE).await?;
    let endpoint = node.mcp_endpoints.open(&node, &view);
    let method = head.method.clone();
    let session = header(&head, MCP_SESSION_HEADER).and_then(|id| endpoint.sessions.get(id).ok());
    let after = header(&head, "last-event-id").map(parse_event_id);
    if session.is_some() && method == Method::POST {
        let head_size: usize =
            head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        if !share.grow_to(message.len() + head_size + REQUEST_OVERHEAD) {
            return Err(Failure::busy("too many requests are in progress"));
        }
    }

    // Clients of the stateless revision must name the method, and others may. rmcp refuses a wrong name.
    let name = header(&head, "mcp-name").unwrap_or_default();
    let mut pinned = None;
    if header(&head, "mcp-method") == Some("tools/call") {
        pinned = Some(view.catalog_with(|it| it.find_named(name).is_some()).await);
    }
    let tool = pinned.as_ref().and_then(|catalog| catalog.find_named(name)).cloned();
    let is_long = message.len() > MAX_INLINE_MESSAGE;
    let reducing = view.work(is_long, move || {
        match reduce(&message, tool.as_ref().map(|it| it.parameters().as_json())) {
            Ok(Reduced { message, arguments }) => Ok((message.into_owned(), Exchange::new(arguments, share))),
            Err(error) => {
                Err(Box::new(ServerJsonRpcMessage::error(error, Envelope::of(&message).reply_to().flatten())))
            }
        }
    });
    let (message, exchange) = match reducing.await? {
        Ok(reduced) => reduced,
        Err(refusal) => return Ok((StatusCode::BAD_REQUEST, Json(refusal)).into_response()),
    };
    if !head.headers.contains_key(MCP_SESSION_HEADER) {
        check_room_for_session(&endpoint, &view, &message)?;
    }

    let answer = AnswerSlot::default();
    head.extensions.insert(exchange.clone());
    head.extensions.insert(answer.clone());
    let request = Request::from_parts(head, Body::from(message));
    let mut response = match pinned {
        Some(_) => service(&node, view, endpoint.sessions.clone(), pinned).handle(request).await,
        None => endpoint.service.handle(request).await,
    }
    .map(Body::new);
    // The official Python client takes rmcp's 202 for a failure to end the session.
    if method == Method::DELETE && response.status() == StatusCode::ACCEPTED {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    let reader = match session {
        Some(session) if method == Method::GET && response.status() == StatusCode::OK => match after {
            Some(after) => after.and_then(|after| session.listen(Some(after))),
            None => session.listen(None),
        },
        _ => answer.0.lock().take(),
    };
    Ok(match reader {
        Some(reader) if reader.stream_number() == 0 => {
            let draining = node.shutdown.draining.clone().cancelled_owned();
            response.map(|_| Body::from_stream(reader.into_body().into_data_stream().take_until(draining)))
        }
        Some(reader) => response.map(|_| reader.into_body()),
        None => fill_in_result(response, exchange).await,
    })
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

/// Puts the result's text into rmcp's response. rmcp writes each message as one frame.
async fn fill_in_result(mut response: Response, exchange: Arc<Exchange>) -> Response {
    let body = std::mem::take(response.body_mut());
    if body.size_hint().exact().is_none() {
        let frames = body
            .into_data_stream()
            .map_ok(move |frame| exchange.complete(frame).into_stream().map_err(axum::Error::new));
        return response.map(|_| Body::from_stream(frames.try_flatten()));
    }
    let written = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    exchange.complete(written).in_place_of_body(response)
}

fn check_room_for_session(endpoint: &McpEndpoint, view: &CallerScope, message: &[u8]) -> Result<(), Error> {
    let why = if endpoint.sessions.count() >= MAX_SESSIONS {
        format!("this key has {MAX_SESSIONS} MCP sessions")
    } else if view.budgets.sessions.is_spent(view.tenant()) {
        "there is no room for another MCP session of this tenant".to_owned()
    } else {
        return Ok(());
    };
    let error = Error::new(ErrorKind::Busy, format!("{why}. End some with DELETE, or let them expire."));
    if may_open_session(message) { Err(error.with_retry_after(Duration::from_secs(60))) } else { Ok(()) }
}

fn may_open_session(message: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Named {
        method: String,
    }
    !serde_json::from_slice(message).is_ok_and(|Named { method }| method != "initialize")
}
