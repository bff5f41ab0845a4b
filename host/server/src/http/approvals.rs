//! The routes by which a person decides on calls that need approval.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use toolcell::ErrorKind;
use toolcell_store::internal::{ApprovalRow, ApprovalsExt, Decider, DecisionError, Verdict};
use utoipa::{IntoParams, ToSchema};

use super::access::{Caller, InScope};
use super::shapes::{Page, page_size};
use super::{ServerState, body, shapes};
use crate::failure::Failure;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct IdPath {
    /// The `approval_id` of the call's error.
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ListQuery {
    /// The `next` of the page before.
    after: Option<i64>,
    /// The number of approvals. Default: 100. At most 1,000 are returned.
    limit: Option<u16>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    /// Whether the call may run.
    approved: bool,
    /// If a script waits for this call, whether its later calls of the tool may run too.
    #[serde(default)]
    rest_of_script: bool,
}

/// Lists the calls that wait for a decision, and the decisions that wait for their call, the oldest first.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/approvals", params(shapes::ScopePath, ListQuery),
    responses(
        (status = 200, description = "A page", body = shapes::Approvals),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn list_approvals(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    InScope(view): InScope,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Result<Json<Page<ApprovalRow, i64>>, Failure> {
    caller.require_whole_scope()?;
    let Query(ListQuery { after, limit }) = query?;
    let rows =
        node.server.store.approvals(view.scope.id(), None, after.unwrap_or(0), page_size(limit)).await?;
    Ok(Json(Page::new(rows, page_size(limit), |row| row.position)))
}

/// Returns one approval. Whoever made its call may read it too, to learn of the decision.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/approvals/{id}", params(shapes::ScopePath, IdPath, shapes::UserHeader),
    responses(
        (status = 200, description = "The approval", body = shapes::Approval),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_approval(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    InScope(view): InScope,
    path: Result<Path<IdPath>, PathRejection>,
) -> Result<Json<ApprovalRow>, Failure> {
    let row = node.server.store.approvals(view.scope.id(), Some(&path?.id), 0, 1).await?.pop();
    let is_own = |row: &ApprovalRow| {
        row.key_id.as_deref() == caller.id() && row.user.as_deref() == view.user.as_deref()
    };
    row.filter(|row| is_own(row) || caller.require_whole_scope().is_ok()).map(Json).ok_or_else(missing)
}

/// Approves or declines a call. It needs the role `manage`, and another key or person than the call's own.
#[utoipa::path(
    post, path = "/v1/tenants/{tenant}/envs/{env}/approvals/{id}", params(shapes::ScopePath, IdPath),
    request_body = Decision,
    responses(
        (status = 200, description = "The approval as it is now", body = shapes::Approval),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn decide(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    InScope(view): InScope,
    path: Result<Path<IdPath>, PathRejection>,
    body: Body,
) -> Result<Json<ApprovalRow>, Failure> {
    caller.require_whole_scope()?;
    let verdict = match body::read_json(&node, view.tenant(), body).await? {
        Decision { approved: false, .. } => Verdict::Denied,
        Decision { rest_of_script: false, .. } => Verdict::Approved,
        Decision { .. } => Verdict::ApprovedForScript,
    };
    let decider = Decider {
        name: caller.name().unwrap_or("local"),
        key_id: caller.id(),
        user: caller.own_user(),
        is_signed_in: matches!(caller, Caller::Token(_)),
    };
    match node.server.store.decide(view.scope.id(), &path?.id, verdict, decider).await? {
        Ok(row) => Ok(Json(row)),
        Err(DecisionError::Missing) => Err(missing()),
        Err(DecisionError::OwnCall) => Err(Failure::new(
            ErrorKind::Denied,
            "nobody decides on their own call. Use another key with the role `manage`.",
        )),
        Err(DecisionError::Decided(status)) => {
            Err(Failure::new(ErrorKind::Denied, format!("this call is already {status}"))
                .with_status(StatusCode::CONFLICT))
        }
    }
}

fn missing() -> Failure {
    Failure::new(
        ErrorKind::UnknownTool,
        "there is no such approval. It may have expired, or its call may have used it.",
    )
}
