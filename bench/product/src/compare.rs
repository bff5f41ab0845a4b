//! Measures Toolcell beside its peers, and beside itself at other sizes. `docs/performance.md` has the method.

mod bare;
mod bindings;
mod calls;
mod code;
mod extism;
mod jq;
mod mcp;
pub mod openapi;
mod peer;
mod plot;
mod reload;
mod rest;
mod row;
pub mod servers;
mod streams;
mod tenants;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use bench_kit::measure::Samples;
use bench_kit::rest::Build;

use self::row::Row;

type Group = fn(&Rig) -> Result<Vec<Row>>;

/// Memory is measured first, while the heap has nothing to reuse.
const GROUPS: [(&str, Group); 13] = [
    ("tenants", tenants::many),
    ("instances", tenants::many_bare),
    ("threads", tenants::two_threads),
    ("jq", jq::measure),
    ("calls", calls::measure),
    ("bindings", bindings::measure),
    ("mcp", mcp::measure),
    ("rest", rest::measure),
    ("code", code::measure),
    ("openapi", openapi::measure),
    ("reload", reload::measure),
    ("streams", streams::measure),
    ("size", size),
];

/// The locations of the built programs and guests, and the executor that runs the calls.
struct Rig {
    target: PathBuf,
    build: Build,
    node: PathBuf,
    executor: tokio::runtime::Runtime,
}

pub fn run(arguments: &[String]) -> Result<()> {
    let [target, toolcell, fixtures, node, wanted @ ..] = arguments else {
        bail!("run this with `cargo xtask bench peers`");
    };
    let executor = tokio::runtime::Runtime::new()?;
    let names = GROUPS.map(|(name, _)| name);
    ensure!(wanted.iter().all(|it| names.contains(&it.as_str())), "the groups are {}", names.join(", "));
    let build = Build { toolcell: toolcell.into(), fixtures: fixtures.into() };
    let (rig, mut rows) = (Rig { target: target.into(), build, node: node.into(), executor }, Vec::new());

    println!("{}", row::HEADING);
    for (name, group) in
        GROUPS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()))
    {
        rows.extend(group(&rig).context(name)?.into_iter().inspect(|row| println!("{row}")));
    }
    let plot = rig.target.join("performance.svg");
    fs::write(&plot, plot::of(&rows))?;
    println!("\nThe plot is in {}", plot.display());
    Ok(())
}

fn size(rig: &Rig) -> Result<Vec<Row>> {
    let megabytes = fs::metadata(&rig.build.toolcell)?.len() as f64 / 1e6;
    let [own, allowed] = [megabytes, 50.0].map(|figure| Samples::from_iter([figure]));
    Ok(vec![Row::cost("The installed binary", "the allowance", "MB", [&own, &allowed]).aiming_at(1.0)])
}

impl Rig {
    fn guest(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.target.join(format!("wasm32-wasip2/plugin/{name}_guest.wasm")))?)
    }
}
