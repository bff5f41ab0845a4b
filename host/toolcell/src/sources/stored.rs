//! The plugins of a database as a source of tools.
//!
//! A runtime that watches keeps an [`Index`] of all of them, with their code loaded. So no catalog waits for the
//! database, and they serve while it is down. Any other reads a scope's for each catalog.

mod index;
mod listing;
mod loading;
mod vetting;

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::task::spawn_blocking;
use toolcell_catalog::internal::{DatabaseVersion, DiagnosticExt, PluginLevel, PluginStore};
use toolcell_catalog::{BoxError, Diagnostic, Listing, Result, ScopeId, ToolSource};

use self::index::{FirstRead, Index};
use crate::offer::LOAD_TIMEOUT;
use crate::offer::context::Base;
use crate::offer::levels::{Level, PluginKey};
use crate::sources::folder::Folder;

const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// A runtime's view of the stored plugins.
#[derive(Clone)]
pub struct Stored(Arc<Shared>);

struct Shared {
    shelf: Box<dyn PluginStore>,
    base: Arc<Base>,
    /// No grant may reach where their links lead.
    folders: Vec<Folder>,
    focus: Option<ScopeId>,
    is_watched: bool,
    index: watch::Sender<Index>,
    /// How far the index is. Whoever holds it may read on.
    seen: Mutex<DatabaseVersion>,
    /// Bounds the components in memory that wait for the compiler: small ones, and large ones.
    fetching: [Semaphore; 2],
    is_ready: AtomicBool,
}

impl Stored {
    pub(crate) fn new(
        shelf: Box<dyn PluginStore>,
        base: Arc<Base>,
        folders: Vec<Folder>,
        focus: Option<ScopeId>,
        is_watched: bool,
    ) -> Self {
        let (index, seen) = Default::default();
        let (fetching, is_ready) = ([8, 2].map(Semaphore::new), (!is_watched).into());
        Self(Arc::new(Shared { shelf, base, folders, focus, is_watched, index, seen, fetching, is_ready }))
    }

    /// Returns once a change that has been stored is live here. If the database has gone since, it follows later.
    pub async fn take_up(&self, level: &PluginLevel, name: &str) {
        let key = PluginKey::new(&Level(level.clone()), name);
        let _ = self.read(self.0.focus.as_ref()).await;
        self.until(|index| !index.loading.contains(&key)).await;
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.0.is_ready.load(SeqCst)
    }

    /// Takes up all changes, and gives what is wrong at any level.
    pub(crate) async fn reload(&self) -> Vec<Diagnostic> {
        let read = self.read(self.0.focus.as_ref()).await;
        self.until(|index| index.loading.is_empty()).await;
        let mut errors = self.0.index.borrow().errors();
        if let Err(error) = read {
            errors.push(Diagnostic::error(self.name(), error));
        }
        errors
    }

    /// A scope for each level that has anything.
    pub(crate) fn scopes(&self) -> HashSet<ScopeId> {
        self.0.index.borrow().entries.keys().map(|key| key.level.0.example()).collect()
    }

    /// The task ends with the runtime.
    pub(crate) fn follow(&self) {
        tokio::spawn(follow(Arc::downgrade(&self.0), self.0.shelf.versions()));
    }

    async fn read(&self, scope: Option<&ScopeId>) -> Result<()> {
        let mut seen = self.0.seen.lock().await;
        let epoch = self.0.is_watched.then(|| self.0.shelf.versions().borrow().epoch);
        let after = if epoch == Some(seen.epoch) { seen.revision } else { 0 };
        let rows = self.0.shelf.plugin_rows(scope, after).await.inspect_err(|error| {
            self.0.index.send_if_modified(|index| index.note_failure(error));
        })?;
        *seen = DatabaseVersion {
            epoch: epoch.unwrap_or(0),
            revision: rows.last().map_or(after, |row| row.revision),
        };
        self.apply(rows, after == 0 && (self.0.is_watched || scope.is_none()));
        Ok(())
    }

    async fn become_ready(self) {
        self.until(|index| index.loading.is_empty()).await;
        self.0.is_ready.store(true, SeqCst);
    }

    async fn until(&self, holds: impl Fn(&Index) -> bool) {
        let _ = self.0.index.subscribe().wait_for(holds).await;
    }
}

async fn follow(shared: Weak<Shared>, mut versions: watch::Receiver<DatabaseVersion>) -> Option<()> {
    versions.wait_for(|it| it.epoch > 0).await.ok()?;
    let mut is_first = true;
    loop {
        versions.mark_unchanged();
        let stored = Stored(shared.upgrade()?);
        // The database has logged why it failed.
        if stored.read(stored.0.focus.as_ref()).await.is_err() {
            drop(stored);
            tokio::time::sleep(RETRY_PERIOD).await;
            continue;
        }
        if std::mem::take(&mut is_first) {
            tokio::spawn(stored.clone().become_ready());
        }
        drop(stored);
        versions.changed().await.ok()?;
    }
}

#[async_trait]
impl ToolSource for Stored {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let (is_watched, is_early) = (self.0.is_watched, !self.is_ready());
        if !is_watched {
            self.read(Some(scope)).await?;
        }
        if !is_watched || is_early {
            // As of a folder, a server's first catalogs wait for the small ones alone.
            self.until(|index| {
                !matches!(index.first_read, FirstRead::Pending) && !index.is_loading(scope, !is_watched)
            })
            .await;
        }
        let plugins = match &*self.0.index.borrow() {
            Index { first_read: FirstRead::Failed(error), .. } => {
                let mut listing = Listing::default();
                listing.report(Diagnostic::error(self.name(), error).of_outage());
                return Ok(listing);
            }
            index => index.around(scope),
        };
        if plugins.is_empty() {
            return Ok(Listing::default());
        }
        let (stored, scope) = (self.clone(), scope.clone());
        Ok(spawn_blocking(move || stored.listing(&plugins, &scope, is_early)).await?)
    }

    fn name(&self) -> &str {
        "the stored plugins"
    }

    fn timeout(&self) -> Duration {
        LOAD_TIMEOUT
    }
}
