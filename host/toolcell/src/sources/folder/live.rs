//! Reloading: reads the folder, compiles what changed, and swaps the tree that catalogs are built from.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::MutexGuard;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout_at};
use toolcell_catalog::internal::ListingExt;
use toolcell_catalog::{BoxError, Diagnostic, ScopeId, ToolSource};

use super::loads::Loads;
use super::tree::Tree;
use super::{Fingerprint, Folder};
use crate::offer::last_good::LastGood;
use crate::offer::levels::Level;
use crate::offer::{LOAD_TIMEOUT, log_diagnostic, overrides};

/// How long compiling may delay a reload's other changes, such as revoked grants.
const MAX_COMPILE_DELAY: Duration = Duration::from_secs(1);
/// How many times an explicit reload is tried, when later reads keep superseding it.
const ATTEMPTS: usize = 3;

#[derive(Default)]
pub(super) struct LiveTree {
    tree: Mutex<Option<Arc<Tree>>>,
    fingerprint: Mutex<Option<Fingerprint>>,
    /// Counts the reads of the folder. Only the holder of this lock may publish a tree.
    round: tokio::sync::Mutex<u64>,
}

impl LiveTree {
    pub fn tree(&self) -> Option<Arc<Tree>> {
        self.tree.lock().clone()
    }
}

impl Folder {
    /// Returns once all that has changed is compiled and, if the folder is watched, live.
    pub async fn reload(&self) -> Result<(), BoxError> {
        if !self.0.is_watched {
            return self.compile().await;
        }
        for _ in 0..ATTEMPTS {
            if self.refresh().await?.await? {
                return Ok(());
            }
        }
        Err("it kept changing while it was compiled, so not all of it is live yet. Reload again.".into())
    }

    /// Loads every component, and publishes nothing.
    pub async fn compile(&self) -> Result<(), BoxError> {
        let tree = self.scan(self.0.focus.scope.as_ref()).await?;
        self.load(tree.wanted()).count().await;
        Ok(())
    }

    /// Like [`reload`](Self::reload), but it waits for one scope's components alone.
    pub async fn reload_for(&self, scope: &ScopeId) -> Result<(), BoxError> {
        let part = self.read(scope).await?;
        // Scopes share the root, so a tree is only ever swapped whole.
        let is_behind = || self.0.live.tree().is_some_and(|tree| tree.is_behind(&part, scope));
        if self.0.is_watched && is_behind() {
            let round = self.0.live.round.lock().await;
            // When many scopes reload at once, only the first reads the whole folder.
            if is_behind() {
                self.refresh_with(round, Some(&part)).await?;
            }
        }
        Ok(())
    }

    /// The folder's fingerprint at the last reload, whoever started it.
    pub fn live_fingerprint(&self) -> Option<Fingerprint> {
        *self.0.live.fingerprint.lock()
    }

    /// Publishes the folder as it is now. A component that is slow to compile keeps its old code until the returned
    /// task publishes the new. That task returns false if a later read superseded this one.
    pub async fn refresh(&self) -> Result<JoinHandle<bool>, BoxError> {
        self.refresh_with(self.0.live.round.lock().await, None).await
    }

    /// `known` has outcomes that are already loaded, for files whose loads could queue behind slow ones.
    async fn refresh_with(
        &self,
        mut round: MutexGuard<'_, u64>,
        known: Option<&Tree>,
    ) -> Result<JoinHandle<bool>, BoxError> {
        *round += 1;
        let old = self.0.live.tree();
        let (mut tree, fingerprint) = self.scan_noting(self.0.focus.scope.as_ref(), Fingerprint::of).await?;
        let mut has_failed = tree.restore_unreadable_from(old.as_deref());
        let wanted = tree.wanted();
        let earlier = old.as_deref().into_iter().chain(known).flat_map(|tree| &tree.outcomes);
        tree.outcomes
            .extend(earlier.filter(|(key, _)| wanted.contains_key(key)).map(|(a, b)| (a.clone(), b.clone())));

        // Until a first tree is live, each scope reads the folder for itself, so no scope waits for this load.
        let deadline = Instant::now() + if old.is_some() { MAX_COMPILE_DELAY } else { LOAD_TIMEOUT };
        let mut loads = self.load(wanted);
        let is_complete = loop {
            match timeout_at(deadline, loads.next()).await {
                Ok(Some((key, outcome))) => drop(tree.outcomes.insert(key, outcome)),
                ended => break ended.is_ok(),
            }
        };
        if !is_complete && let Some(old) = &old {
            tree.await_new_components(old);
        }
        has_failed |= tree.outcomes.values().any(LastGood::is_transient);
        self.publish(tree);
        // Without a fingerprint, the watcher soon reads the folder again.
        let before =
            std::mem::replace(&mut *self.0.live.fingerprint.lock(), (!has_failed).then_some(fingerprint));
        if has_failed && before.is_some() {
            tracing::warn!(
                "the machine failed to read some of {}, whose last good state stays in use",
                self.name()
            );
        }
        let folder = self.clone();
        let round = *round;
        Ok(tokio::spawn(async move { is_complete || folder.follow(round, loads).await }))
    }

    /// Publishes the remaining loads as they end. None is dropped, since a later read would have to compile it again.
    async fn follow(&self, round: u64, loads: Loads) -> bool {
        let mut batches = loads.ready_chunks(1024);
        let mut is_latest = true;
        while let Some(outcomes) = batches.next().await {
            let latest = self.0.live.round.lock().await;
            is_latest = *latest == round;
            if let Some(mut tree) = self.0.live.tree().filter(|_| is_latest).map(Arc::unwrap_or_clone) {
                tree.outcomes.extend(outcomes);
                self.publish(tree);
            }
        }
        is_latest
    }

    fn publish(&self, tree: Tree) {
        let old = self.0.live.tree();
        if old.as_deref() == Some(&tree) {
            return;
        }
        let (plugins, levels) = tree.changes_since(old.as_deref());
        let tree = Arc::new(tree);
        // Retiring comes before the swap, or it could end a session that has just begun on the new code.
        if let Some(old) = &old {
            overrides::retire(&self.0.context.sandbox, &plugins, |keys| {
                old.winner(keys).min(tree.winner(keys))
            });
        }
        *self.0.live.tree.lock() = Some(tree.clone());
        self.0.context.invalidate(None);
        if old.is_some() {
            let changed =
                plugins.iter().map(|it| Vec::from_iter(it.level.ids().chain([&*it.name])).join("/"));
            tracing::info!(
                changed = changed.take(20).collect::<Vec<_>>().join(" "),
                "reloaded {}",
                self.name()
            );
        }
        let folder = self.clone();
        spawn_blocking(move || folder.log_diagnostics(&tree, &levels));
    }

    fn log_diagnostics(&self, tree: &Tree, levels: &BTreeSet<Level>) {
        let mut errors = BTreeSet::from_iter(tree.misplaced.iter().cloned());
        for scope in levels.iter().filter_map(|level| self.scope_of(tree, level)) {
            match self.listing(tree, &scope) {
                Ok(listing) => errors.extend(listing.diagnostics().iter().cloned()),
                Err(error) => drop(errors.insert(Diagnostic::error(self.name(), error))),
            }
        }
        errors.iter().for_each(log_diagnostic);
    }
}
