//! A folder for the temporary files of confined commands.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// A scratch folder. Commands may fill it with folders that have no permissions, or that nest too deep for the
/// standard library's recursion. So it is removed by `rm`, which also goes on if the host exits.
pub struct Scratch {
    path: PathBuf,
    /// A lock on the folder, which tells other processes that it is in use.
    _in_use: File,
}

impl Scratch {
    /// Makes a folder in `parent`, whose name starts with `prefix`.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(prefix).tempdir_in(parent.canonicalize()?)?;
        let in_use = File::open(folder.path())?;
        // Where there are no locks, no folder is ever taken for abandoned.
        let _ = in_use.lock();
        let scratch = Self { path: folder.keep(), _in_use: in_use };
        fs::create_dir(scratch.writable()).map(|()| scratch)
    }

    /// Removes the folders that this user's hosts made with these arguments, and left when they were killed.
    pub fn remove_abandoned(parent: &Path, prefix: &str) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            // A folder is locked before it has anything in it.
            if entry.file_name().to_string_lossy().starts_with(prefix)
                && entry.metadata().is_ok_and(|found| found.is_dir() && is_own(&found))
                && let Ok(path) = std::path::absolute(entry.path())
                && path.join("scratch").symlink_metadata().is_ok()
                && let Ok(in_use) = File::open(&path)
                && in_use.try_lock().is_ok()
            {
                Self { path, _in_use: in_use }.remove();
            }
        }
    }

    /// The folder that commands may write. It is one level down, so that no command can open its parent to other users.
    pub fn writable(&self) -> PathBuf {
        self.path.join("scratch")
    }

    /// Removes the folder as dropping does, but waits until it is gone.
    pub fn remove(mut self) {
        let _ = start_removing(&std::mem::take(&mut self.path)).and_then(|mut remover| remover.wait());
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.path.as_os_str().is_empty()
            && let Ok(mut remover) = start_removing(&self.path)
        {
            let _ = std::thread::Builder::new().spawn(move || remover.wait());
        }
    }
}

#[cfg(unix)]
fn is_own(found: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(found) == rustix::process::geteuid().as_raw()
}

#[cfg(not(unix))]
fn is_own(_: &fs::Metadata) -> bool {
    false
}

fn start_removing(folder: &Path) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }"#]).arg(folder);
    // The host's own PATH may have a folder in it that commands can write.
    command.env_clear().env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin").current_dir("/");
    let started = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.inspect_err(|error| tracing::warn!("{} is left behind: {error}", folder.display()))
}
