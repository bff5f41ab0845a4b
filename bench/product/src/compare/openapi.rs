//! GitHub's OpenAPI document: its load beside serde_json's parse, its memory among tenants, and a call beside FastMCP's.

use std::path::Path;
use std::process::{self, Command};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use bench_kit::mcp::Client;
use bench_kit::measure::{Samples, in_turns, interleaved};
use bench_kit::memory::physical_kibibytes;
use serde_json::{Value, json};
use toolcell::Runtime;

use crate::compare::Rig;
use crate::compare::row::Row;
use crate::compare::servers::{Servers, template};

pub const COMMAND: &str = "openapi-memory";
const ROUNDS: usize = 31;
const LOADS: usize = 15;
const OPERATIONS: usize = 1234;
const TENANTS: usize = 1000;
const FILE: &str = "plugins/github.openapi.json";

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (home, api) = (tempfile::tempdir()?, Servers::start()?);
    let (home, address) = (home.path(), &api.address);
    fs::create_dir(home.join("plugins"))?;
    fs::copy(rig.target.join("github.json"), home.join(FILE))?;
    fs::write(
        home.join("plugins/github.toml"),
        format!("allow.hosts = ['{address}']\nconfig.server = 'http://{address}'"),
    )?;
    let (load, call) = (load(rig, home)?, call(rig, home, address)?);
    let memory = |tenants: usize| {
        let mut child = Command::new(env::current_exe()?);
        let printed = child.arg(COMMAND).arg(home).arg(tenants.to_string()).output()?;
        anyhow::Ok(Samples::from_iter([String::from_utf8(printed.stdout)?.trim().parse()?]))
    };
    let (one, many) = (memory(1)?, memory(TENANTS)?);
    for tenant in 0..TENANTS {
        let folder = home.join(format!("plugins/tenants/t{tenant}"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("token"), format!("token-{tenant}"))?;
        fs::write(
            folder.join("github.toml"),
            format!("[secrets.token]\nfile = 'token'\nhosts = ['{address}']"),
        )?;
    }
    let apart = memory(TENANTS)?;
    let tenants = |work, many| Row::cost(work, "1 tenant", "MiB", [many, &one]).aiming_at(1.2);
    Ok(vec![
        load,
        tenants("1,000 tenants that share it", &many),
        tenants("The same, each with a sidecar and a token of its own", &apart),
        call,
    ])
}

async fn runtime(home: &Path) -> Result<Runtime> {
    Ok(Runtime::builder()
        .plugins(home.join("plugins"))
        .compile_cache(home.join("cache"))
        .watch()
        .build()
        .await?)
}

/// Times a new runtime from its start to a catalog with every tool. The parse has the file in memory already.
fn load(rig: &Rig, home: &Path) -> Result<Row> {
    let bytes = fs::read(home.join(FILE))?;
    let milliseconds = |began: Instant| began.elapsed().as_secs_f64() * 1e3;
    let mut own = || {
        rig.executor.block_on(async {
            let (began, runtime) = (Instant::now(), runtime(home).await?);
            let catalog = runtime.scope("acme", "prod")?.catalog().await;
            ensure!(catalog.tools().len() == OPERATIONS, "{:?}", catalog.diagnostics());
            Ok(milliseconds(began))
        })
    };
    let mut parse = || {
        let (began, document) = (Instant::now(), serde_json::from_slice::<Value>(&bytes)?);
        ensure!(document["paths"].is_object());
        Ok(milliseconds(began))
    };
    // The first load compiles the plugin that makes the requests.
    own()?;
    let times = in_turns(LOADS, [&mut own, &mut parse])?.map(Samples::from_iter);
    Ok(Row::cost(
        "GitHub's OpenAPI document, until it is ready",
        "serde_json's parse",
        "ms",
        times.each_ref(),
    )
    .aiming_at(3.0))
}

fn call(rig: &Rig, home: &Path, address: &str) -> Result<Row> {
    let mut own = Client::start(&rig.build.toolcell, home, &["--plugins"], &home.join("plugins"))?;
    let mut fastmcp = Command::new(rig.target.join("python/bin/python"));
    fastmcp.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../peers/openapi/from_document.py"));
    let mut peer = Client::of(fastmcp.arg(home.join(FILE)).arg(format!("http://{address}")), home)?;
    let (arguments, answer) = (json!({"name": "Rust"}), template());
    let repeat = |client: &mut Client, tool: &str, calls: u32| {
        for _ in 0..calls {
            ensure!(client.call(tool, &arguments)? == answer);
        }
        Ok(())
    };
    let times = interleaved(
        ROUNDS,
        [&mut |calls| repeat(&mut own, "github__gitignore_get-template", calls), &mut |calls| {
            repeat(&mut peer, "gitignoreget_template", calls)
        }],
    )?;
    Ok(Row::lead("A call through it, over MCP", "FastMCP", "µs", times.each_ref()).aiming_at(5.0))
}

/// Prints the MiB of a process in which so many tenants have their catalogs. It is a new process, whose heap has
/// nothing to reuse.
pub fn print_memory(arguments: &[String]) -> Result<()> {
    let [home, tenants] = arguments else { bail!("run this with `cargo xtask bench peers openapi`") };
    tokio::runtime::Runtime::new()?.block_on(async {
        let runtime = runtime(Path::new(home)).await?;
        for tenant in 0..tenants.parse()? {
            let catalog = runtime.scope(format!("t{tenant}"), "prod")?.catalog().await;
            ensure!(catalog.tools().len() == OPERATIONS, "{:?}", catalog.diagnostics());
        }
        println!("{}", physical_kibibytes(process::id())? / 1024.0);
        Ok(())
    })
}
