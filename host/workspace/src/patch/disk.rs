//! Reads and writes whole files, by paths that pass through no symbolic link.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, File, Metadata};
use cap_tempfile::TempFile;
use toolcell_replace::{Flush, is_same_file};

use crate::root::open_regular;

#[derive(Clone, Default)]
pub(super) struct Content {
    pub bytes: Arc<Vec<u8>>,
    pub executable: bool,
    /// That of the file that it came from, whose mode and owner it keeps.
    pub like: Option<Metadata>,
    /// Whether that file's other hard links may change with it.
    pub keeps_links: bool,
}

impl Content {
    pub fn is_read_only(&self) -> bool {
        self.like.as_ref().is_some_and(|like| like.permissions().readonly())
    }

    /// Whether `file` is the one that this came from, can be written, and may get this content under every name.
    fn may_go_into(&self, file: &Metadata) -> bool {
        self.like.as_ref().is_some_and(|like| {
            let allowed_links = if self.keeps_links { like.nlink() } else { 1 };
            is_same_file(like, file) && !file.permissions().readonly() && file.nlink() <= allowed_links
        })
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        let permissions = |content: &Self| content.like.as_ref().map(Metadata::permissions);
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

/// What is at a path, or else the first thing on the way to it that is no folder. The flag says which.
pub(super) fn probe(root: &Dir, path: &str) -> io::Result<Option<(Metadata, bool)>> {
    let (mut dir, mut parts) = (root.try_clone()?, path.split('/').peekable());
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

pub(super) fn read(root: &Dir, path: &str, metadata: Metadata) -> io::Result<Content> {
    let ((dir, name), mut bytes) = (locate(root, path)?, Vec::with_capacity(metadata.len() as usize));
    open_regular(&dir, Path::new(name))?.0.take(metadata.len() + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 != metadata.len() {
        return Err(io::Error::other("something else is changing it"));
    }
    let executable = system::is_executable(&metadata);
    Ok(Content { bytes: bytes.into(), executable, like: Some(metadata), keeps_links: false })
}

/// After a failure, the file has its old content.
pub(super) fn write(root: &Dir, path: &str, content: &Content) -> io::Result<()> {
    let (dir, name) = locate(root, path)?;
    if dir.symlink_metadata(name).is_ok_and(|file| content.may_go_into(&file)) {
        return update(&dir, name, content);
    }
    let mut file = TempFile::new(&dir)?;
    system::set_mode_and_owner(file.as_file(), content)?;
    file.write_all(&content.bytes)?;
    file.replace(name)
}

/// Keeps all that the file has beside its content, and gives it the content's mode.
fn update(dir: &Dir, name: &str, content: &Content) -> io::Result<()> {
    let file = toolcell_replace::open(dir, name.as_ref())?;
    let old_mode = file.metadata()?.permissions();
    // Only the owner may set a mode, so that is not done without need.
    let current = Metadata::from_file(&file)?;
    let is_unchanged = content.like.as_ref().is_some_and(|like| like.permissions() == current.permissions());
    if !is_unchanged || system::is_executable(&current) != content.executable {
        system::set_mode_and_owner(&File::from_std(file.try_clone()?), content)?;
    }
    toolcell_replace::replace(dir, name.as_ref(), &file, &content.bytes, Flush::Later)
        .inspect_err(|_| _ = file.set_permissions(old_mode))
}

#[cfg(unix)]
mod system {
    use cap_std::fs::{File, Metadata, MetadataExt, Permissions, PermissionsExt};

    pub fn is_executable(metadata: &Metadata) -> bool {
        metadata.mode() & 0o100 != 0
    }

    pub fn set_mode_and_owner(file: &File, content: &super::Content) -> std::io::Result<()> {
        let like = content.like.clone().map_or_else(|| file.metadata(), Ok)?;
        // Only root may give a file away, and only root's files would be in their owner's way.
        let _ = std::os::unix::fs::fchown(file, Some(like.uid()), Some(like.gid()));
        let mode = match (like.mode() & 0o777, content.executable) {
            (mode, wanted) if wanted == is_executable(&like) => mode,
            (mode, true) => mode | (mode & 0o444) >> 2,
            (mode, false) => mode & !0o111,
        };
        file.set_permissions(Permissions::from_mode(mode))
    }
}

#[cfg(not(unix))]
mod system {
    pub fn is_executable(_: &cap_std::fs::Metadata) -> bool {
        false
    }

    pub fn set_mode_and_owner(file: &cap_std::fs::File, content: &super::Content) -> std::io::Result<()> {
        content.like.iter().try_for_each(|like| file.set_permissions(like.permissions()))
    }
}
