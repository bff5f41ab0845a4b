//! Calls from Python and Node, beside Extism's SDKs and the official MCP clients.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_kit::measure::{Samples, interleaved};
use bench_kit::memory::anonymous_mebibytes;
use serde_json::json;
use tempfile::TempDir;

use crate::compare::Rig;
use crate::compare::calls::message_of;
use crate::compare::peer::Peer;
use crate::compare::row::Row;

const ROUNDS: usize = 31;
/// Enough calls for Node to have optimised each side's code.
const WARM_UP: u32 = 5_000;

/// A program that makes the calls, with a plugin folder of its own.
struct Program<'a> {
    rig: &'a Rig,
    interpreter: PathBuf,
    source: &'static str,
    home: TempDir,
}

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let python = Program::new(rig, rig.target.join("python/bin/python"), "bindings.py")?;
    let node = Program::new(rig, rig.node.clone(), "bindings.js")?;
    let mut rows = vec![
        python.beside("A blocking call from Python", ["blocking", "extism"], "Extism's SDK")?.aiming_at(2.0),
        python.beside("An awaited call from Python", ["awaited", "mcp"], "the MCP client")?.aiming_at(10.0),
        node.beside("A call from Node", ["awaited", "extism"], "Extism's SDK with a timeout")?.aiming_at(1.0),
        node.beside("A call from Node", ["awaited", "mcp"], "the MCP client")?.aiming_at(3.0),
    ];
    // The long call moves to a worker, and the short one stays on its Python thread.
    for (work, steps) in [("Short computing calls on 2 Python threads", 300_000), ("Long ones", 8_000_000)] {
        let arguments = json!({"before": steps, "after": 0}).to_string();
        let (mut two, mut one) = (python.start("2", &arguments)?, python.start("1", &arguments)?);
        let [two, one] =
            interleaved(ROUNDS, [&mut |calls| two.run(4 * calls), &mut |calls| one.run(4 * calls)])?;
        rows.push(Row::lead(work, "1 thread", "µs", [&two.per(4.0), &one.per(4.0)]).aiming_at(1.6));
    }
    rows.push(python.growth("Memory after a million blocking calls from Python", "blocking")?);
    rows.push(python.growth("The same, awaited", "awaited")?);
    rows.push(node.growth("The same from Node", "awaited")?);
    Ok(rows)
}

impl<'a> Program<'a> {
    fn new(rig: &'a Rig, interpreter: PathBuf, source: &'static str) -> Result<Self> {
        let home = tempfile::tempdir()?;
        fs::create_dir(home.path().join("plugins"))?;
        fs::write(home.path().join("plugins/guest.wasm"), rig.guest("raw")?)?;
        fs::copy(rig.build.fixtures.join("unruly.wasm"), home.path().join("plugins/unruly.wasm"))?;
        Ok(Self { rig, interpreter, source, home })
    }

    fn start(&self, way: &str, message: &str) -> Result<Peer> {
        let Self { rig, interpreter, source, home } = self;
        let mut command = Command::new(interpreter);
        command
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../peers/echo").join(source))
            .args([way, message]);
        command
            .arg(home.path().join("plugins"))
            .arg(rig.target.join("wasm32-unknown-unknown/plugin/extism_guest.wasm"));
        command.arg(&rig.build.toolcell).arg(home.path().join("cache"));
        Peer::start(
            command.env("PYTHONPATH", rig.target.join("tmp/measured-wheel")).env("NODE_NO_WARNINGS", "1"),
        )
    }

    fn beside(&self, work: &str, [own, other]: [&str; 2], name: &str) -> Result<Row> {
        let (mut own, mut other) = (self.start(own, &message_of(60))?, self.start(other, &message_of(60))?);
        own.run(WARM_UP)?;
        other.run(WARM_UP)?;
        let [own, other] = interleaved(ROUNDS, [&mut |calls| own.run(calls), &mut |calls| other.run(calls)])?;
        Ok(Row::lead(work, name, "µs", [&own, &other]))
    }

    fn growth(&self, work: &str, way: &str) -> Result<Row> {
        let mut peer = self.start(way, &message_of(60))?;
        let mut memory_after = |calls| -> Result<Samples> {
            peer.run(calls)?;
            Ok(Samples::from_iter([anonymous_mebibytes(peer.id())?]))
        };
        let (early, late) = (memory_after(200_000)?, memory_after(800_000)?);
        Ok(Row::cost(work, "after 200,000", "MiB", [&late, &early]).aiming_at(1.1))
    }
}
