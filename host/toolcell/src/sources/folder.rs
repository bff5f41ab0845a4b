//! The plugin folder as a source of tools.
//!
//! A scope's tools follow from a [`Tree`]. An unwatched folder reads a tree for each catalog. A watched folder keeps
//! the tree of its last reload, so that no call waits for the disk or the compiler.

mod cache;
mod early;
mod enabled;
mod granted;
mod ignored;
mod layout;
mod live;
mod loads;
mod selection;
#[cfg_attr(not(feature = "upstream"), allow(dead_code, reason = "only an upstream connects to them"))]
pub(crate) mod servers;
mod stamp;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use tokio::task::spawn_blocking;
use toolcell_catalog::internal::{DiagnosticExt, ListingExt, Pins, ResolvedPath, TenantSemaphores};
use toolcell_catalog::{BoxError, Diagnostic, DiagnosticKind, Listing, ScopeId, ToolSource};
use toolcell_sandbox::PluginLocation;

use self::cache::FileCache;
pub use self::granted::{Granted, check_sidecar};
use self::layout::{FoundFile, Layout, Unreadable};
use self::live::LiveTree;
use self::selection::Selection;
use self::servers::Servers;
pub(crate) use self::stamp::Fingerprint;
use self::tree::{Tree, error_kind};
use crate::offer::context::SourceContext;
use crate::offer::last_good::still_compiling;
use crate::offer::levels::Level;
use crate::offer::merge::MergedSettings;
use crate::offer::{LOAD_TIMEOUT, LoadedPlugin};

const LAST_GOOD_STAYS: &str = "Its last good version stays in use.";

#[derive(Clone)]
pub(crate) struct Folder(Arc<FolderState>);

struct FolderState {
    root: PathBuf,
    name: String,
    focus: LoadFilter,
    is_watched: bool,
    context: Arc<SourceContext>,
    cache: FileCache,
    /// Makes each tenant compile one file at a time: one set for small files, and one for large ones.
    loading: [TenantSemaphores; 2],
    live: LiveTree,
}

/// The only scope, and the only plugin, that a process needs. The others are not loaded.
#[derive(Clone, Default)]
pub(crate) struct LoadFilter {
    pub scope: Option<ScopeId>,
    pub plugin: Option<String>,
}

impl Folder {
    pub fn new(root: &Path, focus: LoadFilter, is_watched: bool, context: Arc<SourceContext>) -> Self {
        let name = root.display().to_string();
        // The host may change its working directory later.
        let root = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        let root = without_parent_steps(&root).unwrap_or(root);
        Self(Arc::new(FolderState {
            root,
            name,
            focus,
            is_watched,
            context,
            cache: FileCache::default(),
            loading: Default::default(),
            live: LiveTree::default(),
        }))
    }

    /// Returns a scope for each level, and diagnostics for the entries under `tenants` that belong to no scope.
    pub async fn scopes(&self) -> Result<(Vec<ScopeId>, Vec<Diagnostic>), BoxError> {
        let tree = self.small_files(self.0.focus.scope.as_ref()).await?;
        let scopes = tree.levels().filter_map(|level| self.scope_of(&tree, level));
        Ok((scopes.collect(), tree.misplaced.clone()))
    }

    /// Returns the levels that have a folder.
    pub async fn levels(&self) -> Vec<Level> {
        self.small_files(None).await.map(|tree| tree.levels().cloned().collect()).unwrap_or_default()
    }

    #[cfg_attr(not(feature = "upstream"), expect(dead_code, reason = "only an upstream connects to them"))]
    pub async fn servers(&self, scope: &ScopeId) -> Result<Servers, BoxError> {
        let tree = self.small_files(Some(scope)).await?;
        // A level that cannot be read is reported by the folder's own listing.
        let levels = tree.view(scope).unwrap_or_default();
        let focus = self.0.focus.plugin.as_deref();
        let are_needless = focus.is_some() && Selection::make(&tree, scope, focus).is_narrowed;
        Ok(if are_needless { Servers::default() } else { Servers::of(&levels, scope) })
    }

    pub async fn fingerprint(&self) -> Option<Fingerprint> {
        let FolderState { root, focus, .. } = &*self.0;
        let (root, scope) = (root.clone(), focus.scope.clone());
        spawn_blocking(move || Fingerprint::of(&Layout::scan(&root, scope.as_ref()))).await.ok()
    }

    fn scope_of(&self, tree: &Tree, level: &Level) -> Option<ScopeId> {
        self.0.focus.scope.clone().or_else(|| tree.scope_of(level))
    }

    async fn small_files(&self, scope: Option<&ScopeId>) -> Result<Arc<Tree>, BoxError> {
        match self.0.live.tree() {
            Some(tree) => Ok(tree),
            None => Ok(Arc::new(self.scan(scope).await?)),
        }
    }

    /// Reads the levels that `scope` sees, or else all.
    async fn scan(&self, scope: Option<&ScopeId>) -> Result<Tree, BoxError> {
        Ok(self.scan_noting(scope, |_| ()).await?.0)
    }

