//! The mounts for grants in the host's own tree, and the calls that a view's mounts share with them. They cover what
//! Landlock does not: modes and times of files, closed parts of a granted folder, and other processes' command lines.
#![allow(unsafe_code, reason = "no safe wrapper has `mount_setattr`")]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::fs::CWD;
use rustix::mount::{
    MountFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind, mount_bind_recursive, move_mount, open_tree,
};

use crate::{InPlace, Mask};

const LOCKED_DOWN: MountFlags =
    MountFlags::RDONLY.union(MountFlags::NOSUID).union(MountFlags::NODEV).union(MountFlags::NOEXEC);

#[derive(Default)]
pub(super) struct Covers {
    /// Each writable folder and where it is mounted, with a place for its copy.
    writable: Vec<(CString, CString, Option<OwnedFd>)>,
    masks: Vec<(CString, Mask)>,
    replaced: Vec<(CString, CString)>,
}

impl Covers {
    pub fn new(files: &InPlace, cwd: &Path) -> io::Result<Self> {
        let mut covers = Self::default();
        // Python's multiprocessing needs `/dev/shm`, but not every system has it, and a granted folder may lie in it.
        let shared_memory = Path::new("/dev/shm");
        let is_in_use = files.writable.iter().any(|it| it.starts_with(shared_memory));
        if let Some(first) = files.writable.first()
            && shared_memory.is_dir()
            && !is_in_use
            && !cwd.starts_with(shared_memory)
        {
            covers.writable.push((terminated(first)?, terminated(&shared_memory.canonicalize()?)?, None));
        }
        for path in &files.writable {
            covers.writable.push((terminated(path)?, terminated(path)?, None));
        }
        for (path, mask) in &files.masks {
            covers.masks.push((terminated(path)?, *mask));
        }
        for (path, replacement) in &files.replaced {
            covers.replaced.push((terminated(path)?, terminated(replacement)?));
        }
        Ok(covers)
    }

    /// Runs in the command, in its own mount namespace. Everything but the writable folders becomes read-only.
    pub fn apply(&mut self) -> io::Result<()> {
        let copying =
            OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        for (path, _, copy) in &mut self.writable {
            *copy = Some(open_tree(CWD, &**path, copying)?);
        }
        for (path, replacement) in &self.replaced {
            mount_bind(replacement.as_c_str(), path.as_c_str())?;
        }
        restrict(c"/", MOUNT_ATTR_RDONLY)?;
        for (_, at, copy) in &mut self.writable {
            copy.take().map_or(Ok(()), |copy| attach(copy, at))?;
        }
        self.masks.iter().try_for_each(|(path, mask)| cover(path, *mask))?;
        mount_own_processes()
    }
}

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

pub(super) fn terminated(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub(super) fn attach(copy: OwnedFd, at: &CStr) -> io::Result<()> {
    Ok(move_mount(copy, c"", CWD, at, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Mounts a `/proc` that shows only the namespace's processes.
pub(super) fn mount_own_processes() -> io::Result<()> {
    Ok(mount(c"proc", c"/proc", c"proc", LOCKED_DOWN, None)?)
}

/// Sets attributes of a mount, and of all below it.
fn restrict(path: &CStr, attributes: u64) -> io::Result<()> {
    set_attributes(CWD, path, libc::AT_RECURSIVE, attributes)
}

pub(super) fn set_attributes(from: BorrowedFd, path: &CStr, flags: i32, attr_set: u64) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (from, path, size) = (from.as_raw_fd(), path.as_ptr(), size_of_val(&attributes));
    // SAFETY: both pointers outlive the call, and the size is that of the structure.
    let status =
        unsafe { libc::syscall(libc::SYS_mount_setattr, from, path, flags, &raw const attributes, size) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
