//! Folders of the host, read-only or writable.

mod changes;
mod delegated;
mod listing;
mod open;
mod preopens;
mod quota;
mod replacement;
mod sqlite_lock;
mod stream;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use cap_primitives::fs::{self, FollowSymlinks};
use toolcell_catalog::internal::text::size;
use toolcell_catalog::internal::{CallExt, RestrictionExt, Write};
use toolcell_catalog::{Call, DirGrant, TenantId};
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTableError, ResourceType};
use wasmtime_wasi::filesystem::{Descriptor, Dir};
use wasmtime_wasi::p2::bindings::filesystem::types::{DirectoryEntryStream, ErrorCode};
use wasmtime_wasi::p2::{FsError, FsResult};

use self::bindings::toolcell::plugin::folders;
use self::preopens::{Preopen, reopen};
use self::quota::{ENTRY_SIZE, Quota};
use self::replacement::PendingReplacement;
use self::sqlite_lock::SqliteLock;
use self::stream::StreamsCall;
use super::{Grant, GrantUnavailable, Preparation};
use crate::compile::Requests;
use crate::pool::FilePermit;
use crate::store::{PluginBinding, Remedy, State};

mod bindings {
    wasmtime::component::bindgen!({ world: "folder-imports", imports: { default: async | trappable } });
}

/// The names under which wasmtime-wasi links the interfaces that are shadowed here. A test fails if they drift apart.
const TYPES: &str = "wasi:filesystem/types@0.2.12";
const PREOPENS: &str = "wasi:filesystem/preopens@0.2.12";

/// An instance's granted folders, and what its call is doing in them.
#[derive(Default)]
pub(super) struct Files {
    /// The folder of each of the settings' `dirs`, in their order.
    preopens: Vec<Preopen>,
    /// For each of the guest's descriptors, the index of the preopen that it was opened through.
    preopen_indices: HashMap<u32, usize>,
    replacement: Option<Box<PendingReplacement>>,
    sqlite_locks: Vec<SqliteLock>,
    /// Made with the instance's first stream for writing.
    streams_call: Option<StreamsCall>,
    /// How many names the call's listings have left out.
    unlisted: u32,
}

impl Grant for Files {
    fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
        link(linker)
    }

    fn needs_preparing(binding: &PluginBinding, _: &Requests) -> bool {
        !binding.settings.dirs.is_empty()
    }

    /// Opens the granted folders. Fails only if none of them can be opened.
    fn prepare(&mut self, preparation: &mut Preparation) -> wasmtime::Result<()> {
        let Preparation { binding, call, open_files, .. } = preparation;
        for grant in &binding.settings.dirs {
            self.preopens.push(Preopen::open(binding, call, grant, open_files, None)?);
        }
        match binding.settings.dirs.first() {
            Some(first) if self.preopens.iter().all(|it| it.is_missing) => Err(unavailable(first).into()),
            _ => Ok(()),
        }
    }

    fn needs_refresh(&self) -> bool {
        self.streams_call.is_some() || self.misses_a_folder()
    }

    async fn refresh(state: &mut State) -> wasmtime::Result<()> {
        if let Some(streams_call) = &state.grants.files.streams_call {
            streams_call.set(state.call.as_ref());
        }
        if state.grants.files.misses_a_folder() {
            reopen(state, None).await?;
        }
        Ok(())
    }

    fn end_call(state: &mut State, call: &Call) {
        state.take_replacement();
        state.grants.files.unlisted = 0;
        if let Some(streams_call) = &state.grants.files.streams_call {
            streams_call.set(None);
        }
        // The guest was told only that the disk is full, so its call is told which quota it met.
        for (preopen, grant) in state.grants.files.preopens.iter().zip(&state.binding.settings.dirs) {
            if preopen.quota.as_ref().is_some_and(|quota| quota.take_refusal()) {
                let what = format!(
                    "a write to {}, which would pass its quota of {}",
                    grant.guest,
                    size(grant.quota)
                );
                let larger = size(grant.quota.saturating_mul(2));
                let line = format!(r#"quota = "{larger}" in that entry of [allow] dirs"#);
                state.binding.refuse(call, &what, Remedy::Setting(&line));
            }
        }
    }

    /// A guest without folders fails inside its own libc, unseen. If it asked for one, that is the likely cause.
    fn explain_failure(binding: &PluginBinding, requests: &Requests, call: &Call) {
        if binding.settings.dirs.is_empty()
            && let Some(guest) = requests.dirs.first()
        {
            let line = format!(r#"[allow] dirs = [{{ host = "FOLDER", guest = {guest:?} }}]"#);
            binding.refuse(call, &format!("the folder {guest}"), Remedy::Setting(&line));
        }
    }

    fn holds_open_files(&self) -> bool {
        !self.preopens.is_empty()
    }
}

/// Links `toolcell:plugin/folders`, and shadows WASI's functions that open, list and write.
fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    folders::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    let mut types = linker.allow_shadowing(true).instance(TYPES)?;
    // The guest cannot follow a link out of its folder, but the host and other programs would.
    types.func_wrap("[method]descriptor.symlink-at", |_, _: (Resource<Descriptor>, String, String)| {
        Ok((Err::<(), _>(ErrorCode::NotPermitted),))
    })?;
    macro_rules! link_async {
        ($($name:literal => $function:path,)*) => {$(
            types.func_wrap_async(concat!("[method]", $name), |mut store, request| {
                Box::new(async move { answer($function(store.data_mut(), request).await) })
            })?;
        )*};
    }
    link_async! {
        "descriptor.open-at" => open::open_at,
        "descriptor.write" => changes::write,
        "descriptor.set-size" => changes::set_size,
        "descriptor.create-directory-at" => changes::create_directory,
        "descriptor.link-at" => changes::link,
        "descriptor.rename-at" => changes::rename,
        "descriptor.unlink-file-at" => delegated::unlink_file,
        "descriptor.remove-directory-at" => delegated::remove_directory,
        "descriptor.set-times" => delegated::set_times,
        "descriptor.set-times-at" => delegated::set_times_at,
        "descriptor.read-directory" => listing::open,
        "directory-entry-stream.read-directory-entry" => listing::next,
    }
    types.func_wrap("[method]descriptor.write-via-stream", |mut store, (handle, offset)| {
        answer(stream::open(store.data_mut(), &handle, Some(offset)))
    })?;
    types.func_wrap("[method]descriptor.append-via-stream", |mut store, (handle,)| {
        answer(stream::open(store.data_mut(), &handle, None))
    })?;
    types.resource(
        "directory-entry-stream",
        ResourceType::host::<DirectoryEntryStream>(),
        |mut store, stream| listing::close(store.data_mut(), stream),
    )?;
    linker
        .instance(PREOPENS)?
        .func_wrap("get-directories", |mut store, (): ()| Ok((preopens::descriptors(store.data_mut())?,)))?;
    linker.allow_shadowing(false);
    Ok(())
}

