//! Confines a command on Linux: by Landlock and seccomp always, and by namespaces where the system allows them.

mod cgroup;
mod files;
mod filter;
mod masks;
mod namespaces;
mod readable;
mod reaper;
mod resources;

use std::io::{self, ErrorKind};
use std::process::{Child, Command};
use std::sync::OnceLock;

use landlock::RulesetCreated;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::BpfProgram;
use toolcell_catalog::Result;

use self::files::Support;
use self::namespaces::{NamespaceAccess, Namespaces};
pub(super) use self::reaper::end;
pub(super) use self::resources::Resources;
use super::{Scratch, not_started, shell, unconfinable};
use crate::policy::GIT;
use crate::tools::Job;

/// Everything that confines a command. It is prepared before the fork, after which nothing may allocate or lock.
struct Confinement {
    namespaces: Option<Namespaces>,
    files: RulesetCreated,
    filters: [BpfProgram; 2],
}

pub(super) fn spawn(command: Command, job: &Job, scratch: &Scratch, resources: &Resources) -> Result<Child> {
    let confinement = (!job.policy.unconfined).then(|| Confinement::new(job, scratch)).transpose()?;
    let outer = confinement.as_ref().and_then(|it| it.namespaces.clone());
    let mut inner = confinement;
    let has_user_namespace = outer.as_ref().is_some_and(|it| it.access == NamespaceAccess::User);
    let restriction = resources.restriction(has_user_namespace).map_err(not_started)?;
    let restrict =
        move || restriction.apply().and_then(|()| inner.as_mut().map_or(Ok(()), Confinement::apply));
    let enter = move || outer.as_ref().map_or(Ok(()), Namespaces::enter);
    reaper::spawn(command, enter, restrict).map_err(not_started)
}

impl Confinement {
    fn new(job: &Job, scratch: &Scratch) -> Result<Self> {
        let support = Support::find();
        if !support.files {
            return Err(unconfinable("that takes Linux 6.2 or later, with Landlock turned on"));
        }
        let namespaces = match namespace_access().map_err(not_started)? {
            Some(access) => {
                Some(Namespaces::new(access, job, scratch, masks::of(job)?).map_err(not_started)?)
            }
            None if !support.signals => {
                return Err(unconfinable("that takes user namespaces, or Linux 6.12"));
            }
            None if !job.policy.hidden.is_empty() || masks::has_own_globs(job.policy) => {
                return Err(unconfinable("keeping `hidden` and `read_only` closed takes user namespaces"));
            }
            None => None,
        };
        let filters = filter::programs(job.policy.network, namespaces.is_some(), support.sockets)
            .map_err(|error| unconfinable(&format!("seccomp: {error}")))?;
        let files =
            files::rules(job, scratch).map_err(|error| unconfinable(&format!("Landlock: {error}")))?;
        Ok(Self { namespaces, files, filters })
    }

    fn apply(&mut self) -> io::Result<()> {
        // As root, a command must still be able to work in a folder of another user's.
        let mut kept = CapabilitySet::DAC_OVERRIDE;
        if let Some(namespaces) = &self.namespaces {
            namespaces.set_up_mounts()?;
            files::allow_own_processes(&mut self.files)?;
            kept |= CapabilitySet::CHOWN | CapabilitySet::FOWNER;
        }
        kept &= capabilities(None)?.permitted;
        set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        files::enforce(&self.files)?;
        self.filters
            .iter()
            .try_for_each(|it| seccompiler::apply_filter(it).map_err(|_| io::Error::last_os_error()))
    }
}

/// How this process can create namespaces, if it can. The trial that finds out involves no workspace, so that no
/// command can bring about a weaker confinement for the next.
fn namespace_access() -> io::Result<Option<NamespaceAccess>> {
    static FOUND: OnceLock<Option<NamespaceAccess>> = OnceLock::new();
    if let Some(found) = FOUND.get() {
        return Ok(*found);
    }
    for access in [NamespaceAccess::Privileged, NamespaceAccess::User] {
        let (outer, inner) = (Namespaces::bare(access), Namespaces::bare(access));
        match reaper::spawn(shell(""), move || outer.enter(), move || inner.set_up_mounts()) {
            Ok(mut trial) => {
                let found = *FOUND.get_or_init(|| Some(access));
                let _ = trial.wait();
                return Ok(found);
            }
            Err(error) if is_a_refusal(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(*FOUND.get_or_init(|| {
        tracing::warn!(
            "this system allows no user namespaces. Commands are confined, but may write to a writable workspace's \
             {GIT}, and change the modes and times of this user's files."
        );
        None
    }))
}

/// Whether an error means that the system forbids namespaces. A limit of zero namespaces shows as a full disk.
fn is_a_refusal(error: &io::Error) -> bool {
    use ErrorKind::{InvalidInput, NotFound, PermissionDenied, StorageFull, Unsupported};
    matches!(error.kind(), PermissionDenied | Unsupported | InvalidInput | StorageFull | NotFound)
}
