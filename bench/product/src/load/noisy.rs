//! One tenant makes the host spend all that it can, in one way after another, while a quiet tenant calls.
//!
//! Each row has a new node under a cap on its memory. The quiet tenant's p99 is set beside its p99 next to calls
//! that only spin, and none of its calls may fail.

mod cap;
mod client;
mod held;
mod quiet;
mod rows;

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::cap::MemoryCap;
use self::client::{Client, Transport};
use self::quiet::Quiet;
use self::rows::{ROWS, Row, SPINNING};
use crate::load::node::{Node, Rig};
use crate::load::scripts::RUN_CODE;

const TENANTS: u64 = 10_000;
const QUIET: u64 = 0;
const NOISY: u64 = 1;
const OVER_QUOTA: u64 = 2;
const SPAN: Duration = Duration::from_secs(5);
const TARGET: f64 = 3.0;
/// The limit on open files, which the noisy tenant can reach.
const OPEN_FILES: u64 = 8192;
const SETTINGS: &str = "
    http.connections = 4000
    instances = { memory = '512MiB', session_memory = '64MiB' }
    tenants.t2.calls = '1/h'
    workspaces.t1 = { dir = 'work', write = true, run = true, memory = '512MiB', processes = 256 }
";

/// Runs the rows whose names contain one of `names`, or all rows if `names` is empty.
pub async fn run(rig: &Rig, names: &[String]) -> Result<()> {
    prepare(rig).await?;
    let (cap, mut misses) = (MemoryCap::new()?, Vec::new());
    println!("{cap}");
    let mut baselines = Vec::new();
    for _ in 0..3 {
        baselines.push(measure(rig, &cap, &SPINNING, Transport::Rest).await?.p99);
    }
    baselines.sort();
    println!("Beside spinning calls, the quiet tenant's p99 is the middle of {baselines:.1?}.");
    println!(
        "{:34}{:11}{:>9}{:>10}{:>7}  The noisy tenant got",
        "Row", "Over", "Peak MiB", "Quiet p99", "Ratio"
    );
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|part| name.contains(part));
    for row in ROWS.iter().filter(|row| is_wanted(row.name)) {
        for &transport in row.transports {
            let (name, over) = (row.name, transport.name());
            let (is_met, line) = match measure(rig, &cap, row, transport).await {
                Ok(Figures { peak, p99, outcomes }) => {
                    let ratio = p99.div_duration_f64(baselines[1]);
                    (ratio <= TARGET, format!("{peak:9.0}{p99:>10.1?}{ratio:6.1}x  {outcomes}"))
                }
                Err(error) => (false, format!("failed: {error:#}")),
            };
            println!("{name:34}{over:11}{line}");
            misses.extend((!is_met).then(|| format!("{name} over {over}")));
        }
    }
    if is_wanted("held") {
        misses.extend(held::run(rig, &cap).await?);
    }
    ensure!(misses.is_empty(), "these missed their target: {}", misses.join(", "));
    println!("No call of the quiet tenant failed, and no node passed the cap.");
    Ok(())
}

struct Figures {
    peak: f64,
    p99: Duration,
    outcomes: String,
}

async fn start(rig: &Rig, cap: &MemoryCap) -> Result<Node> {
    start_with(rig, cap, "").await
}

async fn start_with(rig: &Rig, cap: &MemoryCap, more_settings: &str) -> Result<Node> {
    rig.start_under(
        &format!("{SETTINGS}{more_settings}"),
        &format!("ulimit -n {OPEN_FILES}; {}", cap.joining()),
    )
    .await
}

/// Returns once the node has run a script, so that no row measures the compiling of the interpreter.
async fn start_with_scripts(rig: &Rig, cap: &MemoryCap) -> Result<Node> {
    let node = start_with(rig, cap, "offer = ['tools', 'code']").await?;
    let answer = node.call(NOISY, RUN_CODE, json!({"code": "return 1 + 1"})).await?;
    ensure!(answer["result"] == 2, "a good script gave {answer}");
    Ok(node)
}

async fn measure(rig: &Rig, cap: &MemoryCap, row: &Row, transport: Transport) -> Result<Figures> {
    let node = if row.runs_scripts { start_with_scripts(rig, cap).await? } else { start(rig, cap).await? };
    let quiet = Quiet::start(&node, QUIET)?;
    let client = Client::new(&node, row.tenant, transport, Instant::now() + SPAN).await?;
    (row.noise)(&client).await?;
    let (p99, peak) = (quiet.stop()?, node.peak_mebibytes()?);
    cap.check(peak)?;
    Ok(Figures { peak, p99, outcomes: client.check_outcomes(row.name, row.expected)? })
}

async fn prepare(rig: &Rig) -> Result<()> {
    rig.add_keys(0..TENANTS).await?;
    for folder in ["work", "files/many", "plugins/tenants/t1"] {
        fs::create_dir_all(rig.path(folder))?;
    }
    (0..20_000).try_for_each(|file| fs::write(rig.path(&format!("files/many/a file's name {file}")), ""))?;
    ensure!(Command::new("mkfifo").arg(rig.path("files/pipe")).status()?.success(), "mkfifo failed");

    let operations = |count, name: fn(u64) -> String| {
        let operation = |index| json!({"name": name(index), "parameters": {"type": "object"}});
        rig.scripted(&json!({"operations": Value::from_iter((0..count).map(operation))}), "0")
    };
    rig.write("plugins/shared.wasm", operations(240, |index| format!("run_{index}"))?)?;
    rig.write("plugins/counter.wasm", rig.fixture("greedy")?)?;
    rig.write("plugins/counter.toml", "isolation = 'session'")?;
    let own = |name: &str, content: &[u8]| rig.write(&format!("plugins/tenants/t1/{name}"), content);
    for plugin in 0..4 {
        let long_names =
            operations(250, |index| format!("an_operation_whose_name_is_too_long_to_keep_{index}"))?;
        own(&format!("large{plugin}.wasm"), &long_names)?;
    }
    let folders = format!(
        "allow.dirs = [{{ host = {:?}, guest = '/files' }}, {{ host = {:?}, guest = '/disk', write = true }}]",
        rig.path("files"),
        rig.path("disk")
    );
    let endless = "limits = { timeout = '3s', fuel = 1_000_000_000_000 }";
    for (name, fixture, sidecar) in [
        ("unruly", "unruly", endless),
        ("churner", "greedy", endless),
        ("greedy", "greedy", &folders),
        ("small", "greedy", &format!("limits.memory = '16MiB'\n{folders}")),
        ("lists", "lists", ""),
    ] {
        own(&format!("{name}.wasm"), &rig.fixture(fixture)?)?;
        own(&format!("{name}.toml"), sidecar.as_bytes())?;
    }
    own("jq.wasm", &rig.plugin("jq")?)
}
