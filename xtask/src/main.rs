//! Build chores, run as `cargo xtask`.

mod bench;
mod demo;
mod fuzz;
mod interop;
mod node;
mod postgres;
mod python;

use std::process::ExitCode;

use anyhow::Result;
use xtask::{build_plugins, cargo, cargo_for_plugins, run, target_dir};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo             Build everything, run some calls, and print the settings for an MCP client
  plugins          Build the plugins into target/plugins/
  test             Run the tests
  test --interop   Test against the official MCP and OpenAI clients, the conformance suite and PostgreSQL
  lint             Run rustfmt, clippy, ruff and Biome
  bench            Run all of the following
  bench calls      Measure calls beside Extism and bare wasmtime
  bench guard      Measure the stream guard beside native parsers
  bench server     Measure a running server
  bench workspace  Measure code_exec beside ripgrep and single MCP calls
  fuzz [guard|patch] [SECONDS]
                   Fuzz the stream guard and the patch parser, each for a minute by default";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match arguments.join(" ").as_str() {
        "demo" => demo::run(),
        "plugins" => build_plugins().map(|folder| println!("The plugins are in {}", folder.display())),
        "test" => test(),
        "test --interop" => interop::test(),
        "lint" => lint(),
        "bench" => bench::all(),
        "bench calls" => bench::calls(),
        "bench guard" => bench::guard(),
        "bench server" => bench::server(),
        "bench workspace" => bench::workspace(),
        _ if arguments.first().is_some_and(|first| first == "fuzz") => fuzz::run(&arguments[1..]),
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
    let benches =
        "--package toolcell-bench --package guard-bench --package server-bench --package workspace-bench";
    run(cargo(&format!("clippy --locked --manifest-path bench/Cargo.toml {benches}")).args(DENY))?;
    bench::GUESTS
        .into_iter()
        .try_for_each(|guest| run(bench::cargo_for_guest("clippy", guest)?.args(DENY)))?;
    run(python::module("ruff")?.args(["check", "--no-cache", "tests"]))?;
    run(python::module("ruff")?.args(["format", "--no-cache", "--check", "tests"]))?;
    run(node::program("biome")?.args(["ci", "--error-on-warnings"]))
}
