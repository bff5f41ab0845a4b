//! `wasi:logging`, which writes to the same bounded log as a tool's context. It needs no grant.

use wasmtime::component::{ComponentType, Lift, Linker, Resource};

use crate::context::bindings::toolcell::plugin::host::{HostContext, Level};
use crate::state::State;

/// A pre-release matches only itself, and early copies of the interface have no version.
const NAMES: [&str; 3] = ["logging", "logging@0.1.0-draft", "logging@0.1.0"];

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "wasmtime makes the cases from a guest's number")]
enum WasiLevel {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
    #[component(name = "critical")]
    Critical,
}

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    for name in NAMES {
        linker.instance(&format!("wasi:logging/{name}"))?.func_wrap(
            "log",
            |mut store, (level, topic, message): (WasiLevel, String, String)| {
                let line = if topic.is_empty() { message } else { format!("{topic}: {message}") };
                log(store.data_mut(), level, line)
            },
        )?;
    }
    Ok(())
}

fn log(state: &mut State, level: WasiLevel, line: String) -> wasmtime::Result<()> {
    let level = match level {
        WasiLevel::Trace | WasiLevel::Debug => Level::Debug,
        WasiLevel::Info => Level::Info,
        WasiLevel::Warn => Level::Warn,
        WasiLevel::Error | WasiLevel::Critical => Level::Error,
    };
    // Unlike a context, this interface can be used outside a call, where there is no caller to tell.
    if state.call.is_none() {
        state.console().log(level, &line);
        return Ok(());
    }
    HostContext::log(state, Resource::new_borrow(0), level, line)
}
