//! Changes files, so that a failure leaves them as they were.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use toolcell_sdk::{Error, JsonSchema, Result};

use crate::folders::{Folders, explain};
use crate::reading::whole;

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
    let path = folders.to_write(path)?;
    if path.is_dir() {
        return Err(explain(&path)(ErrorKind::IsADirectory.into()));
    }
    make_parent(&path)?;
    replace(&path, text, || Ok(()))?;
    Ok(Changed { path })
}

pub fn edit(folders: &Folders, path: &str, (old, new): (&str, &str), all: bool) -> Result<Edited> {
    let path = folders.to_write(path)?;
    let name = path.display();
    let before = String::from_utf8(whole(&path)?)
        .map_err(|_| format!("{name} is not UTF-8, so it cannot be edited"))?;
    // Models write "\n" whatever the file has.
    let is_crlf = before.contains("\r\n") && before.matches("\r\n").count() == before.matches('\n').count();
    let [old, new] = [old, new]
        .map(|it| if is_crlf { it.replace("\r\n", "\n").replace('\n', "\r\n") } else { it.to_owned() });

    let blame =
        |fault: &str| Err(Error::new(format!("{name} was not changed: `old` {fault}")).field("/old", fault));
    let replacements = match before.matches(&old).count() {
        _ if old.is_empty() => return blame("is empty; give the text to replace"),
        0 => return blame("does not occur; read the file, and copy the text with its white space"),
        count @ 2.. if !all => {
            return blame(&format!("occurs {count} times; add the lines around it, or set `all`"));
        }
        count => count,
    };
    if replacements.saturating_mul(new.len()) > MAX_EDITED {
        return Err(format!("{name} was not changed, since it would grow past 16 MiB; replace less").into());
    }
    // WASI has no locks. This leaves a parallel call only the moment before the rename.
    let is_unchanged = || match whole(&path)? == before.as_bytes() {
        true => Ok(()),
        false => Err(format!("{name} changed during the edit, which was not made; try again").into()),
    };
    replace(&path, &before.replace(&old, &new), is_unchanged)?;
    Ok(Edited { path, replacements })
}

pub fn make_folder(folders: &Folders, path: &str) -> Result<Changed> {
    let path = folders.to_write(path)?;
    fs::create_dir_all(&path).map_err(explain(&path))?;
    Ok(Changed { path })
}

pub fn rename(folders: &Folders, from: &str, to: &str) -> Result<Changed> {
    let (from, to) = (folders.to_remove(from)?, folders.to_write(to)?);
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
    removed.map_err(explain(&path))?;
    Ok(Changed { path })
}

fn make_parent(path: &Path) -> Result<()> {
    path.parent().filter(|parent| !parent.is_dir()).map_or(Ok(()), fs::create_dir_all).map_err(explain(path))
}

/// Writes beside the file, and renames once all is on the disk and `last_check` agrees.
fn replace(path: &Path, text: &str, last_check: impl Fn() -> Result<()>) -> Result<()> {
    let target = follow_links(path)?;
    let temporary =
        target.with_file_name(format!(".toolcell-{:016x}.tmp", RandomState::new().hash_one(path)));
    let mut file = File::create_new(&temporary).map_err(explain(path))?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    drop(file);
    written
        .map_err(explain(path))
        .and_then(|()| last_check())
        .and_then(|()| fs::rename(&temporary, &target).map_err(explain(path)))
        .inspect_err(|_| _ = fs::remove_file(&temporary))
}

/// A rename would otherwise replace a link, and not the file that it stands for.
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
