//! Measures the Python example over MCP: warm beside fresh calls, and a second start beside the first.
//! `docs/performance.md` has the method.

#[path = "../../src/client.rs"]
mod client;
#[path = "../../src/measure.rs"]
#[expect(dead_code, reason = "the profiler attaches to the server, so nothing is repeated for it")]
mod measure;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use self::client::Client;
use self::measure::interleaved;

const ROUNDS: usize = 21;
const STARTS: usize = 3;

fn main() -> Result<()> {
    let paths: Vec<PathBuf> =
        std::env::args_os().skip(1).map(std::path::absolute).collect::<Result<_, _>>()?;
    let [toolcell, table] = &paths[..] else { bail!("run this with `cargo xtask bench python`") };
    let (home, plugins) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::copy(table, plugins.path().join("table.wasm"))?;
    let start = |home: &Path| Client::start(toolcell, home, &["--plugins"], plugins.path());

    println!("From the start of a server to its first answer (target: 50x sooner the second time)");
    for _ in 0..STARTS {
        fs::remove_dir_all(home.path())?;
        let seconds = || {
            let began = Instant::now();
            summarize(&mut start(home.path())?, 1).map(|()| began.elapsed().as_secs_f64())
        };
        let (first, second) = (seconds()?, seconds()?);
        println!("  first {first:.1} s, second {:.0} ms: {:.0}x", second * 1e3, first / second);
    }

    println!("A call (target: 30x faster when warm)");
    let mut warm = start(home.path())?;
    let other = tempfile::tempdir()?;
    fs::copy(table, other.path().join("table.wasm"))?;
    fs::write(other.path().join("table.toml"), "isolation = 'fresh'")?;
    let mut fresh = Client::start(toolcell, home.path(), &["--plugins"], other.path())?;
    let [warm_times, fresh_times] = interleaved(
        ROUNDS,
        [&mut |calls| summarize(&mut warm, calls), &mut |calls| summarize(&mut fresh, calls)],
    )?;
    let ratios = fresh_times.divided_by(&warm_times);
    let (low, high) = ratios.middle_80_percent();
    println!(
        "  warm {:.0} µs, fresh {:.0} µs: {:.1}x ({low:.1} to {high:.1})",
        warm_times.median(),
        fresh_times.median(),
        ratios.median()
    );
    println!("The warm server's peak memory: {:.0} MiB", warm.peak_mebibytes()?);
    Ok(())
}

fn summarize(client: &mut Client, calls: u32) -> Result<()> {
    let arguments = json!({"csv": "a,b\n1,2\n3,4\n"});
    (0..calls).try_for_each(|_| {
        let summary = client.call("table__summarize", &arguments)?;
        ensure!(summary["rows"] == 2, "the summary is wrong: {summary}");
        Ok(())
    })
}
