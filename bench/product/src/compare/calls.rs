//! An embedded call, beside Extism, bare wasmtime and native code.

use std::hint::black_box;

use anyhow::{Error, Result, ensure};
use bench_kit::measure::{Batch, interleaved};
use serde_json::{Value, json};
use toolcell::{Isolation, Plugin, PluginSettings, Runtime, Scope};

use crate::compare::Rig;
use crate::compare::bare::Bare;
use crate::compare::extism::{self, Call};
use crate::compare::row::Row;

const ROUNDS: usize = 31;

/// A guest's function, and the message that it must return.
struct Work {
    name: &'static str,
    function: &'static str,
    message: String,
    is_fresh: bool,
    /// How many times faster than Extism Toolcell should be.
    target: Option<f64>,
}

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let work = |name, function, message, is_fresh, target| Work { name, function, message, is_fresh, target };
    let works = [
        work("Warm echo, 60 bytes", "echo", message_of(60), false, Some(4.0)),
        work("Warm echo, 60 KB", "echo", message_of(60_000), false, Some(1.0)),
        work("Fresh echo, 60 bytes", "echo", message_of(60), true, Some(25.0)),
        work("Warm rewrite, 60 bytes", "rewrite", message_of(60), false, Some(2.0)),
        work("Fresh rewrite, 60 bytes", "rewrite", message_of(60), true, Some(15.0)),
        work("Parse and write, 60 KB", "reformat", document_of(60_000), false, Some(1.2)),
    ];
    // For profiling, the variable `WORK` names the only workload to run.
    let is_wanted = |work: &&Work| std::env::var("WORK").ok().is_none_or(|wanted| wanted == work.name);
    works
        .iter()
        .filter(is_wanted)
        .try_fold(Vec::new(), |rows, work| Ok(rows.into_iter().chain(compare(rig, work)?).collect()))
}

fn compare(rig: &Rig, Work { name, function, message, is_fresh, target }: &Work) -> Result<Vec<Row>> {
    let mut settings = PluginSettings::default();
    settings.isolation = if *is_fresh { Isolation::Fresh } else { Isolation::Warm };
    let guest = Plugin::new("guest", rig.guest(if *function == "echo" { "raw" } else { "sdk" })?)?;
    let runtime = Runtime::builder().no_compile_cache().plugin_source(vec![guest.with_settings(settings)]);
    let scope = rig.executor.block_on(runtime.build())?.scope("acme", "prod")?;
    let mut bare = rig.executor.block_on(Bare::new(&rig.guest("bare")?, function, 1)).map_err(Error::msg)?;
    let echo = Call { function, message, answer: message };
    let mut extism = extism::start(rig, "extism", echo, if *is_fresh { "fresh" } else { "warm" })?;

    let own: Batch = &mut |calls| rig.executor.block_on(call(&scope, function, message, calls));
    let shipped: Batch = &mut |calls| extism.run(calls);
    let floor: Batch =
        &mut |calls| rig.executor.block_on(bare.run(message, *is_fresh, calls)).map_err(Error::msg);
    let ([own, shipped, floor], third) = if *is_fresh {
        let mut pooled = extism::start(rig, "extism", echo, "pooled")?;
        let [own, shipped, floor, pooled] =
            interleaved(ROUNDS, [own, shipped, floor, &mut |calls| pooled.run(calls)])?;
        let row = Row::lead(name, "Extism with a pool", "µs", [&own, &pooled]);
        ([own, shipped, floor], Some(row))
    } else if *function == "reformat" {
        let [own, shipped, floor, native] =
            interleaved(ROUNDS, [own, shipped, floor, &mut |calls| reformat(message, calls)])?;
        let row = Row::cost(name, "native Rust", "µs", [&own, &native]).aiming_at(1.7);
        ([own, shipped, floor], Some(row))
    } else {
        (interleaved(ROUNDS, [own, shipped, floor])?, None)
    };
    let first = Row::lead(name, "Extism", "µs", [&own, &shipped]).aiming_at(*target);
    Ok([first]
        .into_iter()
        .chain(third)
        .chain([Row::cost(name, "bare wasmtime", "µs", [&own, &floor])])
        .collect())
}

/// Calls a function through the public API, with nothing switched off.
pub async fn call(scope: &Scope, function: &str, message: &str, calls: u32) -> Result<()> {
    for _ in 0..calls {
        ensure!(scope.call("guest", function, message).await?.json() == message);
    }
    Ok(())
}

fn reformat(message: &str, calls: u32) -> Result<()> {
    for _ in 0..calls {
        ensure!(serde_json::to_string(&serde_json::from_str::<Value>(black_box(message))?)? == message);
    }
    Ok(())
}

/// JSON of exactly this length, most of it one string.
pub fn message_of(bytes: usize) -> String {
    let with_text = |text: &str| json!({"id": 12345, "text": text}).to_string();
    let text: String = "the quick brown fox ".chars().cycle().take(bytes - with_text("").len()).collect();
    with_text(&text)
}

/// JSON of about this length, made of small records.
fn document_of(bytes: usize) -> String {
    let item = |n: usize| json!({"id": n + 1000, "name": format!("customer {n:04}"), "active": true, "tags": ["new", "eu"], "score": 0.25});
    json!({"items": Value::from_iter((0..bytes / (item(0).to_string().len() + 1)).map(item))}).to_string()
}
