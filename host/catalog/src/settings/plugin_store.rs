//! The plugins that a database keeps, as a runtime reads them.

use std::fmt;

use async_trait::async_trait;
use tokio::sync::watch;

use crate::model::{Digest, Error, Result, ScopeId, TenantId};

/// A database of plugins that runtimes watch for changes. `toolcell-store` implements it.
#[async_trait]
pub trait PluginStore: Send + Sync + 'static {
    /// Returns the rows that changed after the revision `after`, deletions included. With a `scope`, it returns
    /// only the rows that the scope sees.
    async fn plugin_rows(&self, scope: Option<&ScopeId>, after: i64) -> Result<Vec<PluginRow>>;

    /// Returns the bytes of the component with this hash.
    async fn component(&self, digest: Digest) -> Result<Vec<u8>>;

    /// Returns a receiver that is updated whenever the database's version changes.
    fn versions(&self) -> watch::Receiver<DatabaseVersion>;
}

/// The version of a database's content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DatabaseVersion {
    /// The number of the database's latest change.
    pub revision: i64,
    /// Rises whenever the database may have been replaced, since revisions from different epochs cannot be
    /// compared. The epoch is 0 until the database is first read.
    pub epoch: u64,
}

/// Which scopes see a stored plugin. A plugin folder has the same three levels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PluginLevel {
    /// Every scope.
    Everyone,
    /// Every environment of one tenant.
    Tenant(TenantId),
    /// One environment of one tenant.
    Scope(ScopeId),
}

/// What is stored under one plugin name at one level. A row with neither content nor settings marks a deletion.
pub struct PluginRow {
    /// Which scopes see the row.
    pub level: PluginLevel,
    /// The plugin's name.
    pub name: String,
    /// The plugin's current component, if one is stored at this level.
    pub content: Option<StoredComponent>,
    /// The text of the plugin's settings, if any are stored at this level.
    pub settings: Option<String>,
    /// Whether a tenant uploaded the component, and not an admin.
    pub is_tenants: bool,
    /// The database revision at which the row last changed.
    pub revision: i64,
}

/// Describes a stored component, whose bytes [`PluginStore::component`] returns.
#[derive(Clone, PartialEq)]
pub struct StoredComponent {
    /// The hash of the component.
    pub digest: Digest,
    /// The component's size in bytes.
    pub size: u64,
    /// The signature that was uploaded with the component, if any.
    pub signature: Option<String>,
}

impl PluginLevel {
    /// Returns the level that the ids name. Fails if an id is invalid, or if an environment has no tenant.
    pub fn new(tenant: Option<&str>, env: Option<&str>) -> Result<Self> {
        match (tenant, env) {
            (None, None) => Ok(Self::Everyone),
            (Some(tenant), None) => tenant.parse().map(Self::Tenant),
            (Some(tenant), Some(env)) => ScopeId::new(tenant, env).map(Self::Scope),
            (None, Some(_)) => {
                Err(Error::invalid("an environment belongs to a tenant. Name the tenant too."))
            }
        }
    }

    /// The tenant, unless the level is [`Everyone`](Self::Everyone).
    pub fn tenant(&self) -> Option<&str> {
        match self {
            Self::Everyone => None,
            Self::Tenant(tenant) => Some(tenant.as_str()),
            Self::Scope(scope) => Some(scope.tenant().as_str()),
        }
    }

    /// The environment, if the level is a single scope.
    pub fn env(&self) -> Option<&str> {
        let Self::Scope(scope) = self else { return None };
        Some(scope.env().as_str())
    }

    /// The levels that a scope sees, the widest first.
    pub fn visible_to(scope: &ScopeId) -> [Self; 3] {
        [Self::Everyone, Self::Tenant(scope.tenant().clone()), Self::Scope(scope.clone())]
    }

    /// Returns a scope that sees this level, with `default` for each id that the level leaves open.
    pub fn example(&self) -> ScopeId {
        ScopeId::new(self.tenant().unwrap_or("default"), self.env().unwrap_or("default"))
            .expect("the ids have been checked")
    }
}

impl fmt::Display for PluginLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everyone => f.write_str("every tenant"),
            Self::Tenant(tenant) => write!(f, "tenant '{tenant}'"),
            Self::Scope(scope) => write!(f, "tenant '{}' in '{}'", scope.tenant(), scope.env()),
        }
    }
}
