//! The most memory that a node may need with one noisy tenant, by the formula in `docs/sizing.md`.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Result, ensure};

/// The terms of the formula's column for one tenant, in MiB, under the soak's settings. It opens no guard stream.
fn formula() -> u64 {
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(16) as u64;
    let (calls, output, connections) = (16, 4, 4000);
    let (idle, running, warm, sessions, resident, commands) = (150, 2048, 512, 64, 128, 512);
    let (beside_calls, workers) = (calls * (64 + 2 * output), cores * 200);
    let (bodies, values, replies, mcp_sessions, replays, audit) = (2 * 128, 256, 64, 256, 16, 128);
    let host = beside_calls + workers + bodies + values + replies + mcp_sessions + replays + audit;
    idle + running + warm + sessions + resident + commands + host + connections / 4
}

/// A memory cap: a cgroup, where this process may make one. Either way, a node's peak is checked afterwards.
pub struct MemoryCap {
    mebibytes: u64,
    cgroup: Option<PathBuf>,
}

impl MemoryCap {
    pub fn new() -> Result<Self> {
        let (mebibytes, groups) = (formula(), fs::read_to_string("/proc/self/cgroup")?);
        let own = groups.lines().find_map(|line| line.split_once(":memory:/")).map(|(_, path)| path);
        let (parent, file) = match own {
            Some(own) => (Path::new("/sys/fs/cgroup/memory").join(own), "memory.limit_in_bytes"),
            None => ("/sys/fs/cgroup".into(), "memory.max"),
        };
        let folder = parent.join(format!("soak-{}", std::process::id()));
        let mut cap = Self { mebibytes, cgroup: fs::create_dir(&folder).is_ok().then(|| folder.clone()) };
        if fs::write(folder.join(file), (mebibytes << 20).to_string()).is_err() {
            cap.remove();
        }
        Ok(cap)
    }

    /// The shell command that puts a shell under the cap.
    pub fn joining(&self) -> String {
        self.cgroup
            .as_ref()
            .map_or(":".to_owned(), |folder| format!("echo $$ > {:?}", folder.join("cgroup.procs")))
    }

    pub fn check(&self, peak_mebibytes: f64) -> Result<()> {
        ensure!(peak_mebibytes <= self.mebibytes as f64, "a node needed {peak_mebibytes:.0} MiB");
        Ok(())
    }

    fn remove(&mut self) {
        if let Some(folder) = self.cgroup.take() {
            // A node that is killed during a command leaves that command's group.
            fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .for_each(|it| _ = fs::remove_dir(it.path()));
            let _ = fs::remove_dir(folder);
        }
    }
}

impl Drop for MemoryCap {
    fn drop(&mut self) {
        self.remove();
    }
}

impl fmt::Display for MemoryCap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.cgroup.is_some() {
            "a cgroup"
        } else {
            "a check of each peak, since no cgroup can be made"
        };
        write!(f, "Memory is capped at {} MiB, by {how}.", self.mebibytes)
    }
}
