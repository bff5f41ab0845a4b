//! The granted folders, and where a path leads among them.
//!
//! The host confines the plugin. The checks here exist only to produce clearer error messages.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use toolcell_sdk::{Error, JsonSchema, Result};

use crate::{host, spelling};

/// The ways in which shells name the home folder. The plugin has none.
const HOMES: [&str; 4] = ["~", "$HOME", "${HOME}", "%USERPROFILE%"];

pub struct Folder {
    /// The folder's name as the host reports it.
    pub name: String,
    pub path: PathBuf,
    pub writable: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FolderStatus {
    pub path: PathBuf,
    pub writable: bool,
    /// Present if the host cannot open the folder now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<bool>,
}

impl Folder {
    pub fn new(name: String, writable: bool) -> Self {
        // The standard library finds a folder named `data` at `/data`, and one named `.` at `/`.
        Self { path: normalise(&Path::new("/").join(&name)), name, writable }
    }
}

pub struct Folders(pub Vec<Folder>);

impl Folders {
    pub fn granted() -> Result<Self> {
        let folders =
            Vec::from_iter(host::preopens().into_iter().map(|(name, writable)| Folder::new(name, writable)));
        if folders.is_empty() {
            let line = r#"[allow] dirs = [{ host = "/path/to/folder", guest = "/data", write = true }]"#;
            return Err(format!(
                "no folder is granted; the operator can add to this plugin's sidecar: {line}"
            )
            .into());
        }
        Ok(Self(folders))
    }

    pub fn statuses(&self) -> Vec<FolderStatus> {
        let status = |folder: &Folder| FolderStatus {
            path: folder.path.clone(),
            writable: folder.writable,
            missing: (!host::is_available(&folder.name)).then_some(true),
        };
        self.0.iter().map(status).collect()
    }

    pub fn to_read(&self, path: &str) -> Result<PathBuf> {
        self.locate(path).map(|(path, _)| path)
    }

    /// Resolves a path for writing. Also returns the granted folder that the path is in.
    pub fn to_write(&self, given: &str) -> Result<(PathBuf, &Folder)> {
        let (path, folder) = self.locate(given)?;
        if !folder.writable {
            let folder = folder.path.display();
            return Err(format!(
                "{folder} is read-only; the operator can set `write = true` on it under [allow] dirs"
            )
            .into());
        }
        if path
            .ancestors()
            .any(|above| above.ends_with("~") && above.starts_with(&folder.path) && !above.exists())
        {
            return Err(self.no_home(given));
        }
        Ok((path, folder))
    }

    /// Resolves a path for a move or a deletion, which must leave the granted folders themselves alone.
    pub fn to_remove(&self, path: &str) -> Result<PathBuf> {
        let (path, _) = self.to_write(path)?;
        if self.0.iter().any(|folder| folder.path.starts_with(&path)) {
            return Err(
                format!("{} is or holds a granted folder; name something inside it", path.display()).into()
            );
        }
        Ok(path)
    }

    fn locate(&self, given: &str) -> Result<(PathBuf, &Folder)> {
        if self.starts_at_home(given) {
            return Err(self.no_home(given));
        }
        if let Some(form) = foreign_form(given) {
            let granted = self.listed();
            return Err(format!(
                "'{given:.200}' is {form}; use a plain path in the granted folders: {granted}"
            )
            .into());
        }
        let path = normalise(&self.0.first().map(|first| first.path.join(given)).unwrap_or_default());
        let containing =
            self.0.iter().filter_map(|folder| Some((folder, path.strip_prefix(&folder.path).ok()?)));
        let Some((innermost, below)) = containing.max_by_key(|(folder, _)| folder.path.as_os_str().len())
        else {
            let granted = self.listed();
            return Err(
                format!("'{given:.200}' is outside the granted folders; use a path in {granted}").into()
            );
        };
        if !host::is_available(&innermost.name) {
            let folder = innermost.path.display();
            return Err(format!(
                "the granted folder {folder} is missing on the host, or cannot be opened; the host's log says why"
            )
            .into());
        }
        Ok((spelling::on_disk(&innermost.path, below)?, innermost))
    }

    /// Whether a path starts at a home folder. `~ada/notes` does, unless a folder `~ada` exists. `~$report.docx` is
    /// only a file's name.
    fn starts_at_home(&self, given: &str) -> bool {
        let first = given.split(['/', '\\']).next().unwrap_or_default();
        let exists = || self.0.first().is_some_and(|folder| folder.path.join(first).exists());
        HOMES.contains(&first.trim()) || (first.starts_with('~') && first != given && !exists())
    }

    fn no_home(&self, given: &str) -> Error {
        let granted = self.listed();
        Error::new(format!(
            "'{given:.200}' names a home folder, and there is none here; use a path in the granted folders: {granted}"
        ))
    }

    fn listed(&self) -> String {
        Vec::from_iter(self.0.iter().map(|folder| folder.path.to_string_lossy())).join(", ")
    }
}

/// Recognises a URL or a Windows path, which would otherwise pass for a relative path. `a:b.txt` is neither.
fn foreign_form(given: &str) -> Option<&'static str> {
    let given = given.trim_start();
    if given.starts_with(r"\\") {
        return Some("a Windows path");
    }
    let (scheme, rest) = given.split_once(':')?;
    let is_scheme = scheme.starts_with(|it: char| it.is_ascii_alphabetic())
        && scheme.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '+' | '-' | '.'));
    let is_rooted = rest.starts_with(['/', '\\']);
    if is_scheme && scheme.len() == 1 && (is_rooted || rest.is_empty()) {
        return Some("a Windows path");
    }
    let is_url = (is_scheme && rest.starts_with("//")) || (is_rooted && scheme.eq_ignore_ascii_case("file"));
    is_url.then_some("a URL")
}

fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

/// Returns a function for `map_err` that turns a file system error into a message that says what to do.
pub fn explain(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let cause = match kind(&error) {
            ErrorKind::NotFound => "does not exist; list its folder to see what does",
            ErrorKind::PermissionDenied => {
                "is refused: a link in it is absolute or leaves the granted folder, \
                 or the host's user may not use it"
            }
            ErrorKind::ReadOnlyFilesystem => {
                "is read-only, and was left as it was; its owner can make it writable"
            }
            ErrorKind::IsADirectory => "is a folder; name a file in it",
            ErrorKind::NotADirectory | ErrorKind::AlreadyExists => "has a file where it needs a folder",
            ErrorKind::DirectoryNotEmpty => "is not empty; pass recursive = true to delete all that is in it",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "was left as it was, since the disk is full",
            ErrorKind::CrossesDevices => "is on another disk; write a copy there, and delete the original",
            _ => &format!("cannot be used: {error}"),
        };
        Error::new(format!("{:.300} {cause}", path.to_string_lossy()))
    }
}

/// On WASI, the standard library leaves some error numbers without a kind.
fn kind(error: &io::Error) -> ErrorKind {
    match error.raw_os_error().filter(|_| cfg!(target_os = "wasi")) {
        Some(19) => ErrorKind::QuotaExceeded,
        Some(31) => ErrorKind::IsADirectory,
        Some(51) => ErrorKind::StorageFull,
        Some(54) => ErrorKind::NotADirectory,
        Some(55) => ErrorKind::DirectoryNotEmpty,
        Some(75) => ErrorKind::CrossesDevices,
        _ => error.kind(),
    }
}
