//! The folder that a plan's commands have for a home and for temporary files.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Commands decide what is in it, such as folders without permissions, or nested too deep for the standard library's
/// recursion. So `rm` removes it, which also goes on if the host exits.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("toolcell-").permissions(Permissions::from_mode(0o700));
        let scratch = Self(builder.tempdir_in(std::env::temp_dir().canonicalize()?)?.keep());
        fs::create_dir(scratch.writable()).map(|()| scratch)
    }

    /// It is one level down, so that no command can open the folder above to other users.
    pub(super) fn writable(&self) -> PathBuf {
        self.0.join("scratch")
    }

    /// As dropping it, but waits.
    pub fn remove(mut self) {
        let _ = start_removing(&std::mem::take(&mut self.0)).and_then(|mut remover| remover.wait());
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.0.as_os_str().is_empty()
            && let Ok(mut remover) = start_removing(&self.0)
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
