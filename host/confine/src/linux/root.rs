//! Builds a view as a new root of mounts. The steps are listed before the fork, and taken after it.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, mkdir, mknodat, openat2, rmdir, symlink};
use rustix::io::Errno;
use rustix::mount::{MountFlags, OpenTreeFlags, UnmountFlags, mount, open_tree, unmount};
use rustix::process::{chdir, pivot_root};

use super::files::DEVICES;
use super::lifeline::ReaperEnd;
use super::mounts::{attach, mount_own_processes, set_attributes, terminated};
use super::view::{Layout, Part, make_layer};
use crate::Access;

/// Where the host's root is while the new one is built.
const HOST: &CStr = c"/.host";
const STANDARD_LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];
const WRITABLE: u64 = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
const READ_ONLY: u64 = WRITABLE | MOUNT_ATTR_RDONLY;

pub(super) struct Root {
    steps: Vec<Step>,
    /// The paths in the view that may be written.
    pub writable: Vec<CString>,
}

enum Step {
    Folder(CString),
    File(CString),
    Link {
        at: CString,
        target: CString,
    },
    /// Mounts an empty folder, to make mount points in.
    Empty(CString),
    /// Makes such a folder read-only.
    Seal(CString),
    Bind {
        source: CString,
        at: CString,
        attributes: u64,
    },
    Layer {
        source: CString,
        at: CString,
        options: CString,
    },
}

impl Root {
    /// `temporary` is the host's folder that is seen at each path of `temporary_at`.
    pub fn new(
        layout: &Layout,
        cwd: &Path,
        scratch: &Path,
        temporary: &Path,
        temporary_at: &[&Path],
    ) -> io::Result<Self> {
        let mut root = Self { steps: vec![Step::Folder(c"/dev".into())], writable: Vec::new() };
        for at in temporary_at {
            root.steps.push(Step::Folder(terminated(at)?));
            root.add_part(at, &Part { source: temporary.to_owned(), access: Access::Write }, scratch)?;
        }
        let parts = Vec::from_iter(layout.parts.iter().filter(|(at, _)| !at.starts_with("/proc")));
        let links = layout.links.iter().map(|(at, target)| (at.as_path(), target.as_path()));
        let links =
            Vec::from_iter(links.chain(STANDARD_LINKS.map(|(at, to)| (Path::new(at), Path::new(to)))));
        let mut files = Vec::from_iter(DEVICES.map(Path::new));
        let mut folders = BTreeSet::from_iter(cwd.ancestors().chain([Path::new("/proc")]));
        for (at, part) in &parts {
            if part.source.is_dir() { folders.extend(at.ancestors()) } else { files.push(at) }
        }
        folders
            .extend(files.iter().chain(links.iter().map(|it| &it.0)).flat_map(|it| it.ancestors().skip(1)));

        // All mount points are made before the first part is mounted, so that none is made in a folder of the host's.
        let mut sealed = Vec::new();
        for folder in folders {
            root.steps.push(Step::Folder(terminated(folder)?));
            // Otherwise a write beside a part that lies in `/tmp` would seem to work, and be lost.
            if folder.parent().is_some_and(|parent| temporary_at.contains(&parent)) {
                root.steps.push(Step::Empty(terminated(folder)?));
                sealed.push(terminated(folder)?);
            }
        }
        for file in files {
            root.steps.push(Step::File(terminated(file)?));
        }
        for (at, target) in links {
            root.steps.push(Step::Link { at: terminated(at)?, target: terminated(target)? });
        }
        root.steps.extend(sealed.into_iter().map(Step::Seal));
        for device in DEVICES.map(Path::new) {
            let (source, at) = (terminated(&on_host(device))?, terminated(device)?);
            root.steps.push(Step::Bind { source, at, attributes: MOUNT_ATTR_RDONLY });
        }
        parts.into_iter().try_for_each(|(at, part)| root.add_part(at, part, scratch))?;
        Ok(root)
    }

