//! Limits the memory and the processes of some commands together, by a cgroup below the host's own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;

const MOUNT: &str = "/sys/fs/cgroup";

/// The groups that are in use, by their names and limits.
static GROUPS: Mutex<BTreeMap<(PathBuf, u64, u64), Weak<Cgroup>>> = Mutex::new(BTreeMap::new());
static PARENTS: LazyLock<Option<Folders>> =
    LazyLock::new(|| Folders::of_host().inspect(Folders::remove_abandoned));

/// The cgroup of some commands, which is removed when the last of them has ended.
pub(super) struct Cgroup(Folders);

/// The folders of the memory and pids controllers. With cgroup v2 they are the same folder.
struct Folders {
    memory: PathBuf,
    pids: PathBuf,
}

impl Cgroup {
    /// The cgroup of this name, created if needed. Returns `None` if this system does not let the host create one.
    pub fn of(name: &Path, memory: u64, processes: u64) -> Option<Arc<Self>> {
        let mut groups = GROUPS.lock();
        let key = (name.to_owned(), memory, processes);
        groups.retain(|_, group| group.strong_count() > 0);
        groups.get(&key).and_then(Weak::upgrade).or_else(|| {
            let group = Arc::new(Self::create(PARENTS.as_ref()?, memory, processes).ok()?);
            groups.insert(key, Arc::downgrade(&group));
            Some(group)
        })
    }

    fn create(parents: &Folders, memory: u64, processes: u64) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("toolcell-{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let group = Self(Folders { memory: parents.memory.join(&name), pids: parents.pids.join(&name) });
        group.0.each().try_for_each(fs::create_dir_all)?;
        let set = |folder: &Path, file, value: u64| fs::write(folder.join(file), value.to_string());
        let (limit, swap_limit, swap) = match parents.is_unified() {
            true => ("memory.max", "memory.swap.max", 0),
            false => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", memory),
        };
        set(&group.0.memory, limit, memory)?;
        // A kernel that does not count swap lacks the file.
        let _ = set(&group.0.memory, swap_limit, swap);
        set(&group.0.pids, "pids.max", processes).map(|()| group)
    }

    /// The files to which a process writes `0` to join.
    pub fn join_files(&self) -> io::Result<Vec<File>> {
        let name = if self.0.is_unified() { "cgroup.procs" } else { "tasks" };
        self.0.each().map(|folder| File::options().write(true).open(folder.join(name))).collect()
    }

    /// How many processes have been killed for want of memory, and how many were not started.
    pub fn refusals(&self) -> (u64, u64) {
        let count = |file: PathBuf, key| {
            let text = fs::read_to_string(file).unwrap_or_default();
            text.lines().find_map(|line| line.strip_prefix(key)?.parse().ok()).unwrap_or_default()
        };
        let events = if self.0.is_unified() { "memory.events" } else { "memory.oom_control" };
        (count(self.0.memory.join(events), "oom_kill "), count(self.0.pids.join("pids.events"), "max "))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.0.each().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

impl Folders {
    fn of_host() -> Option<Self> {
        let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = |controller: &str| {
            let path = groups
                .lines()
                .find_map(|line| line.split_once(':')?.1.strip_prefix(controller)?.strip_prefix(":/"));
            Some(Path::new(MOUNT).join(controller).join(path?)).filter(|folder| folder.is_dir())
        };
        if let Some((memory, pids)) = own("memory").zip(own("pids")) {
            return Some(Self { memory, pids });
        }
        // With version 2, only the root may have both processes and limited children. Otherwise systemd must have
        // given the host the group above its own, by `Delegate=` and `DelegateSubgroup=`.
        let is_delegated =
            |folder: &&Path| rustix::fs::getxattr(*folder, "user.delegate", &mut [0; 1]).is_ok();
        let own = own("")?;
        let folder = if own == Path::new(MOUNT) { &own } else { own.parent().filter(is_delegated)? };
        File::options()
            .write(true)
            .open(folder.join("cgroup.subtree_control"))
            .and_then(|mut control| io::Write::write_all(&mut control, b"+memory +pids"))
            .ok()?;
        Some(Self { memory: folder.to_owned(), pids: folder.to_owned() })
    }

    fn is_unified(&self) -> bool {
        self.memory == self.pids
    }

    fn each(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.memory].into_iter().chain((!self.is_unified()).then_some(&self.pids))
    }

    /// Removes the groups of hosts that were killed. The kernel removes none that has a process in it.
    fn remove_abandoned(&self) {
        for group in self.each().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten() {
            let name = group.file_name();
            let host = name
                .to_str()
                .and_then(|name| name.strip_prefix("toolcell-")?.split_once('-')?.0.parse::<u32>().ok());
            if host.is_some_and(|host| !Path::new(&format!("/proc/{host}")).exists()) {
                let _ = fs::remove_dir(group.path());
            }
        }
    }
}
