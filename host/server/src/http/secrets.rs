//! The routes of stored secrets. None of them returns a secret's value.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};
use toolcell::{ErrorKind, ScopeId};
use toolcell_delivery::Delivery;
use toolcell_delivery::internal::SecretsExt;
use toolcell_store::Role;
use toolcell_store::internal::SecretId;
use utoipa::IntoParams;

use super::access::{Caller, InScope};
use super::{ServerState, body, shapes};
use crate::failure::Failure;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct NamePath {
    /// The secret's name.
    #[param(pattern = "^[A-Za-z0-9_-]{1,128}$")]
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct OwnerQuery {
    /// The user whose secret it is. Without this, it is the scope's.
    user: Option<String>,
}

/// A request about the secrets of a scope or a user, from someone who may change those.
pub(super) struct Request {
    node: Arc<ServerState>,
    delivery: Delivery,
    caller: Caller,
    scope: ScopeId,
    user: Option<String>,
}

/// Lists the secrets of the scope or of one user, without their values.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/secrets", params(shapes::ScopePath, OwnerQuery),
    responses(
        (status = 200, description = "The secrets", body = shapes::Secrets),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn list_secrets(request: Request) -> Result<Json<Value>, Failure> {
    Ok(Json(json!({"items": request.delivery.list_secrets(&request.scope, request.user.as_deref()).await?})))
}

/// Stores a secret, encrypted. It needs the role `manage`, except that a user may store a value of their own.
#[utoipa::path(
    put, path = "/v1/tenants/{tenant}/envs/{env}/secrets/{name}", params(shapes::ScopePath, NamePath, OwnerQuery),
    request_body = shapes::NewSecret,
    responses(
        (status = 200, description = "The secret, without its value", body = shapes::Secret),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn put_secret(
    request: Request,
    path: Result<Path<NamePath>, PathRejection>,
    body: Body,
) -> Result<Json<Value>, Failure> {
    let given: Value = body::read_json(&request.node, request.scope.tenant(), body).await?;
    if given.get("oauth2").is_some() {
        request.caller.require_whole_scope()?;
    }
    Ok(Json(request.delivery.put_secret(request.id(path?), given, request.caller.name()).await?))
}

/// Deletes a secret. For a user who consented to an OAuth client, that withdraws the consent here.
#[utoipa::path(
    delete, path = "/v1/tenants/{tenant}/envs/{env}/secrets/{name}", params(shapes::ScopePath, NamePath, OwnerQuery),
    responses((status = 204, description = "It is gone"), (status = "default", description = "A failure", body = shapes::Error)),
)]
pub(super) async fn delete_secret(
    request: Request,
    path: Result<Path<NamePath>, PathRejection>,
) -> Result<StatusCode, Failure> {
    match request.delivery.delete_secret(request.id(path?), request.caller.name()).await? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(Failure::new(
            ErrorKind::UnknownTool,
            "there is no such secret. A user's is named with ?user=USER.",
        )),
    }
}

impl Request {
    fn id(&self, Path(NamePath { name }): Path<NamePath>) -> SecretId {
        SecretId { scope: self.scope.clone(), user: self.user.clone(), name }
    }
}

impl FromRequestParts<Arc<ServerState>> for Request {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<ServerState>) -> Result<Self, Failure> {
        let InScope(view) = InScope::from_request_parts(parts, node).await?;
        let caller = Caller::from_request_parts(parts, node).await?;
        let Query(OwnerQuery { user }) = Query::try_from_uri(&parts.uri)?;
        if user.is_none() && caller.own_user().is_some() && !caller.has_role(Role::Manage) {
            let message = "the scope's secrets need the role `manage`. For your own, add ?user=USER.";
            return Err(Failure::new(ErrorKind::Denied, message));
        }
        if user.is_none() || user.as_deref() != caller.own_user() {
            caller.require_whole_scope()?;
        }
        // Ignoring the header would make one user's secret the whole scope's.
        if user.is_none() && view.user.is_some() && caller.own_user().is_none() {
            let message =
                "a user's secret is named with ?user=USER. For the scope's, leave out Toolcell-User.";
            return Err(Failure::new(ErrorKind::InvalidArguments, message));
        }
        let missing = || Failure::new(ErrorKind::UnknownTool, "this server stores no secrets");
        let delivery = node.server.delivery.clone().ok_or_else(missing)?;
        Ok(Self { node: node.clone(), delivery, caller, scope: view.scope.id().clone(), user })
    }
}
