//! The routes of the plugins that the database keeps.

mod request;
pub(super) mod uploads;

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use toolcell::internal::is_wasm;
use toolcell::internal::read;
use toolcell::{Digest, ErrorKind, Plugin};
use toolcell_catalog::internal::{DigestExt, PluginLevel, PluginStore};
use toolcell_store::Role;
use toolcell_store::internal::{PluginsExt, RollbackError, StoredPlugin, Version};

use self::request::{LevelQuery, ListQuery, NamePath, Request, RollbackQuery};
use super::access::Caller;
use super::{ServerState, body, shapes};
use crate::failure::Failure;

const MAX_SETTINGS: usize = 1 << 20;
const WASM: &str = "application/wasm";
const OPENAPI: &str = "application/vnd.oai.openapi";
const HOW_TO_SIGN: &str = "Send it, in base64, as the header Toolcell-Signature.";

type PluginReply = Json<shapes::StoredPlugin>;

/// Lists the stored plugins of a level and the levels below it, in the order of their last change.
#[utoipa::path(
    get, path = "/v1/admin/plugins", params(ListQuery),
    responses(
        (status = 200, description = "A page", body = shapes::StoredPlugins),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn list_stored(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    query: Result<Query<ListQuery>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Json<shapes::StoredPlugins>, Failure> {
    caller.require(Role::Admin)?;
    let Query(ListQuery { tenant, env, after, limit }) = query?;
    let within = LevelQuery { tenant, env }.resolve(&headers)?;
    let limit = shapes::page_size(limit);
    let rows = node.server.store.plugins(&within, after.unwrap_or(0), limit).await?;
    let next = rows.last().filter(|_| rows.len() == usize::from(limit)).map(|row| row.revision);
    let items = rows.into_iter().map(|row| plugin_reply(&row.level, row.plugin).0).collect();
    Ok(Json(shapes::StoredPlugins { items, next }))
}

/// Checks a component and makes it the plugin's current version, which is live on this node before the reply is sent.
#[utoipa::path(
    put, path = "/v1/admin/plugins/{name}",
    params(
        NamePath, LevelQuery,
        ("Toolcell-Signature" = Option<String>, Header, nullable = false, description = "Its .minisig file, in base64"),
    ),
    request_body(
        description = "The component, or an OpenAPI document in JSON or YAML",
        content((Vec<u8> = "application/wasm"), (Vec<u8> = "application/vnd.oai.openapi")),
    ),
    responses(
        (status = 200, description = "It has replaced a version", body = shapes::StoredPlugin),
        (status = 201, description = "It is the first", body = shapes::StoredPlugin),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn store_plugin(request: Request, body: Body) -> Result<(StatusCode, PluginReply), Failure> {
    let signature = request.signature()?;
    let (wasm, _share) = body::read_component(&request.node, body).await?;
    let (upload, _loaded) =
        request.stored()?.validate(&request.name, wasm, signature.clone(), HOW_TO_SIGN).await?;
    add_version(&request, &upload, signature).await
}

async fn add_version(
    request: &Request,
    upload: &Plugin,
    signature: Option<String>,
) -> Result<(StatusCode, PluginReply), Failure> {
    let add = |plugin: &mut StoredPlugin| {
        let status = if plugin.versions.is_empty() { StatusCode::CREATED } else { StatusCode::OK };
        plugin.add_version(upload, signature, request.caller.id().map(str::to_owned));
        plugin.is_tenants = request.is_tenants;
        Ok(status)
    };
    let (status, plugin) = request.change("update", Some(upload), add).await?;
    Ok((status, plugin_reply(&request.level, plugin)))
}

/// Returns a plugin's versions and settings or, with `Accept: application/wasm`, its component or document.
#[utoipa::path(
    get, path = "/v1/admin/plugins/{name}", params(NamePath, LevelQuery),
    responses(
        (status = 200, description = "The plugin", content((shapes::StoredPlugin = "application/json"), (Vec<u8> = "application/wasm"), (Vec<u8> = "application/vnd.oai.openapi"))),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_stored(request: Request) -> Result<Response, Failure> {
    let store = &request.node.server.store;
    let plugin = Some(store.plugin(&request.level, &request.name).await?).filter(|it| request.may_see(it));
    let plugin = plugin.ok_or_else(|| request.missing())?;
    if !request.headers.get(ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains(WASM)) {
        return Ok(plugin_reply(&request.level, plugin).into_response());
    }
    let digest = plugin.versions.first().and_then(|it| Digest::from_hex(&it.digest));
    let content = store.component(digest.ok_or_else(|| request.missing())?).await?;
    Ok(([(CONTENT_TYPE, if is_wasm(&content) { WASM } else { OPENAPI })], content).into_response())
}

/// Deletes a plugin at one level, with its versions and its settings there. Its key-value data stays.
#[utoipa::path(
    delete, path = "/v1/admin/plugins/{name}", params(NamePath, LevelQuery),
    responses((status = 204, description = "It is gone"), (status = "default", description = "A failure", body = shapes::Error)),
)]
pub(super) async fn delete_stored(request: Request) -> Result<StatusCode, Failure> {
    let delete = |plugin: &mut StoredPlugin| match std::mem::take(plugin).is_empty() {
        true => Err(request.missing()),
        false => Ok(StatusCode::NO_CONTENT),
    };
    Ok(request.change("delete", None, delete).await?.0)
}

/// Drops a plugin's current version, so that the one before it serves. Its settings stay.
#[utoipa::path(
    post, path = "/v1/admin/plugins/{name}/rollback", params(NamePath, LevelQuery, RollbackQuery),
    responses(
        (status = 200, description = "The plugin as it is now", body = shapes::StoredPlugin),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn roll_back(request: Request) -> Result<PluginReply, Failure> {
    let conflict = |why: String| Failure::new(ErrorKind::Denied, why).with_status(StatusCode::CONFLICT);
    let refusal = |error: RollbackError| match error {
        RollbackError::NotStored => request.missing(),
        RollbackError::OtherIsCurrent(current) => {
            conflict(format!("the current version is {current}, and not the one in `from`"))
        }
        RollbackError::NoEarlier => {
            conflict("it has no earlier version. Store another, or delete it.".to_owned())
        }
    };
    let roll_back = |plugin: &mut StoredPlugin| plugin.roll_back(request.from.as_deref()).map_err(refusal);
    let store = &request.node.server.store;
    let mut preview = store.plugin(&request.level, &request.name).await?;
    roll_back(&mut preview)?;
    // The earlier version is checked first. If nodes refused it, they would go on serving the dropped one.
    let Version { digest, signature, .. } = preview.versions.remove(0);
    let wasm = store.component(Digest::from_hex(&digest).ok_or_else(|| request.missing())?).await?;
    let checked = request.stored()?.validate(&request.name, wasm, signature, HOW_TO_SIGN).await;
    let _loaded = checked.map_err(|error| match error.kind() {
        ErrorKind::InvalidArguments => conflict(format!("the earlier version cannot serve: {error}")),
        _ => error.into(),
    })?;
    Ok(plugin_reply(&request.level, request.change("rollback", None, roll_back).await?.1))
}

/// Replaces a plugin's settings at one level. They are a sidecar's text, and merge as sidecars do.
#[utoipa::path(
    put, path = "/v1/admin/plugins/{name}/settings", params(NamePath, LevelQuery),
    request_body(content = String, content_type = "application/toml"),
    responses(
        (status = 200, description = "The plugin as it is now", body = shapes::StoredPlugin),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn store_settings(request: Request, body: Body) -> Result<PluginReply, Failure> {
    let (bytes, _share) =
        body::read(&request.node, request.level.example().tenant(), body, MAX_SETTINGS).await?;
    let text = read::decode(&bytes).map_err(|_| body::refused("must be a sidecar's TOML, in UTF-8"))?;
    if request.is_tenants {
        request.stored()?.check_upload_settings(request.level.example().tenant(), &text)?;
    }
    request.stored()?.validate_settings(&request.level, &request.name, text.clone()).await?;
    request.check_visible().await?;
    let replace = |plugin: &mut StoredPlugin| Ok(plugin.settings.replace(text));
    Ok(plugin_reply(&request.level, request.change("configure", None, replace).await?.1))
}

/// Returns a plugin's settings at one level.
#[utoipa::path(
    get, path = "/v1/admin/plugins/{name}/settings", params(NamePath, LevelQuery),
    responses(
        (status = 200, description = "The settings", body = String, content_type = "application/toml"),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn read_settings(request: Request) -> Result<impl IntoResponse, Failure> {
    let settings = request.node.server.store.plugin(&request.level, &request.name).await?.settings;
    Ok(([(CONTENT_TYPE, "application/toml")], settings.ok_or_else(|| request.missing_settings())?))
}

/// Deletes a plugin's settings at one level.
#[utoipa::path(
    delete, path = "/v1/admin/plugins/{name}/settings", params(NamePath, LevelQuery),
    responses((status = 204, description = "They are gone"), (status = "default", description = "A failure", body = shapes::Error)),
)]
pub(super) async fn delete_settings(request: Request) -> Result<StatusCode, Failure> {
    let delete = |plugin: &mut StoredPlugin| plugin.settings.take().ok_or_else(|| request.missing_settings());
    request.change("configure", None, delete).await.map(|_| StatusCode::NO_CONTENT)
}

fn plugin_reply(
    level: &PluginLevel,
    StoredPlugin { name, versions, settings, .. }: StoredPlugin,
) -> PluginReply {
    let digest = versions.first().map(|it| it.digest.clone());
    let versions = versions.into_iter().map(|it| {
        let stored_at = std::time::UNIX_EPOCH + std::time::Duration::from_millis(it.stored_ms.unsigned_abs());
        let stored_at = humantime::format_rfc3339_millis(stored_at).to_string();
        shapes::Version { digest: it.digest, size: it.size, stored_at, stored_by: it.stored_by }
    });
    let (tenant, env) = (level.tenant().map(str::to_owned), level.env().map(str::to_owned));
    Json(shapes::StoredPlugin { name, tenant, env, digest, versions: versions.collect(), settings })
}
