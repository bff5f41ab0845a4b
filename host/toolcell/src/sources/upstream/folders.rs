//! The folder in which a scope's servers start. The plugin folder would show them other tenants' settings.

use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;
use toolcell_catalog::{Digest, ScopeId};

pub(super) enum PrivateFolders {
    Below(PathBuf),
    /// The temporary folder is made when the first server starts.
    Temporary(Mutex<Option<TempDir>>),
}

impl PrivateFolders {
    pub fn new(root: Option<PathBuf>) -> Self {
        match root {
            Some(root) => Self::Below(std::path::absolute(&root).unwrap_or(root)),
            None => Self::Temporary(Mutex::default()),
        }
    }

    /// Makes the scope's folder if it is missing. Blocks on the file system.
    pub fn of(&self, scope: &ScopeId) -> Result<PathBuf, String> {
        let failed = |folder: &Path, error: io::Error| {
            format!("its private folder cannot be made in {}: {error}. Give it a `cwd`", folder.display())
        };
        let root = match self {
            Self::Below(root) => root.clone(),
            Self::Temporary(made) => {
                let mut made = made.lock();
                let root = made.take().map_or_else(|| TempDir::with_prefix("toolcell-"), Ok);
                made.insert(root.map_err(|error| failed(&std::env::temp_dir(), error))?).path().to_owned()
            }
        };
        let folder = root.join(folder_name(scope.tenant().as_str())).join(folder_name(scope.env().as_str()));
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).map_err(|error| failed(&root, error))?;
        Ok(folder)
    }
}

/// Some file systems ignore letter case and a final dot, or refuse a colon. Such an id gets a hash, after a
/// character that no id has.
fn folder_name(id: &str) -> String {
    if id.contains(|c: char| c.is_ascii_uppercase() || c == ':') || id.ends_with('.') {
        format!("{}~{}", id.replace(':', "_"), &Digest::of(id).to_string()[..16])
    } else {
        id.to_owned()
    }
}