    fn add_part(&mut self, at: &Path, part: &Part, scratch: &Path) -> io::Result<()> {
        let (source, at) = (terminated(&on_host(&part.source))?, terminated(at)?);
        self.writable.extend((part.access != Access::Read).then(|| at.clone()));
        self.steps.push(match &part.access {
            Access::Read => Step::Bind { source, at, attributes: READ_ONLY },
            Access::Write => Step::Bind { source, at, attributes: WRITABLE },
            Access::Layer(layer) => {
                // Each mount has a work folder of its own, since mounting empties it.
                let work = scratch.join(format!("work-{}", self.steps.len()));
                make_layer(layer, &part.source).and_then(|()| fs::create_dir(&work))?;
                let mut options = b"userxattr,index=off".to_vec();
                for (name, path) in [("lowerdir", &part.source), ("upperdir", layer), ("workdir", &work)] {
                    options.extend(format!(",{name}=").bytes());
                    for &byte in on_host(&path.canonicalize()?).as_os_str().as_bytes() {
                        options.extend(br"\,:".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
                    }
                }
                Step::Layer { source, at, options: CString::new(options)? }
            }
        });
        Ok(())
    }

    /// Runs in the command, in its own mount namespace.
    pub fn enter(&self, lifeline: &ReaperEnd) -> io::Result<()> {
        // Any folder would do for a start, since the pivot takes the mount away from it.
        mount_empty(c"/proc")?;
        mkdir(c"/proc/.host", Mode::RWXU)?;
        pivot_root(c"/proc", c"/proc/.host")?;
        chdir(c"/")?;
        self.steps.iter().try_for_each(|step| step.take(lifeline))?;
        // The kernel allows a new `/proc` only while the host's is still there.
        mount_own_processes()?;
        unmount(HOST, UnmountFlags::DETACH)?;
        rmdir(HOST)?;
        set_attributes(CWD, c"/", 0, MOUNT_ATTR_RDONLY)
    }
}

impl Step {
    fn take(&self, lifeline: &ReaperEnd) -> io::Result<()> {
        let made = |outcome| if outcome == Err(Errno::EXIST) { Ok(()) } else { outcome };
        match self {
            Self::Folder(at) => Ok(made(mkdir(&**at, Mode::from(0o755)))?),
            Self::File(at) => Ok(made(mknodat(CWD, &**at, FileType::RegularFile, Mode::RUSR, 0))?),
            Self::Link { at, target } => Ok(made(symlink(&**target, &**at))?),
            Self::Empty(at) => mount_empty(at),
            Self::Seal(at) => set_attributes(CWD, at, 0, MOUNT_ATTR_RDONLY),
            Self::Bind { source, at, attributes } => bind(source, at, *attributes),
            Self::Layer { source, at, options } => {
                let flags = MountFlags::NOSUID | MountFlags::NODEV;
                mount(c"overlay", &**at, c"overlay", flags, &**options).or_else(|_| {
                    lifeline.report_missing_layer();
                    bind(source, at, READ_ONLY)
                })
            }
        }
    }
}

fn on_host(path: &Path) -> PathBuf {
    Path::new("/.host").join(path.strip_prefix("/").unwrap_or(path))
}

fn mount_empty(at: &CStr) -> io::Result<()> {
    Ok(mount(c"tmpfs", at, c"tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755")?)
}

/// Opens a path whose links were resolved. A link in it now was put there since, perhaps by another confined process.
pub(super) fn open_resolved(path: &CStr) -> Result<OwnedFd, Errno> {
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn bind(source: &CStr, at: &CStr, attributes: u64) -> io::Result<()> {
    let source = match open_resolved(source) {
        Err(Errno::NOENT | Errno::ACCESS) => return Ok(()),
        opened => opened?,
    };
    let copying = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let copy = open_tree(source, c"", copying | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH)?;
    set_attributes(copy.as_fd(), c"", libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, attributes)?;
    attach(copy, at)
}
