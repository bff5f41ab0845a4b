//! What all sources of one runtime share.

use std::path::PathBuf;
use std::sync::OnceLock;

use toolcell_catalog::{Registry, ScopeId, WeakRegistry};
use toolcell_sandbox::Sandbox;

use crate::Signers;

pub(crate) struct Base {
    pub sandbox: Sandbox,
    /// What no plugin may be able to write.
    pub protected: Vec<PathBuf>,
    /// None if a folder's plugins need no signature.
    pub signers: Option<Signers>,
    /// Weak, since the registry owns the sources.
    pub registry: OnceLock<WeakRegistry>,
}

impl Base {
    pub fn registry(&self) -> Option<Registry> {
        self.registry.get()?.upgrade()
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
