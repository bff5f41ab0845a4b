//! Confines a command on Linux: by Landlock and seccomp always, and by namespaces where the system allows them.

mod cgroup;
mod files;
mod filter;
mod lifeline;
mod memory;
mod mounts;
mod namespaces;
mod reaper;
mod resources;
mod root;
mod view;

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::BpfProgram;
use toolcell_catalog::internal::ResolvedPath;

use self::files::{FileRules, Landlock};
pub use self::lifeline::Lifeline;
use self::lifeline::ReaperEnd;
use self::mounts::{Covers, terminated};
use self::namespaces::{NamespaceAccess, Namespaces, unshare_mounts};
pub use self::resources::{Limit, Resources};
use self::root::Root;
use self::view::{Layout, Part};
use crate::{Access, Error, Files, InPlace, Network, Rules, Support, View};

/// Everything that confines a command. It is prepared before the fork, after which nothing may allocate or lock.
struct Confinement {
    /// `None` without namespaces.
    mounts: Option<Mounts>,
    cwd: CString,
    files: FileRules,
    filters: [BpfProgram; 2],
}

enum Mounts {
    Covers(Covers),
    Root(Root),
}

/// Tells how this system can confine a process. The first call blocks, since it starts a process to find out.
pub fn support() -> Result<Support, Error> {
    let landlock = Landlock::find();
    if !landlock.files {
        return Err(Error::Unsupported("that takes Linux 6.2 or later, with Landlock turned on".into()));
    }
    match namespace_access()? {
        Some(_) => Ok(Support::Namespaces),
        None if landlock.signals => Ok(Support::WithoutNamespaces),
        None => Err(Error::Unsupported("that takes user namespaces, or Linux 6.12".into())),
    }
}

/// Makes `command` start under these rules and limits. Spawn it once. The child is then the process's reaper, which exits
/// with the process's code once all that it started has ended. Blocks on the file system.
pub fn prepare(
    command: &mut Command,
    rules: Option<&Rules>,
    resources: Option<&Resources>,
) -> Result<Lifeline, Error> {
    let access = match rules {
        Some(_) if support()? == Support::Namespaces => namespace_access()?,
        _ => None,
    };
    let mut confinement =
        rules.map(|rules| Confinement::new(command, rules, access.is_some())).transpose()?;
    let namespaces = access.zip(rules).map(|(access, rules)| Namespaces::new(access, rules.network));
    let restriction =
        resources.map(|it| it.restriction(access == Some(NamespaceAccess::User))).transpose()?;
    let enter = move |lifeline: &ReaperEnd| namespaces.as_ref().map_or(Ok(()), |it| it.enter(lifeline));
    let restrict = move |lifeline: &ReaperEnd| {
        restriction.iter().try_for_each(|it| it.apply())?;
        confinement.as_mut().map_or(Ok(()), |it| it.apply(lifeline))
    };
    Ok(reaper::install(command, access.is_some(), enter, restrict)?)
}

impl Confinement {
    fn new(command: &mut Command, rules: &Rules, has_namespaces: bool) -> Result<Self, Error> {
        if matches!(rules.network, Network::Through(_)) && !has_namespaces {
            return Err(Error::Unsupported("a network of its own takes user namespaces".into()));
        }
        let filters =
            filter::programs(rules.network == Network::Host, has_namespaces, Landlock::find().sockets)
                .map_err(|error| Error::Unsupported(format!("seccomp: {error}")))?;
        let mut files = FileRules::new(matches!(rules.files, Files::InPlace(_)))
            .map_err(|error| Error::Unsupported(format!("Landlock: {error}")))?;
        let cwd = ResolvedPath::of(&rules.cwd);
        let mounts = match &rules.files {
            Files::InPlace(granted) => grant_in_place(granted, cwd.end(), has_namespaces, &mut files)?,
            Files::View(view) => grant_view(view, cwd.end(), has_namespaces, &mut files, command)?,
        };
        Ok(Self { mounts, cwd: terminated(cwd.end())?, files, filters })
    }

