use std::fmt;
use std::sync::Arc;

use toolcell_catalog::{Arguments, CallOptions, Output, Registry, Result, Scope, ScopeId, ToolId};
use toolcell_sandbox::{Sandbox, Stats};

use crate::folder::Folder;
use crate::{Report, RuntimeBuilder};

/// The plugins, the sandbox and every scope's catalog. Make one for a process; cloning it is cheap.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) registry: Registry,
    pub(crate) sandbox: Sandbox,
    pub(crate) folders: Arc<[Folder]>,
}

impl Runtime {
    /// Starts with no tools, the default limits and the user's compile cache.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::new()
    }

    /// A handle on one tenant's environment. Fails on a bad id.
    pub fn scope(&self, tenant: impl AsRef<str>, env: impl AsRef<str>) -> Result<Scope> {
        self.registry.scope(tenant, env)
    }

    /// [`Scope::call_with`] for a host that holds ids instead of a handle.
    pub async fn call(
        &self,
        scope: &ScopeId,
        tool: &ToolId,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        let scope = self.scope(scope.tenant(), scope.env())?;
        scope.call_with(tool.plugin(), tool.operation(), arguments, options).await
    }

    /// Has every scope ask its sources again when its catalog is next needed. Only changed content is
    /// compiled, and calls in flight finish on the code that they started with.
    pub fn invalidate(&self) {
        self.registry.invalidate();
    }

    /// Loads everything anew, and reports `scope`'s tools with what is wrong in it or in any tenant's
    /// folder. The report is for the operator, since it spans tenants.
    pub async fn check(&self, scope: &Scope) -> Report {
        self.invalidate();
        let mut report = Report::of(&scope.catalog().await);
        for folder in self.folders.iter() {
            let (scopes, diagnostics) = folder.scopes().await;
            report.add(&diagnostics);
            for other in scopes.iter().filter_map(|id| self.scope(id.tenant(), id.env()).ok()) {
                report.add(other.catalog().await.diagnostics());
            }
        }
        report
    }

    /// What the sandbox holds and has done.
    pub fn stats(&self) -> Stats {
        self.sandbox.stats()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("sources", &self.registry).field("stats", &self.stats()).finish()
    }
}
