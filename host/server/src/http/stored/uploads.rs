//! The routes by which a tenant stores plugins for its own scope, within the operator's policy.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use toolcell::ErrorKind;
use toolcell_catalog::internal::{CatalogExt, PluginLevel, check_name};
use toolcell_store::internal::PluginsExt;

use super::request::{NamePath, Request};
use super::{HOW_TO_SIGN, PluginReply};
use crate::caller::CallerScope;
use crate::failure::Failure;
use crate::http::access::{Caller, InScope};
use crate::http::{ServerState, body, shapes};

pub(in crate::http) struct Upload {
    request: Request,
    view: CallerScope,
}

/// Uploads a component for this scope. It needs the role `manage`, and `[uploads]` in the server's settings.
#[utoipa::path(
    put, path = "/v1/tenants/{tenant}/envs/{env}/plugins/{name}",
    params(
        shapes::ScopePath, NamePath,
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
pub(in crate::http) async fn upload_plugin(
    upload: Upload,
    body: Body,
) -> Result<(StatusCode, PluginReply), Failure> {
    let Upload { request, view } = &upload;
    let (stored, signature) = (request.stored()?, request.signature()?);
    let policy = stored.upload_policy(view.tenant())?;
    // A tenant compiles one component at a time, so that it cannot take the compiler from the others.
    let turn = request.node.upload_turns.semaphore(view.tenant(), 1).try_acquire_owned();
    let turn = turn.map_err(|_| Failure::busy("another upload of this tenant is in progress"))?;
    upload.check_room(policy.max_plugins()).await?;
    let (wasm, share) =
        body::read_tenants_component(&request.node, view.tenant(), body, policy.max_size()).await?;
    // The compiler goes on if the client leaves, so the turn and the share stay with it.
    let storing = tokio::spawn(async move {
        let (Upload { request, view }, _held, began) = (upload, (turn, share), Instant::now());
        let (plugin, loaded) =
            request.stored()?.validate(&request.name, wasm, signature.clone(), HOW_TO_SIGN).await?;
        request.stored()?.check_upload(&request.name, &loaded)?;
        body::check_not_erased(&request.node, view.tenant(), began)?;
        super::add_version(&request, &plugin, signature).await
    });
    storing
        .await
        .map_err(|_| Failure::new(ErrorKind::Internal, "the server failed the upload; see its log"))?
}

/// Returns an uploaded plugin's versions and settings or, with `Accept: application/wasm`, its component or document.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/plugins/{name}", params(shapes::ScopePath, NamePath),
    responses(
        (status = 200, description = "The plugin", content((shapes::StoredPlugin = "application/json"), (Vec<u8> = "application/wasm"), (Vec<u8> = "application/vnd.oai.openapi"))),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn read_upload(upload: Upload) -> Result<Response, Failure> {
    super::read_stored(upload.request).await
}

/// Deletes an uploaded plugin, with its versions and its settings. Its key-value data stays.
#[utoipa::path(
    delete, path = "/v1/tenants/{tenant}/envs/{env}/plugins/{name}", params(shapes::ScopePath, NamePath),
    responses((status = 204, description = "It is gone"), (status = "default", description = "A failure", body = shapes::Error)),
)]
pub(in crate::http) async fn delete_upload(upload: Upload) -> Result<StatusCode, Failure> {
    super::delete_stored(upload.request).await
}

/// Replaces an uploaded plugin's settings. They are a sidecar's text, and may grant no more than the policy does.
#[utoipa::path(
    put, path = "/v1/tenants/{tenant}/envs/{env}/plugins/{name}/settings", params(shapes::ScopePath, NamePath),
    request_body(content = String, content_type = "application/toml"),
    responses(
        (status = 200, description = "The plugin as it is now", body = shapes::StoredPlugin),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(in crate::http) async fn configure_upload(upload: Upload, body: Body) -> Result<PluginReply, Failure> {
    super::store_settings(upload.request, body).await
}

impl Upload {
    /// Fails if a new plugin would be one too many, or would take the place of one of the operator's.
    async fn check_room(&self, max_plugins: usize) -> Result<(), Failure> {
        let Request { node, level, name, .. } = &self.request;
        let store = &node.server.store;
        if store.plugin(level, name).await?.is_tenants {
            return Ok(());
        }
        let catalog = self.view.scope.catalog().await;
        let offered = catalog
            .tools()
            .iter()
            .map(|tool| tool.id().plugin())
            .chain(catalog.providers().map(|it| it.plugin()));
        let others =
            catalog.detectors().map(|it| it.name()).chain(catalog.connectors().iter().map(|it| it.name()));
        let broken = catalog.diagnostics().iter().filter_map(|it| it.plugin.as_deref());
        if offered.chain(others).chain(broken).any(|it| it.eq_ignore_ascii_case(name)) {
            return Err(self.request.name_is_taken());
        }
        if store.plugins(level, 0, u16::MAX).await?.iter().filter(|it| it.plugin.is_tenants).count()
            >= max_plugins
        {
            return Err(Failure::new(
                ErrorKind::Denied,
                format!("a scope may upload {max_plugins} plugins. Delete one first."),
            ));
        }
        Ok(())
    }
}

impl FromRequestParts<Arc<ServerState>> for Upload {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<ServerState>) -> Result<Self, Failure> {
        let InScope(view) = InScope::from_request_parts(parts, node).await?;
        let caller = Caller::from_request_parts(parts, node).await?;
        caller.require_whole_scope()?;
        let Path(NamePath { name }) = Path::from_request_parts(parts, node).await?;
        check_name(&name)?;
        let (level, headers) = (PluginLevel::Scope(view.scope.id().clone()), parts.headers.clone());
        Ok(Self {
            request: Request {
                node: node.clone(),
                caller,
                is_tenants: true,
                level,
                name,
                from: None,
                headers,
            },
            view,
        })
    }
}
