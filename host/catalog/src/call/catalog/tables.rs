//! A catalog's entries with their indexes, which all scopes with the same tools share.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::call::code::SearchIndex;
use crate::call::{Diagnostic, Tool, ToolExt, ToolFilter};
use crate::model::{MAX_CATALOG_NAME, Offer, Sweeper};

/// How many narrowed tables a catalog caches, for later requests with the same filter.
const KEPT_NARROWINGS: usize = 32;

pub(crate) struct Tables {
    /// The tools, and then the context providers, each sorted by id.
    pub entries: Vec<Tool>,
    pub diagnostics: Vec<Diagnostic>,
    pub has_approvals: bool,
    /// The positions of the tools, sorted by name.
    by_name: Vec<usize>,
    /// The full names of the tools whose names may be shortened, sorted, with their positions.
    by_full_name: Vec<(Box<str>, usize)>,
    /// The position of one exclusive tool of each plugin that has any, sorted by plugin. The list is empty in a
    /// narrowed table, since only the whole catalog is asked.
    exclusive: Vec<usize>,
    narrowings: Mutex<Vec<(ToolFilter, Arc<Tables>)>>,
    offers: Mutex<Vec<(Offer, Arc<Tables>)>>,
    /// Built at the first search. A narrowed table has its own, so that hidden tools do not sway its ranking.
    pub search_index: OnceLock<Box<SearchIndex>>,
}

/// The tables that are in use, by the hash of their content.
#[derive(Default)]
pub(crate) struct TableInterner {
    by_hash: Mutex<HashMap<u64, Weak<Tables>>>,
    sweeper: Sweeper,
}

impl TableInterner {
    pub fn intern(&self, entries: Vec<Tool>, diagnostics: Vec<Diagnostic>) -> Arc<Tables> {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        entries.iter().for_each(|entry| std::ptr::hash(entry.id(), &mut hasher));
        diagnostics.iter().for_each(|diagnostic| diagnostic.message.hash(&mut hasher));
        let hash = hasher.finish();
        let mut known = self.by_hash.lock();
        if let Some(tables) = known.get(&hash).and_then(Weak::upgrade)
            && tables.diagnostics == diagnostics
            && tables.entries.len() == entries.len()
            && tables.entries.iter().zip(&entries).all(|(one, other)| one.is_same(other))
        {
            return tables;
        }
        self.sweeper.sweep_if_due(known.len(), || {
            known.retain(|_, tables| tables.strong_count() > 0);
            known.len()
        });
        let tables = Arc::new(Tables::new(entries, diagnostics).with_exclusive_index());
        known.insert(hash, Arc::downgrade(&tables));
        tables
    }
}

impl Tables {
    fn new(entries: Vec<Tool>, diagnostics: Vec<Diagnostic>) -> Self {
        let tools = 0..entries.partition_point(|entry| entry.provider_descriptor().is_none());
        let mut by_name = Vec::from_iter(tools.clone());
        by_name.sort_by_key(|&position| entries[position].name());
        let long = tools.filter(|&position| entries[position].name().len() == MAX_CATALOG_NAME);
        let mut by_full_name =
            Vec::from_iter(long.map(|position| (entries[position].full_name().into(), position)));
        by_full_name.sort();
        Self {
            has_approvals: entries.iter().any(|tool| tool.needs_approval() || tool.asks_before_writes()),
            entries,
            diagnostics,
            by_name,
            by_full_name,
            exclusive: Vec::new(),
            narrowings: Mutex::default(),
            offers: Mutex::default(),
            search_index: OnceLock::new(),
        }
    }

    fn with_exclusive_index(self) -> Self {
        let tools = self.tools();
        let mut exclusive =
            Vec::from_iter((0..tools.len()).filter(|&position| tools[position].is_exclusive()));
        exclusive.dedup_by_key(|position| tools[*position].id().plugin());
        Self { exclusive, ..self }
    }

    pub fn tools(&self) -> &[Tool] {
        &self.entries[..self.by_name.len()]
    }

    /// The position of the tool that has this name, or would have it if names were not shortened.
    pub fn position_named(&self, name: &str) -> Option<usize> {
        if name.len() > MAX_CATALOG_NAME {
            let found = self.by_full_name.binary_search_by_key(&name, |(full_name, _)| full_name);
            return Some(self.by_full_name[found.ok()?].1);
        }
        let found = self.by_name.binary_search_by_key(&name, |&position| self.entries[position].name());
        Some(self.by_name[found.ok()?])
    }

    pub fn has_exclusive_tool(&self, plugin: &str) -> bool {
        self.exclusive.binary_search_by_key(&plugin, |&position| self.entries[position].id().plugin()).is_ok()
    }

    /// Returns the table of an offer, with the tools that `list` gives and the same providers.
    pub fn offering(&self, offer: Offer, list: impl FnOnce() -> Vec<Tool>) -> Arc<Self> {
        if let Some((_, known)) = self.offers.lock().iter().find(|(known, _)| *known == offer) {
            return known.clone();
        }
        let mut entries = list();
        entries.sort_by(|one, other| one.id().cmp(other.id()));
        entries.extend_from_slice(&self.entries[self.tools().len()..]);
        let offered = Arc::new(Self::new(entries, self.diagnostics.clone()));
        self.offers.lock().push((offer, offered.clone()));
        offered
    }

    pub fn narrowed(&self, filter: &ToolFilter) -> Arc<Self> {
        if let Some((_, known)) = self.narrowings.lock().iter().find(|(known, _)| known == filter) {
            return known.clone();
        }
        let entries = self.entries.iter().filter(|entry| filter.admits(entry)).cloned().collect();
        let diagnostics = self.diagnostics.iter().filter(|it| filter.concerns_caller(it)).cloned().collect();
        let narrowed = Arc::new(Self::new(entries, diagnostics));
        let mut narrowings = self.narrowings.lock();
        narrowings.truncate(KEPT_NARROWINGS - 1);
        narrowings.insert(0, (filter.clone(), narrowed.clone()));
        narrowed
    }
}
