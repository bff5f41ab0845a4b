//! Changes files and folders, and remembers how to undo each step.

use std::io::{self, ErrorKind};

use cap_std::fs::{Dir, Permissions};

use super::disk::{self, Content, folders_above, locate};
use crate::root::quoted;

#[derive(Default)]
pub(crate) struct Journal(Vec<(String, Was)>);

/// What was at a path before a step.
enum Was {
    File(Content),
    NoFile,
    Folder(Permissions),
    NoFolder,
}

impl Journal {
    /// The bytes that it holds.
    pub fn size(&self) -> u64 {
        let held = |was: &Was| if let Was::File(content) = was { content.bytes.len() } else { 0 };
        self.0.iter().map(|(path, was)| (size_of::<Was>() + path.len() + held(was)) as u64).sum()
    }

    pub fn append(&mut self, later: &mut Self) {
        self.0.append(&mut later.0);
    }

    pub(super) fn write(
        &mut self,
        root: &Dir,
        path: &str,
        new: &Content,
        old: Option<Content>,
    ) -> io::Result<()> {
        for folder in folders_above(path) {
            if make_folder(root, folder)? {
                self.0.push((folder.to_owned(), Was::NoFolder));
            }
        }
        disk::write(root, path, new)?;
        self.0.push((path.to_owned(), old.map_or(Was::NoFile, Was::File)));
        Ok(())
    }

    pub(super) fn delete(&mut self, root: &Dir, path: &str, old: Content) -> io::Result<()> {
        locate(root, path).and_then(|(dir, name)| dir.remove_file(name))?;
        self.0.push((path.to_owned(), Was::File(old)));
        Ok(())
    }

    /// Removes the folders above a path that are now empty, as git does.
    pub(super) fn prune(&mut self, root: &Dir, path: &str) {
        for folder in folders_above(path).rev() {
            let removed = locate(root, folder).and_then(|(dir, name)| {
                let permissions = dir.symlink_metadata(name)?.permissions();
                dir.remove_dir(name).map(|()| permissions)
            });
            let Ok(permissions) = removed else { return };
            self.0.push((folder.to_owned(), Was::Folder(permissions)));
        }
    }

    /// Restores all that it can. The error names what it could not.
    pub fn undo(&mut self, root: &Dir) -> Result<(), String> {
        let restore = |(path, was)| {
            let path: String = path;
            restore(root, &path, was).err().map(|error| format!("{}: {error}", quoted(&path)))
        };
        match &Vec::from_iter(self.0.drain(..).rev().filter_map(restore))[..] {
            [] => Ok(()),
            failures => {
                let (count, some) = (failures.len(), failures[..failures.len().min(10)].join("; "));
                Err(format!("{count} changes could not be undone, so check these files: {some}"))
            }
        }
    }
}

/// False if something has its name.
fn make_folder(root: &Dir, path: &str) -> io::Result<bool> {
    match locate(root, path).and_then(|(dir, name)| dir.create_dir(name)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|()| true),
    }
}

/// A command may have changed anything since.
fn restore(root: &Dir, path: &str, was: Was) -> io::Result<()> {
    let make_folders = || folders_above(path).try_for_each(|folder| make_folder(root, folder).map(drop));
    let removed = match was {
        Was::File(content) => return make_folders().and_then(|()| disk::write(root, path, &content)),
        Was::Folder(permissions) => {
            let is_made = make_folders().and_then(|()| make_folder(root, path))?;
            return if is_made { root.set_permissions(path, permissions) } else { Ok(()) };
        }
        Was::NoFile => locate(root, path).and_then(|(dir, name)| dir.remove_file(name)),
        Was::NoFolder => locate(root, path).and_then(|(dir, name)| dir.remove_dir(name)),
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => Ok(()),
        removed => removed,
    }
}
