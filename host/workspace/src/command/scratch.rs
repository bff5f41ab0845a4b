//! The folder that a plan's commands have for a home and for temporary files.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const PREFIX: &str = "toolcell-plan-";
/// The least time between two looks for abandoned folders.
const SWEEP_PERIOD: Duration = Duration::from_secs(1);

/// A plan's scratch folder. Commands may fill it with folders that have no permissions, or that nest too deep for the
/// standard library's recursion. So it is removed by `rm`, which also goes on if the host exits.
pub(crate) struct Scratch {
    path: PathBuf,
    /// A lock on the folder, which tells other processes that it is in use.
    _in_use: File,
}

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir_in(std::env::temp_dir().canonicalize()?)?;
        let in_use = File::open(folder.path())?;
        // Where there are no locks, no folder is ever taken for abandoned.
        let _ = in_use.lock();
        let scratch = Self { path: folder.keep(), _in_use: in_use };
        fs::create_dir(scratch.writable()).map(|()| scratch)
    }

    /// Removes the folders of this user's hosts that were killed.
    pub fn remove_abandoned() {
        static SWEPT: Mutex<Option<Instant>> = Mutex::new(None);
        match &mut *SWEPT.lock() {
            Some(at) if at.elapsed() < SWEEP_PERIOD => return,
            swept => *swept = Some(Instant::now()),
        }
        let user = rustix::process::geteuid().as_raw();
        for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
            // A folder is locked before it has anything in it.
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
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
    pub(super) fn writable(&self) -> PathBuf {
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

fn start_removing(folder: &Path) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }"#]).arg(folder);
    // The host's own PATH may have a folder of the workspace in it.
    command.env_clear().env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin").current_dir("/");
    let started = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.inspect_err(|error| tracing::warn!("{} is left behind: {error}", folder.display()))
}
