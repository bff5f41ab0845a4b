//! An admin's request about one stored plugin.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use toolcell::internal::{RuntimeExt, Signers, Stored, read};
use toolcell::{ErrorKind, Plugin};
use toolcell_catalog::internal::{PluginLevel, check_name};
use toolcell_store::internal::{AuditExt, PluginsExt, StoredPlugin};
use toolcell_store::{Change, Role};
use utoipa::IntoParams;

use crate::failure::Failure;
use crate::http::Node;
use crate::http::access::Caller;
use crate::http::shapes::ScopeHeaders;

pub(in crate::http) struct Request {
    pub(super) node: Arc<Node>,
    pub(super) caller: Caller,
    pub(super) reach: PluginLevel,
    pub(super) name: String,
    pub(super) from: Option<String>,
    pub(super) headers: HeaderMap,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct NamePath {
    /// The plugin's. Letter case does not tell two apart.
    #[param(pattern = "^[A-Za-z0-9_-]{1,128}$")]
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Level {
    /// Without it, the level is that of every tenant.
    pub tenant: Option<String>,
    /// One of that tenant's environments.
    pub env: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RollbackQuery {
    /// The digest of the version to drop. With it, a request that is repeated drops no second one.
    from: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct ListQuery {
    /// Only this tenant's own.
    pub tenant: Option<String>,
    /// Only those of this environment of it.
    pub env: Option<String>,
    /// The `next` of the page before.
    pub after: Option<i64>,
    /// Default: 100. At most 1,000 are given.
    pub limit: Option<u16>,
}

impl Level {
    /// The headers that name an admin's scope on other routes count too.
    pub fn reach(self, headers: &HeaderMap) -> Result<PluginLevel, Failure> {
        let named = ScopeHeaders::of(headers);
        let tenant = self.tenant.as_deref().or(named.tenant.as_deref());
        let env = self.env.as_deref().or(named.env.as_deref());
        Ok(PluginLevel::new(tenant, env)?)
    }
}

impl Request {
    pub(super) fn stored(&self) -> Result<&Stored, Failure> {
        let missing = || Failure::new(ErrorKind::UnknownTool, "this server's runtime has no stored plugins");
        self.node.server.runtime.stored().ok_or_else(missing)
    }

    /// Stores an edit, and returns once it is live on this node. `action` names it in the log and the audit trail.
    pub(super) async fn change<T>(
        &self,
        action: &str,
        upload: Option<&Plugin>,
        edit: impl FnOnce(&mut StoredPlugin) -> Result<T, Failure>,
    ) -> Result<(T, StoredPlugin), Failure> {
        let (Self { reach, name, .. }, stored) = (self, self.stored()?);
        let store = &self.node.server.store;
        let (done, plugin) = store.change_plugin((reach, name), upload, edit).await??;
        let action = if upload.is_some() && plugin.versions.len() == 1 { "create" } else { action };
        let (user, digest) = (self.caller.id(), plugin.versions.first().map(|it| it.digest.as_str()));
        tracing::info!(target: "toolcell::plugins", user, digest, action, "the plugin '{name}' was changed for {reach}");
        store.record_changes(reach, user, [Change::new(action, "plugin", name, digest)]).await;
        stored.take_up(reach, name).await;
        Ok((done, plugin))
    }

    /// Settings for a misspelt name would leave the plugin that was meant as it is, unnoticed.
    pub(super) async fn check_visible(&self) -> Result<(), Failure> {
        let has_code = self.node.server.store.has_code_for(&self.reach, &self.name).await?;
        if has_code { Ok(()) } else { Err(self.missing()) }
    }

    pub(super) fn signature(&self) -> Result<Option<String>, Failure> {
        let Some(header) = self.headers.get("toolcell-signature") else { return Ok(None) };
        let text = STANDARD.decode(header.as_bytes()).ok().and_then(|it| read::decode(&it).ok());
        let why =
            "Toolcell-Signature must be a .minisig file in base64, as `base64 -w0 FILE.minisig` writes it";
        let signature = text.filter(|text| Signers::check_format(text).is_ok());
        signature.map(Some).ok_or_else(|| Failure::new(ErrorKind::InvalidArguments, why))
    }

    pub(super) fn missing(&self) -> Failure {
        let Self { name, reach, .. } = self;
        let message = format!("no plugin '{name}' is stored for {reach}. GET /v1/admin/plugins lists them.");
        Failure::new(ErrorKind::UnknownTool, message)
    }

    pub(super) fn missing_settings(&self) -> Failure {
        Failure::new(ErrorKind::UnknownTool, format!("'{}' has no settings for {}", self.name, self.reach))
    }
}

impl FromRequestParts<Arc<Node>> for Request {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, Failure> {
        let caller = Caller::from_request_parts(parts, node).await?;
        caller.require(Role::Admin)?;
        let Path(NamePath { name }) = Path::from_request_parts(parts, node).await?;
        check_name(&name)?;
        let Query(query) = Query::<Level>::try_from_uri(&parts.uri)?;
        let Query(RollbackQuery { from }) = Query::try_from_uri(&parts.uri)?;
        let reach = query.reach(&parts.headers)?;
        Ok(Self { node: node.clone(), caller, reach, name, from, headers: parts.headers.clone() })
    }
}
