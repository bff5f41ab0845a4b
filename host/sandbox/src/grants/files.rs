//! Folders of the host, read-only or writable.

use std::{fmt, fs};

use toolcell_catalog::{Call, DirGrant};
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::filesystem::types::{Descriptor, ErrorCode};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::descriptor::Requests;
use crate::role::Role;
use crate::state::State;

/// The name under which wasmtime-wasi links it. A test fails if the two drift apart.
const INTERFACE: &str = "wasi:filesystem/types@0.2.12";

/// A granted folder could not be opened, so the instance was not made.
#[derive(Debug)]
pub(crate) struct Unopened(String);

/// The guest cannot follow a link out of its folder, but the host and other programs would.
pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    linker
        .allow_shadowing(true)
        .instance(INTERFACE)?
        .func_wrap("[method]descriptor.symlink-at", |_, _: (Resource<Descriptor>, String, String)| {
            Ok((Err::<(), _>(ErrorCode::NotPermitted),))
        })?;
    linker.allow_shadowing(false);
    Ok(())
}

pub(super) fn prepare(role: &Role, call: &Call, wasi: &mut WasiCtxBuilder) -> wasmtime::Result<()> {
    for DirGrant { host, guest, write, .. } in &role.settings.dirs {
        let made = if *write { fs::create_dir_all(host) } else { Ok(()) };
        let perms = if *write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        if let Err(error) = made.map_err(Into::into).and_then(|()| wasi.preopened_dir(host, guest, perms)) {
            role.warn(call, &format!("the granted folder {} cannot be opened: {error}", host.display()));
            return Err(Unopened(guest.clone()).into());
        }
    }
    Ok(())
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
