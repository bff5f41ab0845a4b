//! What a runtime knows of the stored plugins.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use toolcell_catalog::internal::{DiagnosticExt, PluginLevel, StoredComponent};
use toolcell_catalog::{Diagnostic, Error, ScopeId};
use toolcell_sandbox::LARGE_COMPONENT;

use crate::config::sidecar::Sidecar;
use crate::offer::handles::ComponentHandle;

/// A level, and a name in lower case.
pub(super) type Place = (PluginLevel, String);
pub(super) type Level = BTreeMap<String, Arc<Entry>>;

#[derive(Default)]
pub(super) struct Index {
    pub reading: Reading,
    pub loading: HashSet<Place>,
    levels: HashMap<PluginLevel, Level>,
}

/// Whether the database has ever been read.
#[derive(Default)]
pub(super) enum Reading {
    #[default]
    Pending,
    Failed(Error),
    Done,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub name: String,
    pub origin: String,
    pub sidecar: Option<Result<Sidecar, String>>,
    pub content: Option<StoredComponent>,
    /// Until that content has loaded, it is of the one before.
    pub component: Option<ComponentHandle>,
    pub state: State,
}

#[derive(Clone)]
pub(super) enum State {
    Live,
    /// Once it is overdue, the old code must not answer any more.
    Loading {
        is_overdue: bool,
    },
    Refused(Error),
    Unfetched(Error),
}

impl Index {
    pub fn get(&self, (reach, key): &Place) -> Option<&Arc<Entry>> {
        self.levels.get(reach)?.get(key)
    }

    pub fn set(&mut self, place: Place, entry: Option<Entry>) {
        match entry.as_ref().map(|it| &it.state) {
            Some(State::Loading { .. }) => self.loading.insert(place.clone()),
            _ => self.loading.remove(&place),
        };
        let (reach, key) = place;
        let level = self.levels.entry(reach.clone()).or_default();
        match entry {
            Some(entry) => level.insert(key, Arc::new(entry)),
            None => level.remove(&key),
        };
        if level.is_empty() {
            self.levels.remove(&reach);
        }
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.levels.iter().flat_map(|(reach, level)| level.keys().map(|key| (reach.clone(), key.clone())))
    }

    /// The levels that a scope sees, the widest first.
    pub fn around(&self, scope: &ScopeId) -> [Level; 3] {
        PluginLevel::around(scope).map(|reach| self.levels.get(&reach).cloned().unwrap_or_default())
    }

    pub fn is_loading(&self, scope: &ScopeId, counts_large: bool) -> bool {
        let counts =
            |it: &Arc<Entry>| matches!(it.state, State::Loading { .. }) && (counts_large || !it.is_large());
        PluginLevel::around(scope)
            .iter()
            .filter_map(|reach| self.levels.get(reach))
            .any(|it| it.values().any(counts))
    }

    pub fn faults(&self) -> Vec<Diagnostic> {
        let entries = self.levels.values().flat_map(BTreeMap::values);
        entries.flat_map(|entry| entry.load_fault().into_iter().chain(entry.settings_fault())).collect()
    }

    /// True if that changes anything. An index that has been read serves on as it is.
    pub fn note_failure(&mut self, error: &Error) -> bool {
        let is_first = matches!(self.reading, Reading::Pending);
        if is_first {
            self.reading = Reading::Failed(error.clone());
        }
        is_first
    }
}

impl Entry {
    pub fn is_large(&self) -> bool {
        self.content.as_ref().is_some_and(|content| content.size >= LARGE_COMPONENT)
    }

    pub fn load_fault(&self) -> Option<Diagnostic> {
        let (State::Refused(why) | State::Unfetched(why)) = &self.state else { return None };
        let rest = if self.component.is_some() { " The version before it stays in use." } else { "" };
        let fault = Diagnostic::error(&self.origin, format!("{why}{rest}")).about(&self.name);
        Some(if matches!(self.state, State::Unfetched(_)) { fault.of_outage() } else { fault })
    }

    pub fn settings_fault(&self) -> Option<Diagnostic> {
        let why = self.sidecar.as_ref()?.as_ref().err()?;
        let message = format!("its settings, {why} Until they are mended, it is withdrawn.");
        Some(Diagnostic::error(&self.origin, message).about(&self.name))
    }
}
