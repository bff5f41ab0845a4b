//! The Landlock rules: which files a command may read and write, and that it may signal only its own processes.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{Mode, OFlags, open};

use super::readable;
use crate::command::Scratch;
use crate::tools::Job;

/// The Landlock version that the rules are written for. Rights that an older kernel lacks are left out, and [`Support`]
/// says which of the important ones it has.
const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// What this kernel's Landlock can withhold.
pub(super) struct Support {
    /// All ways to change a file's content.
    pub files: bool,
    pub signals: bool,
    /// Unix sockets that have a path.
    pub sockets: bool,
}

impl Support {
    pub fn find() -> Self {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        Self {
            files: strict().handle_access(AccessFs::from_all(ABI::V3)).is_ok(),
            signals: strict().scope(Scope::Signal).is_ok(),
            sockets: strict().handle_access(AccessFs::ResolveUnix).is_ok(),
        }
    }
}

pub(super) fn rules(job: &Job, scratch: &Scratch) -> Result<RulesetCreated, RulesetError> {
    let (all, read) = (AccessFs::from_all(NEWEST), AccessFs::from_read(NEWEST));
    let write = all & !(AccessFs::MakeBlock | AccessFs::MakeChar | AccessFs::IoctlDev);
    let mut rules = Ruleset::default().handle_access(all)?.scope(Scope::from_all(NEWEST))?.create()?;
    let mut allow = |path: &Path, access: BitFlags<AccessFs>| match PathFd::new(path) {
        Ok(opened) => {
            let access = if path.is_dir() { access } else { access & AccessFs::from_file(NEWEST) };
            (&mut rules).add_rule(PathBeneath::new(opened, access)).map(drop)
        }
        Err(_) => Ok(()),
    };
    readable::paths(job).iter().try_for_each(|path| allow(path, read))?;
    DEVICES.iter().try_for_each(|device| allow(Path::new(device), write & !AccessFs::Execute))?;
    allow(&scratch.writable(), write)?;
    allow(&job.root.path, if job.policy.write { write } else { read })?;
    Ok(rules)
}

/// Lets a command read the `/proc` of its own namespace, which does not exist before the fork.
pub(super) fn allow_own_processes(rules: &mut RulesetCreated) -> io::Result<()> {
    let processes = open(c"/proc", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let added = rules.add_rule(PathBeneath::new(processes, AccessFs::from_read(NEWEST)));
    added.map(drop).map_err(|_| io::Error::last_os_error())
}

/// Applies the rules to this process. That also keeps any program from gaining rights, as by its setuid bit.
pub(super) fn enforce(rules: &RulesetCreated) -> io::Result<()> {
    match rules.try_clone()?.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
        _ => Err(io::Error::from_raw_os_error(libc::EPERM)),
    }
}
