//! Build chores, run as `cargo xtask`.

mod demo;
mod python;

use std::process::ExitCode;

use anyhow::Result;
use xtask::{
    WASM, build_cli, build_fixtures, build_plugins, cargo, cargo_for_plugins, ensure_target, run, target_dir,
};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo            Build everything, run some calls, and print the settings for an MCP client
  plugins         Build the plugins into target/plugins/
  test            Run the tests
  test --interop  Install the official Python MCP client, and run the tests that use it
  lint            Run rustfmt, clippy and ruff
  bench           Measure calls beside Extism and bare wasmtime";

/// Extism's guests are core modules.
const EXTISM_WASM: &str = "wasm32-unknown-unknown";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match arguments.join(" ").as_str() {
        "demo" => demo::run(),
        "plugins" => build_plugins().map(|folder| println!("The plugins are in {}", folder.display())),
        "test" => test(),
        "test --interop" => interop(),
        "lint" => lint(),
        "bench" => bench(),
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

fn interop() -> Result<()> {
    let (plugins, fixtures, toolcell) = (build_plugins()?, build_fixtures()?, build_cli()?);
    run(python::module("unittest")?
        .args(["discover", "--verbose", "--start-directory", "tests/interop"])
        .env("TOOLCELL", toolcell)
        .env("BUILT_PLUGINS", plugins)
        .env("BUILT_FIXTURES", fixtures))
}

fn lint() -> Result<()> {
    const DENY: [&str; 3] = ["--", "-D", "warnings"];
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("fmt --all --check --manifest-path bench/Cargo.toml"))?;
    run(cargo("clippy --locked --workspace --all-targets").args(DENY))?;
    run(cargo_for_plugins("clippy --lib --examples")?.args(DENY))?;
    run(cargo("clippy --locked --manifest-path bench/Cargo.toml").args(DENY))?;
    for_each_bench_guest(|arguments| run(cargo(&format!("clippy {arguments}")).args(DENY)))?;
    run(python::module("ruff")?.args(["check", "--no-cache", "tests"]))?;
    run(python::module("ruff")?.args(["format", "--no-cache", "--check", "tests"]))
}

fn bench() -> Result<()> {
    for_each_bench_guest(|arguments| run(&mut cargo(&format!("build {arguments}"))))?;
    run(cargo("run --release --manifest-path bench/Cargo.toml --").arg(target_dir()))
}

fn for_each_bench_guest(chore: impl Fn(&str) -> Result<()>) -> Result<()> {
    [("raw", WASM), ("sdk", WASM), ("bare", WASM), ("extism", EXTISM_WASM)].iter().try_for_each(
        |(guest, target)| {
            ensure_target(target)?;
            chore(&format!(
                "--manifest-path bench/Cargo.toml --package {guest}-guest --profile plugin --target {target}"
            ))
        },
    )
}
