//! Code mode: scripts beside quickjs-emscripten and plain calls, the search beside SQLite, and the listing's size.

mod corpus;
mod search;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use bench_kit::mcp::Client;
use bench_kit::measure::{Batch, Samples, interleaved};
use serde_json::{Value, json};
use toolcell::{
    Approve, CallOptions, Catalog, CodeSettings, Isolation, Limits, Offer, Plugin, PluginSettings, Runtime,
    Tool,
};

use crate::compare::Rig;
use crate::compare::calls::{call, message_of};
use crate::compare::peer::Peer;
use crate::compare::row::Row;

const ROUNDS: usize = 31;
/// Node's compiler needs some thousands of calls to reach its speed.
const WARM_UP: u32 = 5000;
const SMALL_CALLS: usize = 100;
const WAITING_CALLS: usize = 16;
const WAIT_MS: u64 = 200;
const LISTED_TOOLS: usize = 1000;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (mut fresh, mut code) = (PluginSettings::default(), CodeSettings::default());
    fresh.isolation = Isolation::Fresh;
    // The tool that waits is not read-only, and nobody is here to approve it.
    code.approve = Approve::default();
    let plugins = vec![
        Plugin::new("guest", rig.guest("raw")?)?.with_settings(fresh.clone()),
        Plugin::new("unruly", fs::read(rig.build.fixtures.join("unruly.wasm"))?)?.with_settings(fresh),
    ];
    let builder = Runtime::builder().no_compile_cache().code(code).plugin_source(plugins);
    let runtime = rig.executor.block_on(builder.build())?;

    let (mut rows, corpus) = (trivial_script(rig, &runtime)?, corpus::tools()?);
    rows.extend(small_calls(rig)?);
    rows.extend([waiting_calls(rig, &runtime)?, search::measure(rig, &corpus)?, listing(rig, &corpus)?]);
    Ok(rows)
}

/// Meeting either of the two targets is enough.
fn trivial_script(rig: &Rig, runtime: &Runtime) -> Result<Vec<Row>> {
    let (scope, limits, message) = (runtime.scope("acme", "prod")?, Limits::default(), message_of(60));
    let catalog = rig.executor.block_on(scope.catalog()).offering(Offer::CODE);
    let mut node = Command::new(&rig.node);
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../peers/echo/quickjs.js"));
    let mut peer =
        Peer::start(node.args([limits.memory.to_string(), limits.timeout.as_millis().to_string()]))?;
    peer.run(WARM_UP)?;

    let own: Batch = &mut |times| run_script(rig, &catalog, "return 1 + 1", &json!(2), times);
    let echo: Batch = &mut |calls| rig.executor.block_on(call(&scope, "echo", &message, calls));
    let [own, peer, echo] = interleaved(ROUNDS, [own, &mut |times| peer.run(times), echo])?;
    let work = "A trivial script in a fresh instance";
    Ok(vec![
        Row::lead(work, "a fresh context of quickjs-emscripten", "µs", [&own, &peer]).aiming_at(5.0),
        Row::cost(work, "a fresh echo", "µs", [&own, &echo]).aiming_at(10.0),
    ])
}

