//! Toolcell and Extism, each with Toolcell's default limits as far as it has limits.

use std::path::Path;

use anyhow::{Result, ensure};
use toolcell::{Isolation, Limits, Plugin, PluginSettings, Runtime, Scope};

use crate::bare::{RESIDENT_MEMORY, RESIDENT_TABLE};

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
