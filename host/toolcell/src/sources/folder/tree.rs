//! The folder as it was at one moment, with its small files parsed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::{Diagnostic, DiagnosticKind, ScopeId};

use super::cache::FileCache;
use super::enabled::{Enabled, EnabledFile};
use super::layout::{self, File, FilesByStem, Layout, LevelFiles, Unreadable};
use super::servers::ServersFile;
use crate::config::lock::ToolPins;
use crate::config::read;
use crate::config::sidecar::{self, Sidecar};
use crate::offer::last_good::LastGood;
use crate::offer::levels::{DEFAULT, Level, PluginKey};
use crate::offer::overrides::Layer;

#[derive(Clone, PartialEq)]
pub(super) struct Tree {
    levels: BTreeMap<Level, Result<Arc<ParsedLevel>, Unreadable>>,
    pub misplaced: Vec<Diagnostic>,
    /// Whether the folder's first load is still running, so that some outcomes are missing.
    pub is_early: bool,
    /// The outcome of each component's load. One that is not wanted, or is compiling for the first time, has none.
    pub outcomes: BTreeMap<PluginKey, LastGood>,
    /// New components, which override those of wider levels only once they have an outcome.
    awaited: BTreeSet<PluginKey>,
    /// The targets of the folder's links, or `None` if only one scope's levels were read.
    pub links: Option<Arc<[ResolvedPath]>>,
}

/// One level's folder, with its small files parsed.
#[derive(Clone, PartialEq)]
pub(super) struct ParsedLevel {
    pub level: Level,
    pub path: PathBuf,
    pub components: FilesByStem,
    /// Boxed, since a map allocates room for eleven values and most tenants have one.
    pub sidecars: BTreeMap<String, Box<SidecarFile>>,
    pub enabled: Option<EnabledFile>,
    pub servers: Option<ServersFile>,
    /// What the lock file pins. Only the root has one.
    pub pins: Option<Result<Arc<ToolPins>, Diagnostic>>,
    pub ignored: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq)]
pub(super) struct SidecarFile {
    pub origin: String,
    pub content: Result<Sidecar, Diagnostic>,
}

