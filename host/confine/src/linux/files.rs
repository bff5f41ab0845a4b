//! The Landlock rules: which files a command may read and write, and that it may signal only its own processes.

use std::ffi::{CStr, CString};
use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{FileType, fstat};

use super::mounts::terminated;
use super::root::open_resolved;

/// The Landlock version that the rules are written for. Rights that an older kernel lacks are left out, and [`Landlock`]
/// says which of the important ones it has.
const NEWEST: ABI = ABI::V9;
pub(super) const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// What this kernel's Landlock can withhold.
pub(super) struct Landlock {
    /// All ways to change a file's content.
    pub files: bool,
    pub signals: bool,
    /// Unix sockets that have a path.
    pub sockets: bool,
}

impl Landlock {
    pub fn find() -> Self {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        Self {
            files: strict().handle_access(AccessFs::from_all(ABI::V3)).is_ok(),
            signals: strict().scope(Scope::Signal).is_ok(),
            sockets: strict().handle_access(AccessFs::ResolveUnix).is_ok(),
        }
    }
}

/// The rules of one command. Their paths are opened after the fork, since some exist only among the command's mounts.
pub(super) struct FileRules {
    ruleset: RulesetCreated,
    allowed: Vec<(CString, BitFlags<AccessFs>)>,
    write: BitFlags<AccessFs>,
}

impl FileRules {
    /// With `opens_sockets`, the command may connect to any Unix socket in its writable folders.
    pub fn new(opens_sockets: bool) -> Result<Self, RulesetError> {
        let all = AccessFs::from_all(NEWEST);
        let mut write = all & !(AccessFs::MakeBlock | AccessFs::MakeChar | AccessFs::IoctlDev);
        write.set(AccessFs::ResolveUnix, opens_sockets);
        let ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(NEWEST))?.create()?;
        let devices = DEVICES.iter().filter_map(|device| terminated(Path::new(device)).ok());
        Ok(Self { ruleset, allowed: devices.map(|it| (it, write & !AccessFs::Execute)).collect(), write })
    }

    /// Allows a path that has no link in it.
    pub fn allow(&mut self, path: CString, is_writable: bool) {
        self.allowed.push((path, if is_writable { self.write } else { AccessFs::from_read(NEWEST) }));
    }

    /// Applies the rules to this process. That also keeps any program from gaining rights, as by its setuid bit.
    pub fn enforce(&mut self) -> io::Result<()> {
        self.allowed.iter().try_for_each(|(path, access)| add_rule(&mut self.ruleset, path, *access))?;
        match self.ruleset.try_clone()?.restrict_self() {
            Ok(status) if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
            _ => Err(io::Error::from_raw_os_error(libc::EPERM)),
        }
    }
}

fn add_rule(ruleset: &mut RulesetCreated, path: &CStr, mut access: BitFlags<AccessFs>) -> io::Result<()> {
    let Ok(opened) = open_resolved(path) else { return Ok(()) };
    if !FileType::from_raw_mode(fstat(&opened)?.st_mode).is_dir() {
        access &= AccessFs::from_file(NEWEST);
    }
    ruleset.add_rule(PathBeneath::new(opened, access)).map(drop).map_err(|_| io::Error::last_os_error())
}
