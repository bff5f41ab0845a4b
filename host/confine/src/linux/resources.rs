//! A command's limits on memory and processes: by a cgroup where the host can make one, and otherwise by rlimits.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::{Arc, Once};

use rustix::process::{Resource, Rlimit, getrlimit, getuid, setrlimit};

use super::cgroup::Cgroup;

/// A command's limits. Keep this value until the command has ended, since dropping it may remove the cgroup.
pub struct Resources {
    /// The cgroup, with its counts of refusals from before the command.
    cgroup: Option<(Arc<Cgroup>, (u64, u64))>,
    memory: u64,
    processes: u64,
}

/// One of a command's limits.
pub enum Limit {
    /// The bytes of memory.
    Memory,
    /// The number of processes and threads.
    Processes,
}

/// What the command does to come under its limits. It is made before the fork, after which nothing may allocate.
pub(super) enum Restriction {
    Join(Vec<File>),
    Set([(Resource, u64); 2]),
}

impl Resources {
    /// Commands with the same `group` and limits share them, where there is a cgroup.
    pub fn new(group: &Path, memory: u64, processes: u64) -> Self {
        let cgroup = Cgroup::of(group, memory, processes).map(|group| (group.clone(), group.refusals()));
        Self { cgroup, memory, processes }
    }

    pub(super) fn restriction(&self, has_user_namespace: bool) -> io::Result<Restriction> {
        if let Some((cgroup, _)) = &self.cgroup {
            return cgroup.join_files().map(Restriction::Join);
        }
        static WARNING: Once = Once::new();
        if getuid().is_root() {
            WARNING.call_once(|| {
                tracing::warn!("root is exempt from the limit on a command's processes. Run as another user, or with a cgroup.");
            });
        }
        // Outside a user namespace, the kernel counts all of the user's threads. The machine's total is an upper bound.
        let others = if has_user_namespace { 0 } else { threads_of_machine().unwrap_or_default() };
        // Unlike a limit on the address space, `Resource::Data` lets a runtime reserve what it never touches.
        Ok(Restriction::Set([
            (Resource::Data, self.memory),
            (Resource::Nproc, self.processes.saturating_add(others)),
        ]))
    }

    /// Says which limit the command has met, if that is known.
    pub fn limit_met(&self) -> Option<Limit> {
        let (cgroup, (killed, unstarted)) = self.cgroup.as_ref()?;
        match cgroup.refusals() {
            (now, _) if now > *killed => Some(Limit::Memory),
            (_, now) if now > *unstarted => Some(Limit::Processes),
            _ => None,
        }
    }
}

impl Restriction {
    pub fn apply(&self) -> io::Result<()> {
        match self {
            Self::Join(join_files) => {
                join_files.iter().try_for_each(|file| rustix::io::write(file, b"0").map(drop))?
            }
            Self::Set(limits) => {
                for (resource, most) in *limits {
                    let most = Some(getrlimit(resource).current.map_or(most, |own| own.min(most)));
                    setrlimit(resource, Rlimit { current: most, maximum: most })?;
                }
            }
        }
        Ok(())
    }
}

fn threads_of_machine() -> Option<u64> {
    fs::read_to_string("/proc/loadavg").ok()?.split(' ').nth(3)?.split_once('/')?.1.parse().ok()
}
