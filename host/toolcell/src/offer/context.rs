//! What all sources of one runtime share.

use std::path::PathBuf;
use std::sync::OnceLock;

use toolcell_catalog::internal::{ResolvedPath, WeakRegistry};
use toolcell_catalog::{Registry, ScopeId};

use crate::config::signatures::Signers;
use crate::offer::handles::SandboxHandle;
use crate::offer::overlap::Protected;

pub(crate) struct Base {
    pub sandbox: SandboxHandle,
    /// What no plugin may be able to read or write.
    pub protected: Vec<PathBuf>,
    /// Those of the protected paths that are plugin folders.
    pub plugin_folders: Vec<PathBuf>,
    /// None if a folder's plugins need no signature.
    pub signers: Option<Signers>,
    /// Weak, since the registry owns the sources.
    pub registry: OnceLock<WeakRegistry>,
}

impl Base {
    pub fn registry(&self) -> Option<Registry> {
        self.registry.get()?.upgrade()
    }

    pub fn protected_from<'a>(&'a self, scope: &'a ScopeId, links: &'a [ResolvedPath]) -> Protected<'a> {
        Protected { scope, paths: &self.protected, plugin_folders: &self.plugin_folders, links }
    }

    /// Of one scope, or else of all.
    pub fn invalidate(&self, scope: Option<&ScopeId>) {
        match (self.registry(), scope) {
            (Some(registry), None) => registry.invalidate(),
            (Some(registry), Some(id)) => {
                registry.scope(id.tenant(), id.env()).iter().for_each(|it| it.invalidate())
            }
            (None, _) => {}
        }
    }
}
