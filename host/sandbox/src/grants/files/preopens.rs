//! Opens the granted folders, so that one which is missing fails only itself.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Metadata;
use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::{Call, DirGrant};
use toolcell_replace::is_same_file;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, Dir};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::Unopened;
use super::quota::Quota;
use crate::open_files::OpenFiles;
use crate::role::Role;
use crate::state::State;

/// A granted folder as an instance holds it.
#[derive(Clone)]
pub(super) struct Preopen {
    pub dir: Dir,
    /// If so, `dir` is a placeholder in which every path fails. Without one, the guest would take the folder's
    /// paths for those of the folder around it.
    pub is_missing: bool,
    /// None unless it can be written.
    pub quota: Option<Arc<Quota>>,
}

impl Preopen {
    /// Gives `previous` again if that is still right. Blocks on the file system.
    pub fn open(
        role: &Role,
        call: &Call,
        grant: &DirGrant,
        open_files: &OpenFiles,
        previous: Option<Self>,
    ) -> wasmtime::Result<Self> {
        let tenant = call.scope().tenant();
        let _claim = open_files.claim(tenant)?;
        let (perms, mode) = match grant.write {
            true => (FsPerms::ReadWrite, OpenMode::READ | OpenMode::WRITE),
            false => (FsPerms::ReadOnly, OpenMode::READ),
        };
        let (dir, is_missing) = match (open_folder(grant, &role.settings.dirs), previous) {
            (Ok(folder), Some(previous)) if previous.holds(&folder) => return Ok(previous),
            (Ok(folder), _) => (Dir::new(folder, perms, mode, false), false),
            (Err(_), Some(previous)) if previous.is_missing => return Ok(previous),
            (Err(error), _) => {
                let host = grant.host.display();
                role.warn(call, &format!("the granted folder {host} cannot be opened: {error}"));
                let placeholder = File::open("/dev/null").map_err(|_| Unopened(grant.guest.clone()))?;
                (Dir::new(placeholder, FsPerms::ReadOnly, mode, false), true)
            }
        };
        open_files.count(tenant, &dir.dir);
        let quota = (grant.write && !is_missing).then(|| Quota::new(&dir.dir, grant.quota, call));
        Ok(Self { quota: quota.transpose().map_err(|_| Unopened(grant.guest.clone()))?, dir, is_missing })
    }

    fn holds(&self, folder: &File) -> bool {
        let both = (Metadata::from_file(&self.dir.dir), Metadata::from_file(folder));
        matches!(both, (Ok(held), Ok(found)) if is_same_file(&held, &found))
    }
}

/// A plugin can move a link to where a folder was, if that lay in a writable one. So such a folder is opened through
/// the handle of the one around it, which no link leads out of.
fn open_folder(grant: &DirGrant, all: &[DirGrant]) -> io::Result<File> {
    let mut writable = Vec::from_iter(all.iter().filter(|it| it.write && it.host != grant.host));
    writable.sort_by_key(|it| it.host.components().count());
    let route = if writable.is_empty() { ResolvedPath::default() } else { ResolvedPath::of(&grant.host) };
    let mut around =
        writable.iter().map(|it| ResolvedPath::of(&it.host)).filter(|it| route.passes_through(it));
    let Some(outer) = around.next() else {
        return Ok(open_ambient(&grant.host, grant.write)?.into_std_file());
    };
    let below = match route.end().strip_prefix(outer.end()) {
        Ok(below) if around.all(|it| route.end().starts_with(it.end())) => Path::new(".").join(below),
        _ => {
            return Err(io::Error::other(
                "a link in a writable folder leads to it. Grant it by its real path",
            ));
        }
    };
    let outer = open_ambient(outer.end(), true)?;
    if grant.write && !outer.is_dir(&below) {
        outer.create_dir_all(&below)?;
    }
    Ok(outer.open_dir(&below)?.into_std_file())
}

fn open_ambient(path: &Path, is_made: bool) -> io::Result<cap_std::fs::Dir> {
    if is_made {
        fs::create_dir_all(path)?;
    }
    cap_std::fs::Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// The answer to the guest's `get-directories`.
pub(super) fn descriptors(state: &mut State) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
    let (role, preopens) = (state.role.clone(), state.folders.preopens.clone());
    let mut descriptors = Vec::new();
    for (place, (preopen, grant)) in preopens.into_iter().zip(&role.settings.dirs).enumerate() {
        descriptors.push((state.add_descriptor(Descriptor::Dir(preopen.dir), place)?, grant.guest.clone()));
    }
    Ok(descriptors)
}

/// Notices folders that have come, gone or been replaced since the instance opened them: the one at a place
/// among the preopens, or else all.
pub(crate) async fn reopen(state: &mut State, only: Option<usize>) -> wasmtime::Result<()> {
    for place in (0..state.folders.preopens.len()).filter(|place| only.is_none_or(|only| only == *place)) {
        let (role, call) = (state.role.clone(), state.current_call()?.clone());
        let previous = state.folders.preopens[place].clone();
        let (old_handle, open_files) = (previous.dir.dir.clone(), state.open_files.clone());
        let open =
            move || Preopen::open(&role, &call, &role.settings.dirs[place], &open_files, Some(previous));
        let preopen = tokio::task::spawn_blocking(open).await??;
        // The guest's libc asks for its descriptors only once, so they are changed where they stand.
        for entry in state.table().iter_mut() {
            if let Some(Descriptor::Dir(dir)) = entry.downcast_mut()
                && Arc::ptr_eq(&dir.dir, &old_handle)
            {
                *dir = preopen.dir.clone();
            }
        }
        state.folders.preopens[place] = preopen;
    }
    Ok(())
}
