//! Extism's side of a comparison. It is a process of its own, so that one build need not hold two wasmtimes.
//!
//! The first line of its input is the message, and the second the right answer. Each further one is a number of calls, answered once they are made.

use std::io::stdin;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use extism::{Manifest, Plugin, PluginBuilder, Wasm};
use wasmtime::{Config, Enabled, PoolingAllocationConfig};

fn main() -> Result<()> {
    let [wasm, function, instance, fuel, seconds] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        bail!("run this with `cargo xtask bench peers`");
    };
    let mut config = Config::new();
    if instance == "pooled" {
        // The instance pool is set up as in Toolcell.
        let mut pool = PoolingAllocationConfig::new();
        pool.linear_memory_keep_resident(128 << 10).table_keep_resident(32 << 10).pagemap_scan(Enabled::Auto);
        config.allocation_strategy(pool);
    }
    // Given as bytes, the module would be copied for every instance.
    let manifest = Manifest::new([Wasm::file(wasm)]).with_timeout(Duration::from_secs(seconds.parse()?));
    let builder = PluginBuilder::new(manifest).with_wasmtime_config(config).with_fuel_limit(fuel.parse()?);
    let compiled = builder.with_cache_disabled().compile()?;

    let (mut lines, mut warm) = (stdin().lines(), Plugin::new_from_compiled(&compiled)?);
    let message = lines.next().context("there is no message")??;
    let answer = lines.next().context("there is no answer")??;
    for calls in lines {
        for _ in 0..calls?.parse::<u32>()? {
            let plugin =
                if instance == "warm" { &mut warm } else { &mut Plugin::new_from_compiled(&compiled)? };
            ensure!(plugin.call::<&str, &str>(function, &message)? == answer);
        }
        println!("done");
    }
    Ok(())
}
