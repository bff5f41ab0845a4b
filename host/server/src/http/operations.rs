//! The routes that concern the whole node.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use toolcell::ErrorKind;
use toolcell_store::internal::{DamageExt, Health, HealthExt};
use toolcell_store::{AuditLog, Role, Terms};

use super::access::Caller;
use super::{ServerState, shapes};
use crate::failure::Failure;

/// Reloads every tenant's plugins, and answers once they are live. The report lists one scope's tools, and
/// what is wrong in any.
#[utoipa::path(
    post, path = "/v1/admin/reload", params(shapes::ScopeHeaders),
    responses(
        (status = 200, description = "The report, also if it has errors", body = shapes::Report),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn reload(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    headers: HeaderMap,
) -> Result<Json<Value>, Failure> {
    caller.require(Role::Admin)?;
    let view = caller.caller_by_headers(&node, &headers)?;
    Ok(Json(node.server.runtime.reload(&view.scope).await.to_json()))
}

/// Tells the caller what its key is for.
#[utoipa::path(
    get, path = "/v1/key",
    responses(
        (status = 200, description = "The key, without its secret", body = shapes::Key),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn own_key(caller: Caller) -> Json<shapes::Key> {
    let terms = caller.terms().map_or_else(Terms::admin, Terms::clone);
    Json(shapes::Key {
        id: caller.id().map(str::to_owned),
        role: terms.role().as_str(),
        tenant: terms.scope().map(|it| it.tenant().to_string()),
        env: terms.scope().map(|it| it.env().to_string()),
        user: terms.user,
        name: terms.name,
        tools: terms.tools,
    })
}

/// Answers while the process lives.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It lives", body = Object)))]
pub(super) async fn health() -> Json<Value> {
    Json(json!({"ok": true}))
}

/// Succeeds from the end of the first load until a shutdown begins. While the database is down the reply says
/// `degraded`, and the route fails once the grace period has run out. It fails at once if the database is damaged.
#[utoipa::path(
    get, path = "/readyz", security(()),
    responses(
        (status = 200, description = "It is ready", body = Object),
        (status = "default", description = "It is not", body = shapes::Error),
    ),
)]
pub(super) async fn readiness(State(node): State<Arc<ServerState>>) -> Result<Json<Value>, Failure> {
    if node.shutdown.draining.is_cancelled() {
        Err(Failure::new(ErrorKind::Unavailable, "the server is shutting down"))
    } else if node.server.store.is_damaged() {
        Err(Failure::new(ErrorKind::Unavailable, "the database is damaged; the host's log says what to do"))
    } else if !node.server.runtime.is_ready() {
        Err(Failure::new(ErrorKind::Unavailable, "the plugins are still loading"))
    } else {
        match node.server.store.health() {
            Health::Up => Ok(Json(json!({"ok": true}))),
            Health::Degraded => Ok(Json(json!({"ok": true, "degraded": true}))),
            Health::Down => {
                Err(Failure::new(ErrorKind::Unavailable, "the database is down, so no key can be checked"))
            }
        }
    }
}

/// Returns the metrics for Prometheus. It needs a key with the role `metrics`, or an admin's.
#[utoipa::path(
    get, path = "/metrics",
    responses(
        (status = 200, description = "The metrics", body = String, content_type = "text/plain"),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn metrics(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    caller.require(Role::Metrics)?;
    let server = &node.server;
    let text = server.metrics.render(
        server.runtime.stats(),
        server.runtime.stream_stats(),
        server.audit.as_ref().map_or(0, AuditLog::dropped),
        server.store.health() != Health::Up,
    );
    let text = text.map_err(|_| Failure::new(ErrorKind::Internal, "the metrics could not be written"))?;
    // The text is OpenMetrics, which a reader of the older format can read too.
    let media_type = match headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()) {
        Some(accept) if accept.contains("openmetrics") => {
            "application/openmetrics-text; version=1.0.0; charset=utf-8"
        }
        _ => "text/plain; version=0.0.4; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, media_type)], text))
}

/// Returns this OpenAPI document.
#[utoipa::path(
    get, path = "/openapi.json",
    responses(
        (status = 200, description = "OpenAPI 3.1", body = Object),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn description(State(node): State<Arc<ServerState>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], node.description.clone())
}
