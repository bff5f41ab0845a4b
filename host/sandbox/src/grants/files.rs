//! Folders of the host, read-only or writable.

mod changes;
mod listing;
mod open;
mod preopens;
mod quota;
mod replacement;
mod stream;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use toolcell_catalog::internal::CallExt;
use toolcell_catalog::internal::text::size;
use toolcell_catalog::{Call, TenantId};
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTableError, ResourceType};
use wasmtime_wasi::filesystem::{Descriptor, Dir};
use wasmtime_wasi::p2::bindings::filesystem::types::{DirectoryEntryStream, ErrorCode};
use wasmtime_wasi::p2::{FsError, FsResult};

use self::bindings::toolcell::plugin::folders;
use self::preopens::Preopen;
pub(crate) use self::preopens::reopen;
use self::quota::Quota;
use self::replacement::Pending;
use crate::descriptor::Requests;
use crate::open_files::{Claim, OpenFiles};
use crate::role::Role;
use crate::state::State;

mod bindings {
    wasmtime::component::bindgen!({ world: "folder-imports", imports: { default: async | trappable } });
}

/// The names under which wasmtime-wasi links these. A test fails if they drift apart.
const TYPES: &str = "wasi:filesystem/types@0.2.12";
const PREOPENS: &str = "wasi:filesystem/preopens@0.2.12";

/// An instance's granted folders, and what its call is doing in them.
#[derive(Default)]
pub(crate) struct Folders {
    /// One for each of the role's `dirs`, in their order.
    preopens: Vec<Preopen>,
    /// For each of the guest's descriptors, the place of the preopen that it was reached through.
    grants: HashMap<u32, usize>,
    replacement: Option<Box<Pending>>,
    /// How many names the call's listings have left out.
    unlisted: u32,
}

/// None of the granted folders could be opened, so the instance was not made.
#[derive(Debug)]
pub(crate) struct Unopened(String);

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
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

/// An error code goes to the guest, and any other error ends its call.
fn answer<T>(outcome: FsResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    match outcome {
        Ok(value) => Ok((Ok(value),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}

/// Blocks on the file system.
pub(super) fn prepare(role: &Role, call: &Call, open_files: &OpenFiles) -> wasmtime::Result<Folders> {
    let grants = &role.settings.dirs;
    let preopens = grants.iter().map(|grant| Preopen::open(role, call, grant, open_files, None));
    let preopens: Vec<_> = preopens.collect::<wasmtime::Result<_>>()?;
    match grants.first() {
        Some(first) if preopens.iter().all(|it| it.is_missing) => Err(Unopened(first.guest.clone()).into()),
        _ => Ok(Folders { preopens, ..Folders::default() }),
    }
}

impl Folders {
    pub fn has_missing(&self) -> bool {
        self.preopens.iter().any(|preopen| preopen.is_missing)
    }

    pub fn are_open(&self) -> bool {
        !self.preopens.is_empty()
    }

    fn grant_of(&self, handle: &Resource<Descriptor>) -> FsResult<usize> {
        self.grants.get(&handle.rep()).copied().ok_or(ErrorCode::BadDescriptor.into())
    }

    /// Fails if the descriptor's folder is not writable.
    fn quota(&self, handle: &Resource<Descriptor>) -> FsResult<Arc<Quota>> {
        self.preopens[self.grant_of(handle)?].quota.clone().ok_or(ErrorCode::NotPermitted.into())
    }
}

impl State {
    /// The guest was told only that the disk is full, so its call is told which quota it met.
    pub fn end_call_in_folders(&mut self, call: &Call) {
        self.take_replacement();
        self.folders.unlisted = 0;
        for (preopen, grant) in self.folders.preopens.iter().zip(&self.role.settings.dirs) {
            if preopen.quota.as_ref().is_some_and(|quota| quota.take_refusal()) {
                let what = format!(
                    "a write to {}, which would pass its quota of {}",
                    grant.guest,
                    size(grant.quota)
                );
                let larger = size(grant.quota.saturating_mul(2));
                self.role.refuse(
                    call,
                    &what,
                    &format!(r#"quota = "{larger}" in that entry of [allow] dirs"#),
                );
            }
        }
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
        grant: usize,
    ) -> Result<Resource<Descriptor>, ResourceTableError> {
        let handle = self.table().push(descriptor)?;
        self.folders.grants.insert(handle.rep(), grant);
        Ok(handle)
    }

    /// WASI has no error for too many open files, so a refusal ends the call, which closes those that it has.
    fn claim_descriptor(&self) -> FsResult<(Claim, TenantId)> {
        let tenant = self.current_call().map_err(FsError::trap)?.scope().tenant();
        Ok((self.open_files.claim(tenant).map_err(FsError::trap)?, tenant.clone()))
    }

    /// The place of a granted folder among the preopens. Of two with one name, libc takes the later.
    fn preopen_named(&self, folder: &str) -> Option<usize> {
        let grants = self.role.settings.dirs.iter().take(self.folders.preopens.len());
        grants.map(|grant| &grant.guest).rposition(|guest| guest == folder)
    }
}

impl folders::Host for State {
    async fn is_available(&mut self, folder: String) -> wasmtime::Result<bool> {
        let Some(place) = self.preopen_named(&folder) else { return Ok(false) };
        reopen(self, Some(place)).await?;
        let is_missing = self.folders.preopens[place].is_missing;
        if is_missing {
            self.current_call()?.note_outage();
        }
        Ok(!is_missing)
    }

    async fn take_unlisted(&mut self) -> wasmtime::Result<u32> {
        Ok(std::mem::take(&mut self.folders.unlisted))
    }
}

/// A guest without folders fails inside its own libc, unseen. If it asked for one, that is the likely cause.
pub(crate) fn explain_failure(role: &Role, requests: &Requests, call: &Call) {
    if let Some(guest) = requests.dirs.first().filter(|_| role.settings.dirs.is_empty()) {
        let line = format!(r#"[allow] dirs = [{{ host = "FOLDER", guest = {guest:?} }}]"#);
        role.refuse(call, &format!("the folder {guest}"), &line);
    }
}

impl fmt::Display for Unopened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "could not open its folder {}", self.0)
    }
}

impl std::error::Error for Unopened {}
