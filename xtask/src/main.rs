//! Build tasks, run as `cargo xtask`.

mod bench;
mod demo;
mod fuzz;
mod install;
mod interop;
mod lint;
mod node;
mod packages;
mod postgres;
mod python;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use xtask::{build_plugins, cargo, cargo_in_plugins, run, target_dir};

use crate::packages::Profile;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo             Build everything, run some calls, and print the settings for an MCP client
  plugins          Build the plugins into target/plugins/
  test             Run the tests
  test --interop   Test against real clients, toolchains, a browser, a registry, nginx and PostgreSQL
  test --install   Test each way to install Toolcell, and cargo-component. It builds wasmtime anew
  lint             Run the formatters, linters and type checkers
  lint --all       Also run clippy on the fuzzers and on the benchmarks that link a peer
  package          Make the crates of a release in target/package/, with the plugins built
  wheel [--debug]  Make toolcell-host for Python in target/package/, or unoptimised in target/debug/package/
  npm [--debug]    The same for Node
  bench            Run all of the following
  bench peers [GROUP...]
                   Measure calls, the bindings, MCP, REST, reloads and streams beside their peers
  bench delivery   Measure status updaters on a log of a million messages
  bench edits [OLDER_TOOLCELL]
                   Measure the time from an edit to its answer, in Python and TypeScript
  bench guard      Measure the stream guard beside native parsers
  bench python     Measure calls to the Python example, and starts with it
  bench server     Measure a running server
  bench sizing     Measure a node and its database, up to a million tenants
  bench workspace  Measure code_exec beside ripgrep and single MCP calls
  soak [MINUTES]   Run `soak noisy`, then keep a server under mixed load, for ten minutes by default. Needs Linux
  soak noisy [ROW...]
                   Have one tenant take all that it can, beside a quiet one
  soak calls COUNT Keep a server under mixed load for so many calls
  soak kills COUNT Kill a server so many times while it writes
  fuzz [guard|patch] [SECONDS]
                   Fuzz the stream guard and the patch parser, each for a minute by default";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // The host's build script must find the compiler too, or it would leave `run_code` out. Each command reports a failure.
    if arguments
        .first()
        .is_some_and(|first| ["bench", "demo", "lint", "npm", "soak", "test", "wheel"].contains(&&**first))
    {
        let _ = xtask::ensure_clang();
    }
    let outcome = match arguments.join(" ").as_str() {
        "demo" => demo::run(),
        "plugins" => build_plugins().map(|folder| println!("The plugins are in {}", folder.display())),
        "test" => test(),
        "test --interop" => interop::test(),
        "test --install" => install::test(),
        "package" => install::package().map(|files| files.into_iter().for_each(print_path)),
        "wheel" => packages::wheel(Profile::Release).map(print_path),
        "wheel --debug" => packages::wheel(Profile::Debug).map(print_path),
        "npm" => packages::npm(Profile::Release).map(print_path),
        "npm --debug" => packages::npm(Profile::Debug).map(print_path),
        "lint" => lint::check(),
        "lint --all" => lint::check_all(),
        "bench" => bench::all(),
        "bench delivery" => bench::delivery(),
        "bench guard" => bench::guard(),
        "bench python" => bench::python(),
        "bench server" => bench::server(),
        "bench sizing" => bench::sizing(),
        "bench workspace" => bench::workspace(),
        _ if arguments.starts_with(&["bench".into(), "peers".into()]) => bench::peers(&arguments[2..]),
        _ if arguments.starts_with(&["bench".into(), "edits".into()]) => bench::edits(&arguments[2..]),
        _ if arguments.first().is_some_and(|first| first == "fuzz") => fuzz::run(&arguments[1..]),
        _ if arguments.first().is_some_and(|first| first == "soak") => bench::soak(&arguments[1..]),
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

fn print_path(path: PathBuf) {
    println!("{}", path.display());
}

fn test() -> Result<()> {
    // The doc tests call these plugins, and would otherwise fill the user's own compile cache.
    build_plugins()?;
    let guests = run(&mut cargo_in_plugins("test --workspace --no-fail-fast"));
    run(cargo("test --workspace --no-fail-fast").env("XDG_CACHE_HOME", target_dir().join("tmp"))).and(guests)
}
