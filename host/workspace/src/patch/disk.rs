//! Reads and writes whole files, by paths that pass through no symbolic link.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, Metadata};
use serde::{Deserialize, Serialize};
use toolcell_replace::Flush;

pub(super) use self::system::{changed_at, is_own};
use crate::root::open_regular;

#[derive(Clone, Default)]
pub(super) struct Content {
    pub bytes: Arc<Vec<u8>>,
    pub executable: bool,
    /// The attributes of the file that this content came from, whose mode and owner it keeps.
    pub like: Option<Attributes>,
    /// Whether that file's other hard links may change with it.
    pub keeps_links: bool,
}

/// What a file or folder has beside its content.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(super) struct Attributes {
    /// The device and the inode.
    pub id: (u64, u64),
    pub links: u64,
    mode: u32,
    /// The user and the group.
    owner: (u32, u32),
}

impl Attributes {
    pub fn of(metadata: &Metadata) -> Self {
        let (mode, owner) = system::mode_and_owner(metadata);
        Self { id: (metadata.dev(), metadata.ino()), links: metadata.nlink(), mode, owner }
    }

    fn is_executable(self) -> bool {
        self.mode & 0o100 != 0
    }

    fn is_read_only(self) -> bool {
        self.mode & 0o222 == 0
    }

    /// Gives this mode and owner to a folder that has just been made.
    pub fn give_to_folder(self, root: &Dir, path: &str) -> io::Result<()> {
        system::set_mode_and_owner(&root.open(path)?.into_std(), self.mode, self.owner)
    }
}

impl Content {
    /// Gives a file the mode and the owner that this content had, or else only sets whether it is executable.
    fn give_attributes_to(&self, file: &File) -> io::Result<()> {
        let like = self.like.map_or_else(|| Metadata::from_file(file).map(|it| Attributes::of(&it)), Ok)?;
        let mode = match (like.mode & 0o777, self.executable) {
            (mode, wanted) if wanted == like.is_executable() => mode,
            (mode, true) => mode | (mode & 0o444) >> 2,
            (mode, false) => mode & !0o111,
        };
        system::set_mode_and_owner(file, mode, like.owner)
    }

    pub fn is_read_only(&self) -> bool {
        self.like.is_some_and(Attributes::is_read_only)
    }

    /// Whether `file` is the one that this came from, can be written, and may get this content under every name.
    fn may_go_into(&self, file: Attributes) -> bool {
        self.like.is_some_and(|like| {
            let allowed_links = if self.keeps_links { like.links } else { 1 };
            like.id == file.id && !file.is_read_only() && file.links <= allowed_links
        })
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        let permissions = |content: &Self| content.like.map(|like| like.mode);
        self.bytes == other.bytes
            && self.executable == other.executable
            && permissions(self) == permissions(other)
    }
}

/// The folders above a path, the outermost first.
pub(super) fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The folder that a path is in, and its name there.
pub(super) fn locate<'p>(root: &Dir, path: &'p str) -> io::Result<(Dir, &'p str)> {
    let mut parts = path.split('/');
    let name = parts.next_back().unwrap_or_default();
    Ok((parts.try_fold(root.try_clone()?, |dir, part| dir.open_dir_nofollow(part))?, name))
}

/// The metadata at a path, with true; or that of the first thing on the way that is not a folder, with false.
pub(super) fn probe(root: &Dir, path: &str) -> io::Result<Option<(Metadata, bool)>> {
    let mut dir = root.try_clone()?;
    let mut parts = path.split('/').peekable();
    while let Some(part) = parts.next() {
        match dir.symlink_metadata(part) {
            Err(error) if error.kind() == ErrorKind::NotFound => break,
            Ok(metadata) if metadata.is_dir() && parts.peek().is_some() => {
                dir = dir.open_dir_nofollow(part)?
            }
            metadata => return Ok(Some((metadata?, parts.peek().is_none()))),
        }
    }
    Ok(None)
}

pub(super) fn read(root: &Dir, path: &str, metadata: &Metadata) -> io::Result<Content> {
    let (dir, name) = locate(root, path)?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    open_regular(&dir, Path::new(name))?.0.take(metadata.len() + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 != metadata.len() {
        return Err(io::Error::other("something else is changing it"));
    }
    let like = Attributes::of(metadata);
    Ok(Content {
        bytes: bytes.into(),
        executable: like.is_executable(),
        like: Some(like),
        keeps_links: false,
    })
}

/// Creates or replaces a file. After a failure, the file has its old content.
pub(super) fn write(root: &Dir, path: &str, content: &Content) -> io::Result<()> {
    let (dir, name) = locate(root, path)?;
    if dir.symlink_metadata(name).is_ok_and(|file| content.may_go_into(Attributes::of(&file))) {
        return update(&dir, name, content);
    }
    let prepare = |file: &File| content.give_attributes_to(file);
    toolcell_replace::create_with(&dir, name.as_ref(), &content.bytes, content.like.is_some(), prepare)
}

/// Replaces a file's bytes and gives it the content's mode, but keeps its other attributes.
fn update(dir: &Dir, name: &str, content: &Content) -> io::Result<()> {
    let file = toolcell_replace::open(dir, name.as_ref())?;
    let old_mode = file.metadata()?.permissions();
    // Only the owner may set a mode, so that is not done without need.
    let current = Attributes::of(&Metadata::from_file(&file)?);
    if content.like.is_none_or(|like| like.mode != current.mode)
        || current.is_executable() != content.executable
    {
        content.give_attributes_to(&file)?;
    }
    toolcell_replace::replace(dir, name.as_ref(), &file, &content.bytes, Flush::Later)
        .inspect_err(|_| _ = file.set_permissions(old_mode))
}

#[cfg(unix)]
mod system {
    use std::fs::{File, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, SystemTime};

    use cap_std::fs::{Metadata, MetadataExt};

    pub fn mode_and_owner(metadata: &Metadata) -> (u32, (u32, u32)) {
        (metadata.mode() & 0o7777, (metadata.uid(), metadata.gid()))
    }

    pub fn set_mode_and_owner(file: &File, mode: u32, (user, group): (u32, u32)) -> std::io::Result<()> {
        // A failure is ignored: only root may give a file away, and only root's files would be in their owner's way.
        let _ = std::os::unix::fs::fchown(file, Some(user), Some(group));
        file.set_permissions(Permissions::from_mode(mode))
    }

    /// The time of a file's last change of status, which unlike its time of modification cannot be set back.
    pub fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
        let since_epoch =
            Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }

    /// Whether a file is this user's, or root's.
    pub fn is_own(metadata: &Metadata) -> bool {
        [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid())
    }
}

#[cfg(not(unix))]
mod system {
    use cap_std::fs::Metadata;

    pub fn mode_and_owner(metadata: &Metadata) -> (u32, (u32, u32)) {
        (if metadata.permissions().readonly() { 0o444 } else { 0o666 }, (0, 0))
    }

    pub fn set_mode_and_owner(file: &std::fs::File, mode: u32, _: (u32, u32)) -> std::io::Result<()> {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & 0o222 == 0);
        file.set_permissions(permissions)
    }

    pub fn changed_at(metadata: &Metadata) -> Option<std::time::SystemTime> {
        Some(metadata.modified().ok()?.into_std())
    }

    pub fn is_own(_: &Metadata) -> bool {
        true
    }
}
