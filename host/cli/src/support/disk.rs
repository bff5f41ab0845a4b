//! Reads plugins' files, and replaces files atomically: a reader never sees half of one, and a failure changes nothing.

use std::fs;
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tempfile::TempPath;
use toolcell::internal::{Signers, read};
use toolcell_sandbox::MAX_COMPONENT_SIZE;

/// A file's new content, under a hidden name until it is published. Dropping the draft removes it.
pub struct Draft {
    hidden: TempPath,
    path: PathBuf,
}

impl Draft {
    pub fn new(path: &Path, content: &[u8]) -> Result<Self> {
        let draft = || -> io::Result<Self> {
            let path = std::path::absolute(path)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(fs::Permissions::from_mode(0o666));
            let folder = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&path);
            let mut file = builder.prefix(".toolcell-").tempfile_in(folder)?;
            if let Ok(old) = path.metadata() {
                // Keep the owner, whom root's edit would otherwise lock out. For other users this may fail.
                #[cfg(unix)]
                let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(content)?;
            file.as_file().sync_all()?;
            Ok(Self { hidden: file.into_temp_path(), path })
        };
        draft().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn publish(self) -> Result<()> {
        let made = self.path.parent().map_or(Ok(()), fs::create_dir_all);
        let published = made.and_then(|()| Ok(self.hidden.persist(&self.path)?));
        published.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Writes a component, and removes a signature that was for other content.
pub fn write_component(path: &Path, wasm: &[u8]) -> Result<()> {
    if !read_component(path).is_ok_and(|old| old == wasm) {
        Draft::new(path, wasm)?.publish()?;
        let _ = fs::remove_file(Signers::path_beside(path));
    }
    Ok(())
}

/// A text file that people edit too. A link to it stays a link, and its line ends stay as they are.
pub struct Document {
    pub text: String,
    path: PathBuf,
    has_crlf: bool,
}

impl Document {
    /// Reads a file. A missing file is empty.
    pub fn open(path: &Path, max_size: u64) -> Result<Self> {
        let refused = |why| anyhow!("{}: {why}", path.display());
        let exists = path.symlink_metadata().is_ok();
        let bytes = if exists { read::bytes(path, max_size).map_err(refused)? } else { Vec::new() };
        Ok(Self {
            text: read::decode(&bytes).map_err(refused)?,
            path: path.canonicalize().unwrap_or_else(|_| path.to_owned()),
            has_crlf: bytes.contains(&b'\r'),
        })
    }

    pub fn draft(&self, text: &str) -> Result<Draft> {
        Draft::new(&self.path, text.replace('\n', if self.has_crlf { "\r\n" } else { "\n" }).as_bytes())
    }
}

/// Locks a folder against other `toolcell` commands until the result is dropped, where the system supports that.
pub fn lock_folder(folder: &Path) -> Option<fs::File> {
    fs::File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

pub fn read_component(path: &Path) -> Result<Vec<u8>> {
    read::bytes(path, MAX_COMPONENT_SIZE).map_err(|why| anyhow!("{}: {why}", path.display()))
}
