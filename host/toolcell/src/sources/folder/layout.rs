//! Finds the files that concern a scope: in the root, its tenant's folder and its environment's.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::{Diagnostic, ScopeId};
use toolcell_sandbox::LARGE_COMPONENT;

use super::ignored::{self, KnownStems};
use crate::config::{lock, plugin_file, read};
use crate::offer::levels::{DEFAULT, Level};

/// A file that a scan found. Cloning it is cheap, since each step of a reload keeps its own list of them.
pub(super) type File = Arc<FoundFile>;

#[derive(PartialEq)]
pub(super) struct FoundFile {
    pub path: PathBuf,
    /// The path from the root, for messages.
    pub origin: String,
    pub stem: String,
    may_be_link: bool,
}

impl FoundFile {
    /// Whether the file, as a component, will take seconds to compile.
    pub fn is_large(&self) -> bool {
        self.path.metadata().is_ok_and(|it| it.len() >= LARGE_COMPONENT)
    }
}

/// Files by their lower-case stem. Several files under one stem differ only in letter case or in their extension.
pub(super) type FilesByStem = BTreeMap<String, Vec<File>>;

/// The files of one level.
#[derive(Default)]
pub(super) struct LevelFiles {
    pub path: PathBuf,
    pub components: FilesByStem,
    pub sidecars: FilesByStem,
    pub enabled: Vec<File>,
    pub servers: Vec<File>,
    pub lock: Option<File>,
    /// Warnings about files that look meant for the host, but are not read.
    pub ignored: Vec<Diagnostic>,
    signatures: Vec<File>,
    tenants: Option<PathBuf>,
}

/// The files of each level. An unreadable level or a broken link is an error, since it might withdraw what the root
/// offers.
#[derive(Default)]
pub(super) struct Layout {
    pub levels: BTreeMap<Level, Result<LevelFiles, Unreadable>>,
    /// Diagnostics for the entries under `tenants` that belong to no scope.
    pub misplaced: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Unreadable {
    /// The folder's path from the root, which is empty for the root itself.
    pub origin: String,
    pub why: String,
    /// Whether the machine failed, which says nothing about the folder.
    pub is_transient: bool,
}

impl Layout {
    /// Scans the levels that `scope` sees, or else all.
    pub fn scan(root: &Path, scope: Option<&ScopeId>) -> Self {
        let mut layout = Self::default();
        layout.visit(root, root.to_owned(), Level::EVERYONE, scope, &BTreeSet::new());
        layout
    }

    /// Where the links among the folders and files lead. What is there belongs to the plugin folder too.
    pub fn links(&self, root: &Path) -> Vec<ResolvedPath> {
        let paths = self.levels.values().flat_map(|contents| match contents {
            Ok(contents) => {
                let files = contents.files().filter(|file| file.may_be_link).map(|file| &file.path);
                files.chain(&contents.tenants).chain([&contents.path]).cloned().collect()
            }
            Err(unreadable) => vec![root.join(&unreadable.origin)],
        });
        paths.filter(|path| path.is_symlink()).map(|path| ResolvedPath::of(&path)).collect()
    }

    /// Scans a level and the levels below it. `above` has the lower-case plugin names of the levels above.
    fn visit(
        &mut self,
        root: &Path,
        folder: PathBuf,
        level: Level,
        scope: Option<&ScopeId>,
        above: &BTreeSet<String>,
    ) {
        let contents = LevelFiles::scan(root, folder, level.depth(), above).and_then(|contents| {
            let (parent, wanted) = match level.depth() {
                0 => (contents.tenants.as_ref(), scope.map(|it| it.tenant().as_str())),
                1 => (Some(&contents.path), scope.map(|it| it.env().as_str())),
                _ => (None, None),
            };
            let subfolders =
                |it: &PathBuf| subfolders(it, wanted).map_err(|why| Unreadable::at(root, it, &why));
            let (folders, files) = parent.map(subfolders).transpose()?.unwrap_or_default();
            if level == Level::EVERYONE {
                let why =
                    "it is not read, since `tenants` has only a folder for each tenant. Move it into one.";
                let meant = files.iter().filter(|it| ignored::has_plugin_file_name(it));
                self.misplaced.extend(meant.map(|file| Diagnostic::warning(origin(root, file), why)));
            }
            let mut plugins = Cow::Borrowed(above);
            if !folders.is_empty() && !contents.components.is_empty() {
                plugins.to_mut().extend(contents.components.keys().cloned());
            }
            for folder in folders {
                let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let ids = match level.0.tenant() {
                    Some(tenant) => (tenant, &*name),
                    None => (&*name, DEFAULT),
                };
                match ScopeId::new(ids.0, ids.1) {
                    Ok(id) => {
                        let below = Level::visible_to(&id)[level.depth() + 1].clone();
                        self.visit(root, folder, below, scope, &plugins);
                    }
                    Err(error) => self
                        .misplaced
                        .push(Diagnostic::error(origin(root, &folder), format!("{error}. Rename it."))),
                }
            }
            Ok(contents)
        });
        self.levels.insert(level, contents);
    }
}

impl Unreadable {
    fn at(root: &Path, folder: &Path, error: &io::Error) -> Self {
        let why = format!("it is no readable folder: {error}");
        Self { origin: origin(root, folder), why, is_transient: read::is_transient(error) }
    }
}

/// Returns the subfolders of `parent` and its other entries, or only the `wanted` subfolder.
fn subfolders(parent: &Path, wanted: Option<&str>) -> io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let found = match wanted.filter(|_| parent.is_dir()) {
        Some(name) if exists_only_in_other_case(parent, name)? => Vec::new(),
        Some(name) => vec![parent.join(name)],
        None => visible_entries(parent)?,
    };
    // An entry of unknown type counts as a folder, so that reading it reports the error.
    let is_folder = |path: &PathBuf| match path.metadata() {
        Ok(found) if found.is_dir() || found.is_file() => found.is_dir(),
        Err(error) if read::is_transient(&error) => true,
        _ => path.is_symlink(),
    };
    let (folders, mut others): (Vec<_>, Vec<_>) = found.into_iter().partition(is_folder);
    others.retain(|_| wanted.is_none());
    Ok((folders, others))
}

