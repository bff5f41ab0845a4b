//! Wasmtime's configuration, for untrusted code and short calls.

use wasmtime::{Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

// What one component may be made of, so that none can take the whole pool.
pub(crate) const MAX_MEMORIES: u32 = 8;
pub(crate) const MAX_TABLES: u32 = 32;
pub(crate) const MAX_CORE_INSTANCES: u32 = 256;
const MAX_TABLE_ELEMENTS: usize = 100_000;
/// The most bytes for the engine's own records of an instance. The size is checked, not reserved.
const MAX_METADATA: usize = 8 << 20;
/// An ordinary component has one memory and two or three tables.
const TABLES_PER_SLOT: u32 = 4;
/// What a slot of the pool keeps mapped for its next instance: resetting a few pages is cheaper than faulting them in.
/// The sizes are small because every slot serves a large guest in time, and no limit counts what stays resident.
const RESIDENT_MEMORY: usize = 128 << 10;
const RESIDENT_TABLE: usize = 32 << 10;
const RESIDENT_STACK: usize = 16 << 10;
/// The address space that is reserved for each memory when there is no pool.
const UNPOOLED_RESERVATION: u64 = 64 << 20;

/// Creates an engine with a pool of `slots` instances, or with no pool if that fails. Also returns whether it has one.
pub(crate) fn new_engine(slots: usize) -> wasmtime::Result<(Engine, bool)> {
    match Engine::new(settings(true).allocation_strategy(pool(slots.try_into().unwrap_or(u32::MAX)))) {
        Ok(engine) => Ok((engine, true)),
        Err(error) => {
            tracing::warn!(
                "there is no room for a pool of {slots} instances, so each is allocated alone: {error}"
            );
            Ok((Engine::new(&settings(false))?, false))
        }
    }
}

/// Wasmtime's settings. Threads, garbage collection and exceptions are left out by the crate's features.
pub(crate) fn settings(pooled: bool) -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config
        .consume_fuel(true)
        // Fuel alone would not make a guest yield that spends its time in host calls.
        .epoch_interruption(true)
        // With concurrency support, a call costs three times as much, and dropping its future does not stop it.
        .concurrency_support(false)
        .memory_init_cow(true)
        // Zeroing is also what frees the pages of a stack that grew deep.
        .async_stack_zeroing(true)
        .wasm_memory64(false)
        .wasm_backtrace_max_frames(None)
        // The default follows an environment variable. The compiler's child process does not inherit that, so the
        // host would refuse its code as compiled for other settings.
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .generate_address_map(false);
    if !pooled {
        // Without a pool, address space is scarce. A smaller reservation costs bounds checks, and a move on growth.
        config
            .memory_reservation(UNPOOLED_RESERVATION)
            .memory_reservation_for_growth(UNPOOLED_RESERVATION)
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
