//! The folder in which a scope's servers start. The plugin folder would show them other tenants' settings.

use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;
use toolcell_catalog::internal::Erasure;
use toolcell_catalog::{Digest, ScopeId};

/// The folder of a tenant's users. No environment can have this name.
const USERS: &str = "_users";
const HASH_DIGITS: usize = 16;

pub(super) enum PrivateFolders {
    Below(PathBuf),
    /// The temporary folder is made when the first server starts.
    Temporary(Mutex<Option<TempDir>>),
}

/// Deletes an erased tenant's or user's folders below `root`, for a command that has no runtime. Blocks on the file system.
pub fn erase_upstream_folders(root: &Path, erasure: Erasure) -> io::Result<()> {
    PrivateFolders::Below(root.to_owned()).erase(erasure)
}

impl PrivateFolders {
    pub fn new(root: Option<PathBuf>) -> Self {
        match root {
            Some(root) => Self::Below(std::path::absolute(&root).unwrap_or(root)),
            None => Self::Temporary(Mutex::default()),
        }
    }

    /// Makes the folder of a scope, or of one of its users, if it is missing. Blocks on the file system.
    pub fn of(&self, scope: &ScopeId, user: Option<&str>) -> Result<PathBuf, String> {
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
        let mut folder = root.join(folder_name(scope.tenant().as_str()));
        if let Some(user) = user {
            folder.extend([USERS, &Digest::of(user).to_string()]);
        }
        folder.push(folder_name(scope.env().as_str()));
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).map_err(|error| failed(&root, error))?;
        Ok(folder)
    }

    /// Deletes the folders of an erased tenant or user. Blocks on the file system.
    pub fn erase(&self, erasure: Erasure) -> io::Result<()> {
        let root = match self {
            Self::Below(root) => Some(root.clone()),
            Self::Temporary(made) => made.lock().as_ref().map(|it| it.path().to_owned()),
        };
        let Some(root) = root.filter(|root| root.is_dir()) else { return Ok(()) };
        let hashed = format!("~{}", &erasure.tenant.to_string()[..HASH_DIGITS]);
        for entry in std::fs::read_dir(root)? {
            let mut folder = entry?.path();
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            if Digest::of(&*name) == erasure.tenant || name.ends_with(&hashed) {
                folder.extend(erasure.user.iter().flat_map(|user| [USERS.to_owned(), user.to_string()]));
                if folder.exists() {
                    std::fs::remove_dir_all(folder)?;
                }
            }
        }
        Ok(())
    }
}

/// Some file systems ignore letter case and a final dot, or refuse a colon. Such an id gets a hash, after a
/// character that no id has.
fn folder_name(id: &str) -> String {
    if id.contains(|c: char| c.is_ascii_uppercase() || c == ':') || id.ends_with('.') {
        format!("{}~{}", id.replace(':', "_"), &Digest::of(id).to_string()[..HASH_DIGITS])
    } else {
        id.to_owned()
    }
}
