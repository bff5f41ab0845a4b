//! A real tool: the `jq` plugin, beside the same code in Extism and beside a tool that does nothing.

use std::fs;

use anyhow::{Result, ensure};
use bench_kit::measure::{Batch, interleaved};
use toolcell::{Isolation, Plugin, PluginSettings, Runtime};

use crate::compare::Rig;
use crate::compare::calls::{call, message_of};
use crate::compare::extism::{self, Call};
use crate::compare::row::Row;

const ROUNDS: usize = 31;
const QUERY: Call = Call {
    function: "query",
    message: r#"{"filter":".a + 1","input":{"a":1}}"#,
    answer: r#"{"results":[2]}"#,
};

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (jq, mut fresh) = (fs::read(rig.target.join("plugins/jq.wasm"))?, PluginSettings::default());
    fresh.isolation = Isolation::Fresh;
    let plugins = vec![
        Plugin::new("warm", &*jq)?,
        Plugin::new("fresh", jq)?.with_settings(fresh.clone()),
        Plugin::new("guest", rig.guest("raw")?)?.with_settings(fresh),
    ];
    let runtime =
        rig.executor.block_on(Runtime::builder().no_compile_cache().plugin_source(plugins).build())?;
    let scope = runtime.scope("acme", "prod")?;
    let query = |plugin, calls| {
        rig.executor.block_on(async {
            for _ in 0..calls {
                ensure!(scope.call(plugin, QUERY.function, QUERY.message).await?.json() == QUERY.answer);
            }
            Ok(())
        })
    };
    let message = message_of(60);
    let trivial: Batch = &mut |calls| rig.executor.block_on(call(&scope, "echo", &message, calls));
    let [warm_peer, fresh_peer, pooled_peer] =
        ["warm", "fresh", "pooled"].map(|instance| extism::start(rig, "extism_jq", QUERY, instance));
    let (mut warm_peer, mut fresh_peer, mut pooled_peer) = (warm_peer?, fresh_peer?, pooled_peer?);

    let [fresh, trivial, fresh_peer, pooled_peer, warm, warm_peer] = interleaved(
        ROUNDS,
        [
            &mut |calls| query("fresh", calls),
            trivial,
            &mut |calls| fresh_peer.run(calls),
            &mut |calls| pooled_peer.run(calls),
            &mut |calls| query("warm", calls),
            &mut |calls| warm_peer.run(calls),
        ],
    )?;
    Ok(vec![
        Row::lead("A fresh `jq` call", "the same jq in Extism", "µs", [&fresh, &fresh_peer]).aiming_at(10.0),
        Row::cost("A fresh `jq` call", "a fresh echo", "µs", [&fresh, &trivial]).aiming_at(10.0),
        Row::lead("A fresh `jq` call", "Extism with a pool", "µs", [&fresh, &pooled_peer]),
        Row::lead("A warm `jq` call", "the same jq in Extism", "µs", [&warm, &warm_peer]),
    ])
}