/// Converts an outcome for wasmtime: an error code goes to the guest, and any other error ends its call.
fn answer<T>(outcome: FsResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    match outcome {
        Ok(value) => Ok((Ok(value),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}

fn unavailable(grant: &DirGrant) -> GrantUnavailable {
    GrantUnavailable(format!("could not open its folder {}", grant.guest))
}

impl Files {
    fn misses_a_folder(&self) -> bool {
        self.preopens.iter().any(|preopen| preopen.is_missing)
    }

    fn preopen_index(&self, handle: &Resource<Descriptor>) -> FsResult<usize> {
        self.preopen_indices.get(&handle.rep()).copied().ok_or(ErrorCode::BadDescriptor.into())
    }

    /// Returns the quota of the descriptor's folder. Fails if that folder is not writable.
    fn quota(&self, handle: &Resource<Descriptor>) -> FsResult<Arc<Quota>> {
        self.preopens[self.preopen_index(handle)?].quota.clone().ok_or(ErrorCode::NotPermitted.into())
    }
}

/// Fails, and records the attempt, if the call may only read.
fn check_write(call: &Call) -> io::Result<()> {
    if call.try_write(Write::File) { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

impl State {
    /// Returns the quota of the descriptor's folder, if the folder is writable and the call may change it.
    fn quota_for_change(&self, handle: &Resource<Descriptor>) -> FsResult<Arc<Quota>> {
        let quota = self.grants.files.quota(handle)?;
        check_write(self.current_call().map_err(FsError::trap)?)?;
        Ok(quota)
    }

    /// Returns what creating `path` adds to a folder, for [`Quota::change`]. Programs create a file or a folder to make
    /// sure that it exists, so an existing one is no change.
    fn creation(
        &self,
        parent: Arc<File>,
        path: PathBuf,
        follow: FollowSymlinks,
    ) -> FsResult<impl FnOnce() -> io::Result<u64> + use<>> {
        let call = self.current_call().map_err(FsError::trap)?.clone();
        Ok(move || match fs::stat(&parent, &path, follow) {
            Ok(_) => Ok(0),
            Err(_) => check_write(&call).map(|()| ENTRY_SIZE),
        })
    }

    fn dir(&mut self, handle: &Resource<Descriptor>) -> FsResult<Dir> {
        match self.table().get(handle)? {
            Descriptor::Dir(dir) => Ok(dir.clone()),
            Descriptor::File(_) => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn add_descriptor(
        &mut self,
        descriptor: Descriptor,
        preopen: usize,
    ) -> Result<Resource<Descriptor>, ResourceTableError> {
        let handle = self.table().push(descriptor)?;
        self.grants.files.preopen_indices.insert(handle.rep(), preopen);
        Ok(handle)
    }

    /// WASI has no error for too many open files, so a refusal ends the call, which closes the files that it has.
    fn claim_descriptor(&self) -> FsResult<(FilePermit, TenantId)> {
        let tenant = self.current_call().map_err(FsError::trap)?.scope().tenant();
        Ok((self.open_files.claim(tenant).map_err(FsError::trap)?, tenant.clone()))
    }

    /// Returns the index of a granted folder among the preopens. Of two with the same name, libc takes the later.
    fn preopen_named(&self, folder: &str) -> Option<usize> {
        let grants = self.binding.settings.dirs.iter().take(self.grants.files.preopens.len());
        grants.map(|grant| &grant.guest).rposition(|guest| guest == folder)
    }
}

impl folders::Host for State {
    async fn is_available(&mut self, folder: String) -> wasmtime::Result<bool> {
        let Some(index) = self.preopen_named(&folder) else { return Ok(false) };
        reopen(self, Some(index)).await?;
        let is_missing = self.grants.files.preopens[index].is_missing;
        if is_missing {
            self.current_call()?.note_outage();
        }
        Ok(!is_missing)
    }

    async fn take_unlisted(&mut self) -> wasmtime::Result<u32> {
        Ok(std::mem::take(&mut self.grants.files.unlisted))
    }
}
