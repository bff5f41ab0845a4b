//! Creates, lists and revokes keys.

use std::time::{Duration, SystemTime};

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use toolcell::{ErrorKind, Offer, ScopeId};
use toolcell_catalog::internal::check_name;
use toolcell_catalog::internal::text::parse_duration;
use toolcell_store::internal::{KeyExt, KeysExt, MAX_KEY_LIFETIME};
use toolcell_store::{Role, Terms};
use utoipa::{IntoParams, ToSchema};

use super::Admin;
use crate::failure::Failure;
use crate::http::shapes::{Page, page_size};
use crate::http::{body, shapes};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct NewKey {
    /// The key's tenant, which the roles `call` and `manage` need.
    tenant: Option<String>,
    /// The tenant's environment. Default: `default`.
    env: Option<String>,
    /// `call`, `manage`, `metrics` or `admin`. Default: `call`.
    #[schema(value_type = Option<String>)]
    role: Option<Role>,
    /// The end user that all of the key's calls are for.
    user: Option<String>,
    /// Narrows the key to these plugins and tools, such as `jq`, `text__stats` or `mcp__github__*`.
    tools: Option<Vec<String>>,
    /// How the key's tools are offered: any of `tools`, `search` and `code`. Default: as the server offers them.
    #[schema(value_type = Option<Vec<String>>)]
    offer: Option<Offer>,
    /// How long the key works: a number of seconds, or a time such as `30d`.
    expires_in: Option<Value>,
    /// A note for people.
    name: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct ListQuery {
    /// Lists only this tenant's keys.
    tenant: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// The number of keys. Default: 100. At most 1,000 are returned.
    limit: Option<u16>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(in crate::http) struct IdPath {
    /// The key's id.
    id: String,
}

/// Makes a key. Its secret is in this reply only, as `key`.
#[utoipa::path(
    post, path = "/v1/admin/keys", request_body = NewKey,
    responses(
        (status = 201, description = "The key", body = shapes::KeyRecord),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn create_key(
    admin: Admin,
    body: Body,
) -> Result<(StatusCode, Json<Value>), Failure> {
    let new: NewKey = body::read_json(&admin.node, &body::admin(), body).await?;
    let store = &admin.node.server.store;
    let (key, token) = store.create_key(new.terms()?).await?;
    store.record_key_change("create", &key, admin.caller.name()).await;
    let mut shown = key.to_json();
    shown["key"] = token.into();
    Ok((StatusCode::CREATED, Json(shown)))
}

/// Lists keys by id, revoked and expired ones included, without their secrets.
#[utoipa::path(
    get, path = "/v1/admin/keys", params(ListQuery),
    responses(
        (status = 200, description = "A page", body = shapes::Keys),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn list_keys(
    admin: Admin,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Result<Json<Page<Value, Value>>, Failure> {
    let Query(ListQuery { tenant, after, limit }) = query?;
    let tenant = tenant.map(|tenant| tenant.parse()).transpose()?;
    let keys = admin
        .node
        .server
        .store
        .keys_after(tenant.as_ref(), &after.unwrap_or_default(), page_size(limit))
        .await?;
    Ok(Json(Page::new(keys.iter().map(KeyExt::to_json).collect(), page_size(limit), |key| key["id"].clone())))
}

/// Revokes a key. Every node refuses it by the time of the reply.
#[utoipa::path(
    delete, path = "/v1/admin/keys/{id}", params(IdPath),
    responses((status = 204, description = "It is revoked"), (status = "default", description = "A failure", body = shapes::Error)),
)]
pub(in crate::http) async fn revoke_key(
    admin: Admin,
    path: Result<Path<IdPath>, PathRejection>,
) -> Result<StatusCode, Failure> {
    let store = &admin.node.server.store;
    let missing =
        || Failure::new(ErrorKind::UnknownTool, "there is no such key. GET /v1/admin/keys lists them.");
    let id = path?.0.id;
    check_name(&id).map_err(|_| missing())?;
    let key = store.revoke_key(&id).await?.ok_or_else(missing)?;
    store.record_key_change("revoke", &key, admin.caller.name()).await;
    Ok(StatusCode::NO_CONTENT)
}

impl NewKey {
    fn terms(self) -> Result<Terms, Failure> {
        let is_narrowed =
            self.tenant.is_some() || self.env.is_some() || self.user.is_some() || self.tools.is_some();
        let mut terms = match (self.role.unwrap_or(Role::Call), &self.tenant) {
            (role @ (Role::Call | Role::Manage), Some(tenant)) => {
                Terms::tenant(ScopeId::new(tenant, self.env.as_deref().unwrap_or("default"))?, role)
            }
            (Role::Call | Role::Manage, None) => {
                return Err(body::refused("needs a `tenant`, or the role `admin` or `metrics`"));
            }
            _ if is_narrowed => {
                return Err(body::refused(
                    "has a role for the whole server, which takes no `tenant`, `env`, `user` or `tools`",
                ));
            }
            (Role::Admin, _) => Terms::admin(),
            _ => Terms::metrics(),
        };
        for entry in self.tools.iter().flatten() {
            check_name(entry.strip_suffix('*').unwrap_or(entry))?;
        }
        if let Some(written) = self.expires_in {
            terms.expires = Some(SystemTime::now() + lifetime(&written)?);
        }
        (terms.name, terms.user, terms.tools) = (self.name.unwrap_or_default(), self.user, self.tools);
        terms.offer = self.offer;
        Ok(terms)
    }
}

fn lifetime(written: &Value) -> Result<Duration, Failure> {
    let text = written.as_str().map_or_else(|| format!("{written}s"), str::to_owned);
    parse_duration(&text, MAX_KEY_LIFETIME)
        .map_err(|why| body::refused(&format!("has an `expires_in` that {why}")))
}
