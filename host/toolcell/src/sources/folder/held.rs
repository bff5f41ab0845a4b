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
use crate::offer::{log_diagnostic, overrides};

/// How long the compiler may hold up the other changes, revocations among them.
const PATIENCE: Duration = Duration::from_secs(1);
/// How often a reload that waits starts over, when a later one took its place.
const ATTEMPTS: usize = 3;

#[derive(Default)]
pub(super) struct Held {
    tree: Mutex<Option<Arc<Tree>>>,
    fingerprint: Mutex<Option<Fingerprint>>,
    /// Counts the reads. Whoever holds it may publish.
    round: tokio::sync::Mutex<u64>,
}

impl Held {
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
        let is_behind = || self.0.held.tree().is_some_and(|tree| tree.is_behind(&part, scope));
        if self.0.is_watched && is_behind() {
            let round = self.0.held.round.lock().await;
            // Of many who ask at once, only the first reads the whole folder.
            if is_behind() {
                self.refresh_with(round, Some(&part)).await?;
            }
        }
        Ok(())
    }

    /// Of the folder as it was last read, by whoever's wish.
    pub fn live_fingerprint(&self) -> Option<Fingerprint> {
        *self.0.held.fingerprint.lock()
    }

    /// Publishes the folder as it is now. A component that is slow to compile keeps its old code, and follows
    /// in the task that is returned. That gives false if a later read took its place.
    pub async fn refresh(&self) -> Result<JoinHandle<bool>, BoxError> {
        self.refresh_with(self.0.held.round.lock().await, None).await
    }

    /// `known` stands in for loads that queue behind slow ones.
    async fn refresh_with(
        &self,
        mut round: MutexGuard<'_, u64>,
        known: Option<&Tree>,
    ) -> Result<JoinHandle<bool>, BoxError> {
        *round += 1;
        let (old, (mut tree, fingerprint)) =
            (self.0.held.tree(), self.scan_noting(self.0.focus.scope.as_ref(), Fingerprint::of).await?);
        let mut has_failed = tree.keep_unread_from(old.as_deref());
        let wanted = tree.wanted();
        let earlier = old.as_deref().into_iter().chain(known).flat_map(|tree| &tree.outcomes);
        tree.outcomes
            .extend(earlier.filter(|(key, _)| wanted.contains_key(key)).map(|(a, b)| (a.clone(), b.clone())));

        // Until a first tree is held, each scope reads the folder for itself, and none waits on this.
        let patience = Instant::now() + if old.is_some() { PATIENCE } else { crate::offer::LOAD_TIMEOUT };
        let mut loads = self.load(wanted);
        let is_complete = loop {
            match timeout_at(patience, loads.next()).await {
                Ok(Some((key, outcome))) => drop(tree.outcomes.insert(key, outcome)),
                ended => break ended.is_ok(),
            }
        };
        old.iter().filter(|_| !is_complete).for_each(|old| tree.await_new_components(old));
        has_failed |= tree.outcomes.values().any(LastGood::is_transient);
        self.publish(tree);
        // Without a fingerprint, the watcher soon reads the folder again.
        let before =
            std::mem::replace(&mut *self.0.held.fingerprint.lock(), (!has_failed).then_some(fingerprint));
        if has_failed && before.is_some() {
            tracing::warn!(
                "the machine failed to read some of {}, whose last good state stays in use",
                self.name()
            );
        }
        let (folder, round) = (self.clone(), *round);
        Ok(tokio::spawn(async move { is_complete || folder.follow(round, loads).await }))
    }

    /// The loads are never dropped, since a later read would have to begin their compilations again.
    async fn follow(&self, round: u64, loads: Loads) -> bool {
        let (mut batches, mut is_latest) = (loads.ready_chunks(1024), true);
        while let Some(outcomes) = batches.next().await {
            let latest = self.0.held.round.lock().await;
            is_latest = *latest == round;
            if let Some(mut tree) = self.0.held.tree().filter(|_| is_latest).map(Arc::unwrap_or_clone) {
                tree.outcomes.extend(outcomes);
                self.publish(tree);
            }
        }
        is_latest
    }

    fn publish(&self, tree: Tree) {
        let old = self.0.held.tree();
        if old.as_deref() == Some(&tree) {
            return;
        }
        let ((plugins, levels), tree) = (tree.changes_since(old.as_deref()), Arc::new(tree));
        // Before the swap, or it could end a session that has just begun on the new code.
        if let Some(old) = &old {
            overrides::retire(&self.0.base.sandbox, &plugins, |keys| old.winner(keys).min(tree.winner(keys)));
        }
        *self.0.held.tree.lock() = Some(tree.clone());
        self.0.base.invalidate(None);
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
        spawn_blocking(move || folder.log_faults(&tree, &levels));
    }

    fn log_faults(&self, tree: &Tree, levels: &BTreeSet<Level>) {
        let mut faults = BTreeSet::from_iter(tree.strays.iter().cloned());
        for scope in levels.iter().filter_map(|level| self.scope_of(tree, level)) {
            match self.listing(tree, &scope) {
                Ok(listing) => faults.extend(listing.diagnostics().iter().cloned()),
                Err(error) => drop(faults.insert(Diagnostic::error(self.name(), error))),
            }
        }
        faults.iter().for_each(log_diagnostic);
    }
}
