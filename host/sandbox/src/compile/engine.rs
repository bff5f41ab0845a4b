//! Wasmtime's configuration, for untrusted code and short calls.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;

use wasmtime::{Enabled, Engine, PoolingAllocationConfig, Strategy, WasmBacktraceDetails};

// What one component may be made of, so that none can take the whole pool.
pub(crate) const MAX_MEMORIES: u32 = 8;
pub(crate) const MAX_TABLES: u32 = 32;
pub(crate) const MAX_CORE_INSTANCES: u32 = 256;
pub(super) const MAX_TABLE_ELEMENTS: usize = 100_000;
/// The most bytes for the engine's own records of an instance. The size is checked, not reserved.
const MAX_METADATA: usize = 8 << 20;
/// An ordinary component has one memory and two or three tables.
const TABLES_PER_SLOT: u32 = 4;
/// The slots of the main pool keep little, because there are thousands, and each serves a large guest in time.
const MAIN_SLOT: Resident = Resident { memory: 128 << 10, table: 32 << 10, stack: 16 << 10 };
/// A slot of the resident pool keeps all the pages that an interpreter's usual call writes to.
const RESIDENT_SLOT: Resident = Resident { memory: 7 << 20, table: 224 << 10, stack: 128 << 10 };
/// A slot for scripts keeps the pages that a small script writes to.
const SCRIPT_SLOT: Resident = Resident { memory: 768 << 10, table: 64 << 10, stack: 64 << 10 };

/// A script's interpreter gets this much stack, so that it can stop a deep recursion itself and name its line. Other
/// guests keep wasmtime's 512 KiB, since their idle instances keep their stacks.
const SCRIPT_STACK: usize = 6 << 20;
/// The host's own frames on a guest's stack, for which wasmtime leaves as much by default.
const HOST_STACK: usize = 1536 << 10;

/// The most frames that are read from the stack of a guest that traps. A panic takes a dozen of them.
const MAX_FRAMES: usize = 48;

/// The address space that is reserved for each memory when there is no pool.
const UNPOOLED_RESERVATION: u64 = 64 << 20;

/// The bytes that a slot keeps mapped for its next instance. Resetting a page is cheaper than faulting it in.
struct Resident {
    memory: usize,
    table: usize,
    stack: usize,
}

/// The choices that an engine shares with the compiler of its code.
#[derive(Clone, Copy, Default)]
pub(crate) struct EngineKind {
    /// Whether instances come from a pool.
    pub pooled: bool,
    /// Whether the code is Winch's instead of Cranelift's.
    pub quick: bool,
}

/// Creates an engine with a pool of `slots` instances, or with no pool if that fails.
pub(crate) fn new_engine(slots: usize, quick: bool) -> wasmtime::Result<(Engine, EngineKind)> {
    let kind = EngineKind { pooled: true, quick };
    match Engine::new(kind.settings().allocation_strategy(pool(slots, MAIN_SLOT))) {
        Ok(engine) => Ok((engine, kind)),
        Err(error) => {
            tracing::warn!(
                "there is no room for a pool of {slots} instances, so each is allocated alone: {error}"
            );
            let kind = EngineKind { pooled: false, quick };
            Ok((Engine::new(&kind.settings())?, kind))
        }
    }
}

/// Creates the engine of the resident pool, which has as many slots as can keep their pages within `budget` bytes.
/// Wasmtime has one limit for all slots of a pool, so these need a pool of their own. Returns `None` if none fits.
pub(crate) fn new_resident_engine(kind: EngineKind, budget: u64) -> wasmtime::Result<Option<Engine>> {
    let Resident { memory, table, stack } = RESIDENT_SLOT;
    let slots = budget / (memory + table * TABLES_PER_SLOT as usize + stack) as u64;
    if slots == 0 || !kind.pooled {
        return Ok(None);
    }
    let pool = pool(slots.try_into().unwrap_or(usize::MAX), RESIDENT_SLOT);
    Engine::new(kind.settings().allocation_strategy(pool)).map(Some)
}

/// Creates the engine in which scripts run, with a pool of `slots` instances if there is room for one.
pub(crate) fn new_script_engine(kind: EngineKind, slots: usize) -> wasmtime::Result<Engine> {
    let mut settings = kind.settings();
    settings.max_wasm_stack(SCRIPT_STACK).async_stack_size(SCRIPT_STACK + HOST_STACK);
    let pooled =
        kind.pooled.then(|| Engine::new(settings.clone().allocation_strategy(pool(slots, SCRIPT_SLOT))).ok());
    pooled.flatten().map_or_else(|| Engine::new(&settings), Ok)
}

/// Returns a hash that is the same for engines which can run each other's code.
pub(super) fn compatibility_hash(engine: &Engine) -> u64 {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    hasher.finish()
}

impl EngineKind {
    /// Wasmtime's settings. Threads, garbage collection and exceptions are left out by the crate's features.
    pub(super) fn settings(self) -> wasmtime::Config {
        let mut config = wasmtime::Config::new();
        config
            .consume_fuel(true)
            .strategy(if self.quick { Strategy::Winch } else { Strategy::Cranelift })
            // With concurrency support, a call costs three times as much, and dropping its future does not stop it.
            .concurrency_support(false)
            .memory_init_cow(true)
            // Zeroing is also what frees the pages of a stack that grew deep.
            .async_stack_zeroing(true)
            .wasm_memory64(false)
            .wasm_backtrace_max_frames(NonZero::new(MAX_FRAMES))
            // The default follows an environment variable. The compiler's child process does not inherit that, so the
            // host would refuse its code as compiled for other settings.
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .generate_address_map(false);
        if !self.pooled {
            // Without a pool, address space is scarce. A smaller reservation costs bounds checks, and a move on growth.
            config
                .memory_reservation(UNPOOLED_RESERVATION)
                .memory_reservation_for_growth(UNPOOLED_RESERVATION)
                .memory_guard_size(64 << 10);
        }
        config
    }
}

fn pool(slots: usize, resident: Resident) -> PoolingAllocationConfig {
    let slots = slots.try_into().unwrap_or(u32::MAX);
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
        .linear_memory_keep_resident(resident.memory)
        .table_keep_resident(resident.table)
        .async_stack_keep_resident(resident.stack)
        .pagemap_scan(Enabled::Auto);
    pool
}
