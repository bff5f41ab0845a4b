//! What all sources of one runtime share.

use std::path::PathBuf;
use std::sync::OnceLock;

use toolcell_catalog::internal::{ResolvedPath, WeakRegistry};
use toolcell_catalog::{Registry, ScopeId};

use crate::config::signatures::Signers;
use crate::config::upload_policy::UploadPolicy;
use crate::offer::handles::SandboxHandle;
use crate::offer::overlap::Protected;

pub(crate) struct SourceContext {
    pub sandbox: SandboxHandle,
    /// The paths that no plugin may be able to read or write.
    pub protected: Vec<PathBuf>,
    /// The protected paths that are plugin folders.
    pub plugin_folders: Vec<PathBuf>,
    /// The trusted keys, or `None` if plugins need no signature.
    pub signers: Option<Signers>,
    /// What tenants' own uploads may be granted, or `None` if they may upload nothing.
    pub uploads: Option<UploadPolicy>,
    #[cfg(feature = "upstream")]
    pub stored_secrets: Option<std::sync::Arc<dyn toolcell_catalog::internal::SecretStore>>,
    /// The registry owns the sources, so this reference is weak.
    pub registry: OnceLock<WeakRegistry>,
}

impl SourceContext {
    pub fn registry(&self) -> Option<Registry> {
        self.registry.get()?.upgrade()
    }

    pub fn protected_from<'a>(&'a self, scope: &'a ScopeId, links: &'a [ResolvedPath]) -> Protected<'a> {
        Protected { scope, paths: &self.protected, plugin_folders: &self.plugin_folders, links }
    }

    /// Invalidates the catalog of one scope, or else of all.
    pub fn invalidate(&self, scope: Option<&ScopeId>) {
        let Some(registry) = self.registry() else { return };
        let Some(id) = scope else { return registry.invalidate() };
        if let Ok(scope) = registry.scope(id.tenant(), id.env()) {
            scope.invalidate();
        }
    }
}
