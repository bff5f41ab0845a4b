//! A call through wasmtime alone.

use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker, ResourceTable, TypedFunc};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

// How much memory the pool keeps of a dropped instance, as in Toolcell.
const RESIDENT_MEMORY: usize = 128 << 10;
const RESIDENT_TABLE: usize = 32 << 10;
const SPARE_SLOTS: u32 = 64;

/// The baseline: an async call on a pooled instance, with no limit, no check and no tenant.
pub struct Bare {
    linked: InstancePre<Wasi>,
    export: ComponentExportIndex,
    /// The warm instances, which are called in turn.
    warm: Vec<BareInstance>,
    turn: usize,
}

type BareInstance = (Store<Wasi>, Echo<'static>);
type Echo<'a> = TypedFunc<(&'a str,), (String,)>;

/// The WASI state, which is made on first use, as in Toolcell.
#[derive(Default)]
struct Wasi(Option<Box<(WasiCtx, ResourceTable)>>);

impl WasiView for Wasi {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let (ctx, table) = &mut **self.0.get_or_insert_default();
        WasiCtxView { ctx, table }
    }
}

impl Bare {
    pub async fn new(wasm: &[u8], function: &str, instances: u32) -> wasmtime::Result<Self> {
        let (mut pool, slots) = (PoolingAllocationConfig::new(), instances + SPARE_SLOTS);
        pool.total_component_instances(slots).total_memories(slots).total_stacks(slots);
        pool.total_core_instances(8 * slots).total_tables(4 * slots);
        pool.linear_memory_keep_resident(RESIDENT_MEMORY)
            .table_keep_resident(RESIDENT_TABLE)
            .pagemap_scan(Enabled::Auto);
        let engine = Engine::new(Config::new().concurrency_support(false).allocation_strategy(pool))?;
        let (component, mut linker) = (Component::new(&engine, wasm)?, Linker::new(&engine));
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        let linked = linker.instantiate_pre(&component)?;
        let export = component
            .get_export_index(None, function)
            .ok_or_else(|| wasmtime::format_err!("there is no `{function}`"))?;
        Self { linked, export, warm: Vec::new(), turn: 0 }.beside(instances).await
    }

    /// Makes other instances of the same code, as other tenants would have.
    pub async fn beside(&self, instances: u32) -> wasmtime::Result<Self> {
        let (linked, export, mut warm) = (self.linked.clone(), self.export, Vec::new());
        for _ in 0..instances {
            warm.push(instantiate(&linked, export).await?);
        }
        Ok(Self { linked, export, warm, turn: 0 })
    }

    pub async fn run(&mut self, message: &str, fresh: bool, calls: u32) -> wasmtime::Result<()> {
        for _ in 0..calls {
            self.turn = if self.turn + 1 < self.warm.len() { self.turn + 1 } else { 0 };
            let (store, echo) = if fresh {
                &mut instantiate(&self.linked, self.export).await?
            } else {
                &mut self.warm[self.turn]
            };
            let echo: Echo = *echo;
            wasmtime::ensure!(echo.call_async(store, (message,)).await?.0 == message);
        }
        Ok(())
    }
}

async fn instantiate(
    linked: &InstancePre<Wasi>,
    export: ComponentExportIndex,
) -> wasmtime::Result<BareInstance> {
    let mut store = Store::new(linked.engine(), Wasi::default());
    let echo = linked.instantiate_async(&mut store).await?.get_typed_func(&mut store, export)?;
    Ok((store, echo))
}
