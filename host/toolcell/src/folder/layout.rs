//! Finds the files that concern a scope: in the root, its tenant's folder and its environment's.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toolcell_catalog::{Diagnostic, ScopeId};

/// The tenant and environment of a caller who names none.
pub(super) const DEFAULT: &str = "default";

#[derive(Clone)]
pub(super) struct File {
    pub path: PathBuf,
    /// The path from the root, for messages.
    pub origin: String,
    pub stem: String,
}

/// Files by their lower-case stem. More than one means that they differ in letter case alone.
pub(super) type Namesakes = BTreeMap<String, Vec<File>>;

/// One folder. Depth 0 is the root, 1 a tenant's and 2 an environment's.
#[derive(Default)]
pub(super) struct Level {
    pub path: PathBuf,
    pub components: Namesakes,
    pub sidecars: Namesakes,
    pub enabled: Vec<File>,
    tenants: Option<PathBuf>,
}

/// The levels that a scope sees, by depth. One that does not exist is empty; one that cannot be read, or is a
/// broken link, is an error, since it might withdraw what the root offers.
pub(super) fn levels(root: &Path, scope: &ScopeId) -> io::Result<Vec<Level>> {
    let mut levels = vec![Level::scan(root, root.to_owned())?];
    if let Some(mut parent) = levels[0].tenants.clone() {
        if !parent.is_dir() {
            visible_entries(&parent)?;
        }
        for name in [scope.tenant().as_str(), scope.env().as_str()] {
            if is_posed_by_other_case(&parent, name)? {
                break;
            }
            parent.push(name);
            levels.push(if parent.is_file() { Level::default() } else { Level::scan(root, parent.clone())? });
            if !parent.is_dir() {
                break;
            }
        }
    }
    Ok(levels)
}

/// A scope for each level, and a diagnostic for each folder that can be no scope's.
pub(super) fn scopes(root: &Path) -> (Vec<ScopeId>, Vec<Diagnostic>) {
    let (mut scopes, mut diagnostics) = (Vec::from_iter(ScopeId::new(DEFAULT, DEFAULT)), Vec::new());
    let tenants = Level::scan(root, root.to_owned()).ok().and_then(|level| level.tenants);
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut subfolders = |folder: &Path| {
        let entries = visible_entries(folder).unwrap_or_else(|error| {
            diagnostics.push(Diagnostic::error(origin(root, folder), error));
            Vec::new()
        });
        entries.into_iter().filter(|path| !path.is_file()).collect::<Vec<_>>()
    };
    let mut found = Vec::new();
    for tenant in tenants.map(|tenants| subfolders(&tenants)).unwrap_or_default() {
        let envs = subfolders(&tenant);
        // No folder has this name, so it shows the tenant's own files with nothing laid over them.
        let bare =
            (0..).map(|n| format!("{DEFAULT}{n}")).find(|it| !tenant.join(it).exists()).unwrap_or_default();
        found.push((ScopeId::new(name(&tenant), bare), tenant.clone()));
        found.extend(envs.into_iter().map(|env| (ScopeId::new(name(&tenant), name(&env)), env)));
    }
    for (scope, folder) in found {
        match scope {
            Ok(scope) => scopes.push(scope),
            Err(error) => {
                diagnostics.push(Diagnostic::error(origin(root, &folder), format!("{error}. Rename it.")))
            }
        }
    }
    (scopes, diagnostics)
}

impl Level {
    fn scan(root: &Path, folder: PathBuf) -> io::Result<Self> {
        let entries = visible_entries(&folder)?;
        let mut level = Self { path: folder, ..Self::default() };
        for path in entries {
            let text = |part: Option<&OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
            let (stem, extension) = (text(path.file_stem()), text(path.extension()).to_lowercase());
            let key = stem.to_lowercase();
            let file = File { origin: origin(root, &path), path, stem };
            match (key.as_str(), extension.as_str()) {
                (_, "wasm") => level.components.entry(key).or_default().push(file),
                (_, "toml") => level.sidecars.entry(key).or_default().push(file),
                ("enabled", "json") => level.enabled.push(file),
                // Sorted, the lower-case spelling comes last, and so wins.
                ("tenants", "") if !file.path.is_file() => level.tenants = Some(file.path),
                _ => {}
            }
        }
        Ok(level)
    }
}

/// The one file of a name, or else why none of them can be chosen.
pub(super) fn only(namesakes: &[File]) -> Result<&File, Diagnostic> {
    match namesakes {
        [file] => Ok(file),
        _ => {
            let names: Vec<_> = namesakes.iter().map(|file| file.origin.as_str()).collect();
            let message =
                format!("{} clash, since only their letter case differs. Keep one.", names.join(" and "));
            Err(Diagnostic::error(names.first().copied().unwrap_or_default(), message))
        }
    }
}

fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound && !folder.is_symlink() => Vec::new(),
        Err(error) => {
            return Err(io::Error::new(
                error.kind(),
                format!("{} is no readable folder: {error}", folder.display()),
            ));
        }
        Ok(entries) => entries,
    };
    entries.retain(|entry| !matches!(entry.file_name().as_encoded_bytes(), [b'_' | b'.', ..]));
    let mut paths: Vec<_> = entries.iter().map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

/// On a file system that ignores letter case, tenant `ACME` would open the folder of tenant `acme`.
fn is_posed_by_other_case(parent: &Path, name: &str) -> io::Result<bool> {
    let spellings = [name.to_lowercase(), name.to_uppercase()];
    // Listing every tenant for every tenant is only worth it where that can happen.
    if spellings[0] == spellings[1] || !spellings.iter().all(|spelling| parent.join(spelling).exists()) {
        return Ok(false);
    }
    Ok(!visible_entries(parent)?.iter().any(|path| path.file_name() == Some(name.as_ref())))
}

fn origin(root: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(root).unwrap_or(path).iter().map(OsStr::to_string_lossy).collect();
    parts.join("/")
}
