//! Finds the paths that the policy makes hidden or read-only, so that mounts can cover them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use toolcell_catalog::{Error, ErrorKind, Result};
use toolcell_confine::Mask;

use crate::Workspace;
use crate::command::not_started;
use crate::policy::GIT;
use crate::tools::Job;

const MAX_MASKS: usize = 2000;
/// The longest path of a folder that is listed. One more name must still fit the longest path that the kernel takes.
const MAX_FOLDER: usize = 3500;

/// Whether a writable workspace has `read_only` globs beyond the default `.git`.
pub(super) fn has_own_globs(policy: &Workspace) -> bool {
    policy.write && policy.read_only.iter().any(|glob| glob != GIT)
}

/// The masks for a command, each folder before its contents. With only the default glob, just the top folder is listed,
/// since `.git` is not worth a walk of the whole tree for each command.
pub(super) fn of(job: &Job) -> Result<Vec<(PathBuf, Mask)>> {
    let walks = has_own_globs(job.policy) || !job.policy.hidden.is_empty();
    let (mut masks, mut folders) = (BTreeMap::new(), vec![PathBuf::new()]);
    let cover = |masks: &mut BTreeMap<_, _>, path: &Path, mask| {
        // If a folder above were renamed, the paths in it would no longer match their glob.
        for above in path.ancestors().skip(1).filter(|it| job.policy.write && !it.as_os_str().is_empty()) {
            masks.entry(above.to_owned()).or_insert(Mask::Pinned);
        }
        masks.insert(path.to_owned(), mask);
    };
    while let Some(folder) = folders.pop() {
        job.check_running()?;
        let entries = match entries(job, &folder) {
            Ok(entries) => entries,
            Err(error) if folder.as_os_str().is_empty() => return Err(not_started(error)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            // What cannot be listed may hold anything.
            Err(_) => {
                cover(&mut masks, &folder, Mask::HiddenFolder);
                continue;
            }
        };
        for (path, is_dir) in entries {
            let mask = mask(job, &path, is_dir);
            if let Some(mask) = mask {
                cover(&mut masks, &path, mask);
            }
            let may_hold_more =
                matches!(mask, None | Some(Mask::ReadOnly)) && !path.ends_with(".git/objects");
            if walks && is_dir && may_hold_more {
                folders.push(path);
            }
        }
        if masks.len() > MAX_MASKS {
            let why = format!(
                "the command was not run, since `hidden` and `read_only` match more than {MAX_MASKS} paths. The \
                 operator should name whole folders, such as `vendor/`"
            );
            return Err(Error::new(ErrorKind::Denied, why));
        }
    }
    Ok(masks.into_iter().map(|(path, mask)| (job.root.path.join(path), mask)).collect())
}

fn mask(job: &Job, path: &Path, is_dir: bool) -> Option<Mask> {
    let globs = &job.root.globs;
    if globs.hidden.names(path, is_dir) {
        return Some(if is_dir { Mask::HiddenFolder } else { Mask::HiddenFile });
    }
    (job.policy.write && globs.read_only.names(path, is_dir)).then_some(Mask::ReadOnly)
}

/// A folder's entries, each with whether it is a folder. Links are left out, since a mount would follow them.
fn entries(job: &Job, folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    let mut entries = Vec::new();
    let path = job.root.path.join(folder);
    if path.as_os_str().len() > MAX_FOLDER {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    for entry in std::fs::read_dir(path)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if !kind.is_symlink() {
            entries.push((folder.join(entry.file_name()), kind.is_dir()));
        }
    }
    Ok(entries)
}
