//! Opens the granted folders, so that one which is missing fails only itself.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Metadata;
use toolcell_catalog::internal::{ResolvedPath, user_folder};
use toolcell_catalog::{Call, DirGrant};
use toolcell_replace::is_same_file;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, Dir};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::quota::Quota;
use super::unavailable;
use crate::pool::OpenFiles;
use crate::store::PluginBinding;
use crate::store::State;

/// A granted folder as an instance holds it.
#[derive(Clone)]
pub(super) struct Preopen {
    pub dir: Dir,
    /// Whether the folder could not be opened. `dir` is then a placeholder in which every path fails. Without that, the
    /// guest would look for the folder's paths in the granted folder around it.
    pub is_missing: bool,
    /// The folder's quota, or `None` if it cannot be written.
    pub quota: Option<Arc<Quota>>,
}

impl Preopen {
    /// Opens a granted folder, or returns `previous` if nothing has changed. Blocks on the file system.
    pub fn open(
        binding: &PluginBinding,
        call: &Call,
        grant: &DirGrant,
        open_files: &OpenFiles,
        previous: Option<Self>,
    ) -> wasmtime::Result<Self> {
        let tenant = call.scope().tenant();
        let _permit = open_files.claim(tenant)?;
        let (perms, mode) = match grant.write {
            true => (FsPerms::ReadWrite, OpenMode::READ | OpenMode::WRITE),
            false => (FsPerms::ReadOnly, OpenMode::READ),
        };
        let opened =
            open_folder(grant, &binding.settings.dirs).and_then(|it| descend(it, grant, call.user()));
        let (dir, all_users, is_missing) = match (opened, previous) {
            (Ok((folder, _)), Some(previous)) if previous.holds(&folder) => return Ok(previous),
            (Ok((folder, all_users)), _) => (Dir::new(folder, perms, mode, false), all_users, false),
            (Err(_), Some(previous)) if previous.is_missing => return Ok(previous),
            (Err(error), _) => {
                let host = grant.host.display();
                binding.warn(call, &format!("the granted folder {host} cannot be opened: {error}"));
                let placeholder = File::open("/dev/null").map_err(|_| unavailable(grant))?;
                (Dir::new(placeholder, FsPerms::ReadOnly, mode, false), None, true)
            }
        };
        open_files.count(tenant, &dir.dir);
        // Users share one quota, or their number would multiply it.
        let measured = all_users.inspect(|folder| open_files.count(tenant, folder));
        let quota = match grant.write && !is_missing {
            true => Some(
                Quota::new(measured.as_ref().unwrap_or(&dir.dir), grant.quota, call)
                    .map_err(|_| unavailable(grant))?,
            ),
            false => None,
        };
        Ok(Self { dir, is_missing, quota })
    }

    fn holds(&self, folder: &File) -> bool {
        let both = (Metadata::from_file(&self.dir.dir), Metadata::from_file(folder));
        matches!(both, (Ok(held), Ok(found)) if is_same_file(&held, &found))
    }
}

/// A plugin can replace a granted folder with a link, if it lies inside a writable one. So such a folder is opened
/// through the handle of the outer folder, which no link can lead out of.
fn open_folder(grant: &DirGrant, all: &[DirGrant]) -> io::Result<File> {
    let mut writable = Vec::from_iter(all.iter().filter(|it| it.write && it.host != grant.host));
    writable.sort_by_key(|it| it.host.components().count());
    let resolved = if writable.is_empty() { ResolvedPath::default() } else { ResolvedPath::of(&grant.host) };
    let mut around =
        writable.iter().map(|it| ResolvedPath::of(&it.host)).filter(|it| resolved.passes_through(it));
    let Some(outer) = around.next() else {
        return Ok(open_ambient(&grant.host, grant.write)?.into_std_file());
    };
    let below = match resolved.end().strip_prefix(outer.end()) {
        Ok(below) if around.all(|it| resolved.end().starts_with(it.end())) => Path::new(".").join(below),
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

/// Goes on to the user's folder, if the grant has one for each user. Returns that, and the folder of all users.
fn descend(folder: File, grant: &DirGrant, user: Option<&str>) -> io::Result<(File, Option<Arc<File>>)> {
    let Some(pattern) = &grant.per_user else { return Ok((folder, None)) };
    let (all_users, own) =
        (cap_std::fs::Dir::from_std_file(folder), pattern.replace("{user}", &user_folder(user)));
    if grant.write {
        all_users.create_dir_all(&own)?;
    }
    Ok((all_users.open_dir(&own)?.into_std_file(), Some(all_users.into_std_file().into())))
}

fn open_ambient(path: &Path, create: bool) -> io::Result<cap_std::fs::Dir> {
    if create {
        fs::create_dir_all(path)?;
    }
    cap_std::fs::Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Answers the guest's `get-directories`.
pub(super) fn descriptors(state: &mut State) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
    let (binding, preopens) = (state.binding.clone(), state.grants.files.preopens.clone());
    let mut descriptors = Vec::new();
    for (index, (preopen, grant)) in preopens.into_iter().zip(&binding.settings.dirs).enumerate() {
        descriptors.push((state.add_descriptor(Descriptor::Dir(preopen.dir), index)?, grant.guest.clone()));
    }
    Ok(descriptors)
}

/// Notices folders that have appeared, gone or been replaced since the instance opened them. Checks the preopen whose
/// index is `only`, or else all of them.
pub(super) async fn reopen(state: &mut State, only: Option<usize>) -> wasmtime::Result<()> {
    for index in (0..state.grants.files.preopens.len()).filter(|index| only.is_none_or(|only| only == *index))
    {
        let (binding, call) = (state.binding.clone(), state.current_call()?.clone());
        let previous = state.grants.files.preopens[index].clone();
        let (old_handle, open_files) = (previous.dir.dir.clone(), state.open_files.clone());
        let open = move || {
            Preopen::open(&binding, &call, &binding.settings.dirs[index], &open_files, Some(previous))
        };
        let preopen = tokio::task::spawn_blocking(open).await??;
        // The guest's libc asks for its descriptors only once, so they are updated in the resource table.
        for entry in state.table().iter_mut() {
            if let Some(Descriptor::Dir(dir)) = entry.downcast_mut()
                && Arc::ptr_eq(&dir.dir, &old_handle)
            {
                *dir = preopen.dir.clone();
            }
        }
        state.grants.files.preopens[index] = preopen;
    }
    Ok(())
}
