//! The routes that read the audit trail and its recordings.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::header::CACHE_CONTROL;
use axum::response::IntoResponse;
use serde::Deserialize;
use toolcell::{Error, ErrorKind, ScopeId};
use toolcell_catalog::internal::CatalogExt;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_delivery::internal::RecordingsExt;
use toolcell_store::{AuditEntry, AuditFilter, Role};
use utoipa::IntoParams;

use super::access::{Caller, InScope};
use super::{ServerState, shapes};
use crate::failure::Failure;

/// The smallest accepted timestamp. A smaller one would be before 1974, and so was probably meant as seconds.
const MIN_MILLISECONDS: i64 = 100_000_000_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AuditQuery {
    /// `ok`, the kind of an error, or `error` for any.
    outcome: Option<String>,
    /// A plugin, `plugin__operation` or `plugin/operation`.
    tool: Option<String>,
    /// The end user who made the call, or whom a change concerns.
    user: Option<String>,
    /// The id from a call's reply. The calls that this call made are returned too.
    call_id: Option<String>,
    /// The earliest time: RFC 3339, a date in UTC, or milliseconds since 1970.
    since: Option<String>,
    /// The time before which entries are returned, in the same forms as `since`.
    until: Option<String>,
    /// The id of the last entry of the page before.
    before: Option<i64>,
    /// The number of entries. Default: 100. At most 1,000 are returned.
    limit: Option<u16>,
}

/// Reads the scope's audit trail, the newest first. It needs the role `manage`.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/audit", params(shapes::ScopePath, AuditQuery),
    responses(
        (status = 200, description = "A page of entries", body = [shapes::AuditEntry]),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_audit(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    InScope(view): InScope,
    query: Result<Query<AuditQuery>, QueryRejection>,
) -> Result<Json<Vec<AuditEntry>>, Failure> {
    caller.require(Role::Manage)?;
    let Query(mut query) = query?;
    // Entries hold the plugin and the operation, so a shortened tool name must be resolved to those.
    if let Some(name) = &mut query.tool
        && let Ok(tool) = view.catalog_with(|_| true).await.callable().named(name)
    {
        *name = tool.id().to_string();
    }
    read(&node, Some(view.scope.id()), query).await
}

/// Reads the changes to admins' keys and to the plugins of every tenant, the newest first. It needs an admin's key.
#[utoipa::path(
    get, path = "/v1/admin/audit", params(AuditQuery),
    responses(
        (status = 200, description = "A page of entries", body = [shapes::AuditEntry]),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_admin_audit(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    query: Result<Query<AuditQuery>, QueryRejection>,
) -> Result<Json<Vec<AuditEntry>>, Failure> {
    caller.require(Role::Admin)?;
    read(&node, None, query?.0).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct RecordingPath {
    /// The `recording` of an entry in the audit trail.
    id: String,
}

/// Downloads a failed call's recording, for `toolcell replay`. It needs an admin's key, since it has all that the plugin
/// read, such as the operator's settings.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/recordings/{id}", params(shapes::ScopePath, RecordingPath),
    responses(
        (status = 200, description = "The file", body = String, content_type = "application/octet-stream"),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_recording(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    InScope(view): InScope,
    path: Result<Path<RecordingPath>, PathRejection>,
) -> Result<impl IntoResponse, Failure> {
    caller.require(Role::Admin)?;
    let missing = || Failure::new(ErrorKind::UnknownTool, "this server keeps no recordings");
    let file =
        node.server.delivery.as_ref().ok_or_else(missing)?.recording(view.scope.id(), &path?.id).await?;
    Ok(([(CACHE_CONTROL, "no-store")], file))
}

async fn read(
    node: &ServerState,
    scope: Option<&ScopeId>,
    query: AuditQuery,
) -> Result<Json<Vec<AuditEntry>>, Failure> {
    let mut filter = AuditFilter::default();
    filter.outcome = query.outcome.map(known_outcome).transpose()?;
    filter.since_ms = query.since.map(|time| milliseconds("since", &time)).transpose()?;
    filter.until_ms = query.until.map(|time| milliseconds("until", &time)).transpose()?;
    filter.tool = query.tool.map(|tool| name("tool", &tool)).transpose()?;
    filter.call_id = query.call_id.map(|id| name("call_id", &id)).transpose()?;
    filter.user = query.user;
    filter.before = query.before;
    node.flush_audit().await;
    let limit = query.limit.unwrap_or(100).min(1000);
    Ok(Json(node.server.store.search_audit_trail(scope, &filter, limit).await?))
}

fn known_outcome(outcome: String) -> Result<String, Failure> {
    let kinds = ErrorKind::ALL.iter().map(|kind| kind.as_str());
    let known = Vec::from_iter(["ok", "error"].into_iter().chain(kinds));
    if known.contains(&outcome.as_str()) {
        return Ok(outcome);
    }
    Err(refused("outcome", &outcome, &format!("one of {}", known.join(", "))))
}

fn name(parameter: &str, text: &str) -> Result<String, Failure> {
    match text.trim() {
        name if (1..=300).contains(&name.len()) => Ok(name.to_owned()),
        _ => Err(refused(parameter, text, "1 to 300 bytes, or leave it out")),
    }
}

fn milliseconds(parameter: &str, text: &str) -> Result<i64, Failure> {
    let time = match text.trim() {
        date if date.len() == 10 && date.contains('-') => format!("{date}T00:00Z"),
        // An offset's `+` arrives as a space unless it was escaped.
        time if time.contains('T') => time.replace(' ', "+"),
        other => other.to_owned(),
    };
    let parsed = match time.parse::<i64>() {
        Ok(number) => Some(number).filter(|number| *number == 0 || *number >= MIN_MILLISECONDS),
        Err(_) => time.parse().ok().map(|time: jiff::Timestamp| time.as_millisecond()),
    };
    let forms =
        "a time with its zone such as 2026-03-08T14:30:00Z, a date in UTC, or milliseconds since 1970";
    parsed.ok_or_else(|| refused(parameter, text, forms))
}

fn refused(parameter: &str, value: &str, expected: &str) -> Failure {
    let problem = format!("'{}' is not valid; give {expected}", one_line(&clip(value, 100)));
    let error = Error::new(ErrorKind::InvalidArguments, format!("the query's `{parameter}`: {problem}"));
    error.with_field(format!("/{parameter}"), problem).into()
}
