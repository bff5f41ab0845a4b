//! What the host keeps beside each instance.

use std::sync::Arc;

use toolcell_catalog::{Call, PluginSettings};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::console::{Channel, Console};
use crate::context::ProgressGate;
use crate::memory::MemoryMeter;

/// Streams, timers and the like cost the host memory that no guest limit counts.
pub(crate) const MAX_HANDLES: usize = 10_000;
/// Random bytes are made without yielding.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// A component as one plugin: under a name, with settings.
pub(crate) struct Role {
    pub name: Arc<str>,
    pub settings: PluginSettings,
}

pub(crate) struct State {
    pub role: Arc<Role>,
    pub memory: MemoryMeter,
    pub call: Option<Call>,
    pub progress: ProgressGate,
    /// Both are made on first use: most calls need neither, and a new instance should be cheap.
    console: Option<Console>,
    wasi: Option<Box<(WasiCtx, ResourceTable)>>,
}

impl State {
    pub fn new(role: Arc<Role>) -> Self {
        Self {
            role,
            memory: MemoryMeter::default(),
            call: None,
            progress: ProgressGate::default(),
            console: None,
            wasi: None,
        }
    }

    pub fn console(&mut self) -> &Console {
        let scope = || self.call.as_ref().map(Call::scope).cloned();
        self.console.get_or_insert_with(|| Console::new(self.role.name.clone(), scope()))
    }

    /// Forgets the call, and gives what the guest last wrote to standard error.
    pub fn end_call(&mut self) -> String {
        self.call = None;
        self.progress = ProgressGate::default();
        self.console.as_ref().map(Console::end_call).unwrap_or_default()
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.take().unwrap_or_else(|| empty_wasi(self.console()));
        let (ctx, table) = &mut **self.wasi.insert(wasi);
        WasiCtxView { ctx, table }
    }
}

/// Clocks and random numbers, but no files, sockets, arguments or environment variables.
fn empty_wasi(console: &Console) -> Box<(WasiCtx, ResourceTable)> {
    let ctx = WasiCtx::builder()
        .stdout(console.stream(Channel::Stdout))
        .stderr(console.stream(Channel::Stderr))
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(MAX_RANDOM_BYTES)
        .build();
    let mut table = ResourceTable::new();
    table.set_max_capacity(MAX_HANDLES);
    Box::new((ctx, table))
}
