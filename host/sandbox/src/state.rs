//! What the host keeps beside each instance.

use std::sync::Arc;

use toolcell_catalog::{Call, ScopeId};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use crate::console::{Channel, Console};
use crate::context::ProgressGate;
use crate::engine::Machine;
use crate::grants::files::Folders;
use crate::memory::MemoryMeter;
use crate::open_files::OpenFiles;
use crate::role::Role;
use crate::runner::Planning;

/// Streams, files and headers cost the host memory and descriptors that no guest limit counts.
pub(crate) const MAX_HANDLES: usize = 1000;
/// The bytes in one handle of headers.
pub(crate) const MAX_HEADERS: usize = 32 << 10;
/// Random bytes are made without yielding.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) struct State {
    pub role: Arc<Role>,
    pub memory: MemoryMeter,
    pub call: Option<Call>,
    /// The fuel that the store had when its call was last charged.
    pub fuel_mark: u64,
    /// Whose stream a detector serves.
    pub stream_of: Option<ScopeId>,
    /// Only while `code_exec` runs.
    pub planning: Option<Box<Planning>>,
    pub progress: ProgressGate,
    /// Whether the guest has been interrupted in this call.
    pub has_yielded: bool,
    pub open_swaps: usize,
    /// The latest numeric cursor that `list-keys` gave, and the key that it stands for.
    pub key_cursor: Option<(u64, String)>,
    logs_guest_output: bool,
    pub open_files: Arc<OpenFiles>,
    pub folders: Folders,
    /// These are made on first use: most calls need none, and a new instance should be cheap.
    console: Option<Console>,
    pub wasi: Option<Box<Wasi>>,
    #[cfg(feature = "http")]
    pub egress: Option<Box<crate::grants::http::Egress>>,
}

pub(crate) struct Wasi {
    context: WasiCtx,
    pub table: ResourceTable,
}

impl State {
    pub fn new(role: Arc<Role>, machine: &Machine) -> Self {
        Self {
            role,
            memory: MemoryMeter::new(machine.ticker.clone()),
            call: None,
            fuel_mark: 0,
            stream_of: None,
            planning: None,
            progress: ProgressGate::default(),
            has_yielded: false,
            open_swaps: 0,
            key_cursor: None,
            logs_guest_output: machine.logs_guest_output,
            open_files: machine.open_files.clone(),
            folders: Folders::default(),
            console: None,
            wasi: None,
            #[cfg(feature = "http")]
            egress: None,
        }
    }

    pub fn console(&mut self) -> &Console {
        let scope = || self.call.as_ref().map(Call::scope).or(self.stream_of.as_ref()).cloned();
        self.console
            .get_or_insert_with(|| Console::new(self.role.name.clone(), scope(), self.logs_guest_output))
    }

    pub fn table(&mut self) -> &mut ResourceTable {
        self.ctx().table
    }

    /// Clocks and random numbers, but no files, sockets, arguments or environment variables.
    pub fn empty_wasi(&mut self) -> WasiCtxBuilder {
        let (mut wasi, console) = (WasiCtx::builder(), self.console());
        wasi.stdout(console.stream(Channel::Stdout))
            .stderr(console.stream(Channel::Stderr))
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES);
        wasi
    }

    pub fn take_wasi(&mut self) -> Box<Wasi> {
        self.wasi.take().unwrap_or_else(|| Wasi::new(self.empty_wasi()))
    }

    /// Forgets the call, and gives what the guest last wrote to standard error.
    pub fn end_call(&mut self) -> String {
        if let Some(call) = self.call.take() {
            self.end_call_in_folders(&call);
        }
        self.progress = ProgressGate::default();
        #[cfg(feature = "http")]
        self.egress.iter_mut().for_each(|egress| egress.end_call());
        self.console.as_ref().map(Console::end_call).unwrap_or_default()
    }
}

impl Wasi {
    pub fn new(mut builder: WasiCtxBuilder) -> Box<Self> {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Box::new(Self { context: builder.build(), table })
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.take_wasi();
        let Wasi { context, table } = &mut **self.wasi.insert(wasi);
        WasiCtxView { ctx: context, table }
    }
}
