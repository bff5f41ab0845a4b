//! The plugins that a database keeps, as a runtime reads them.
#![expect(missing_docs, reason = "only Toolcell's own store and runtime meet here")]

use std::fmt;

use async_trait::async_trait;
use tokio::sync::watch;

use crate::model::{Digest, Error, Result, ScopeId, TenantId};

/// Keeps plugins for runtimes to follow. `toolcell-store` is one.
#[async_trait]
pub trait PluginStore: Send + Sync + 'static {
    /// What changed after a revision, deletions included: all of it, or what one scope sees.
    async fn plugin_rows(&self, scope: Option<&ScopeId>, after: i64) -> Result<Vec<PluginRow>>;

    async fn component(&self, digest: Digest) -> Result<Vec<u8>>;

    fn versions(&self) -> watch::Receiver<DatabaseVersion>;
}

/// How far a database has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DatabaseVersion {
    /// The number of its latest change.
    pub revision: i64,
    /// Rises whenever it may have been replaced, so that revisions cannot be compared. 0 until the first look.
    pub epoch: u64,
}

/// Who sees a stored plugin. The levels are those of a plugin folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PluginLevel {
    Everyone,
    Tenant(TenantId),
    Scope(ScopeId),
}

/// One name at one level. With neither content nor settings, it was deleted.
pub struct PluginRow {
    pub reach: PluginLevel,
    pub name: String,
    pub content: Option<StoredComponent>,
    pub settings: Option<String>,
    pub revision: i64,
}

#[derive(Clone, PartialEq)]
pub struct StoredComponent {
    pub digest: Digest,
    pub size: u64,
    pub signature: Option<String>,
}

impl PluginLevel {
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

    pub fn tenant(&self) -> Option<&str> {
        match self {
            Self::Everyone => None,
            Self::Tenant(tenant) => Some(tenant.as_str()),
            Self::Scope(scope) => Some(scope.tenant().as_str()),
        }
    }

    pub fn env(&self) -> Option<&str> {
        let Self::Scope(scope) = self else { return None };
        Some(scope.env().as_str())
    }

    /// The levels that a scope sees, the widest first.
    pub fn around(scope: &ScopeId) -> [Self; 3] {
        [Self::Everyone, Self::Tenant(scope.tenant().clone()), Self::Scope(scope.clone())]
    }

    /// One of the scopes that it has.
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
