//! Gives a command processes, mounts and a network of its own. They cover what Landlock does not: modes and times of
//! files, closed parts of the workspace, and other processes' command lines.
#![allow(unsafe_code, reason = "no safe wrapper has `unshare`, `mount_setattr` or this `ioctl`")]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::fs::{CWD, Mode, OFlags, open};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind,
    mount_bind_recursive, mount_change, move_mount, open_tree,
};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{chdir, getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::masks::Mask;
use crate::command::Scratch;
use crate::tools::Job;

/// How the host gets the right to create namespaces.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NamespaceAccess {
    /// With root's own rights, which keeps the owners of all files visible.
    Privileged,
    /// Through a new user namespace.
    User,
}

#[derive(Clone)]
pub(super) struct Namespaces {
    pub access: NamespaceAccess,
    /// The contents of `uid_map` and `gid_map`, which map the user and the group to themselves.
    id_maps: [String; 2],
    has_network: bool,
    workspace: CString,
    /// The scratch folder and the workspace, if they may be written.
    writable: [Option<CString>; 2],
    masks: Vec<(CString, Mask)>,
}

impl Namespaces {
    pub fn bare(access: NamespaceAccess) -> Self {
        let id_maps = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
        let workspace = c"/".to_owned();
        let writable = [None, None];
        Self { access, id_maps, has_network: false, workspace, writable, masks: Vec::new() }
    }

    pub fn new(
        access: NamespaceAccess,
        job: &Job,
        scratch: &Scratch,
        masks: Vec<(PathBuf, Mask)>,
    ) -> io::Result<Self> {
        let terminated = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let workspace = terminated(&job.root.path)?;
        let masks = masks.into_iter().map(|(path, mask)| Ok((terminated(&job.root.path.join(path))?, mask)));
        Ok(Self {
            has_network: job.policy.network,
            writable: [Some(terminated(&scratch.writable())?), job.policy.write.then(|| workspace.clone())],
            masks: masks.collect::<io::Result<_>>()?,
            workspace,
            ..Self::bare(access)
        })
    }

    /// Creates the namespaces, except that for mounts. Runs in the reaper, whose next child is their first process.
    pub fn enter(&self) -> io::Result<()> {
        let mut flags = UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
        flags.set(UnshareFlags::NEWUSER, self.access == NamespaceAccess::User);
        flags.set(UnshareFlags::NEWNET, !self.has_network);
        unshare(flags)?;
        if self.access == NamespaceAccess::User {
            write(c"/proc/self/setgroups", b"deny")?;
            write(c"/proc/self/uid_map", self.id_maps[0].as_bytes())?;
            write(c"/proc/self/gid_map", self.id_maps[1].as_bytes())?;
        }
        if self.has_network { Ok(()) } else { bring_up_loopback() }
    }

    /// Runs in the command. Everything but the writable folders becomes read-only, and `/proc` shows only its
    /// processes.
    pub fn set_up_mounts(&self) -> io::Result<()> {
        unshare(UnshareFlags::NEWNS)?;
        mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let copying =
            OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        let copy = |path: &Option<CString>| path.as_deref().map(|path| open_tree(CWD, path, copying));
        let copies = self.writable.each_ref().map(copy);
        let shared_memory = copy(&self.writable[0]);
        restrict(c"/", MOUNT_ATTR_RDONLY)?;

        let attach =
            |copy, path: &CStr| move_mount(copy, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH);
        // Python's multiprocessing needs `/dev/shm`, but not every system has it, and a workspace may lie in it.
        if !self
            .writable
            .iter()
            .flatten()
            .chain([&self.workspace])
            .any(|it| it.as_bytes().starts_with(b"/dev/shm"))
        {
            let _ = shared_memory.map(|copy| attach(copy?, c"/dev/shm"));
        }
        for (copy, path) in copies.into_iter().flatten().zip(self.writable.iter().flatten()) {
            attach(copy?, path)?;
        }
        self.masks.iter().try_for_each(|(path, mask)| cover(path, *mask))?;
        mount(c"proc", c"/proc", c"proc", LOCKED_DOWN, None)?;
        // The old working directory is on the mount below.
        Ok(chdir(&*self.workspace)?)
    }
}

const LOCKED_DOWN: MountFlags =
    MountFlags::RDONLY.union(MountFlags::NOSUID).union(MountFlags::NODEV).union(MountFlags::NOEXEC);

fn cover(path: &CStr, mask: Mask) -> io::Result<()> {
    match mask {
        Mask::Pinned => Ok(mount_bind_recursive(path, path)?),
        Mask::ReadOnly => cover(path, Mask::Pinned).and_then(|()| restrict(path, MOUNT_ATTR_RDONLY)),
        Mask::HiddenFolder => Ok(mount(c"tmpfs", path, c"tmpfs", LOCKED_DOWN, c"mode=000")?),
        Mask::HiddenFile => {
            mount_bind(c"/dev/null", path)?;
            restrict(path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV)
        }
    }
}

pub(super) fn write(path: &CStr, text: &[u8]) -> io::Result<()> {
    rustix::io::write(open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text)?;
    Ok(())
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is not among what is unshared.
    Ok(unsafe { unshare_unsafe(flags) }?)
}

/// Sets attributes of a mount, and of all below it.
fn restrict(path: &CStr, attr_set: u64) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (path, size) = (path.as_ptr(), size_of_val(&attributes));
    // SAFETY: both pointers outlive the call, and the size is that of the structure.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path,
            libc::AT_RECURSIVE,
            &raw const attributes,
            size,
        )
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Brings up the loopback interface, since tests often start servers of their own.
fn bring_up_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: zeroes are a valid `ifreq`, and it outlives the call.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
