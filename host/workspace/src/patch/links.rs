//! Finds the files whose hard links a patch may change too.
//!
//! A link can lie outside the workspace, as one into pnpm's store does, or where the policy forbids changes. A file
//! with such a link is parted from its links instead.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use super::disk::Attributes;
use crate::policy::GIT;
use crate::tools::Job;
use crate::walk::MAX_DEPTH;

/// A file's device and inode.
pub(super) type FileId = (u64, u64);

/// Returns the files that have several names, all of which a patch may write. The workspace is walked only if some file
/// has several names.
pub(super) fn all_writable(job: &Job, files: impl Iterator<Item = Attributes>) -> HashSet<FileId> {
    let linked = files.filter(|file| file.links > 1);
    let mut unseen = HashMap::from_iter(linked.map(|file| (file.id, file.links)));
    let wanted = Vec::from_iter(unseen.keys().copied());
    count_names(job, &job.root.dir, Path::new(""), &mut unseen);
    wanted.into_iter().filter(|id| !unseen.contains_key(id)).collect()
}

/// Walks a folder, and counts down in `unseen` the names of each file that are still to be found. A name in a folder
/// that cannot be read is never found.
fn count_names(job: &Job, dir: &Dir, folder: &Path, unseen: &mut HashMap<FileId, u64>) {
    if unseen.is_empty() || folder.iter().count() > MAX_DEPTH {
        return;
    }
    for entry in dir.entries().into_iter().flatten().flatten() {
        if unseen.is_empty() || job.check_running().is_err() {
            return;
        }
        let (name, Ok(metadata)) = (entry.file_name(), entry.metadata()) else { continue };
        let path = folder.join(&name);
        let id = Attributes::of(&metadata).id;
        if metadata.is_dir() && !name.eq_ignore_ascii_case(GIT) {
            if let Ok(inner) = dir.open_dir_nofollow(&name) {
                count_names(job, &inner, &path, unseen);
            }
        } else if let Some(left) = unseen.get_mut(&id)
            && job.root.check_writable(&path.to_string_lossy()).is_ok()
        {
            *left -= 1;
            if *left == 0 {
                unseen.remove(&id);
            }
        }
    }
}
