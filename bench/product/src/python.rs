//! Measures plugins in Python: a server's first and later starts, and warm beside fresh calls.
//! `docs/performance.md` has the method.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use bench_kit::mcp::Client;
use bench_kit::measure::interleaved;
use serde_json::{Value, json};
use toolcell::{Isolation, Plugin, PluginSettings, Runtime};

const ROUNDS: usize = 21;
const STARTS: usize = 3;
const CSV: &str = "a,b\n1,2\n3,4\n";

pub fn run(arguments: &[String]) -> Result<()> {
    let paths: Vec<PathBuf> = arguments.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    let [toolcell, table, template] = &paths[..] else { bail!("run this with `cargo xtask bench python`") };
    starts(toolcell, table, template)?;
    println!("A fresh call beside a warm one (target for `greet`: at most 40x)");
    calls(table, "summarize", json!({"csv": CSV}), r#""rows":2"#)?;
    calls(template, "greet", json!({"name": "Ada"}), "Hello, Ada!")
}

/// Times a server's first answer: with an empty cache, with the plugin's code in it, and with only another plugin's.
fn starts(toolcell: &Path, table: &Path, template: &Path) -> Result<()> {
    let [plugins, others] = [tempfile::tempdir()?, tempfile::tempdir()?];
    fs::copy(table, plugins.path().join("table.wasm"))?;
    fs::copy(template, others.path().join("other.wasm"))?;
    println!(
        "From the start of a server to its first answer (targets: 50x sooner again, 3x after another plugin)"
    );
    let start = |home: &Path| {
        let began = Instant::now();
        let mut client = Client::start(toolcell, home, &["--plugins"], plugins.path())?;
        ensure!(client.call("table__summarize", &json!({"csv": CSV}))?["rows"] == 2);
        Ok((began.elapsed().as_secs_f64(), client.peak_mebibytes()?))
    };
    for _ in 0..STARTS {
        let [home, shared] = [tempfile::tempdir()?, tempfile::tempdir()?];
        let ((first, _), (again, memory)) = (start(home.path())?, start(home.path())?);
        let mut other = Client::start(toolcell, shared.path(), &["--plugins"], others.path())?;
        ensure!(other.call("other__greet", &json!({"name": "Ada"}))?.to_string().contains("Hello, Ada!"));
        drop(other);
        let (after_another, _) = start(shared.path())?;
        println!(
            "  first {first:.1} s; again {:.0} ms in {memory:.0} MiB: {:.0}x; after another {after_another:.1} s: {:.1}x",
            again * 1e3,
            first / again,
            first / after_another
        );
    }
    Ok(())
}

fn calls(file: &Path, operation: &str, arguments: Value, expected: &str) -> Result<()> {
    let (wasm, arguments, mut fresh) = (fs::read(file)?, arguments.to_string(), PluginSettings::default());
    fresh.isolation = Isolation::Fresh;
    let plugins = vec![Plugin::new("warm", &*wasm)?, Plugin::new("fresh", &*wasm)?.with_settings(fresh)];
    let executor = tokio::runtime::Runtime::new()?;
    let scope = executor
        .block_on(Runtime::builder().no_compile_cache().plugin_source(plugins).build())?
        .scope("a", "b")?;
    let batch = |plugin, calls| {
        executor.block_on(async {
            for _ in 0..calls {
                ensure!(scope.call(plugin, operation, &*arguments).await?.json().contains(expected));
            }
            Ok(())
        })
    };
    let [warm, fresh] =
        interleaved(ROUNDS, [&mut |calls| batch("warm", calls), &mut |calls| batch("fresh", calls)])?;
    let ratios = fresh.divided_by(&warm);
    let (low, high) = ratios.middle_80_percent();
    let fuel = executor.block_on(scope.call("warm", operation, &*arguments))?.usage().fuel;
    println!(
        "  {operation:10} {fuel} fuel, warm {:.0} µs, fresh {:.0} µs: {:.1}x ({low:.1} to {high:.1})",
        warm.median(),
        fresh.median(),
        ratios.median()
    );
    Ok(())
}