/// Both sides make one call after another, and bring every result to the client.
fn small_calls(rig: &Rig) -> Result<[Row; 2]> {
    let home = tempfile::tempdir()?;
    let plugins = home.path().join("plugins");
    fs::create_dir(&plugins)?;
    fs::copy(rig.target.join("plugins/text.wasm"), plugins.join("text.wasm"))?;
    let start =
        |offer| Client::start(&rig.build.toolcell, home.path(), &["--offer", offer, "--plugins"], &plugins);
    let (mut scripted, mut direct) = (start("code")?, start("tools")?);

    let texts = Vec::from_iter((0..SMALL_CALLS).map(|n| format!("line {n}")));
    let lengths = Value::from_iter(texts.iter().map(String::len));
    let script = json!({"code": format!(
        "const lengths = []
         for (let n = 0; n < {SMALL_CALLS}; n++) lengths.push((await tools.text.stats({{ text: `line ${{n}}` }})).chars)
         return lengths"
    )});
    let own: Batch = &mut |times| {
        for _ in 0..times {
            let report = scripted.call("run_code", &script)?;
            let calls = report["calls"].as_array().map(Vec::len);
            ensure!(report["result"] == lengths && calls == Some(SMALL_CALLS), "a wrong answer: {report}");
        }
        Ok(())
    };
    let single: Batch = &mut |times| {
        for text in (0..times).flat_map(|_| &texts) {
            ensure!(direct.call("text__stats", &json!({"text": text}))?["chars"] == text.len());
        }
        Ok(())
    };
    let bare = interleaved(ROUNDS, [own, single])?;

    let start_official = |code: Option<&str>| {
        let mut node = Command::new(&rig.node);
        node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../peers/echo/client.js"));
        node.arg(&rig.build.toolcell).arg(home.path()).arg(&plugins).arg(SMALL_CALLS.to_string());
        let mut peer = Peer::start(node.args(code))?;
        peer.run(WARM_UP / SMALL_CALLS as u32).map(|()| peer)
    };
    let (mut scripted, mut direct) = (start_official(script["code"].as_str())?, start_official(None)?);
    let official = interleaved(ROUNDS, [&mut |times| scripted.run(times), &mut |times| direct.run(times)])?;
    let row = |work, times: &[_; 2]| Row::lead(work, "100 MCP calls", "µs", times.each_ref()).aiming_at(5.0);
    Ok([
        row("A script of 100 small calls, from a bare client", &bare),
        row("A script of 100 small calls, from the official Node client", &official),
    ])
}

fn waiting_calls(rig: &Rig, runtime: &Runtime) -> Result<Row> {
    let scope = runtime.scope("acme", "prod")?;
    let catalog = rig.executor.block_on(scope.catalog()).offering(Offer::CODE);
    let code = format!(
        "const wait = (_, n) => tools.unruly.note({{ text: `${{n}}`, wait_ms: {WAIT_MS} }})
         return await Promise.all(Array.from({{ length: {WAITING_CALLS} }}, wait))"
    );
    let notes = Value::from_iter((0..WAITING_CALLS).map(|n| json!([n.to_string()])));
    let single: Batch = &mut |calls| {
        for _ in 0..calls {
            let call = scope.call("unruly", "note", json!({"text": "0", "wait_ms": WAIT_MS}));
            ensure!(rig.executor.block_on(call)?.value() == notes[0]);
        }
        Ok(())
    };
    let times = interleaved(ROUNDS, [&mut |times| run_script(rig, &catalog, &code, &notes, times), single])?;
    let times = times.map(|micros| micros.per(1e3));
    Ok(Row::cost("A script of 16 calls that wait 200 ms", "one such call", "ms", times.each_ref())
        .aiming_at(1.3))
}

/// A listing is what a model is sent: the name, description and parameters of each tool.
fn listing(rig: &Rig, corpus: &[Tool]) -> Result<Row> {
    let tools = Vec::from_iter(corpus.iter().step_by(corpus.len() / LISTED_TOOLS).cloned());
    let runtime = rig.executor.block_on(Runtime::builder().tool_source(tools).build())?;
    let catalog = rig.executor.block_on(runtime.scope("acme", "prod")?.catalog());
    let kilobytes = |offer, count| {
        let offered = catalog.offering(offer);
        ensure!(offered.tools().len() == count, "`{offer}` lists {} tools", offered.tools().len());
        let listed = offered.tools().iter().map(|tool| {
            json!({"name": tool.name(), "description": tool.description(), "parameters": tool.parameters().as_json()})
        });
        Ok(Samples::from_iter([Value::from_iter(listed).to_string().len() as f64 / 1e3]))
    };
    let sizes = [kilobytes(Offer::CODE, 2)?, kilobytes(Offer::TOOLS, LISTED_TOOLS)?];
    Ok(Row::lead("The listing of 1,000 tools under `code`", "under `tools`", "KB", sizes.each_ref())
        .aiming_at(50.0))
}

fn run_script(rig: &Rig, catalog: &Catalog, code: &str, result: &Value, times: u32) -> Result<()> {
    let (arguments, start) = (json!({"code": code}).to_string(), format!(r#"{{"result":{result},"#));
    rig.executor.block_on(async {
        for _ in 0..times {
            let report = catalog.call_named("run_code", arguments.as_str(), CallOptions::new()).await?;
            ensure!(report.json().starts_with(&start), "a wrong answer: {}", report.json());
        }
        Ok(())
    })
}
