//! The granted folders, and where a path leads among them.
//!
//! The host confines the plugin. The checks here are for the sake of their messages.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use toolcell_sdk::{Error, JsonSchema, Result};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Folder {
    pub path: PathBuf,
    pub writable: bool,
}

pub struct Folders(pub Vec<Folder>);

impl Folders {
    pub fn granted() -> Result<Self> {
        let folders = preopens();
        if folders.is_empty() {
            let line = r#"[allow] dirs = [{ host = "/path/to/folder", guest = "/data", write = true }]"#;
            return Err(format!(
                "no folder is granted; the operator can add to this plugin's sidecar: {line}"
            )
            .into());
        }
        Ok(Self(folders))
    }

    pub fn to_read(&self, path: &str) -> Result<PathBuf> {
        self.locate(path).map(|(path, _)| path)
    }

    pub fn to_write(&self, path: &str) -> Result<PathBuf> {
        let (path, folder) = self.locate(path)?;
        if !folder.writable {
            let folder = folder.path.display();
            return Err(format!(
                "{folder} is read-only; the operator can set `write = true` on it under [allow] dirs"
            )
            .into());
        }
        Ok(path)
    }

    /// For a move or a deletion, which must leave the granted folders themselves alone.
    pub fn to_remove(&self, path: &str) -> Result<PathBuf> {
        let path = self.to_write(path)?;
        if self.0.iter().any(|folder| folder.path.starts_with(&path)) {
            return Err(
                format!("{} is or holds a granted folder; name something inside it", path.display()).into()
            );
        }
        Ok(path)
    }

    fn locate(&self, given: &str) -> Result<(PathBuf, &Folder)> {
        let path = normalise(&self.0.first().map(|first| first.path.join(given)).unwrap_or_default());
        let holders = self.0.iter().filter(|folder| path.starts_with(&folder.path));
        let Some(innermost) = holders.max_by_key(|folder| folder.path.as_os_str().len()) else {
            let granted: Vec<_> = self.0.iter().map(|folder| folder.path.to_string_lossy()).collect();
            let granted = granted.join(", ");
            return Err(
                format!("'{given:.200}' is outside the granted folders; use a path in {granted}").into()
            );
        };
        Ok((path, innermost))
    }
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

/// Puts a failure of the file system in words that say what to do.
pub fn explain(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let cause = match kind(&error) {
            ErrorKind::NotFound => "does not exist; list its folder to see what does",
            ErrorKind::PermissionDenied => {
                "is refused: a link in it is absolute or leaves the granted folder, \
                 or the host's user may not use it"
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

#[cfg(target_family = "wasm")]
fn preopens() -> Vec<Folder> {
    use wasip2::filesystem::types::DescriptorFlags;

    let folders =
        wasip2::filesystem::preopens::get_directories().into_iter().map(|(descriptor, name)| Folder {
            // The standard library finds a folder named `data` at `/data`, and one named `.` at `/`.
            path: normalise(&Path::new("/").join(name)),
            writable: descriptor
                .get_flags()
                .is_ok_and(|flags| flags.contains(DescriptorFlags::MUTATE_DIRECTORY)),
        });
    folders.collect()
}

#[cfg(not(target_family = "wasm"))]
fn preopens() -> Vec<Folder> {
    Vec::new()
}
