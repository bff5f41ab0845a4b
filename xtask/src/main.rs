//! Build chores, run as `cargo xtask`.

mod demo;
mod fuzz;
mod interop;
mod node;
mod postgres;
mod python;

use std::process::{Command, ExitCode};

use anyhow::Result;
use xtask::{WASM, build_fixtures, build_plugins, cargo, cargo_for_plugins, ensure_target, run, target_dir};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo            Build everything, run some calls, and print the settings for an MCP client
  plugins         Build the plugins into target/plugins/
  test            Run the tests
  test --interop  Test against the official MCP and OpenAI clients, the conformance suite and PostgreSQL
  lint            Run rustfmt, clippy, ruff and Biome
  bench           Run all of the following
  bench calls     Measure calls beside Extism and bare wasmtime
  bench guard     Measure the stream guard beside native parsers
  bench server    Measure a running server
  fuzz [SECONDS]  Fuzz the stream guard, for a minute by default";

/// Extism's guests are core modules.
const EXTISM_WASM: &str = "wasm32-unknown-unknown";
/// A guest of the benchmarks, and its target.
const BARE_GUEST: (&str, &str) = ("bare", WASM);
const BENCH_GUESTS: [(&str, &str); 4] = [("raw", WASM), ("sdk", WASM), BARE_GUEST, ("extism", EXTISM_WASM)];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match arguments.join(" ").as_str() {
        "demo" => demo::run(),
        "plugins" => build_plugins().map(|folder| println!("The plugins are in {}", folder.display())),
        "test" => test(),
        "test --interop" => interop::test(),
        "lint" => lint(),
        "bench" => bench_calls().and_then(|()| bench_guard()).and_then(|()| bench_server()),
        "bench calls" => bench_calls(),
        "bench guard" => bench_guard(),
        "fuzz" => fuzz::run("60"),
        asked if let Some(seconds) = asked.strip_prefix("fuzz ") => fuzz::run(seconds),
        "bench server" => bench_server(),
        asked => {
            eprintln!("{USAGE}");
            return if matches!(asked, "help" | "--help" | "-h") {
                ExitCode::SUCCESS
            } else {
                ExitCode::from(2)
            };
        }
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn test() -> Result<()> {
    // The doc tests call these plugins, and would otherwise fill the user's own compile cache.
    build_plugins()?;
    run(cargo("test --workspace --no-fail-fast").env("XDG_CACHE_HOME", target_dir().join("tmp")))
}

fn lint() -> Result<()> {
    const DENY: [&str; 3] = ["--", "-D", "warnings"];
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("fmt --all --check --manifest-path bench/Cargo.toml"))?;
    run(&mut cargo("fmt --check --manifest-path fuzz/Cargo.toml"))?;
    run(cargo("clippy --locked --manifest-path fuzz/Cargo.toml").args(DENY))?;
    run(cargo("clippy --locked --workspace --all-targets").args(DENY))?;
    run(cargo_for_plugins("clippy --lib --examples")?.args(DENY))?;
    let benches = "--package toolcell-bench --package guard-bench --package server-bench";
    run(cargo(&format!("clippy --locked --manifest-path bench/Cargo.toml {benches}")).args(DENY))?;
    BENCH_GUESTS.into_iter().try_for_each(|guest| run(cargo_for_bench_guest("clippy", guest)?.args(DENY)))?;
    run(python::module("ruff")?.args(["check", "--no-cache", "tests"]))?;
    run(python::module("ruff")?.args(["format", "--no-cache", "--check", "tests"]))?;
    run(node::program("biome")?.args(["ci", "--error-on-warnings"]))
}

fn bench_calls() -> Result<()> {
    BENCH_GUESTS.into_iter().try_for_each(|guest| run(&mut cargo_for_bench_guest("build", guest)?))?;
    run(cargo("run --release --manifest-path bench/Cargo.toml --").arg(target_dir()))
}

fn bench_guard() -> Result<()> {
    run(&mut cargo_for_bench_guest("build", BARE_GUEST)?)?;
    run(cargo("run --release --manifest-path bench/Cargo.toml --package guard-bench --").arg(target_dir()))
}

fn bench_server() -> Result<()> {
    run(&mut cargo("build --release --workspace --bin toolcell"))?;
    let toolcell = target_dir().join(format!("release/toolcell{}", std::env::consts::EXE_SUFFIX));
    let built = [toolcell, build_fixtures()?];
    run(cargo("run --release --manifest-path bench/Cargo.toml --package server-bench --").args(built))
}

fn cargo_for_bench_guest(command: &str, (guest, target): (&str, &str)) -> Result<Command> {
    ensure_target(target)?;
    Ok(cargo(&format!(
        "{command} --manifest-path bench/Cargo.toml --package {guest}-guest --profile plugin --target {target}"
    )))
}
