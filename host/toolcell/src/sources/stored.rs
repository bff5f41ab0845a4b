//! The plugins of a database as a source of tools.
//!
//! A runtime that watches keeps an [`Index`] of all stored plugins, with their code loaded. So no catalog waits for the
//! database, and the plugins work while it is down. Any other runtime reads a scope's plugins for each catalog.

mod index;
mod listing;
mod loading;
mod uploads;
mod validation;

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
use crate::offer::context::SourceContext;
use crate::offer::levels::{Level, PluginKey};
use crate::sources::folder::Folder;

const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// A runtime's view of the stored plugins.
#[derive(Clone)]
pub struct Stored(Arc<StoredState>);

struct StoredState {
    store: Box<dyn PluginStore>,
    context: Arc<SourceContext>,
    /// The plugin folders, since no grant may overlap the targets of their links.
    folders: Vec<Folder>,
    focus: Option<ScopeId>,
    is_watched: bool,
    index: watch::Sender<Index>,
    /// The database version that the index reflects. Only the holder of this lock reads newer rows.
    version: Mutex<DatabaseVersion>,
    /// Bounds the components that wait in memory for the compiler: small ones, and large ones.
    fetching: [Semaphore; 2],
    is_ready: AtomicBool,
}

impl Stored {
    pub(crate) fn new(
        store: Box<dyn PluginStore>,
        context: Arc<SourceContext>,
        folders: Vec<Folder>,
        focus: Option<ScopeId>,
        is_watched: bool,
    ) -> Self {
        Self(Arc::new(StoredState {
            store,
            context,
            folders,
            focus,
            is_watched,
            index: Default::default(),
            version: Default::default(),
            fetching: [8, 2].map(Semaphore::new),
            is_ready: (!is_watched).into(),
        }))
    }

    /// Returns once a stored change to a plugin is live on this node. If the database is down, the change follows
    /// later.
    pub async fn wait_until_live(&self, level: &PluginLevel, name: &str) {
        let key = PluginKey::new(&Level(level.clone()), name);
        let _ = self.read(self.0.focus.as_ref()).await;
        self.until(|index| !index.loading.contains(&key)).await;
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.0.is_ready.load(SeqCst)
    }

    /// Loads all changes, and returns the errors of every level.
    pub(crate) async fn reload(&self) -> Vec<Diagnostic> {
        let read = self.read(self.0.focus.as_ref()).await;
        self.until(|index| index.loading.is_empty()).await;
        let mut errors = self.0.index.borrow().errors();
        if let Err(error) = read {
            errors.push(Diagnostic::error(self.name(), error));
        }
        errors
    }

    /// The levels that have a plugin or settings.
    pub(crate) fn levels(&self) -> HashSet<Level> {
        self.0.index.borrow().entries.keys().map(|key| key.level.clone()).collect()
    }

    /// Starts a task that follows the database's changes until the runtime is dropped.
    pub(crate) fn follow(&self) {
        tokio::spawn(follow(Arc::downgrade(&self.0), self.0.store.versions()));
    }

    async fn read(&self, scope: Option<&ScopeId>) -> Result<()> {
        let mut version = self.0.version.lock().await;
        let epoch = self.0.is_watched.then(|| self.0.store.versions().borrow().epoch);
        let after = if epoch == Some(version.epoch) { version.revision } else { 0 };
        let rows = self.0.store.plugin_rows(scope, after).await.inspect_err(|error| {
            self.0.index.send_if_modified(|index| index.note_failure(error));
        })?;
        *version = DatabaseVersion {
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

    async fn until(&self, condition: impl Fn(&Index) -> bool) {
        let _ = self.0.index.subscribe().wait_for(condition).await;
    }
}

async fn follow(weak: Weak<StoredState>, mut versions: watch::Receiver<DatabaseVersion>) -> Option<()> {
    versions.wait_for(|it| it.epoch > 0).await.ok()?;
    let mut is_first = true;
    loop {
        versions.mark_unchanged();
        let stored = Stored(weak.upgrade()?);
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
        let is_watched = self.0.is_watched;
        let is_early = !self.is_ready();
        if !is_watched {
            self.read(Some(scope)).await?;
        }
        if !is_watched || is_early {
            // As with a folder, a server's first catalogs wait only for the small plugins.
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
