//! The plugin folder as a source of tools.
//!
//! A scope's tools follow from a [`Tree`]. A folder that is not watched reads one for each catalog. One that
//! is watched holds the tree of its last reload, so that no call waits for the disk or the compiler.

mod cache;
mod enabled;
mod first;
mod granted;
mod held;
mod layout;
mod loads;
mod plan;
#[cfg_attr(not(feature = "upstream"), allow(dead_code, reason = "only an upstream connects to them"))]
pub(crate) mod servers;
mod stamp;
mod tree;
mod unread;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use tokio::task::spawn_blocking;
use toolcell_catalog::internal::{DiagnosticExt, TenantSemaphores};
use toolcell_catalog::{BoxError, Diagnostic, DiagnosticKind, Listing, ScopeId, ToolSource};
use toolcell_sandbox::PluginLocation;

use self::cache::FileCache;
pub use self::granted::{Granted, check_sidecar};
use self::held::Held;
use self::layout::{File, Layout, Unreadable};
use self::plan::Plan;
use self::servers::Servers;
pub(crate) use self::stamp::Fingerprint;
use self::tree::{Tree, error_kind};
use crate::offer::context::Base;
use crate::offer::last_good::still_compiling;
use crate::offer::levels::Level;
use crate::offer::merge::MergedSettings;
use crate::offer::{LOAD_TIMEOUT, Offer};

const LAST_GOOD_STAYS: &str = "Its last good version stays in use.";

#[derive(Clone)]
pub(crate) struct Folder(Arc<Shared>);

struct Shared {
    root: PathBuf,
    name: String,
    focus: Focus,
    is_watched: bool,
    base: Arc<Base>,
    cache: FileCache,
    /// For small files, and for large ones.
    loading: [TenantSemaphores; 2],
    held: Held,
}

/// What a process that serves less than everything need not load.
#[derive(Clone, Default)]
pub(crate) struct Focus {
    pub scope: Option<ScopeId>,
    pub plugin: Option<String>,
}

impl Folder {
    pub fn new(root: &Path, focus: Focus, is_watched: bool, base: Arc<Base>) -> Self {
        let name = root.display().to_string();
        // The host may change its working directory later.
        let root = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        Self(Arc::new(Shared {
            root,
            name,
            focus,
            is_watched,
            base,
            cache: FileCache::default(),
            loading: Default::default(),
            held: Held::default(),
        }))
    }

    /// A scope for each level, and the folders that no scope can reach.
    pub async fn scopes(&self) -> Result<(Vec<ScopeId>, Vec<Diagnostic>), BoxError> {
        let tree = self.small_files(self.0.focus.scope.as_ref()).await?;
        let scopes = tree.all_levels().filter_map(|level| self.scope_of(&tree, level));
        Ok((scopes.collect(), tree.strays.clone()))
    }

    #[cfg_attr(not(feature = "upstream"), expect(dead_code, reason = "only an upstream connects to them"))]
    pub async fn servers(&self, scope: &ScopeId) -> Result<Servers, BoxError> {
        let tree = self.small_files(Some(scope)).await?;
        // The folder's own listing tells of a level that cannot be read.
        let levels = tree.view(scope).unwrap_or_default();
        let focus = self.0.focus.plugin.as_deref();
        let are_needless = focus.is_some() && Plan::make(&tree, scope, focus).is_narrowed;
        Ok(if are_needless { Servers::default() } else { Servers::of(&levels, scope) })
    }

    pub async fn fingerprint(&self) -> Option<Fingerprint> {
        let Shared { root, focus, .. } = &*self.0;
        let (root, scope) = (root.clone(), focus.scope.clone());
        spawn_blocking(move || Fingerprint::of(&Layout::scan(&root, scope.as_ref()))).await.ok()
    }

    fn scope_of(&self, tree: &Tree, level: &Level) -> Option<ScopeId> {
        self.0.focus.scope.clone().or_else(|| tree.scope_of(level))
    }

    async fn small_files(&self, scope: Option<&ScopeId>) -> Result<Arc<Tree>, BoxError> {
        match self.0.held.tree() {
            Some(tree) => Ok(tree),
            None => Ok(Arc::new(self.scan(scope).await?)),
        }
    }

    /// Reads the levels that `scope` sees, or else all.
    async fn scan(&self, scope: Option<&ScopeId>) -> Result<Tree, BoxError> {
        Ok(self.scan_noting(scope, |_| ()).await?.0)
    }

