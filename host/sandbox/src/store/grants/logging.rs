//! `wasi:logging`, which writes to the same bounded log as a tool's context. It needs no grant.

use wasmtime::component::{ComponentType, Lift, Linker};

use super::Grant;
use crate::bindings::host::Level;
use crate::store::State;

/// A pre-release version matches only itself, and early copies of the interface have no version.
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

#[derive(Default)]
pub(super) struct Logging;

impl Grant for Logging {
    fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
        for name in NAMES {
            linker.instance(&format!("wasi:logging/{name}"))?.func_wrap(
                "log",
                |mut store, (level, topic, message): (WasiLevel, String, String)| {
                    let line = if topic.is_empty() { message } else { format!("{topic}: {message}") };
                    store.data_mut().log_message(level.into(), &line);
                    Ok(())
                },
            )?;
        }
        Ok(())
    }
}

impl From<WasiLevel> for Level {
    fn from(level: WasiLevel) -> Self {
        match level {
            WasiLevel::Trace | WasiLevel::Debug => Level::Debug,
            WasiLevel::Info => Level::Info,
            WasiLevel::Warn => Level::Warn,
            WasiLevel::Error | WasiLevel::Critical => Level::Error,
        }
    }
}
