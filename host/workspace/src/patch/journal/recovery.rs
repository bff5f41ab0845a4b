//! Undoes the patch or the atomic plan that a killed host left unfinished.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::time::SystemTime;

use cap_std::fs::Dir;
use toolcell_catalog::Digest;

use super::{JOURNAL, PriorState, Step, log, report, restore};
use crate::patch::check_changeable;
use crate::patch::disk::{self, changed_at, locate};
use crate::patch::stage::MAX_FILE;
use crate::root::{Root, normalize, quoted};

/// Whether there is a journal. Under the workspace's lock, no plan is at work on it.
pub(crate) fn is_needed(root: &Dir) -> bool {
    root.symlink_metadata(JOURNAL).is_ok()
}

/// Undoes the logged steps, under the workspace's exclusive lock. A file that someone has changed since is left as it
/// is. After an error the journal stays, for the next try.
pub(crate) fn recover(root: &Root) -> Result<(), String> {
    let unreadable = |error: io::Error| format!("{JOURNAL} cannot be used: {error}");
    let Some((steps, last_alive)) = log::read(&root.dir).map_err(unreadable)? else {
        let workspace = root.path.display();
        tracing::warn!(
            "{JOURNAL} in {workspace} has no steps or is a copy, and is removed. If the workspace was copied during a \
             patch, that may be half applied"
        );
        let _ = log::remove(&root.dir);
        return Ok(());
    };
    // A command could have written to the log, so it may do no more than a patch may.
    let is_changeable = |path: &str| {
        normalize(path).is_ok_and(|normalized| normalized == path)
            && check_changeable(root, path, path).is_ok()
    };
    if let Some(step) = steps.iter().find(|step| !is_changeable(&step.path)) {
        let path = quoted(&step.path);
        return Err(format!(
            "this policy may not restore {path}. Use it once with the policy that changed it"
        ));
    }
    let interrupted = steps.last().map(|step| step.path.clone()).unwrap_or_default();
    let was_writing = temporaries(&root.dir, &interrupted).is_ok_and(|(_, names)| !names.is_empty());
    let mut restored = HashSet::new();
    let mut left = BTreeSet::new();
    let mut failures = Vec::new();
    for step in steps.into_iter().rev() {
        // A file with other hard links is overwritten in place, and so can be found half written.
        let may_be_torn = was_writing
            && step.path == interrupted
            && matches!(&step.was, PriorState::File(it) if it.keeps_links);
        let outcome = match is_untouched_by_others(&root.dir, &step, last_alive) {
            Ok(false) if !may_be_torn && !restored.contains(&step.path) => {
                left.insert(step.path);
                continue;
            }
            known => known.and_then(|_| {
                remove_temporaries(&root.dir, &step.path, &mut restored);
                restore(&root.dir, &step.path, &step.was)
            }),
        };
        if let Err(error) = outcome {
            failures.push((step.path.clone(), error));
        }
        restored.insert(step.path);
    }
    report(&failures)?;
    log::remove(&root.dir).map_err(unreadable)?;
    let workspace = root.path.display();
    tracing::warn!(
        "a host was killed while it changed {workspace}, and its unfinished changes are now undone"
    );
    for path in left {
        tracing::warn!("{} in {workspace} has been changed since, and is left as it is", quoted(&path));
    }
    Ok(())
}

/// Whether what is at the step's path is as it was before the step, or as the plan has left it.
fn is_untouched_by_others(root: &Dir, step: &Step, last_alive: SystemTime) -> io::Result<bool> {
    let metadata = match (disk::probe(root, &step.path)?, &step.was) {
        (None, _) | (_, PriorState::Folder(_) | PriorState::NoFolder) => return Ok(true),
        (Some((metadata, true)), _) if metadata.is_file() => metadata,
        _ => return Ok(false),
    };
    if changed_at(&metadata).is_some_and(|time| time <= last_alive) {
        return Ok(true);
    }
    if metadata.len() > 2 * MAX_FILE {
        return Ok(false);
    }
    let bytes = disk::read(root, &step.path, &metadata)?.bytes;
    Ok(matches!(&step.was, PriorState::File(old) if old.bytes == bytes)
        || step.written == Some(Digest::of(&*bytes).to_string()))
}

/// The folder that a path is in, and the files there that a write had not finished with.
fn temporaries(root: &Dir, path: &str) -> io::Result<(Dir, Vec<std::ffi::OsString>)> {
    let (folder, _) = locate(root, path)?;
    let names = folder.entries()?.flatten().map(|entry| entry.file_name());
    let names = names.filter(|name| toolcell_replace::is_temporary(name)).collect();
    Ok((folder, names))
}

/// Removes the temporary files beside `path`. `done` has the folders already cleaned, each with a `/` at its end.
fn remove_temporaries(root: &Dir, path: &str, done: &mut HashSet<String>) {
    if done.insert(format!("{}/", path.rsplit_once('/').unwrap_or_default().0))
        && let Ok((folder, names)) = temporaries(root, path)
    {
        names.iter().for_each(|name| _ = folder.remove_file(name));
    }
}
