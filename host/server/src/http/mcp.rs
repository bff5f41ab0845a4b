//! MCP over streamable HTTP.
//!
//! Each pair of a key and a scope has a door of its own, with its own sessions. So a session's id is of no
//! use to anyone else, and a handler has its scope before it reads any message.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::Response;
use futures_util::StreamExt;
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use toolcell::{Catalog, Error, ErrorKind, ScopeId};

use super::access::Caller;
use super::{Node, body, shapes};
use crate::failure::Failure;
use crate::mcp::{ExactArguments, MAX_MESSAGE, MCP_SESSION_HEADER, Server, restore_numbers};
use crate::view::View;

const MAX_SESSIONS: usize = 1000;
const SESSION_IDLE: Duration = Duration::from_secs(30 * 60);
/// Below this many doors, looking for unused ones is not worth a pass.
const FEW_DOORS: usize = 1024;

type Address = (Option<Arc<str>>, ScopeId);

/// With the number at which the unused ones are next dropped.
#[derive(Default)]
pub(super) struct Doors(Mutex<(HashMap<Address, Arc<Door>>, usize)>);

type Service = StreamableHttpService<Server, LocalSessionManager>;

struct Door {
    service: Service,
    sessions: Arc<LocalSessionManager>,
}

impl Doors {
    fn open(&self, node: &Node, view: &View) -> Arc<Door> {
        let (doors, sweep_at) = &mut *self.0.lock();
        if doors.len() >= FEW_DOORS.max(*sweep_at) {
            let has_sessions =
                |door: &Door| door.sessions.sessions.try_read().map_or(true, |it| !it.is_empty());
            doors.retain(|_, door| Arc::strong_count(door) > 1 || has_sessions(door));
            *sweep_at = doors.len() * 2;
        }
        let address = (view.user.clone(), view.scope.id().clone());
        doors.entry(address).or_insert_with(|| Arc::new(Door::new(node, view.clone()))).clone()
    }
}

impl Door {
    fn new(node: &Node, view: View) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE);
        let sessions = Arc::new(sessions);
        Self { service: service(node, view, sessions.clone(), None), sessions }
    }
}

fn service(node: &Node, view: View, sessions: Arc<LocalSessionManager>, pinned: Option<Catalog>) -> Service {
    let mut config = StreamableHttpServerConfig::default();
    // `Host` and `Origin` have been checked, as for every route.
    config.allowed_hosts.clear();
    (config.max_request_body_bytes, config.json_response) = (MAX_MESSAGE, true);
    config.cancellation_token = node.ending.clone();
    let draining = node.draining.clone();
    let server = move || Ok(Server::new(view.clone(), None, draining.clone()).pinned_to(pinned.clone()));
    StreamableHttpService::new(server, sessions, config)
}

/// Speaks MCP over streamable HTTP, in the stateless and the session-based revisions. The key decides the scope.
#[utoipa::path(
    method(post, get, delete), path = "/mcp", operation_id = "mcp", params(shapes::ScopeHeaders),
    responses((status = "default", description = "As the MCP specification has it")),
)]
pub(super) async fn exchange(
    State(node): State<Arc<Node>>,
    caller: Caller,
    request: Request,
) -> Result<Response, Failure> {
    let (mut head, body) = request.into_parts();
    let view = caller.view_by_headers(&node, &head.headers)?;
    let (message, share) = body::read(&node, view.scope.id().tenant(), body, MAX_MESSAGE).await?;
    let (door, verb) = (node.doors.open(&node, &view), head.method.clone());

    // Clients of the stateless revision must name the method, and others may. rmcp refuses a wrong name.
    let is_call = head.headers.get("mcp-method").is_some_and(|it| it == "tools/call");
    let is_full = door.sessions.sessions.read().await.len() >= MAX_SESSIONS;
    if is_full && !head.headers.contains_key(MCP_SESSION_HEADER) && may_open_session(&message) {
        let message =
            format!("this key has {MAX_SESSIONS} MCP sessions. End some with DELETE, or let them expire.");
        return Err(Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(60)).into());
    }
    // A session's call outlives this function, and keeps the request's head.
    let share = Arc::new(share);
    head.extensions.insert(share.clone());
    ExactArguments::of(&message).map(|exact| head.extensions.insert(exact));
    let request = Request::from_parts(head, Body::from(message));
    let response = if is_call {
        let name =
            request.headers().get("mcp-name").and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned();
        let catalog = view.catalog_with(|it| it.named(&name).is_ok()).await;
        service(&node, view.clone(), door.sessions.clone(), Some(catalog)).handle(request).await
    } else {
        door.service.handle(request).await
    };
    let (head, body) = response.into_parts();
    let mut response = Response::from_parts(head, restore_numbers(Body::new(body)).await);
    // The official Python client takes rmcp's 202 for a failure to end the session.
    if verb == Method::DELETE && response.status() == StatusCode::ACCEPTED {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    if verb != Method::GET {
        return Ok(response);
    }
    let draining = node.draining.clone().cancelled_owned();
    Ok(response.map(|events| Body::from_stream(events.into_data_stream().take_until(draining))))
}

fn may_open_session(message: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Named {
        method: String,
    }
    !serde_json::from_slice(message).is_ok_and(|Named { method }| method != "initialize")
}
