//! The data that the host keeps in each instance's store.

use std::any::Any;
use std::sync::Arc;

use toolcell_catalog::internal::StartedCall;
use toolcell_catalog::{Call, LogLevel, ScopeId};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use super::grants::{Grant, Grants};
use super::log::GuestLog;
use super::progress::ProgressThrottle;
use super::stdio::{self, ProgramIo};
use super::tape::Tape;
use super::{MemoryMeter, PluginBinding, YieldClock};
use crate::bindings::host::Level;
use crate::pool::OpenFiles;

/// Streams, files and headers cost the host memory and descriptors that no other limit counts.
pub(crate) const MAX_HANDLES: usize = 1000;
/// The most bytes in one set of HTTP headers.
pub(crate) const MAX_HEADERS: usize = 32 << 10;
/// The most random bytes in one request, since they are generated without yielding.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) struct State {
    pub binding: Arc<PluginBinding>,
    pub memory: MemoryMeter,
    pub call: Option<Call>,
    /// The calls that the guest has started, and whose answers it has not taken.
    pub started_calls: Vec<StartedCall>,
    /// The fuel that the store had when its call was last charged.
    pub fuel_mark: u64,
    /// All the fuel that has been charged for this instance.
    pub fuel_burnt: u64,
    pub slice: FuelSlice,
    /// Set while the call is recorded or replayed. Every import of the guest then goes through it.
    pub tape: Option<Box<Tape>>,
    /// The scope that the guest's log lines name when it runs outside a call.
    pub log_scope: Option<ScopeId>,
    /// What the instance's world keeps for its own imports, in a type that only the world knows.
    pub world: Option<Box<dyn Any + Send>>,
    /// Set before the instance starts, if it runs a program's `main`.
    pub program: Option<Arc<ProgramIo>>,
    pub progress: ProgressThrottle,
    pub clock: YieldClock,
    pub grants: Grants,
    pub(super) open_files: Arc<OpenFiles>,
    logs_guest_output: bool,
    // The log and WASI's context are made on first use: most calls need neither, and a new instance should be cheap.
    log: Option<GuestLog>,
    pub(super) wasi: Option<Box<Wasi>>,
}

/// The part of its fuel that a guest may burn before it must call the host.
pub(crate) struct FuelSlice {
    pub size: u64,
    /// The fuel that the store will have when the current slice is spent.
    pub end: u64,
    /// Whether the guest called the host with its slice spent, and has not yet been given the next.
    pub is_lifted: bool,
}

pub(super) struct Wasi {
    context: WasiCtx,
    pub table: ResourceTable,
}

impl State {
    pub fn new(
        binding: Arc<PluginBinding>,
        fuel_slice: u64,
        open_files: Arc<OpenFiles>,
        logs_guest_output: bool,
    ) -> Self {
        Self {
            binding,
            memory: MemoryMeter::default(),
            call: None,
            started_calls: Vec::new(),
            fuel_mark: 0,
            fuel_burnt: 0,
            tape: None,
            slice: FuelSlice { size: fuel_slice, end: 0, is_lifted: false },
            log_scope: None,
            world: None,
            program: None,
            progress: ProgressThrottle::default(),
            clock: YieldClock::default(),
            grants: Grants::default(),
            open_files,
            logs_guest_output,
            log: None,
            wasi: None,
        }
    }

    /// Returns the call in progress. The error traps a guest that needs a call when there is none.
    pub fn current_call(&self) -> wasmtime::Result<&Call> {
        self.call.as_ref().ok_or_else(|| wasmtime::format_err!("it used a context outside of a call"))
    }

    /// Writes a guest's message to the host's log, and passes it to the caller if a call is in progress.
    pub fn log_message(&mut self, level: Level, message: &str) {
        if let Some(line) = self.guest_log().log(level, message)
            && let Some(call) = &self.call
        {
            let level = match level {
                Level::Debug => LogLevel::Debug,
                Level::Info => LogLevel::Info,
                Level::Warn => LogLevel::Warn,
                Level::Error => LogLevel::Error,
            };
            call.log(level, &line);
        }
    }

    /// Returns how many streams, files and other resources the guest holds.
    pub fn handle_count(&mut self) -> usize {
        self.wasi.as_mut().map_or(0, |wasi| wasi.table.iter_mut().count())
    }

    fn guest_log(&mut self) -> &GuestLog {
        let scope = || self.call.as_ref().map(Call::scope).or(self.log_scope.as_ref()).cloned();
        self.log
            .get_or_insert_with(|| GuestLog::new(self.binding.name.clone(), scope(), self.logs_guest_output))
    }

    pub(super) fn table(&mut self) -> &mut ResourceTable {
        self.ctx().table
    }

    /// Begins a WASI context with clocks, random numbers and standard streams, but no files, sockets or variables.
    pub(super) fn empty_wasi(&mut self) -> WasiCtxBuilder {
        let mut wasi = WasiCtx::builder();
        let program = self.program.clone();
        stdio::connect(&mut wasi, self.guest_log(), program.as_ref());
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MAX_RANDOM_BYTES);
        wasi
    }

    pub(super) fn take_wasi(&mut self) -> Box<Wasi> {
        self.wasi.take().unwrap_or_else(|| Wasi::new(self.empty_wasi()))
    }

    /// Clears what belongs to the call, and returns what the guest last wrote to standard error.
    pub fn end_call(&mut self) -> String {
        if let Some(call) = self.call.take() {
            self.started_calls.clear();
            Grants::end_call(self, &call);
        }
        self.progress = ProgressThrottle::default();
        self.log.as_ref().map(GuestLog::end_call).unwrap_or_default()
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
