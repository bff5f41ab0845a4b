//! The folder as it was at one moment, with its small files parsed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::{Diagnostic, DiagnosticKind, ScopeId};

use super::cache::FileCache;
use super::enabled::{Enabled, EnabledFile};
use super::layout::{self, File, Layout, Listed, Namesakes, Unreadable};
use super::servers::ServersFile;
use crate::config::read;
use crate::config::sidecar::{self, Sidecar};
use crate::offer::last_good::LastGood;
use crate::offer::levels::{DEFAULT, Level, PluginKey};
use crate::offer::overrides::Layer;

#[derive(Clone, PartialEq)]
pub(super) struct Tree {
    levels: BTreeMap<Level, Result<Arc<ParsedLevel>, Unreadable>>,
    pub strays: Vec<Diagnostic>,
    /// Whether some outcomes are missing, from a folder's first load.
    pub is_early: bool,
    /// A component that is not wanted, or is being compiled for the first time, has none.
    pub outcomes: BTreeMap<PluginKey, LastGood>,
    /// New components that do not override their namesakes until they have an outcome.
    awaited: BTreeSet<PluginKey>,
    /// None if only one scope's levels were read.
    pub links: Option<Arc<[ResolvedPath]>>,
}

/// One folder. Depth 0 is the root, 1 a tenant's and 2 an environment's.
#[derive(Clone, PartialEq)]
pub(super) struct ParsedLevel {
    pub level: Level,
    pub path: PathBuf,
    pub components: Namesakes,
    pub sidecars: BTreeMap<String, SidecarFile>,
    pub enabled: Option<EnabledFile>,
    pub servers: Option<ServersFile>,
    pub unread: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq)]
pub(super) struct SidecarFile {
    pub origin: String,
    pub content: Result<Sidecar, Diagnostic>,
}

