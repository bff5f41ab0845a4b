//! MCP on standard input and output, beside echo servers on the official SDKs.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use bench_kit::mcp::Client;
use bench_kit::measure::{Samples, in_turns, interleaved};
use serde_json::{Value, json};

use crate::compare::Rig;
use crate::compare::row::Row;

const ROUNDS: usize = 31;
const STARTS: usize = 15;
/// Node's compiler needs some thousands of calls to reach its speed.
const WARM_UP: u32 = 5000;
const TEXT: &str = "the quick brown fox jumps over the lazy dog";

/// A server, with the tool to call and its right answer.
struct Side {
    client: Client,
    tool: &'static str,
    answer: Value,
}

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (home, echoes) = (tempfile::tempdir()?, Path::new(env!("CARGO_MANIFEST_DIR")).join("../peers/echo"));
    let (home, plugins) = (home.path(), &home.path().join("plugins"));
    fs::create_dir(plugins)?;
    fs::copy(rig.target.join("plugins/text.wasm"), plugins.join("text.wasm"))?;
    let own = || {
        let client = Client::start(&rig.build.toolcell, home, &["--plugins"], plugins)?;
        Ok(Side {
            client,
            tool: "text__stats",
            answer: json!({"lines": 1, "words": 9, "chars": 43, "bytes": 43}),
        })
    };
    let echo = |program: &Path, source| {
        let client = Client::of(Command::new(program).arg(echoes.join(source)), home)?;
        Ok(Side { client, tool: "echo", answer: json!({"text": TEXT}) })
    };
    let node = || echo(&rig.node, "server.js");

    let mut sides = [own()?, node()?, echo(&rig.target.join("python/bin/python"), "server.py")?];
    sides.iter_mut().try_for_each(|side| side.call(WARM_UP))?;
    let [a, b, c] = &mut sides;
    let mut cat = Client::without_handshake(&mut Command::new("/bin/cat"), home)?;
    let [call, in_node, in_python, piped] = interleaved(
        ROUNDS,
        [&mut |calls| a.call(calls), &mut |calls| b.call(calls), &mut |calls| c.call(calls), &mut |calls| {
            bounce(&mut cat, calls)
        }],
    )?;
    drop((sides, cat));
    let beyond_cat = [&call, &in_node].map(|side| side.less(&piped));

    let starts = in_turns(STARTS, [&mut || first_answer(own), &mut || first_answer(node)])?;
    let [times, memory, private] = [0, 1, 2]
        .map(|figure| starts.each_ref().map(|side| Samples::from_iter(side.iter().map(|it| it[figure]))));
    Ok(vec![
        Row::lead("MCP call, beyond a line through `cat`", "the Node SDK", "µs", beyond_cat.each_ref())
            .aiming_at(5.0),
        Row::lead("MCP call over stdio", "the Node SDK", "µs", [&call, &in_node]),
        Row::lead("MCP call over stdio", "the Python SDK", "µs", [&call, &in_python]).aiming_at(10.0),
        Row::cost("MCP call over stdio", "a line through `cat`", "µs", [&call, &piped]),
        Row::lead("Start to first MCP result", "the Node SDK", "ms", times.each_ref()).aiming_at(20.0),
        Row::lead("Memory by then", "the Node SDK", "MiB", memory.each_ref()).aiming_at(3.0),
        Row::lead("Memory by then, without mapped files", "the Node SDK", "MiB", private.each_ref()),
    ])
}

/// The baseline: requests sent through `cat`, which costs the client's own work, two pipes, and waking a process at each.
fn bounce(cat: &mut Client, lines: u32) -> Result<()> {
    let arguments = json!({"text": TEXT});
    for _ in 0..lines {
        ensure!(cat.bounce("echo", &arguments)? == arguments);
    }
    Ok(())
}

/// The milliseconds until a tool has answered, the peak memory, and the memory that no file backs.
fn first_answer(start: impl Fn() -> Result<Side>) -> Result<[f64; 3]> {
    let (began, mut side) = (Instant::now(), start()?);
    side.call(1)?;
    Ok([
        began.elapsed().as_secs_f64() * 1e3,
        side.client.peak_mebibytes()?,
        side.client.anonymous_mebibytes()?,
    ])
}

impl Side {
    fn call(&mut self, calls: u32) -> Result<()> {
        let arguments = json!({"text": TEXT});
        for _ in 0..calls {
            ensure!(self.client.call(self.tool, &arguments)? == self.answer);
        }
        Ok(())
    }
}
