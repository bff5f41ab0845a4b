//! The folder as it was at one moment, with its small files parsed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::{Diagnostic, DiagnosticKind, ScopeId};

use super::enabled::{Enabled, EnabledFile};
use super::last_good::{LastGood, Outcome};
use super::layout::{self, Address, File, Layout, Listed, Namesakes, Unreadable};
use super::servers::ServersFile;
use crate::config::read;
use crate::config::sidecar::{self, Sidecar};
use crate::offer::DEFAULT;

/// A level, and a plugin's name in lower case.
pub(super) type Place = (Address, String);

#[derive(Clone, PartialEq)]
pub(super) struct Tree {
    levels: BTreeMap<Address, Result<Arc<Level>, Unreadable>>,
    pub strays: Vec<Diagnostic>,
    /// Whether some outcomes are missing, from a folder's first load.
    pub is_early: bool,
    /// A component that is not wanted, or is being compiled for the first time, has none.
    pub outcomes: BTreeMap<Place, Outcome>,
    /// New components that do not override their namesakes until they have an outcome.
    awaited: BTreeSet<Place>,
    /// None if only one scope's levels were read.
    pub links: Option<Arc<[ResolvedPath]>>,
}

/// One folder. Depth 0 is the root, 1 a tenant's and 2 an environment's.
#[derive(Clone, PartialEq)]
pub(super) struct Level {
    pub address: Address,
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

impl Level {
    fn read(address: &Address, listed: Listed, last_good: &LastGood) -> Self {
        let sidecar = |(key, files): (String, Vec<File>)| {
            (key, SidecarFile { origin: files[0].origin.clone(), content: read_only(&files, sidecar::parse) })
        };
        Self {
            address: address.clone(),
            enabled: EnabledFile::read(&listed.enabled, address, last_good),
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
        for (key, sidecar) in self.sidecars.iter_mut().filter(|(_, it)| is_unread(&it.content)) {
            has_failed = true;
            old.and_then(|old| old.sidecars.get(key)).inspect(|old| sidecar.clone_from(old));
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
    pub fn read(layout: Layout, links: Option<Arc<[ResolvedPath]>>, last_good: &LastGood) -> Self {
        let level = |(address, listed): (Address, Result<Listed, Unreadable>)| {
            let level = listed.map(|listed| Arc::new(Level::read(&address, listed, last_good)));
            (address, level)
        };
        Self {
            levels: layout.levels.into_iter().map(level).collect(),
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
        for (address, level) in &mut self.levels {
            let before = old.and_then(|old| old.levels.get(address)?.as_deref().ok());
            match level {
                Ok(level) => has_failed |= Arc::make_mut(level).keep_unread_from(before),
                Err(unreadable) if unreadable.is_transient => {
                    has_failed = true;
                    kept.extend(
                        old.into_iter()
                            .flat_map(|old| old.levels_from(address))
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

    /// The level at `address`, and those below it.
    fn levels_from<'a>(
        &'a self,
        address: &'a Address,
    ) -> impl Iterator<Item = (&'a Address, &'a Result<Arc<Level>, Unreadable>)> {
        self.levels.range(address.clone()..).take_while(|(other, _)| other.starts_with(address))
    }

    /// The levels that a scope sees, by depth.
    pub fn view(&self, scope: &ScopeId) -> Result<Vec<&Level>, &Unreadable> {
        self.down_to(&layout::addresses(scope)[2])
    }

    fn down_to(&self, address: &[String]) -> Result<Vec<&Level>, &Unreadable> {
        let levels = (0..=address.len()).map_while(|depth| self.levels.get(&address[..depth]));
        levels.map(|level| level.as_ref().map(Arc::as_ref)).collect()
    }

    /// The components that some scope could be offered.
    pub fn wanted(&self) -> BTreeMap<Place, File> {
        let mut wanted = BTreeMap::new();
        for levels in self.levels.keys().filter_map(|address| self.down_to(address).ok()) {
            let Some(own) = levels.last() else { continue };
            // Only a list of its own can make a level want more of what is above it.
            let from = if own.enabled.is_some() { 0 } else { levels.len() - 1 };
            let mut enabled = Enabled::nearest(&levels);
            for (depth, level) in levels.iter().enumerate().skip(from) {
                let files = level.components.iter().filter(|(key, _)| enabled.wants(depth, key));
                let sole = files.filter_map(|(key, files)| Some((key, layout::only(files).ok()?)));
                wanted.extend(sole.map(|(key, file)| ((level.address.clone(), key.clone()), file.clone())));
            }
        }
        wanted
    }

    /// Keeps a tool in use while a new override compiles, unless that comes with a sidecar: its grants were
    /// written for the new code.
    pub fn await_new_components(&mut self, old: &Self) {
        let was_known = |(address, key): &Place| matches!(old.levels.get(address), Some(Ok(level)) if level.components.contains_key(key));
        let new = self.wanted().into_keys().filter(|place| !self.outcomes.contains_key(place));
        let new = new.filter(|place| old.awaited.contains(place) || !was_known(place));
        self.awaited = new.filter(|place| self.sidecars_from(place).eq(old.sidecars_from(place))).collect();
    }

    pub fn is_awaited(&self, place: &Place) -> bool {
        self.awaited.contains(place) && !self.outcomes.contains_key(place)
    }

    fn sidecars_from<'a>(&'a self, (address, key): &'a Place) -> impl Iterator<Item = &'a SidecarFile> {
        self.levels_from(address).filter_map(|(_, level)| level.as_ref().ok()?.sidecars.get(key))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.levels.keys()
    }

    /// A scope that sees a level's files with nothing laid over them.
    pub fn scope_of(&self, address: &Address) -> Option<ScopeId> {
        let tenant = address.first().map_or(DEFAULT, String::as_str);
        let mut names = [DEFAULT.to_owned()].into_iter().chain((0..).map(|n| format!("{DEFAULT}{n}")));
        let bare =
            || names.find(|env| !self.levels.contains_key([tenant.to_owned(), env.clone()].as_slice()));
        ScopeId::new(tenant, address.get(1).cloned().or_else(bare)?).ok()
    }

    /// Whether `part`, which was read for one scope, shows that scope anything new.
    pub fn is_behind(&self, part: &Self, scope: &ScopeId) -> bool {
        self.view(scope) != part.view(scope)
            || part.outcomes.iter().any(|(place, it)| self.outcomes.get(place) != Some(it))
    }

    /// The depth of the component that a scope gets.
    pub fn home(&self, scope: &ScopeId, key: &str) -> usize {
        let has_it = |address: &Address| self.outcomes.contains_key(&(address.clone(), key.to_owned()));
        layout::addresses(scope).iter().rposition(has_it).unwrap_or_default()
    }

    /// The plugins whose code or sidecar is not what it was in `old`, and the levels where anything is not.
    pub fn changes_since(&self, old: Option<&Self>) -> (BTreeSet<Place>, BTreeSet<Address>) {
        let Some(old) = old else { return (BTreeSet::new(), self.addresses().cloned().collect()) };
        let (mut plugins, mut levels) = (BTreeSet::new(), BTreeSet::new());
        for (one, other) in [(self, old), (old, self)] {
            for (place, outcome) in &one.outcomes {
                let counterpart = other.outcomes.get(place);
                // A file that turns bad leaves its last good code, and so its instances, in use.
                if counterpart.and_then(|it| it.component.as_ref()) != outcome.component.as_ref() {
                    plugins.insert(place.clone());
                }
                levels.extend((counterpart != Some(outcome)).then(|| place.0.clone()));
            }
            for (address, level) in
                one.levels.iter().filter(|(address, it)| other.levels.get(*address) != Some(it))
            {
                let counterpart = other.levels.get(address).and_then(|level| level.as_ref().ok());
                let sidecars = level.iter().flat_map(|level| &level.sidecars);
                let changed =
                    sidecars.filter(|(key, it)| counterpart.and_then(|it| it.sidecars.get(*key)) != Some(it));
                plugins.extend(changed.map(|(key, _)| (address.clone(), key.clone())));
                levels.insert(address.clone());
            }
        }
        (plugins, levels)
    }
}
