//! The three ways to echo a message, each with Toolcell's default limits as far as it has limits.

use std::path::Path;

use anyhow::{Result, ensure};
use toolcell::{Isolation, Limits, Plugin, PluginSettings, Runtime, Scope};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker, ResourceTable, TypedFunc};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

// What a pool keeps of a dropped instance, as in Toolcell.
const RESIDENT_MEMORY: usize = 2 << 20;
const RESIDENT_TABLE: usize = 1 << 20;

/// A guest's function, and the message that it must give back.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub function: &'a str,
    pub message: &'a str,
    pub fresh: bool,
}

/// The public API, with nothing switched off.
pub struct Toolcell(Scope);

impl Toolcell {
    pub async fn new(wasm: Vec<u8>) -> Result<Self> {
        let mut fresh = PluginSettings::default();
        fresh.isolation = Isolation::Fresh;
        let plugins =
            vec![Plugin::new("warm", wasm.clone())?, Plugin::new("fresh", wasm)?.with_settings(fresh)];
        let runtime = Runtime::builder().no_compile_cache().plugin_source(plugins).build().await?;
        Ok(Self(runtime.scope("acme", "prod")?))
    }

    pub async fn run(&self, Work { function, message, fresh }: Work<'_>, calls: u32) -> Result<()> {
        let plugin = if fresh { "fresh" } else { "warm" };
        for _ in 0..calls {
            ensure!(self.0.call(plugin, function, message).await?.json() == message);
        }
        Ok(())
    }
}

/// Compiled once. Extism still links a fresh instance, and gives it a kernel of its own.
pub struct Extism {
    compiled: extism::CompiledPlugin,
    warm: extism::Plugin,
}

impl Extism {
    pub fn as_shipped(wasm: &Path) -> Result<Self> {
        Self::new(wasm, extism_wasmtime::Config::new())
    }

    /// With the pool that the other sides have.
    pub fn pooled(wasm: &Path) -> Result<Self> {
        let mut pool = extism_wasmtime::PoolingAllocationConfig::new();
        pool.linear_memory_keep_resident(RESIDENT_MEMORY)
            .table_keep_resident(RESIDENT_TABLE)
            .pagemap_scan(extism_wasmtime::Enabled::Auto);
        let mut config = extism_wasmtime::Config::new();
        config.allocation_strategy(pool);
        Self::new(wasm, config)
    }

    fn new(wasm: &Path, config: extism_wasmtime::Config) -> Result<Self> {
        let limits = Limits::default();
        // Given as bytes, the module would be copied for every instance.
        let manifest = extism::Manifest::new([extism::Wasm::file(wasm)]).with_timeout(limits.timeout);
        let compiled = extism::PluginBuilder::new(manifest)
            .with_wasmtime_config(config)
            .with_fuel_limit(limits.fuel)
            .with_cache_disabled()
            .compile()?;
        Ok(Self { warm: extism::Plugin::new_from_compiled(&compiled)?, compiled })
    }

    pub fn run(&mut self, Work { function, message, fresh }: Work<'_>, calls: u32) -> Result<()> {
        for _ in 0..calls {
            let plugin =
                if fresh { &mut extism::Plugin::new_from_compiled(&self.compiled)? } else { &mut self.warm };
            ensure!(plugin.call::<&str, &str>(function, message)? == message);
        }
        Ok(())
    }
}

/// The floor: an async call on a pooled instance, with no limit, no check and no tenant.
pub struct Bare {
    linked: InstancePre<Wasi>,
    export: ComponentExportIndex,
    warm: BareInstance,
}

type BareInstance = (Store<Wasi>, Echo<'static>);
type Echo<'a> = TypedFunc<(&'a str,), (String,)>;

/// Made on first use, as in Toolcell.
#[derive(Default)]
struct Wasi(Option<Box<(WasiCtx, ResourceTable)>>);

impl WasiView for Wasi {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let (ctx, table) = &mut **self.0.get_or_insert_default();
        WasiCtxView { ctx, table }
    }
}

impl Bare {
    pub async fn new(wasm: &[u8], function: &str) -> wasmtime::Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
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
        Ok(Self { warm: instantiate(&linked, export).await?, linked, export })
    }

    pub async fn run(&mut self, Work { message, fresh, .. }: Work<'_>, calls: u32) -> wasmtime::Result<()> {
        for _ in 0..calls {
            let (store, echo) =
                if fresh { &mut instantiate(&self.linked, self.export).await? } else { &mut self.warm };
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