impl LevelFiles {
    pub fn files(&self) -> impl Iterator<Item = &File> {
        let named = self.components.values().chain(self.sidecars.values()).flatten();
        named.chain(&self.enabled).chain(&self.servers).chain(&self.signatures).chain(&self.lock)
    }

    fn scan(
        root: &Path,
        folder: PathBuf,
        depth: usize,
        above: &BTreeSet<String>,
    ) -> Result<Self, Unreadable> {
        let entries = entries(&folder).map_err(|error| Unreadable::at(root, &folder, &error))?;
        let (visible, hidden): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(path, _)| is_visible(path));
        let mut others = Vec::from_iter(hidden.into_iter().map(|(path, _)| path));
        let mut contents = Self { path: folder, ..Self::default() };
        for (path, may_be_link) in visible {
            let text = |part: Option<&OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
            let (stem, extension) = (text(path.file_stem()), text(path.extension()).to_lowercase());
            let plugin = plugin_file::stem(&text(path.file_name())).map(str::to_owned);
            let (is_plugin, stem) = (plugin.is_some(), plugin.unwrap_or(stem));
            let key = stem.to_lowercase();
            let file = Arc::new(FoundFile { origin: origin(root, &path), path, stem, may_be_link });
            match (key.as_str(), extension.as_str()) {
                _ if is_plugin => contents.components.entry(key).or_default().push(file),
                (_, "toml") => contents.sidecars.entry(key).or_default().push(file),
                (_, "minisig") => contents.signatures.push(file),
                ("enabled", "json") => contents.enabled.push(file),
                ("mcp", "json") => contents.servers.push(file),
                _ if depth == 0 && file.origin == lock::NAME => contents.lock = Some(file),
                // The entries are sorted, so the lower-case spelling comes last and wins.
                ("tenants", "") if !file.path.is_file() => contents.tenants = Some(file.path.clone()),
                _ => others.push(file.path.clone()),
            }
        }
        let known = KnownStems {
            has_plugin: &|stem| contents.components.contains_key(stem) || above.contains(stem),
            has_sidecar: &|stem| contents.sidecars.contains_key(stem),
        };
        // In a tenant's folder, each subfolder is an environment's.
        let others = others.iter().filter(|path| depth != 1 || !path.is_dir());
        let warning =
            |path: &PathBuf| Some(Diagnostic::warning(origin(root, path), ignored::warning(path, &known)?));
        let ignored = others.filter_map(warning).collect();
        Ok(Self { ignored, ..contents })
    }
}

/// Returns the only file with a name, or an error if there are several.
pub(super) fn single_file(same_name: &[File]) -> Result<&File, Diagnostic> {
    match same_name {
        [file] => Ok(file),
        _ => {
            let names: Vec<_> = same_name.iter().map(|file| file.origin.as_str()).collect();
            let why = match names.windows(2).all(|pair| pair[0].eq_ignore_ascii_case(pair[1])) {
                true => "only their letter case differs",
                false => "they name the same plugin",
            };
            let message = format!("{} clash, since {why}. Keep one.", names.join(" and "));
            Err(Diagnostic::error(names.first().copied().unwrap_or_default(), message))
        }
    }
}

fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(entries(folder)?.into_iter().map(|(path, _)| path).filter(|path| is_visible(path)).collect())
}

pub(super) fn is_visible(path: &Path) -> bool {
    !matches!(path.file_name().unwrap_or_default().as_encoded_bytes(), [b'_' | b'.', ..])
}

/// Returns a folder's entries in order, each with whether it may be a symbolic link.
fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound && !folder.is_symlink() => Vec::new(),
        listed => listed?,
    };
    let may_be_link = |entry: &fs::DirEntry| entry.file_type().map_or(true, |it| it.is_symlink());
    let mut paths: Vec<_> = entries.iter().map(|entry| (entry.path(), may_be_link(entry))).collect();
    // The paths differ only in their last part, and comparing them part by part is slow.
    paths.sort_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));
    Ok(paths)
}

/// On a file system that ignores letter case, tenant `ACME` would open the folder of tenant `acme`.
fn exists_only_in_other_case(parent: &Path, name: &str) -> io::Result<bool> {
    let spellings = [name.to_lowercase(), name.to_uppercase()];
    // Listing the whole parent is slow, so it is done only if both spellings seem to exist.
    if spellings[0] == spellings[1] || !spellings.iter().all(|spelling| parent.join(spelling).exists()) {
        return Ok(false);
    }
    Ok(!visible_entries(parent)?.iter().any(|path| path.file_name() == Some(name.as_ref())))
}

fn origin(root: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(root).unwrap_or(path).iter().map(OsStr::to_string_lossy).collect();
    parts.join("/")
}