/// Reads the one file of a name.
pub(super) fn read_only<T>(
    namesakes: &[File],
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, Diagnostic> {
    let file = layout::only(namesakes)?;
    let content = read::try_text(&file.path).and_then(|text| Ok(parse(&text)?));
    content.map_err(|failure| Diagnostic::new(error_kind(failure.is_transient), &file.origin, failure.why))
}

pub(super) fn error_kind(is_transient: bool) -> DiagnosticKind {
    if is_transient { DiagnosticKind::MachineError } else { DiagnosticKind::Error }
}

pub(super) fn is_unread<T>(content: &Result<T, Diagnostic>) -> bool {
    content.as_ref().is_err_and(|error| error.kind == DiagnosticKind::MachineError)
}

impl ParsedLevel {
    fn read(level: &Level, listed: Listed, cache: &FileCache) -> Self {
        let sidecar = |(name, files): (String, Vec<File>)| {
            (
                name,
                SidecarFile { origin: files[0].origin.clone(), content: read_only(&files, sidecar::parse) },
            )
        };
        Self {
            level: level.clone(),
            enabled: EnabledFile::read(&listed.enabled, level, cache),
            servers: ServersFile::read(&listed.servers),
            sidecars: listed.sidecars.into_iter().map(sidecar).collect(),
            components: listed.components,
            path: listed.path,
            unread: listed.unread,
        }
    }

    /// Takes from `old` each file that the machine failed to read. Gives whether there was any.
    fn keep_unread_from(&mut self, old: Option<&Self>) -> bool {
        let mut has_failed = false;
        for (name, sidecar) in self.sidecars.iter_mut().filter(|(_, it)| is_unread(&it.content)) {
            has_failed = true;
            old.and_then(|old| old.sidecars.get(name)).inspect(|old| sidecar.clone_from(old));
        }
        if let Some(servers) = self.servers.as_mut().filter(|it| it.is_unread()) {
            has_failed = true;
            old.and_then(|old| old.servers.as_ref()).inspect(|old| servers.clone_from(old));
        }
        // An `enabled.json` has its last good version already.
        has_failed || self.enabled.as_ref().is_some_and(EnabledFile::is_unread)
    }
}

impl Tree {
    /// Blocks on the file system. No component is loaded yet.
    pub fn read(layout: Layout, links: Option<Arc<[ResolvedPath]>>, cache: &FileCache) -> Self {
        let contents = |(level, listed): (Level, Result<Listed, Unreadable>)| {
            let contents = listed.map(|listed| Arc::new(ParsedLevel::read(&level, listed, cache)));
            (level, contents)
        };
        Self {
            levels: layout.levels.into_iter().map(contents).collect(),
            strays: layout.strays,
            outcomes: BTreeMap::new(),
            awaited: BTreeSet::new(),
            is_early: false,
            links,
        }
    }

    /// Takes from `old` each folder and file that the machine failed to read. Gives whether there was any.
    pub fn keep_unread_from(&mut self, old: Option<&Self>) -> bool {
        let (mut has_failed, mut kept) = (false, Vec::new());
        for (level, contents) in &mut self.levels {
            let before = old.and_then(|old| old.levels.get(level)?.as_deref().ok());
            match contents {
                Ok(contents) => has_failed |= Arc::make_mut(contents).keep_unread_from(before),
                Err(unreadable) if unreadable.is_transient => {
                    has_failed = true;
                    kept.extend(
                        old.into_iter()
                            .flat_map(|old| old.levels_from(level))
                            .map(|(a, b)| (a.clone(), b.clone())),
                    );
                }
                Err(_) => {}
            }
        }
        if let Some(old) = old.filter(|_| !kept.is_empty()) {
            let links = self.links.iter().chain(&old.links).flat_map(|links| links.iter());
            let mut all: Vec<ResolvedPath> = Vec::new();
            links.for_each(|link| all.extend((!all.contains(link)).then(|| link.clone())));
            self.links = Some(all.into());
        }
        self.levels.extend(kept);
        has_failed
    }

    /// The level at `level`, and those below it.
    fn levels_from<'a>(
        &'a self,
        level: &'a Level,
    ) -> impl Iterator<Item = (&'a Level, &'a Result<Arc<ParsedLevel>, Unreadable>)> {
        self.levels.range(level.clone()..).take_while(|(other, _)| level.contains(other))
    }

    /// The levels that a scope sees, by depth.
    pub fn view(&self, scope: &ScopeId) -> Result<Vec<&ParsedLevel>, &Unreadable> {
        self.down_to(&Level::around(scope)[2])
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
            // Only a list of its own can make a level want more of what is above it.
            let from = if own.enabled.is_some() { 0 } else { levels.len() - 1 };
            let mut enabled = Enabled::nearest(&levels);
            for (depth, contents) in levels.iter().enumerate().skip(from) {
                for (name, files) in &contents.components {
                    if enabled.wants(depth, name)
                        && let Ok(file) = layout::only(files)
                    {
                        wanted.insert(
                            PluginKey { level: contents.level.clone(), name: name.clone() },
                            file.clone(),
                        );
                    }
                }
            }
        }
        wanted
    }

    /// Keeps a tool in use while a new override compiles, unless that comes with a sidecar: its grants were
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
            let key = PluginKey { level: contents.level.clone(), name: name.to_owned() };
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
            .filter_map(|(_, contents)| contents.as_ref().ok()?.sidecars.get(&key.name))
    }

    pub fn all_levels(&self) -> impl Iterator<Item = &Level> {
        self.levels.keys()
    }

    /// A scope that sees a level's files with nothing laid over them.
    pub fn scope_of(&self, level: &Level) -> Option<ScopeId> {
        let scope = level.0.example();
        if level.depth() == 2 {
            return Some(scope);
        }
        let envs = [DEFAULT.to_owned()].into_iter().chain((0..).map(|n| format!("{DEFAULT}{n}")));
        let mut scopes = envs.map_while(|env| ScopeId::new(scope.tenant(), env).ok());
        scopes.find(|scope| !self.levels.contains_key(&Level::around(scope)[2]))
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

    /// The plugins whose code or sidecar is not what it was in `old`, and the levels where anything is not.
    pub fn changes_since(&self, old: Option<&Self>) -> (BTreeSet<PluginKey>, BTreeSet<Level>) {
        let Some(old) = old else { return (BTreeSet::new(), self.all_levels().cloned().collect()) };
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