    /// Like `scan`, and also returns the result of `note` for the same layout that the tree was read from.
    async fn scan_noting<T: Send + 'static>(
        &self,
        scope: Option<&ScopeId>,
        note: fn(&Layout) -> T,
    ) -> Result<(Tree, T), BoxError> {
        let (state, scope) = (self.0.clone(), scope.cloned());
        let scanning = spawn_blocking(move || {
            let layout = Layout::scan(&state.root, scope.as_ref());
            state.cache.forget_what_is_gone(&layout, scope.as_ref());
            let noted = note(&layout);
            let links = scope.is_none().then(|| layout.links(&state.root).into());
            (Tree::read(layout, links, &state.cache), noted)
        });
        Ok(scanning.await?)
    }

    /// Reads what one scope sees, and loads its components.
    async fn read(&self, scope: &ScopeId) -> Result<Tree, BoxError> {
        let mut tree = self.scan(Some(scope)).await?;
        let files = Selection::make(&tree, scope, self.0.focus.plugin.as_deref()).files();
        tree.outcomes = self.load(files).collect().await;
        Ok(tree)
    }

    /// Where the folder's symbolic links lead. Blocks on the file system, unless the folder is watched.
    pub fn links(&self) -> Arc<[ResolvedPath]> {
        let live_links = self.0.live.tree().and_then(|tree| tree.links.clone());
        live_links.unwrap_or_else(|| Layout::scan(&self.0.root, None).links(&self.0.root).into())
    }

    /// Blocks on the file system where a plugin is granted folders.
    fn listing(&self, tree: &Tree, scope: &ScopeId) -> Result<Listing, BoxError> {
        let Selection { plugins, mut enabled, mut listing, .. } =
            Selection::make(tree, scope, self.0.focus.plugin.as_deref());
        // Pins hold for stored plugins too, so they outlast a root that has become unreadable.
        let last_pins =
            tree.view(scope).err().and_then(|_| self.0.cache.last_pins()).map(|(_, pins)| Ok(pins));
        match tree.view(scope) {
            Err(Unreadable { origin, why, is_transient: true }) => {
                let origin = if origin.is_empty() { self.name() } else { origin };
                listing.report(Diagnostic::new(DiagnosticKind::MachineError, origin, why));
            }
            Err(Unreadable { origin, why, .. }) if origin.is_empty() && last_pins.is_none() => {
                return Err(why.as_str().into());
            }
            Err(Unreadable { origin, why, .. }) => {
                let origin = if origin.is_empty() { self.name() } else { origin };
                listing.report(Diagnostic::error(origin, why).of_outage());
            }
            Ok(_) => {}
        }
        match tree.pins().or(last_pins.as_ref()) {
            Some(Ok(pins)) => listing.add_pins(pins.of_scope(scope)),
            Some(Err(error)) => {
                listing.report(error.clone());
                listing.add_pins(Pins::Unknown);
            }
            None => {}
        }
        let links = match &tree.links {
            Some(links) => links.clone(),
            None if plugins.iter().any(|it| !it.merged.settings.dirs.is_empty()) => self.links(),
            None => Arc::default(),
        };
        // Tenants see these paths in messages, so they start at the folder's own name.
        let folder = self.0.root.file_name().unwrap_or_default().to_string_lossy();
        for plugin in &plugins {
            let FoundFile { origin, stem: name, .. } = &**plugin.file;
            let MergedSettings { ref settings, ref secrets, detector_limits, .. } = plugin.merged;
            let outcome = tree.outcomes.get(&plugin.key);
            // While the first load runs, a plugin that calls others is held back, since one of those could be missing.
            let Some(outcome) = outcome.filter(|_| !tree.is_early || settings.calls.is_empty()) else {
                listing.report(still_compiling(origin, name, tree.is_early));
                enabled.assume_exists(name);
                continue;
            };
            if let Some(error) = outcome.error(LAST_GOOD_STAYS) {
                listing
                    .report(Diagnostic::new(error_kind(outcome.is_transient()), origin, error).about(name));
            }
            let location = PluginLocation {
                component: format!("{folder}/{origin}"),
                settings: format!("{folder}/{}", plugin.sidecar),
            };
            let mut is_offered = false;
            if let Some(component) = &outcome.component {
                let protected = self.0.context.protected_from(scope, &links);
                is_offered = LoadedPlugin {
                    origin,
                    location,
                    name,
                    component,
                    settings,
                    protected,
                    secrets,
                    detector_limits,
                }
                .add_to(&mut listing, |tool| enabled.offers(plugin.key.level.depth(), tool));
            }
            if !is_offered {
                enabled.assume_exists(name);
            }
        }
        enabled.missing().for_each(|warning| listing.report(warning));
        Ok(listing)
    }
}

#[async_trait]
impl ToolSource for Folder {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let tree = match self.0.live.tree() {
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

/// Resolves a path up to its last `..`, which a confined server could not follow. Later links stay, and may be swapped.
fn without_parent_steps(path: &Path) -> Option<PathBuf> {
    let start = path.ancestors().find(|it| it.ends_with(".."))?;
    Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?))
}