    /// Also gives what `note` makes of the very files that the tree was read from.
    async fn scan_noting<T: Send + 'static>(
        &self,
        scope: Option<&ScopeId>,
        note: fn(&Layout) -> T,
    ) -> Result<(Tree, T), BoxError> {
        let (shared, scope) = (self.0.clone(), scope.cloned());
        let scanning = spawn_blocking(move || {
            let layout = Layout::scan(&shared.root, scope.as_ref());
            shared.cache.forget_what_is_gone(&layout, scope.as_ref());
            let (noted, links) = (note(&layout), scope.is_none().then(|| layout.links(&shared.root).into()));
            (Tree::read(layout, links, &shared.cache), noted)
        });
        Ok(scanning.await?)
    }

    /// Reads what one scope sees, and loads its components.
    async fn read(&self, scope: &ScopeId) -> Result<Tree, BoxError> {
        let mut tree = self.scan(Some(scope)).await?;
        let files = Plan::make(&tree, scope, self.0.focus.plugin.as_deref()).files();
        tree.outcomes = self.load(files).collect().await;
        Ok(tree)
    }

    /// Where the folder's symbolic links lead. Blocks on the file system, unless the folder is watched.
    pub fn links(&self) -> Arc<[toolcell_catalog::internal::ResolvedPath]> {
        let held = self.0.held.tree().and_then(|tree| tree.links.clone());
        held.unwrap_or_else(|| Layout::scan(&self.0.root, None).links(&self.0.root).into())
    }

    /// Blocks on the file system where a plugin is granted folders.
    fn listing(&self, tree: &Tree, scope: &ScopeId) -> Result<Listing, BoxError> {
        let Plan { plugins, mut enabled, mut listing, .. } =
            Plan::make(tree, scope, self.0.focus.plugin.as_deref());
        match tree.view(scope) {
            Err(Unreadable { origin, why, is_transient: true }) => {
                let origin = if origin.is_empty() { self.name() } else { origin };
                listing.report(Diagnostic::new(DiagnosticKind::MachineError, origin, why));
            }
            Err(Unreadable { origin, why, .. }) if origin.is_empty() => return Err(why.as_str().into()),
            Err(Unreadable { origin, why, .. }) => listing.report(Diagnostic::error(origin, why).of_outage()),
            Ok(_) => {}
        }
        let links = match &tree.links {
            Some(links) => links.clone(),
            None if plugins.iter().any(|it| !it.merged.settings.dirs.is_empty()) => self.links(),
            None => Arc::default(),
        };
        // Tenants read these paths too, so they start at the folder's own name.
        let folder = self.0.root.file_name().unwrap_or_default().to_string_lossy();
        for plugin in &plugins {
            let File { origin, stem: name, .. } = plugin.file;
            let MergedSettings { settings, secrets, detector_limits, .. } = &plugin.merged;
            let outcome = tree.outcomes.get(&plugin.key);
            // A plugin that calls others could miss one.
            let Some(outcome) = outcome.filter(|_| !tree.is_early || settings.calls.is_empty()) else {
                listing.report(still_compiling(origin, name, tree.is_early));
                enabled.excuse(name);
                continue;
            };
            if let Some(error) = outcome.error(LAST_GOOD_STAYS) {
                listing
                    .report(Diagnostic::new(error_kind(outcome.is_transient()), origin, error).about(name));
            }
            let site = PluginLocation {
                component: format!("{folder}/{origin}"),
                settings: format!("{folder}/{}", plugin.sidecar),
            };
            let is_offered = outcome.component.as_ref().is_some_and(|component| {
                let protected = self.0.base.protected_from(scope, &links);
                let detector_limits = *detector_limits;
                let offer =
                    Offer { origin, site, name, component, settings, protected, secrets, detector_limits };
                offer.add_to(&mut listing, |tool| enabled.offers(plugin.key.level.depth(), tool))
            });
            if !is_offered {
                enabled.excuse(name);
            }
        }
        enabled.missing().for_each(|warning| listing.report(warning));
        Ok(listing)
    }
}

#[async_trait]
impl ToolSource for Folder {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let tree = match self.0.held.tree() {
            Some(tree) => tree,
            None if self.0.is_watched => Arc::new(self.read_early(scope).await?),
            None => Arc::new(self.read(scope).await?),
        };
        let (folder, scope) = (self.clone(), scope.clone());
        spawn_blocking(move || folder.listing(&tree, &scope)).await?
    }

    fn name(&self) -> &str {
        &self.0.name
    }

    fn timeout(&self) -> Duration {
        LOAD_TIMEOUT
    }
}
