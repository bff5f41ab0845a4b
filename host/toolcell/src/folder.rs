//! The plugin folder as a source of tools.

mod enabled;
mod last_good;
mod layout;
mod plan;
mod read;
mod settings;
mod sidecar;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use tokio::task::spawn_blocking;
use toolcell_catalog::{BoxError, Diagnostic, Listing, ScopeId, ToolSource};
use toolcell_sandbox::Sandbox;

use self::last_good::LastGood;
use self::plan::Plan;
use crate::offer::{LOAD_TIMEOUT, Offer};

/// Bounds the bytes that wait in memory for the compiler.
const LOADS_AT_ONCE: usize = 8;

#[derive(Clone)]
pub(crate) struct Folder(Arc<Shared>);

struct Shared {
    root: PathBuf,
    name: String,
    focus: Option<String>,
    sandbox: Sandbox,
    last_good: LastGood,
}

impl Folder {
    pub fn new(root: PathBuf, focus: Option<String>, sandbox: Sandbox) -> Self {
        let name = root.display().to_string();
        // The host may change its working directory later.
        let root = std::path::absolute(&root).unwrap_or(root);
        Self(Arc::new(Shared { root, name, focus, sandbox, last_good: LastGood::default() }))
    }

    /// A scope for each folder of the layout, and the folders that no scope can reach.
    pub async fn scopes(&self) -> (Vec<ScopeId>, Vec<Diagnostic>) {
        let root = self.0.root.clone();
        let found = spawn_blocking(move || layout::scopes(&root)).await;
        found.unwrap_or_else(|error| (Vec::new(), vec![Diagnostic::error(self.name(), error)]))
    }
}

#[async_trait]
impl ToolSource for Folder {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let (shared, scope) = (self.0.clone(), scope.clone());
        let planning = move || Plan::make(&shared.root, &scope, shared.focus.as_deref(), &shared.last_good);
        let Plan { plugins, mut enabled, mut listing } = spawn_blocking(planning).await??;

        // Not in order, so that a slow plugin holds up only its own place among the loads.
        let loads = plugins.into_iter().map(|plugin| async move {
            let outcome = plugin.slot.load(&plugin.file, &self.0.sandbox).await;
            (plugin, outcome)
        });
        let mut loaded: Vec<_> = stream::iter(loads).buffer_unordered(LOADS_AT_ONCE).collect().await;
        loaded.sort_by(|(a, _), (b, _)| (a.depth, &a.file.stem).cmp(&(b.depth, &b.file.stem)));

        for (plugin, (component, fault)) in &loaded {
            let (origin, name) = (&plugin.file.origin, &plugin.file.stem);
            if let Some(fault) = fault {
                listing.report(Diagnostic::error(origin, fault).about(name));
            }
            match component {
                Some(component) => Offer { origin, name, component, settings: &plugin.settings }
                    .add_to(&mut listing, |tool| enabled.offers(plugin.depth, tool)),
                None => enabled.excuse(name),
            }
        }
        enabled.missing().for_each(|warning| listing.report(warning));
        Ok(listing)
    }

    fn name(&self) -> &str {
        &self.0.name
    }

    fn timeout(&self) -> Duration {
        LOAD_TIMEOUT
    }
}