/// Reads and parses the only file with a name.
pub(super) fn read_single<T>(
    same_name: &[File],
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, Diagnostic> {
    let file = layout::single_file(same_name)?;
    let content = read::try_text(&file.path).and_then(|text| Ok(parse(&text)?));
    content.map_err(|failure| Diagnostic::new(error_kind(failure.is_transient), &file.origin, failure.why))
}

pub(super) fn error_kind(is_transient: bool) -> DiagnosticKind {
    if is_transient { DiagnosticKind::MachineError } else { DiagnosticKind::Error }
}

pub(super) fn has_transient_error<T>(content: &Result<T, Diagnostic>) -> bool {
    content.as_ref().is_err_and(|error| error.kind == DiagnosticKind::MachineError)
}

impl ParsedLevel {
    /// The key at this level of a plugin with a lower-case name.
    pub fn key(&self, name: &str) -> PluginKey {
        PluginKey { level: self.level.clone(), name: name.to_owned() }
    }

    fn read(level: &Level, listed: LevelFiles, cache: &FileCache) -> Self {
        let sidecar = |(name, files): (String, Vec<File>)| {
            let content = read_single(&files, sidecar::parse);
            (name, Box::new(SidecarFile { origin: files[0].origin.clone(), content }))
        };
        let pins = |file: &File| {
            cache.pins(file).map_err(|read::Failure { why, is_transient }| {
                let message =
                    format!("{why} Until it is mended or removed, the tools that it may pin are withheld.");
                Diagnostic::new(error_kind(is_transient), &file.origin, message)
            })
        };
        Self {
            level: level.clone(),
            pins: listed.lock.as_ref().map(pins),
            enabled: EnabledFile::read(&listed.enabled, level, cache),
            servers: ServersFile::read(&listed.servers),
            sidecars: listed.sidecars.into_iter().map(sidecar).collect(),
            components: listed.components,
            path: listed.path,
            ignored: listed.ignored,
        }
    }

    /// Takes from `old` each file that the machine failed to read. Returns whether there was any.
    fn restore_unreadable_from(&mut self, old: Option<&Self>) -> bool {
        let mut has_failed = false;
        for (name, sidecar) in self.sidecars.iter_mut().filter(|(_, it)| has_transient_error(&it.content)) {
            has_failed = true;
            if let Some(old) = old.and_then(|old| old.sidecars.get(name)) {
                sidecar.clone_from(old);
            }
        }
        if let Some(servers) = self.servers.as_mut().filter(|it| it.has_transient_error()) {
            has_failed = true;
            if let Some(old) = old.and_then(|old| old.servers.as_ref()) {
                servers.clone_from(old);
            }
        }
        if self.pins.as_ref().is_some_and(has_transient_error) {
            has_failed = true;
            self.pins = old.and_then(|old| old.pins.clone()).or(self.pins.take());
        }
        // An `enabled.json` has its last good version already.
        has_failed || self.enabled.as_ref().is_some_and(EnabledFile::has_transient_error)
    }
}

impl Tree {
    /// Parses a layout's small files, and loads no component. Blocks on the file system.
    pub fn read(layout: Layout, links: Option<Arc<[ResolvedPath]>>, cache: &FileCache) -> Self {
        let contents = |(level, listed): (Level, Result<LevelFiles, Unreadable>)| {
            let contents = listed.map(|listed| Arc::new(ParsedLevel::read(&level, listed, cache)));
            (level, contents)
        };
        Self {
            levels: layout.levels.into_iter().map(contents).collect(),
            misplaced: layout.misplaced,
            outcomes: BTreeMap::new(),
            awaited: BTreeSet::new(),
            is_early: false,
            links,
        }
    }

    /// Takes from `old` each folder and file that the machine failed to read. Returns whether there was any.
    pub fn restore_unreadable_from(&mut self, old: Option<&Self>) -> bool {
        let mut has_failed = false;
        let mut kept = Vec::new();
        for (level, contents) in &mut self.levels {
            let before = old.and_then(|old| old.levels.get(level)?.as_deref().ok());
            match contents {
                Ok(contents) => has_failed |= Arc::make_mut(contents).restore_unreadable_from(before),
                Err(unreadable) if unreadable.is_transient => {
                    has_failed = true;
                    if let Some(old) = old {
                        kept.extend(old.levels_from(level).map(|(a, b)| (a.clone(), b.clone())));
                    }
                }
                Err(_) => {}
            }
        }
        if let Some(old) = old.filter(|_| !kept.is_empty()) {
            let links = self.links.iter().chain(&old.links).flat_map(|links| links.iter());
            let mut all: Vec<ResolvedPath> = Vec::new();
            for link in links {
                if !all.contains(link) {
                    all.push(link.clone());
                }
            }
            self.links = Some(all.into());
        }
        self.levels.extend(kept);
        has_failed
    }

    /// A level, and the levels below it.
    fn levels_from<'a>(
        &'a self,
        level: &'a Level,
    ) -> impl Iterator<Item = (&'a Level, &'a Result<Arc<ParsedLevel>, Unreadable>)> {
        self.levels.range(level.clone()..).take_while(|(other, _)| level.contains(other))
    }

    /// The levels that a scope sees, by depth.
    pub fn view(&self, scope: &ScopeId) -> Result<Vec<&ParsedLevel>, &Unreadable> {
        self.down_to(&Level::visible_to(scope)[2])
    }

    /// What the lock file pins, if there is one.
    pub fn pins(&self) -> Option<&Result<Arc<ToolPins>, Diagnostic>> {
        self.levels.get(&Level::EVERYONE)?.as_ref().ok()?.pins.as_ref()
    }

    fn down_to(&self, level: &Level) -> Result<Vec<&ParsedLevel>, &Unreadable> {
        let levels = level.lineage().into_iter().map_while(|level| self.levels.get(&level));
        levels.map(|contents| contents.as_ref().map(Arc::as_ref)).collect()
    }

    /// The components that some scope could be offered.
    pub fn wanted(&self) -> BTreeMap<PluginKey, File> {
        let mut wanted = BTreeMap::new();
        for levels in self.levels.keys().filter_map(|level| self.down_to(level).ok()) {
            let Some(own) = levels.last() else { continue };
            // Only its own `enabled.json` can make a level want more of the components above it.
            let from = if own.enabled.is_some() { 0 } else { levels.len() - 1 };
            let mut enabled = Enabled::nearest(&levels);
            for (depth, contents) in levels.iter().enumerate().skip(from) {
                for (name, files) in &contents.components {
                    if enabled.wants(depth, name)
                        && let Ok(file) = layout::single_file(files)
                    {
                        wanted.insert(contents.key(name), file.clone());
                    }
                }
            }
        }
        wanted
    }

    /// Keeps a tool in use while a new override compiles, unless the override comes with a sidecar, whose grants were
    /// written for the new code.
    pub fn await_new_components(&mut self, old: &Self) {
        let was_known = |key: &PluginKey| match old.levels.get(&key.level) {
            Some(Ok(contents)) => contents.components.contains_key(&key.name),
            _ => false,
        };
        let new = self.wanted().into_keys().filter(|key| !self.outcomes.contains_key(key));
        let new = new.filter(|key| old.awaited.contains(key) || !was_known(key));
        self.awaited = new.filter(|key| self.sidecars_from(key).eq(old.sidecars_from(key))).collect();
    }

    /// What a level has under a lower-case name.
    pub fn layer<'a>(&self, contents: &'a ParsedLevel, name: &str) -> Layer<'a> {
        let is_awaited = || {
            let key = contents.key(name);
            self.awaited.contains(&key) && !self.outcomes.contains_key(&key)
        };
        Layer {
            has_component: contents.components.contains_key(name)
                && (self.awaited.is_empty() || !is_awaited()),
            sidecar: contents.sidecars.get(name).map(|sidecar| &sidecar.content),
            folder: Some(&contents.path),
        }
    }

    fn sidecars_from<'a>(&'a self, key: &'a PluginKey) -> impl Iterator<Item = &'a SidecarFile> {
        self.levels_from(&key.level)
            .filter_map(|(_, contents)| contents.as_ref().ok()?.sidecars.get(&key.name).map(Box::as_ref))
    }

    pub fn levels(&self) -> impl Iterator<Item = &Level> {
        self.levels.keys()
    }

    /// A scope for which this level is the nearest one that exists.
    pub fn scope_of(&self, level: &Level) -> Option<ScopeId> {
        let scope = level.0.example();
        if level.depth() == 2 {
            return Some(scope);
        }
        let envs = [DEFAULT.to_owned()].into_iter().chain((0..).map(|n| format!("{DEFAULT}{n}")));
        let mut scopes = envs.map_while(|env| ScopeId::new(scope.tenant(), env).ok());
        scopes.find(|scope| !self.levels.contains_key(&Level::visible_to(scope)[2]))
    }

    /// Whether `part`, which was read for one scope, shows that scope anything new.
    pub fn is_behind(&self, part: &Self, scope: &ScopeId) -> bool {
        self.view(scope) != part.view(scope)
            || part.outcomes.iter().any(|(key, it)| self.outcomes.get(key) != Some(it))
    }

    /// The depth of the nearest of a plugin's `keys` that has been loaded, even if that failed.
    pub fn winner(&self, keys: &[PluginKey]) -> Option<usize> {
        keys.iter().rposition(|key| self.outcomes.contains_key(key))
    }

    /// The plugins whose code or sidecar has changed since `old`, and the levels in which anything has.
    pub fn changes_since(&self, old: Option<&Self>) -> (BTreeSet<PluginKey>, BTreeSet<Level>) {
        let Some(old) = old else { return (BTreeSet::new(), self.levels().cloned().collect()) };
        let (mut plugins, mut levels) = (BTreeSet::new(), BTreeSet::new());
        for (one, other) in [(self, old), (old, self)] {
            for (key, outcome) in &one.outcomes {
                let counterpart = other.outcomes.get(key);
                // A file that turns bad leaves its last good code, and so its instances, in use.
                if counterpart.and_then(|it| it.component.as_ref()) != outcome.component.as_ref() {
                    plugins.insert(key.clone());
                }
                if counterpart != Some(outcome) {
                    levels.insert(key.level.clone());
                }
            }
            for (level, contents) in
                one.levels.iter().filter(|(level, it)| other.levels.get(*level) != Some(it))
            {
                let counterpart = other.levels.get(level).and_then(|contents| contents.as_ref().ok());
                let sidecars = contents.iter().flat_map(|contents| &contents.sidecars);
                let changed = sidecars
                    .filter(|(name, it)| counterpart.and_then(|it| it.sidecars.get(*name)) != Some(it));
                plugins
                    .extend(changed.map(|(name, _)| PluginKey { level: level.clone(), name: name.clone() }));
                levels.insert(level.clone());
            }
        }
        (plugins, levels)
    }
}
