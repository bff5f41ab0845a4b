//! Works out what a view has: which of the host's files and folders, where, and which links lead to them.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::process::{getegid, geteuid};
use toolcell_catalog::internal::ResolvedPath;

use crate::{Access, Grant, View, without};

const MAX_PARTS: usize = 2000;
/// The most folders of a layer that are made in advance.
const MAX_LAYER_FOLDERS: usize = 512;

/// A view with its links resolved and its closed paths cut out.
#[derive(Default)]
pub(super) struct Layout {
    /// Each part by its path in the view, so a folder comes before its contents.
    pub parts: BTreeMap<PathBuf, Part>,
    /// Each symbolic link, with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

pub(super) struct Part {
    /// The host's path, which has no link in it.
    pub source: PathBuf,
    pub access: Access,
}

impl Layout {
    pub fn of(view: &View) -> io::Result<Self> {
        let mut layout = Self::default();
        for grant in &view.grants {
            layout.add(grant, &view.closed);
            if layout.parts.len() + layout.links.len() > MAX_PARTS {
                let path = grant.path.display();
                let why = format!("with {path}, it would be given more than {MAX_PARTS} separate paths");
                return Err(io::Error::other(why));
            }
        }
        let is_needless = |at: &Path, part: &Part| {
            let above = at.ancestors().skip(1).find_map(|folder| Some((folder, layout.parts.get(folder)?)));
            above.is_some_and(|(folder, outer)| {
                let is_covered = match part.access {
                    Access::Read => outer.access != Access::Write,
                    Access::Write => outer.access == Access::Write,
                    Access::Layer(_) => matches!(outer.access, Access::Layer(_)),
                };
                is_covered && part.source == at && outer.source == folder
            })
        };
        let needless = layout.parts.iter().filter(|(at, part)| is_needless(at, part));
        for at in Vec::from_iter(needless.map(|(at, _)| at.clone())) {
            layout.parts.remove(&at);
        }
        Ok(layout)
    }

    fn add(&mut self, grant: &Grant, closed: &[PathBuf]) {
        let resolved = ResolvedPath::of(&grant.path);
        let top = resolved.end();
        if !top.exists() {
            return;
        }
        self.links.extend(resolved.steps().filter_map(|step| Some((step.clone(), step.read_link().ok()?))));
        for source in without(top, closed) {
            let within = source.strip_prefix(top).unwrap_or(Path::new(""));
            let second =
                grant.at.iter().map(|at| PathBuf::from_iter(at.components().chain(within.components())));
            for at in second.chain([source.clone()]) {
                if let Ok(target) = source.read_link() {
                    self.links.insert(at, target);
                    continue;
                }
                let access = match &grant.access {
                    // A layer would show the closed path too.
                    Access::Layer(_) if source != top => Access::Read,
                    access => access.clone(),
                };
                if self.parts.get(&at).is_none_or(|earlier| earlier.access == Access::Read) {
                    self.parts.insert(at, Part { source: source.clone(), access });
                }
            }
        }
    }
}

/// Makes the folder for the changes to `source`, if it is missing.
///
/// A process cannot write in a folder of another user's, as in a package that root has installed. So the layer starts
/// with those folders, as this user's own. That is done before any process has had the layer, and could put a link in it.
pub(super) fn make_layer(layer: &Path, source: &Path) -> io::Result<()> {
    let Some(parent) = layer.parent().filter(|_| !layer.exists()) else { return Ok(()) };
    fs::create_dir_all(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    let owner = source.metadata()?;
    let is_own =
        geteuid().is_root() || (owner.uid(), owner.gid()) == (geteuid().as_raw(), getegid().as_raw());
    let mut folders = Vec::from_iter((!is_own).then(PathBuf::new));
    let mut listed = 0;
    while let Some(folder) = folders.get(listed).cloned() {
        for entry in fs::read_dir(source.join(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_wanted = name != "node_modules" && !name.as_encoded_bytes().starts_with(b".");
            if is_wanted && folders.len() < MAX_LAYER_FOLDERS && entry.file_type()?.is_dir() {
                fs::create_dir(draft.path().join(&folder).join(&name))?;
                folders.push(folder.join(name));
            }
        }
        listed += 1;
    }
    // Another process may have been quicker.
    fs::rename(draft.path(), layer).or_else(|error| if layer.is_dir() { Ok(()) } else { Err(error) })
}
