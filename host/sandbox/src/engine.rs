//! Wasmtime, set up for strangers' code and short calls.

use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

use crate::context::bindings::toolcell::plugin::types;
use crate::instance::Instance;
use crate::open_files::{OpenFiles, open_file_limit};
use crate::sessions::Sessions;
use crate::state::State;
use crate::ticker::Ticker;
use crate::warm::{Key, Lease, WarmCache};
use crate::{Config, Services, grants, runner};

// What one component may be made of, so that none can take the whole pool.
pub(crate) const MAX_MEMORIES: u32 = 8;
pub(crate) const MAX_TABLES: u32 = 32;
pub(crate) const MAX_CORE_INSTANCES: u32 = 256;
/// An instance that leaks files or streams would hold the host's descriptors while it idles.
pub(crate) const MAX_IDLE_HANDLES: usize = 64;
const MAX_TABLE_ELEMENTS: usize = 100_000;
/// For the engine's own records of an instance. It is checked, not reserved.
const MAX_METADATA: usize = 8 << 20;
/// An ordinary component has one memory and two or three tables.
const TABLES_PER_SLOT: u32 = 4;
/// What a slot of the pool keeps for its next instance, since resetting a few pages is cheaper than faulting them in
/// again. It is little because every slot meets a greedy guest in time, and no limit counts what that leaves behind.
const RESIDENT_MEMORY: usize = 128 << 10;
const RESIDENT_TABLE: usize = 32 << 10;
const RESIDENT_STACK: usize = 16 << 10;
/// For each memory, where there is no pool.
const FRUGAL_RESERVATION: u64 = 64 << 20;

/// What all components of a sandbox share.
pub(crate) struct Machine {
    pub engine: Engine,
    linker: Linker<State>,
    pub ticker: Ticker,
    pub open_files: Arc<OpenFiles>,
    pub warm: WarmCache<Box<Instance>>,
    pub sessions: Sessions<Box<Instance>>,
    pub services: Arc<Services>,
    pub pooled: bool,
    pub logs_guest_output: bool,
    /// Dropping this ends the sweeper.
    _alive: mpsc::Sender<()>,
}

impl Machine {
    pub fn new(config: &Config) -> wasmtime::Result<Arc<Self>> {
        // Twice the calls leaves room for nested ones, and for describing.
        let kept = config.warm.instances.saturating_add(config.warm.sessions).saturating_add(config.streams);
        let slots = kept.saturating_add(config.capacity.calls.saturating_mul(2)).max(64);
        let pooled =
            Engine::new(settings(true).allocation_strategy(pool(slots.try_into().unwrap_or(u32::MAX))));
        let (engine, pooled) = match pooled {
            Ok(engine) => (engine, true),
            Err(error) => {
                tracing::warn!(
                    "there is no room for a pool of {slots} instances, so each is allocated alone: {error}"
                );
                (Engine::new(&settings(false))?, false)
            }
        };
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        types::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        crate::context::link(&mut linker)?;
        runner::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        grants::link(&mut linker)?;

        let (alive, ended) = mpsc::channel();
        let machine = Arc::new(Self {
            ticker: Ticker::start(&engine)?,
            open_files: Arc::new(OpenFiles::within(open_file_limit())),
            warm: WarmCache::new(config.warm),
            sessions: Sessions::new(config.warm),
            services: Arc::new(config.services.clone()),
            engine,
            linker,
            pooled,
            logs_guest_output: config.logs_guest_output,
            _alive: alive,
        });
        let (weak, idle) = (Arc::downgrade(&machine), config.warm.idle.min(config.warm.session_idle));
        std::thread::Builder::new()
            .name("toolcell-sweeper".into())
            .spawn(move || sweep(&weak, &ended, idle))?;
        Ok(machine)
    }

    /// Resolves a component's imports.
    pub fn link(&self, component: &Component) -> wasmtime::Result<InstancePre<State>> {
        self.linker.instantiate_pre(component).or_else(|error| {
            let mut linker = self.linker.clone();
            grants::link_revised_batch(&mut linker)?;
            linker.instantiate_pre(component).map_err(|_| error)
        })
    }

    pub fn keep_warm(&self, key: Key, mut instance: Lease<Box<Instance>>) {
        let (weight, handles) = instance.weigh();
        // Idle instances must not have the descriptors that running ones need.
        let is_crowding =
            instance.store.data().folders.are_open() && self.open_files.is_half_full(key.scope.tenant());
        if handles <= MAX_IDLE_HANDLES && !is_crowding {
            self.warm.put(key, instance, weight);
        }
    }

    /// Frees slots of the pool. Sessions go last, but must go: those of one tenant could fill it.
    pub fn make_room(&self) -> bool {
        self.warm.make_room() || self.sessions.make_room()
    }
}

fn sweep(machine: &Weak<Machine>, ended: &mpsc::Receiver<()>, idle: Duration) {
    let period = (idle / 8).clamp(Duration::from_millis(10), Duration::from_secs(10));
    while ended.recv_timeout(period) == Err(mpsc::RecvTimeoutError::Timeout)
        && let Some(machine) = machine.upgrade()
    {
        machine.warm.sweep();
        machine.sessions.sweep();
    }
}

/// Threads, garbage collection and exceptions are left out by the crate's features.
pub(crate) fn settings(pooled: bool) -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config
        .consume_fuel(true)
        // Fuel alone would not make a guest yield that spends its time in host calls.
        .epoch_interruption(true)
        // With it on, a call costs three times as much, and dropping one does not stop it.
        .concurrency_support(false)
        .memory_init_cow(true)
        // This is also what gives back the pages of a stack that ran deep.
        .async_stack_zeroing(true)
        .wasm_memory64(false)
        .wasm_backtrace_max_frames(None)
        // By default this follows an environment variable. The compiler's child does not inherit that, and the
        // host would refuse its code as made for other settings.
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .generate_address_map(false);
    if !pooled {
        // Address space is scarce here. A smaller reservation costs bounds checks, and a move on growth.
        config
            .memory_reservation(FRUGAL_RESERVATION)
            .memory_reservation_for_growth(FRUGAL_RESERVATION)
            .memory_guard_size(64 << 10);
    }
    config
}

fn pool(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_memories(slots)
        // A store keeps its stack between calls.
        .total_stacks(slots)
        .total_tables(slots.saturating_mul(TABLES_PER_SLOT))
        .total_core_instances(slots.saturating_mul(MAX_CORE_INSTANCES))
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_component_instance_size(MAX_METADATA)
        .max_core_instance_size(MAX_METADATA)
        .table_elements(MAX_TABLE_ELEMENTS)
        .linear_memory_keep_resident(RESIDENT_MEMORY)
        .table_keep_resident(RESIDENT_TABLE)
        .async_stack_keep_resident(RESIDENT_STACK)
        .pagemap_scan(Enabled::Auto);
    pool
}
