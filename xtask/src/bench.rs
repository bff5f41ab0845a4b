//! Builds and runs the benchmarks.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use xtask::{WASM, build_fixtures, build_plugins, cargo, ensure_target, root, run, target_dir};

use crate::packages::{self, Profile};
use crate::postgres::Postgres;
use crate::{node, python};

/// Extism's guests are core modules.
const EXTISM_WASM: &str = "wasm32-unknown-unknown";
/// A guest of the benchmarks, and its target.
const BARE_GUEST: (&str, &str) = ("bare", WASM);
pub const GUESTS: [(&str, &str); 5] =
    [("raw", WASM), ("sdk", WASM), BARE_GUEST, ("extism", EXTISM_WASM), ("extism-jq", EXTISM_WASM)];

pub fn all() -> Result<()> {
    peers(&[])?;
    edits(&[])?;
    [delivery, guard, python, server, sizing, workspace].iter().try_for_each(|bench| bench())
}

/// Runs these groups of comparisons, or all of them if `groups` is empty.
pub fn peers(groups: &[String]) -> Result<()> {
    let is_wanted = |group: &str| groups.is_empty() || groups.iter().any(|wanted| wanted == group);
    let needs_extism = is_wanted("calls") || is_wanted("jq");
    let needs_extism_guests = needs_extism || is_wanted("bindings");
    for guest in GUESTS.into_iter().filter(|(_, target)| needs_extism_guests || *target != EXTISM_WASM) {
        run(&mut cargo_for_guest("build", guest)?)?;
    }
    if needs_extism {
        run(&mut cargo("build --release --manifest-path bench/peers/Cargo.toml --package extism-bench"))?;
    }
    build_plugins()?;
    if is_wanted("mcp") {
        python::module("mcp")?;
    }
    if is_wanted("openapi") {
        let mut fetch = python::module("openapi_documents")?;
        fetch.env("PYTHONPATH", root().join("tests/interop")).env("PYTHONDONTWRITEBYTECODE", "1");
        run(fetch
            .env("COMPILE_CACHE", target_dir().join("tmp/interop-cache"))
            .arg(target_dir().join("github.json")))?;
    }
    node::install_in(&root().join("bench/peers/echo"))?;
    let mut compare = bench("compare")?;
    if is_wanted("bindings") {
        packages::unpack_wheel(&packages::wheel(Profile::Release)?, "measured-wheel")?;
        packages::unpack_tarball(&packages::npm(Profile::Release)?, &root().join("bench/peers/echo"))?;
    }
    let built = [target_dir(), released_toolcell(), build_fixtures()?, node::install()?.join("node")];
    run(compare.args(built).args(groups))
}

pub fn delivery() -> Result<()> {
    run(&mut cargo("build --release --workspace --bin delivery-bench"))?;
    let postgres = Postgres::start()?;
    run(Command::new(target_dir().join("release/delivery-bench")).arg(postgres.url()))
}

pub fn guard() -> Result<()> {
    run(&mut cargo_for_guest("build", BARE_GUEST)?)?;
    run(cargo("run --release --manifest-path bench/peers/Cargo.toml --package guard-bench --")
        .arg(target_dir()))
}

pub fn python() -> Result<()> {
    let build = |project: &str, name: &str| {
        let (mut builder, built) = (python::module("toolcell.build")?, target_dir().join(name));
        builder.env("PYTHONPATH", root().join("guest-sdk/python")).env("PYTHONDONTWRITEBYTECODE", "1");
        run(builder.arg(&built).current_dir(root().join(project))).map(|()| built)
    };
    let table = build("guest-sdk/python/examples/table", "table.wasm")?;
    run(bench("python")?.args([
        released_toolcell(),
        table,
        build("host/cli/templates/python", "greet.wasm")?,
    ]))
}

/// `older` may name the command of an older release, as the baseline.
pub fn edits(older: &[String]) -> Result<()> {
    run(bench("edits")?.arg(released_toolcell()).args(older))
}

pub fn server() -> Result<()> {
    run(bench("server")?.args([released_toolcell(), build_fixtures()?]))
}

pub fn sizing() -> Result<()> {
    one_node(&["sizing"])
}

pub fn soak(arguments: &[String]) -> Result<()> {
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => one_node(&["noisy"]).and(one_node(&["minutes", "10"])),
        [minutes] if minutes.parse().is_ok_and(|it: f64| it > 0.0) => {
            one_node(&["noisy"]).and(one_node(&["minutes", minutes]))
        }
        ref work @ (["noisy", ..] | ["calls" | "kills", _]) => one_node(work),
        _ => bail!("`soak` takes a number of minutes, `noisy [ROW...]`, `calls COUNT` or `kills COUNT`"),
    }
}

fn one_node(work: &[&str]) -> Result<()> {
    let mut load = bench("load")?;
    let (built, postgres) = ([released_toolcell(), build_fixtures()?, build_plugins()?], Postgres::start()?);
    run(load.args(built).arg(postgres.url()).args(work))
}

/// The tree to search is the source of all our dependencies.
pub fn workspace() -> Result<()> {
    let [peer, tree] = ["ripgrep", "vendor"].map(|name| target_dir().join(name));
    run(cargo("install --locked ripgrep@15.1.0 --root").arg(&peer))?;
    run(cargo("vendor --quiet --locked --respect-source-config").arg(&tree).stdout(Stdio::null()))?;
    run(bench("workspace")?.args([released_toolcell(), peer.join(format!("bin/rg{EXE_SUFFIX}")), tree]))
}

pub fn cargo_for_guest(command: &str, (guest, target): (&str, &str)) -> Result<Command> {
    ensure_target(target)?;
    Ok(cargo(&format!(
        "{command} --manifest-path bench/peers/Cargo.toml --package {guest}-guest --profile plugin --target {target}"
    )))
}

/// Builds the command and the benchmarks in release mode, and returns the command line of one benchmark.
fn bench(name: &str) -> Result<Command> {
    run(&mut cargo("build --release --workspace --bin toolcell-bench --bin toolcell"))?;
    let mut command = Command::new(target_dir().join("release/toolcell-bench"));
    command.arg(name);
    Ok(command)
}

fn released_toolcell() -> PathBuf {
    target_dir().join(format!("release/toolcell{EXE_SUFFIX}"))
}
