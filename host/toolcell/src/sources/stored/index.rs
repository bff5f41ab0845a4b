//! What a runtime knows of the stored plugins.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use toolcell_catalog::internal::{DiagnosticExt, StoredComponent};
use toolcell_catalog::{Diagnostic, Error, ScopeId};
use toolcell_sandbox::LARGE_COMPONENT;

use crate::config::sidecar::Sidecar;
use crate::offer::last_good::LastGood;
use crate::offer::levels::{Level, PluginKey};
use crate::offer::overrides::Layer;

/// One plugin's entries in the levels that a scope sees, indexed by depth.
pub(super) type EntriesByDepth = [Option<Arc<Entry>>; 3];

#[derive(Default)]
pub(super) struct Index {
    pub first_read: FirstRead,
    pub loading: HashSet<PluginKey>,
    pub entries: BTreeMap<PluginKey, Arc<Entry>>,
}

/// Whether the database has ever been read.
#[derive(Default)]
pub(super) enum FirstRead {
    #[default]
    Pending,
    Failed(Error),
    Done,
}

/// What is stored under one name at one level.
#[derive(Clone)]
pub(super) struct Entry {
    pub name: String,
    pub origin: String,
    pub sidecar: Option<Result<Sidecar, Diagnostic>>,
    pub content: Option<StoredComponent>,
    /// Whether a tenant uploaded the plugin, which holds it to the policy for uploads.
    pub is_tenants: bool,
    /// Until `content` has loaded, this has the previous version's code.
    pub code: LastGood,
    pub state: LoadState,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LoadState {
    /// There is nothing to load, or the load has succeeded or failed.
    Done,
    Loading,
    /// The load has taken so long that a small plugin's old code must not answer any more.
    Overdue,
}

impl Index {
    pub fn get(&self, key: &PluginKey) -> Option<&Entry> {
        self.entries.get(key).map(Arc::as_ref)
    }

    pub fn set(&mut self, key: PluginKey, entry: Option<Entry>) {
        if entry.as_ref().is_some_and(Entry::is_loading) {
            self.loading.insert(key.clone());
        } else {
            self.loading.remove(&key);
        }
        match entry {
            Some(entry) => self.entries.insert(key, Arc::new(entry)),
            None => self.entries.remove(&key),
        };
    }

    /// The plugins that a scope sees, by lower-case name.
    pub fn around(&self, scope: &ScopeId) -> BTreeMap<String, EntriesByDepth> {
        let mut plugins = BTreeMap::<_, EntriesByDepth>::new();
        for (key, entry) in self.seen_by(scope) {
            plugins.entry(key.name.clone()).or_default()[key.level.depth()] = Some(entry.clone());
        }
        plugins
    }

    pub fn is_loading(&self, scope: &ScopeId, counts_large: bool) -> bool {
        self.seen_by(scope).any(|(_, entry)| entry.is_loading() && (counts_large || !entry.is_large()))
    }

    fn seen_by(&self, scope: &ScopeId) -> impl Iterator<Item = (&PluginKey, &Arc<Entry>)> {
        Level::visible_to(scope).into_iter().flat_map(|level| {
            self.entries.range(PluginKey::new(&level, "")..).take_while(move |(key, _)| key.level == level)
        })
    }

    pub fn errors(&self) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for entry in self.entries.values() {
            errors.extend(entry.load_error());
            if let Some(Err(error)) = &entry.sidecar {
                errors.push(error.clone());
            }
        }
        errors
    }

    /// Returns whether the index changed. Only a failed first read counts: after a good one, the index stays in use.
    pub fn note_failure(&mut self, error: &Error) -> bool {
        let is_first = matches!(self.first_read, FirstRead::Pending);
        if is_first {
            self.first_read = FirstRead::Failed(error.clone());
        }
        is_first
    }
}

impl Entry {
    pub fn is_large(&self) -> bool {
        self.content.as_ref().is_some_and(|content| content.size >= LARGE_COMPONENT)
    }

    pub fn is_loading(&self) -> bool {
        self.state != LoadState::Done
    }

    pub fn load_error(&self) -> Option<Diagnostic> {
        let message = self.code.error("The version before it stays in use.")?;
        let error = Diagnostic::error(&self.origin, message).about(&self.name);
        Some(if self.code.is_transient() { error.of_outage() } else { error })
    }
}

pub(super) fn layers(entries: &EntriesByDepth) -> [Layer<'_>; 3] {
    entries.each_ref().map(|entry| match entry {
        Some(entry) => {
            Layer { has_component: entry.content.is_some(), sidecar: entry.sidecar.as_ref(), folder: None }
        }
        None => Layer::default(),
    })
}
