//! The workspace's handle. Every file is opened through it, so no path or link can lead out.

use std::io::{self, ErrorKind as Io};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_std::fs::{Dir, File, OpenOptions};
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::{Error, ErrorKind, Result};

use crate::policy::PolicyGlobs;
use crate::spelling;

const MAX_PATH: usize = 4096;

pub(crate) struct Root {
    pub dir: Arc<Dir>,
    /// The folder's absolute path, with no links in it.
    pub path: PathBuf,
    pub globs: Arc<PolicyGlobs>,
}

impl Root {
    pub fn open(path: &Path, globs: Arc<PolicyGlobs>) -> io::Result<Self> {
        let path = path.canonicalize()?;
        Ok(Self { dir: Dir::open_ambient_dir(&path, cap_std::ambient_authority())?.into(), path, globs })
    }

    /// Normalizes a path, and spells it as it is on the disk.
    pub fn spelled(&self, path: &str) -> Result<String> {
        Ok(spelling::on_disk(&self.dir, normalize(path)?))
    }

    /// Resolves a path's links, and fails if it is hidden. The result is empty for the workspace itself.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        let asked = self.spelled(path)?;
        self.check_readable(Path::new(&asked), false, path)?;
        let real = self.dir.canonicalize(Path::new(".").join(&asked)).map_err(|it| failure(path, &it))?;
        let real = PathBuf::from_iter(real.components().filter(|part| *part != Component::CurDir));
        self.check_readable(&real, self.dir.is_dir(&real), path).map(|()| real)
    }

    /// Opens a regular file, and returns it with its size.
    pub fn open_file(&self, path: &str) -> Result<(File, u64)> {
        // Resolving costs more than reading a small file, and only the globs need it.
        let real =
            if self.globs.hidden.is_empty() { self.spelled(path)?.into() } else { self.resolve(path)? };
        open_regular(&self.dir, &Path::new(".").join(real)).map_err(|error| failure(path, &error))
    }

    /// The bytes of a regular file, if the kernel has its path and all of it in memory.
    #[cfg(target_os = "linux")]
    pub fn cached_file(&self, path: &str, max_size: u64) -> Option<Vec<u8>> {
        use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
        use rustix::io::{ReadWriteFlags, preadv2};

        let path = normalize(path).ok().filter(|path| !path.contains(".."))?;
        self.check_readable(Path::new(&path), false, &path).ok()?;
        let lookup = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED;
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
        let file = std::fs::File::from(openat2(&*self.dir, path, flags, Mode::empty(), lookup).ok()?);
        let size = file.metadata().ok().filter(|it| it.is_file() && it.len() <= max_size)?.len() as usize;
        // One byte more shows a file that has grown.
        let mut bytes = vec![0; size + 1];
        let read = preadv2(&file, &mut [io::IoSliceMut::new(&mut bytes)], 0, ReadWriteFlags::NOWAIT).ok()?;
        bytes.truncate(size);
        (read == size).then_some(bytes)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn cached_file(&self, _: &str, _: u64) -> Option<Vec<u8>> {
        None
    }

    fn check_readable(&self, path: &Path, is_dir: bool, shown: &str) -> Result<()> {
        match self.globs.hidden.covers(path, is_dir) {
            true => Err(denied(shown, "is hidden by the workspace's policy")),
            false => Ok(()),
        }
    }

    /// Fails if the policy makes a path hidden or read-only. The path must have no links and no `..`.
    pub fn check_writable(&self, path: &str) -> Result<()> {
        self.check_readable(Path::new(path), false, path)?;
        match self.globs.read_only.covers(Path::new(path), false) {
            true => Err(denied(path, "is read-only by the workspace's policy")),
            false => Ok(()),
        }
    }
}

/// Opens a regular file, and returns it with its size. This never waits, as opening a FIFO otherwise would.
pub(crate) fn open_regular(dir: &Dir, path: &Path) -> io::Result<(File, u64)> {
    let file = dir.open_with(path, OpenOptions::new().read(true).nonblock(true))?;
    match file.metadata()? {
        metadata if metadata.is_file() => Ok((file, metadata.len())),
        metadata if metadata.is_dir() => Err(Io::IsADirectory.into()),
        _ => Err(io::Error::other(NOT_REGULAR)),
    }
}

pub(crate) const NOT_REGULAR: &str = "it is not a regular file, but a FIFO, a socket or a device";

/// Checks that a path is valid and relative, and removes its `.` and empty parts.
pub(crate) fn normalize(path: &str) -> Result<String> {
    if path.len() > MAX_PATH || path.contains('\0') || (cfg!(windows) && path.contains(['\\', ':'])) {
        let path = quoted(path);
        return Err(Error::tool(format!(
            "{path} is no valid path: it is over {MAX_PATH} bytes, or has a NUL"
        )));
    }
    if path.starts_with('/') {
        return Err(denied(path, "is absolute. Give a path that is relative to the workspace"));
    }
    Ok(Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | "."))).join("/"))
}

pub(crate) fn failure(path: &str, error: &io::Error) -> Error {
    let problem = match error.kind() {
        // A denial without an OS error code is cap-std's own refusal to leave the folder.
        Io::PermissionDenied if error.raw_os_error().is_none() => {
            return denied(path, "leads outside the workspace, by `..` or by a symbolic link");
        }
        Io::NotFound => "does not exist. Paths are relative to the workspace".to_owned(),
        Io::IsADirectory => "is a folder, and a file is needed".to_owned(),
        _ => format!("cannot be read: {error}"),
    };
    Error::tool(format!("{} {problem}", quoted(path)))
}

pub(crate) fn denied(path: &str, problem: &str) -> Error {
    Error::new(ErrorKind::Denied, format!("{} {problem}", quoted(path)))
}

pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", one_line(&clip(text, 300)))
}
