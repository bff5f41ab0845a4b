//! A request about one stored plugin.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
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
use crate::http::ServerState;
use crate::http::access::Caller;
use crate::http::shapes::ScopeHeaders;

pub(in crate::http) struct Request {
    pub(super) node: Arc<ServerState>,
    pub(super) caller: Caller,
    /// Whether the request came by a scope's own route, and so may touch only what the tenant uploaded.
    pub(super) is_tenants: bool,
    pub(super) level: PluginLevel,
    pub(super) name: String,
    pub(super) from: Option<String>,
    pub(super) headers: HeaderMap,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct NamePath {
    /// The plugin's name, in any letter case.
    #[param(pattern = "^[A-Za-z0-9_-]{1,128}$")]
    pub name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct LevelQuery {
    /// The level's tenant. If it is left out, the level is that of every tenant.
    pub tenant: Option<String>,
    /// One of that tenant's environments.
    pub env: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RollbackQuery {
    /// The digest of the version to drop. With it, repeating the request does not drop a second version.
    from: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct ListQuery {
    /// Lists only this tenant's own plugins.
    pub tenant: Option<String>,
    /// Lists only the plugins of this environment of the tenant.
    pub env: Option<String>,
    /// The `next` of the page before.
    pub after: Option<i64>,
    /// The number of plugins. Default: 100. At most 1,000 are returned.
    pub limit: Option<u16>,
}

impl LevelQuery {
    /// The level that the query names. The headers that name an admin's scope on other routes fill in what it leaves
    /// out.
    pub fn resolve(self, headers: &HeaderMap) -> Result<PluginLevel, Failure> {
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
        let Self { level, name, .. } = self;
        let stored = self.stored()?;
        let store = &self.node.server.store;
        let edit = |plugin: &mut StoredPlugin| match self.is_tenants && !plugin.is_tenants {
            true if upload.is_none() => Err(self.missing()),
            true if !plugin.is_empty() => Err(self.name_is_taken()),
            _ => edit(plugin),
        };
        let (done, plugin) = store.change_plugin((level, name), upload, edit).await??;
        let action = if upload.is_some() && plugin.versions.len() == 1 { "create" } else { action };
        let user = self.caller.name();
        let digest = plugin.versions.first().map(|it| it.digest.as_str());
        tracing::info!(target: "toolcell::plugins", user, digest, action, "the plugin '{name}' was changed for {level}");
        store.record_changes(level, user, [Change::new(action, "plugin", name, digest)]).await;
        stored.wait_until_live(level, name).await;
        Ok((done, plugin))
    }

    /// Fails unless the level can see the plugin's code. Settings under a misspelt name would silently have no effect.
    pub(super) async fn check_visible(&self) -> Result<(), Failure> {
        let has_code = self.node.server.store.has_code_for(&self.level, &self.name).await?;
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

    pub(super) fn may_see(&self, plugin: &StoredPlugin) -> bool {
        !plugin.is_empty() && (plugin.is_tenants || !self.is_tenants)
    }

    pub(super) fn name_is_taken(&self) -> Failure {
        let message = format!("the operator has a plugin named '{}'. Choose another name.", self.name);
        Failure::new(ErrorKind::Denied, message).with_status(StatusCode::CONFLICT)
    }

    pub(super) fn missing(&self) -> Failure {
        let Self { name, level, .. } = self;
        if self.is_tenants {
            return Failure::new(
                ErrorKind::UnknownTool,
                format!("this scope has uploaded no plugin '{name}'"),
            );
        }
        let message = format!("no plugin '{name}' is stored for {level}. GET /v1/admin/plugins lists them.");
        Failure::new(ErrorKind::UnknownTool, message)
    }

    pub(super) fn missing_settings(&self) -> Failure {
        Failure::new(ErrorKind::UnknownTool, format!("'{}' has no settings for {}", self.name, self.level))
    }
}

impl FromRequestParts<Arc<ServerState>> for Request {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<ServerState>) -> Result<Self, Failure> {
        let caller = Caller::from_request_parts(parts, node).await?;
        caller.require(Role::Admin)?;
        let Path(NamePath { name }) = Path::from_request_parts(parts, node).await?;
        check_name(&name)?;
        let Query(query) = Query::<LevelQuery>::try_from_uri(&parts.uri)?;
        let Query(RollbackQuery { from }) = Query::try_from_uri(&parts.uri)?;
        let level = query.resolve(&parts.headers)?;
        Ok(Self {
            node: node.clone(),
            caller,
            is_tenants: false,
            level,
            name,
            from,
            headers: parts.headers.clone(),
        })
    }
}