    fn apply(&mut self, lifeline: &ReaperEnd) -> io::Result<()> {
        // As root, a command must still be able to work in a folder of another user's.
        let mut kept = CapabilitySet::DAC_OVERRIDE;
        if let Some(mounts) = &mut self.mounts {
            unshare_mounts()?;
            match mounts {
                Mounts::Covers(covers) => covers.apply()?,
                Mounts::Root(root) => root.enter(lifeline)?,
            }
            kept |= CapabilitySet::CHOWN | CapabilitySet::FOWNER;
        }
        // An earlier working directory would be on a mount below.
        rustix::process::chdir(&*self.cwd)?;
        self.files.enforce()?;
        kept &= capabilities(None)?.permitted;
        set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        self.filters
            .iter()
            .try_for_each(|it| seccompiler::apply_filter(it).map_err(|_| io::Error::last_os_error()))
    }
}

fn grant_in_place(
    granted: &InPlace,
    cwd: &Path,
    has_namespaces: bool,
    files: &mut FileRules,
) -> io::Result<Option<Mounts>> {
    for (paths, is_writable) in [(&granted.readable, false), (&granted.writable, true)] {
        for path in paths {
            files.allow(terminated(path)?, is_writable);
        }
    }
    if !has_namespaces {
        return Ok(None);
    }
    files.allow(c"/proc".into(), false);
    Ok(Some(Mounts::Covers(Covers::new(granted, cwd)?)))
}

fn grant_view(
    view: &View,
    cwd: &Path,
    has_namespaces: bool,
    files: &mut FileRules,
    command: &mut Command,
) -> io::Result<Option<Mounts>> {
    let mut layout = Layout::of(view)?;
    let temporary = view.scratch.canonicalize()?.join("tmp");
    std::fs::create_dir(&temporary)?;
    let is_granted =
        |path: &Path| view.grants.iter().any(|it| it.path == path || it.at.as_deref() == Some(path));
    let mut temporary_at = Vec::from(["/tmp", "/dev/shm"].map(Path::new));
    temporary_at.retain(|path| has_namespaces && !is_granted(path));
    let shown = temporary_at.first().copied().unwrap_or(&temporary);
    if !command.get_envs().any(|(name, _)| name == "TMPDIR") {
        command.env("TMPDIR", shown);
    }
    if shown == temporary {
        layout.parts.insert(temporary.clone(), Part { source: temporary.clone(), access: Access::Write });
    }
    if !has_namespaces {
        for part in layout.parts.values() {
            files.allow(terminated(&part.source)?, part.access == Access::Write);
        }
        return Ok(None);
    }
    let root = Root::new(&layout, cwd, &view.scratch, &temporary, &temporary_at)?;
    files.allow(c"/".into(), false);
    root.writable.iter().for_each(|path| files.allow(path.clone(), true));
    Ok(Some(Mounts::Root(root)))
}

/// How this process can create namespaces, if it can. The trial that finds out involves no granted folder, so that no
/// command can bring about a weaker confinement for the next.
fn namespace_access() -> io::Result<Option<NamespaceAccess>> {
    static FOUND: OnceLock<Option<NamespaceAccess>> = OnceLock::new();
    if let Some(found) = FOUND.get() {
        return Ok(*found);
    }
    for access in [NamespaceAccess::Privileged, NamespaceAccess::User] {
        let namespaces = Namespaces::new(access, Network::None);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", ""]).env_clear().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mount = |_: &ReaperEnd| unshare_mounts().and_then(|()| Covers::default().apply());
        let _lifeline = reaper::install(&mut command, true, move |end| namespaces.enter(end), mount)?;
        match command.spawn() {
            Ok(mut trial) => {
                let found = *FOUND.get_or_init(|| Some(access));
                let _ = trial.wait();
                return Ok(found);
            }
            Err(error) if is_a_refusal(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(*FOUND.get_or_init(|| None))
}

/// Whether an error means that the system forbids namespaces. A limit of zero namespaces shows as a full disk.
fn is_a_refusal(error: &io::Error) -> bool {
    use ErrorKind::{InvalidInput, NotFound, PermissionDenied, StorageFull, Unsupported};
    matches!(error.kind(), PermissionDenied | Unsupported | InvalidInput | StorageFull | NotFound)
}
