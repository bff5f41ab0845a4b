//! The figures for plots, summed over all nodes.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use serde::Deserialize;
use toolcell::ErrorKind;
use toolcell_store::Role;
use toolcell_store::internal::{MAX_MINUTES, Series, UsageExt};
use utoipa::IntoParams;

use super::access::{Caller, InScope};
use super::{ServerState, shapes};
use crate::failure::Failure;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct UsageQuery {
    /// How far back to look. Default: 60.
    #[param(minimum = 1, maximum = 10080)]
    minutes: Option<u32>,
}

/// Returns the scope's calls, time and fuel in even steps. It needs the role `manage`.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/usage", params(shapes::ScopePath, UsageQuery),
    responses(
        (status = 200, description = "At most 240 points, the oldest first", body = shapes::Usage),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_usage(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    InScope(view): InScope,
    query: Result<Query<UsageQuery>, QueryRejection>,
) -> Result<Json<Series>, Failure> {
    caller.require(Role::Manage)?;
    let minutes = query?.minutes()?;
    node.flush_audit().await;
    Ok(Json(node.server.store.usage(view.scope.id(), minutes).await?))
}

/// Returns the hundred scopes that made the most calls.
#[utoipa::path(
    get, path = "/v1/admin/usage", params(UsageQuery),
    responses(
        (status = 200, description = "The busiest first", body = shapes::BusiestScopes),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn busiest_scopes(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    query: Result<Query<UsageQuery>, QueryRejection>,
) -> Result<Json<shapes::BusiestScopes>, Failure> {
    caller.require(Role::Admin)?;
    let minutes = query?.minutes()?;
    node.flush_audit().await;
    Ok(Json(shapes::BusiestScopes { scopes: node.server.store.busiest_scopes(minutes).await? }))
}

impl UsageQuery {
    fn minutes(&self) -> Result<u32, Failure> {
        let refused = || {
            Failure::new(ErrorKind::InvalidArguments, format!("`minutes` must be from 1 to {MAX_MINUTES}"))
        };
        Some(self.minutes.unwrap_or(60)).filter(|it| (1..=MAX_MINUTES).contains(it)).ok_or_else(refused)
    }
}
