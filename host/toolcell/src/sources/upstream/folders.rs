//! The folder in which a scope's servers start, and those that a confined server has beside it. The
//! plugin folder would show them other tenants' settings.

use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;
use toolcell_catalog::internal::Erasure;
use toolcell_catalog::{Digest, ScopeId};

/// The folder of a tenant's users. No environment can have this name.
const USERS: &str = "_users";
/// The folder of what each server keeps for itself, beside the private folders.
const SERVERS: &str = "_servers";
/// The folder of running processes' temporary files. No tenant can have this name.
const SCRATCH: &str = "_scratch";
const HASH_DIGITS: usize = 16;

pub(super) enum PrivateFolders {
    Below(PathBuf),
    /// The temporary folder is made when the first server starts.
    Temporary(Mutex<Option<TempDir>>),
}

/// The folders of one confined server, for one scope or user.
pub(super) struct ServerFolders {
    /// The folder that has all scopes' folders.
    pub root: PathBuf,
    pub private: PathBuf,
    /// The server's `HOME`, with its caches. It is not shared with the scope's other servers, whose grants differ.
    pub home: PathBuf,
    /// Where the server's changes to its own code are kept.
    pub layers: PathBuf,
    pub scratch_parent: PathBuf,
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
        let root = self.root()?;
        make(&root, owner_folder(&root, scope, user).join(folder_name(scope.env().as_str())))
    }

    /// Makes a confined server's folders, if they are missing. Blocks on the file system.
    pub fn of_server(
        &self,
        scope: &ScopeId,
        user: Option<&str>,
        server: &str,
    ) -> Result<ServerFolders, String> {
        let root = self.root()?;
        let mut own = owner_folder(&root, scope, user);
        own.extend([SERVERS, &folder_name(scope.env().as_str()), &folder_name(server)]);
        Ok(ServerFolders {
            private: self.of(scope, user)?,
            home: make(&root, own.join("home"))?,
            layers: own.join("layers"),
            scratch_parent: make(&root, root.join(SCRATCH))?,
            root,
        })
    }

    fn root(&self) -> Result<PathBuf, String> {
        match self {
            Self::Below(root) => Ok(root.clone()),
            Self::Temporary(made) => {
                let mut made = made.lock();
                let root = made.take().map_or_else(|| TempDir::with_prefix("toolcell-"), Ok);
                Ok(made
                    .insert(root.map_err(|error| not_made(&std::env::temp_dir(), &error))?)
                    .path()
                    .to_owned())
            }
        }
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

fn owner_folder(root: &Path, scope: &ScopeId, user: Option<&str>) -> PathBuf {
    let mut folder = root.join(folder_name(scope.tenant().as_str()));
    if let Some(user) = user {
        folder.extend([USERS, &Digest::of(user).to_string()]);
    }
    folder
}

fn make(root: &Path, folder: PathBuf) -> Result<PathBuf, String> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).map_err(|error| not_made(root, &error))?;
    Ok(folder)
}

fn not_made(root: &Path, error: &io::Error) -> String {
    format!("its private folder cannot be made in {}: {error}. Let Toolcell write there", root.display())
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
