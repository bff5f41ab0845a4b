//! Folders of the host, read-only or writable.

mod preopens;
mod replacement;

use std::fmt;

use toolcell_catalog::Call;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Descriptor, DirectoryEntry, DirectoryEntryStream, ErrorCode, HostDirectoryEntryStream,
};

use self::bindings::toolcell::plugin::folders;
use self::preopens::Preopen;
pub(crate) use self::preopens::reopen;
use self::replacement::Pending;
use crate::descriptor::Requests;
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
    types.func_wrap_async(
        "[method]directory-entry-stream.read-directory-entry",
        |mut store, (stream,): (Resource<DirectoryEntryStream>,)| {
            Box::new(async move { Ok((next_entry(store.data_mut(), stream.rep()).await?,)) })
        },
    )?;
    linker
        .instance(PREOPENS)?
        .func_wrap("get-directories", |mut store, (): ()| Ok((preopens::descriptors(store.data_mut())?,)))?;
    linker.allow_shadowing(false);
    Ok(())
}

/// Blocks on the file system.
pub(super) fn prepare(role: &Role, call: &Call) -> wasmtime::Result<Folders> {
    let grants = &role.settings.dirs;
    let preopens = grants.iter().map(|grant| Preopen::open(role, call, grant, None));
    let preopens: Vec<_> = preopens.collect::<Result<_, _>>()?;
    match grants.first() {
        Some(first) if preopens.iter().all(|it| it.is_missing) => Err(Unopened(first.guest.clone()).into()),
        _ => Ok(Folders { preopens, ..Folders::default() }),
    }
}

impl Folders {
    pub fn has_missing(&self) -> bool {
        self.preopens.iter().any(|preopen| preopen.is_missing)
    }

    pub fn end_call(&mut self) {
        (self.replacement, self.unlisted) = (None, 0);
    }
}

/// A guest's libc ends a listing at its first error, so an entry that cannot be given is passed over.
async fn next_entry(
    state: &mut State,
    stream: u32,
) -> wasmtime::Result<Result<Option<DirectoryEntry>, ErrorCode>> {
    loop {
        let error = match state.filesystem().read_directory_entry(Resource::new_borrow(stream)).await {
            Ok(entry) => return Ok(Ok(entry)),
            Err(error) => error.downcast()?,
        };
        match error {
            ErrorCode::IllegalByteSequence => {
                state.folders.unlisted = state.folders.unlisted.saturating_add(1)
            }
            // The entry was deleted while its folder was being read.
            ErrorCode::NoEntry => {}
            other => return Ok(Err(other)),
        }
    }
}

impl State {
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
