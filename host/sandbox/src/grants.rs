//! What a plugin can be granted, a module each.
//!
//! A grant has up to two stages. `link` defines its imports, once for all components. `prepare` gives a new
//! instance what its settings allow. Every import is linked whatever the settings, and refuses when it is used.

mod config;
mod env;
pub(crate) mod files;
#[cfg(feature = "http")]
pub(crate) mod http;
mod keyvalue;
mod logging;
pub(crate) mod secrets;
mod time_zone;

use toolcell_catalog::Call;
use wasmtime::component::Linker;
use wasmtime_wasi::WasiCtxBuilder;

pub(crate) use self::keyvalue::batch::link_revised as link_revised_batch;
use crate::descriptor::Requests;
use crate::open_files::OpenFiles;
use crate::role::Role;
use crate::state::State;

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    config::link(linker)?;
    files::link(linker)?;
    time_zone::link(linker)?;
    #[cfg(feature = "http")]
    http::link(linker)?;
    keyvalue::link(linker)?;
    logging::link(linker)
}

/// Whether there is anything to [`prepare`]. Most plugins have nothing, and their instances are cheaper.
pub(crate) fn need_preparing(role: &Role, requests: &Requests) -> bool {
    !(role.settings.dirs.is_empty() && role.settings.env.is_empty() && requests.env.is_empty())
}

/// Blocks on the file system.
pub(crate) fn prepare(
    role: &Role,
    requests: &Requests,
    call: &Call,
    open_files: &OpenFiles,
    wasi: &mut WasiCtxBuilder,
) -> wasmtime::Result<files::Folders> {
    env::prepare(role, requests, call, wasi);
    files::prepare(role, call, open_files)
}
