//! Changes files, so that a failure leaves them as they were.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toolcell_sdk::{Error, JsonSchema, Result};

use crate::encoding::decode_file;
use crate::folders::{Folder, Folders, explain};
use crate::host::{self, Replacement};
use crate::reading::{encoding_of, read_whole, size_of_file};

const MAX_LINKS: usize = 16;
const MAX_EDITED: usize = 16 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Changed {
    pub path: PathBuf,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Edited {
    pub path: PathBuf,
    pub replacements: usize,
}

pub fn write(folders: &Folders, path: &str, text: &str) -> Result<Changed> {
    let (path, folder) = folders.to_write(path)?;
    if path.is_dir() {
        return Err(explain(&path)(ErrorKind::IsADirectory.into()));
    }
    make_parent(&path)?;
    let replacement = open_replacement(folder, &path)?;
    let encoding = File::open(&path).and_then(|file| encoding_of(&file)).unwrap_or_default();
    replacement.commit(&encoding.encode(text)).map_err(explain(&path))?;
    Ok(Changed { path })
}

pub fn edit(folders: &Folders, path: &str, (old, new): (&str, &str), all: bool) -> Result<Edited> {
    let (path, folder) = folders.to_write(path)?;
    let name = path.display();
    size_of_file(&path)?;
    // The file is read only once the replacement is open, so no other call's edit can come in between.
    let replacement = open_replacement(folder, &path)?;
    let bytes = read_whole(&path)?;
    let (before, encoding, is_lossy) = decode_file(&bytes);
    // UTF-16 without a byte order mark, and UTF-32, can pass for text with NULs. An edit would misalign the rest.
    if is_lossy || before.contains('\0') {
        return Err(
            format!("{name} is not UTF-8, or UTF-16 with a byte order mark, so it cannot be edited").into()
        );
    }
    // Models write "\n" whatever the file has.
    let is_crlf = before.contains("\r\n") && before.matches("\r\n").count() == before.matches('\n').count();
    let [old, new] = [old, new]
        .map(|it| if is_crlf { it.replace("\r\n", "\n").replace('\n', "\r\n") } else { it.to_owned() });

    let invalid_old =
        |why: &str| Err(Error::new(format!("{name} was not changed: `old` {why}")).field("/old", why));
    let replacements = match before.matches(&old).count() {
        _ if old.is_empty() => return invalid_old("is empty; give the text to replace"),
        0 => return invalid_old("does not occur; read the file, and copy the text with its white space"),
        count @ 2.. if !all => {
            return invalid_old(&format!("occurs {count} times; add the lines around it, or set `all`"));
        }
        count => count,
    };
    if replacements.saturating_mul(new.len()) > MAX_EDITED {
        return Err(format!("{name} was not changed, since it would grow past 16 MiB; replace less").into());
    }
    let after = before.replace(&old, &new);
    // Another program, such as an editor, takes no lock.
    if read_whole(&path)? != bytes {
        return Err(format!("{name} changed during the edit, which was not made; try again").into());
    }
    replacement.commit(&encoding.encode(&after)).map_err(explain(&path))?;
    Ok(Edited { path, replacements })
}

pub fn make_folder(folders: &Folders, path: &str) -> Result<Changed> {
    let (path, _) = folders.to_write(path)?;
    fs::create_dir_all(&path).map_err(explain(&path))?;
    Ok(Changed { path })
}

pub fn rename(folders: &Folders, from: &str, to: &str) -> Result<Changed> {
    let from = folders.to_remove(from)?;
    let (mut target, _) = folders.to_write(to)?;
    // If `to` resolves to the source only because the names look alike, the rename changes the spelling.
    if target == from
        && let Some(name) = Path::new(to).file_name()
    {
        target.set_file_name(name);
    }
    let to = target;
    fs::symlink_metadata(&from).map_err(explain(&from))?;
    if fs::symlink_metadata(&to).is_ok() {
        return Err(
            format!("{} already exists; delete it first, or choose another path", to.display()).into()
        );
    }
    if to.starts_with(&from) {
        return Err(format!("{} cannot be moved into itself; choose another path", from.display()).into());
    }
    make_parent(&to)?;
    fs::rename(&from, &to).map_err(explain(&to))?;
    Ok(Changed { path: to })
}

pub fn delete(folders: &Folders, path: &str, recursive: bool) -> Result<Changed> {
    let path = folders.to_remove(path)?;
    let removed = fs::symlink_metadata(&path).and_then(|entry| match (entry.is_dir(), recursive) {
        (true, true) => fs::remove_dir_all(&path),
        (true, false) => fs::remove_dir(&path),
        (false, _) => fs::remove_file(&path),
    });
    if removed.is_err() && recursive && host::take_unlisted() > 0 {
        let name = path.display();
        return Err(format!("{name} still holds a name that is not UTF-8; delete that on the host").into());
    }
    removed.map_err(explain(&path))?;
    Ok(Changed { path })
}

fn make_parent(path: &Path) -> Result<()> {
    match path.parent() {
        Some(parent) if !parent.is_dir() => fs::create_dir_all(parent).map_err(explain(path)),
        _ => Ok(()),
    }
}

fn open_replacement(folder: &Folder, path: &Path) -> Result<Replacement> {
    let target = follow_links(path)?;
    Replacement::open(&folder.name, target.strip_prefix(&folder.path)?).map_err(explain(path))
}

/// Resolves symbolic links to their target, since the host replaces only a file and not a link to one.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut target = path.to_owned();
    for _ in 0..MAX_LINKS {
        if !target.is_symlink() {
            return Ok(target);
        }
        let next = fs::read_link(&target).map_err(explain(path))?;
        if next.has_root() {
            return Err(explain(path)(ErrorKind::PermissionDenied.into()));
        }
        target.pop();
        target.push(next);
    }
    Err(format!("{} is a loop of links; delete it first", path.display()).into())
}
