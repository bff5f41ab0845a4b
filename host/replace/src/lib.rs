//! Replaces a file's content, and keeps its mode, owner, extended attributes and hard links.
//!
//! The usual way is to fill a temporary file and rename it, so that the file is whole at every moment. Where the
//! new file could not keep all of those properties, the old one is overwritten instead, with a backup beside it.
//!
//! This crate is for Toolcell's other crates, and may change in any release.

mod attributes;
mod temporary;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};

use cap_fs_ext::{FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};

use self::temporary::Temporary;
pub use self::temporary::is_temporary;

/// Whether new content must be on the disk before it takes the old content's place.
#[derive(Clone, Copy, PartialEq)]
pub enum Flush {
    /// Syncs the content first, so that a power cut leaves either the old or the new content.
    Now,
    /// The system chooses when, which is much quicker for many files.
    Later,
}

/// Opens a regular file for [`replace`], without following a symbolic link or blocking on a FIFO.
pub fn open(dir: &Dir, name: &OsStr) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).nonblock(true).follow(FollowSymlinks::No);
    let file = dir.open_with(name, &options)?.into_std();
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Whether `a` and `b` describe the same file, under whatever names.
pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Creates a file with the default mode. The file never exists with only a part of its content.
pub fn create(dir: &Dir, name: &OsStr, content: &[u8], flush: Flush) -> io::Result<()> {
    let mut new = Temporary::new(dir)?;
    fill(&mut new.file, content, flush)?;
    new.rename(name)
}

/// Like [`create`], but `prepare` can set the file's mode and owner before it has any content. If `is_private` is
/// set, no other user can open the file until then.
pub fn create_with(
    dir: &Dir,
    name: &OsStr,
    content: &[u8],
    is_private: bool,
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let mut new = if is_private { Temporary::private(dir) } else { Temporary::new(dir) }?;
    prepare(&new.file)?;
    fill(&mut new.file, content, Flush::Later)?;
    new.rename(name)
}

/// Replaces the content of `file`, which [`open`] returned for `name`. After a failure the file has its old
/// content, unless the error names a backup.
pub fn replace(dir: &Dir, name: &OsStr, file: &File, content: &[u8], flush: Flush) -> io::Result<()> {
    if Metadata::from_file(file)?.nlink() <= 1 {
        let mut new = Temporary::private(dir)?;
        if attributes::imitate(&new.file, file)? {
            fill(&mut new.file, content, flush)?;
            match new.rename(name) {
                // A file that is a mount point, as in a container, cannot be renamed over.
                Err(error) if error.kind() == ErrorKind::ResourceBusy => {}
                renamed => return renamed,
            }
        }
    }
    overwrite(dir, file, content)
}

fn fill(file: &mut File, content: &[u8], flush: Flush) -> io::Result<()> {
    file.write_all(content)?;
    if flush == Flush::Now { file.sync_all() } else { Ok(()) }
}

/// Overwrites a file in place. A backup is synced before the first byte changes, so not even a crash loses the old
/// content.
fn overwrite(dir: &Dir, mut file: &File, content: &[u8]) -> io::Result<()> {
    let mut backup = Temporary::private(dir)?;
    file.rewind()?;
    io::copy(&mut file, &mut backup.file)?;
    backup.file.sync_all()?;

    // A file size limit can kill the process, so the file grows now, while its old content is still whole.
    file.set_len(file.metadata()?.len().max(content.len() as u64))?;
    attributes::clear_set_id(file)?;
    let Err(error) = copy_over(file, content) else { return Ok(()) };
    if backup.file.rewind().and_then(|()| copy_over(file, &backup.file)).is_ok() {
        return Err(error);
    }
    Err(io::Error::other(format!("{error}, and its old content is now in {} beside it", backup.keep())))
}

/// Writes `content` over the file. Truncating comes last, so that the file keeps the blocks that a restore would need.
fn copy_over(mut file: &File, mut content: impl io::Read) -> io::Result<()> {
    file.rewind()?;
    let length = io::copy(&mut content, &mut file)?;
    file.set_len(length)?;
    file.sync_all()
}
