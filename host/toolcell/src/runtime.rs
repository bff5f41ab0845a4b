//! Builds a runtime from its sources, reloads it, and gives the host its handle on plugins and scopes.

pub(crate) mod builder;
mod builtins;
mod reload;
pub(crate) mod report;
mod watch;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use easy_ext::ext;
use toolcell_catalog::internal::{Erasure, RegistryExt};
use toolcell_catalog::{
    Arguments, CallOptions, Output, Registry, Result, Scope, ScopeId, StreamStats, ToolId,
};
use toolcell_sandbox::Stats;

use crate::runtime::builder::RuntimeBuilder;
use crate::runtime::reload::{Reloader, run_to_completion};
use crate::runtime::report::Report;
use crate::sources::stored::Stored;

/// The plugins, the sandbox and every scope's catalog. Make one for a process; cloning it is cheap.
#[derive(Clone)]
pub struct Runtime {
    registry: Registry,
    reloader: Arc<Reloader>,
    #[cfg(feature = "workspace")]
    open_workspaces: toolcell_workspace::OpenWorkspaces,
}

impl Runtime {
    /// Returns a builder with no tools, the default limits and the user's compile cache.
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

    /// Has every scope ask its sources again when its catalog is next needed, and wait for the answer.
    /// A watched folder answers from its last reload.
    pub fn invalidate(&self) {
        self.registry.invalidate();
    }

    /// Reloads everything, and returns once the new catalogs are live. Only changed content is compiled,
    /// calls go on meanwhile, and those in flight finish on the code that they started with.
    ///
    /// The report has `scope`'s tools, and what is wrong in it or in any tenant's folder. It is for the
    /// operator, since it spans tenants.
    pub async fn reload(&self, scope: &Scope) -> Report {
        run_to_completion(self.reloader.clone().everything(scope.clone())).await
    }

    /// [`reload`](Self::reload) for one scope, with a report that shows nothing of another's.
    pub async fn reload_scope(&self, scope: &Scope) -> Report {
        run_to_completion(self.reloader.clone().one_scope(scope.clone(), None)).await
    }

    /// Whether the watched folders and stored plugins have ended their first load.
    pub fn is_ready(&self) -> bool {
        self.reloader.loading.load(SeqCst) == 0 && self.stored().is_none_or(Stored::is_ready)
    }

    /// Ends the upstream MCP servers that the runtime started. Dropping it does so too, but does not wait.
    /// Plans in progress end too: their commands are killed, and atomic ones undone.
    pub async fn shut_down(&self) {
        #[cfg(feature = "workspace")]
        self.open_workspaces.shut_down().await;
        #[cfg(feature = "upstream")]
        if let Some(upstreams) = &self.reloader.upstreams {
            upstreams.shut_down().await;
        }
    }

    /// What all guard streams have done.
    pub fn stream_stats(&self) -> StreamStats {
        self.registry.stream_stats()
    }

    /// What the sandbox holds and has done.
    pub fn stats(&self) -> Stats {
        self.reloader.context.sandbox.stats()
    }
}

/// Methods of [`Runtime`] for Toolcell's own crates.
#[ext(RuntimeExt)]
pub impl Runtime {
    /// Whether the tenant, or any of its users, has been erased since this time.
    fn has_erased_since(&self, tenant: &toolcell_catalog::TenantId, time: std::time::Instant) -> bool {
        self.registry.has_erased_since(tenant, time)
    }

    /// Drops all that this process holds for an erased tenant or user: instances, sessions and upstream servers.
    async fn erase(&self, erasure: Erasure) {
        self.registry.forget(erasure);
        self.reloader.context.sandbox.erase(erasure);
        #[cfg(feature = "upstream")]
        if let Some(upstreams) = &self.reloader.upstreams {
            upstreams.erase(erasure).await;
        }
    }

    /// The ids of each level that has a folder or stored plugins: none, a tenant, or a tenant and an environment.
    async fn levels(&self) -> std::collections::BTreeSet<Vec<String>> {
        let mut levels = Vec::from_iter(self.stored().into_iter().flat_map(Stored::levels));
        for folder in &self.reloader.folders {
            levels.extend(folder.levels().await);
        }
        levels.iter().map(|level| level.ids().map(str::to_owned).collect()).collect()
    }

    /// The stored plugins, if the runtime was built with a store.
    fn stored(&self) -> Option<&Stored> {
        self.reloader.stored.as_ref()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("sources", &self.registry).field("stats", &self.stats()).finish()
    }
}
