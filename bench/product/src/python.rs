//! Measures plugins in Python: a server's second start beside its first, and warm beside fresh calls.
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
    starts(toolcell, table)?;
    println!("A call (target: 30x faster when warm)");
    calls(table, "summarize", json!({"csv": CSV}), r#""rows":2"#)?;
    calls(template, "greet", json!({"name": "Ada"}), "Hello, Ada!")
}

fn starts(toolcell: &Path, table: &Path) -> Result<()> {
    let plugins = tempfile::tempdir()?;
    fs::copy(table, plugins.path().join("table.wasm"))?;
    println!("From the start of a server to its first answer (target: 50x sooner the second time)");
    for _ in 0..STARTS {
        let home = tempfile::tempdir()?;
        let start = || {
            let began = Instant::now();
            let mut client = Client::start(toolcell, home.path(), &["--plugins"], plugins.path())?;
            ensure!(client.call("table__summarize", &json!({"csv": CSV}))?["rows"] == 2);
            Ok((began.elapsed().as_secs_f64(), client.peak_mebibytes()?))
        };
        let ((first, _), (second, memory)) = (start()?, start()?);
        println!(
            "  first {first:.1} s, second {:.0} ms in {memory:.0} MiB: {:.0}x",
            second * 1e3,
            first / second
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
