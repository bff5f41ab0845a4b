//! The formatters, linters and type checkers.

use anyhow::Result;
use xtask::{cargo, cargo_for_guests, cargo_in_plugins, root, run, target_dir};

use crate::{bench, node, python};

const DENY: [&str; 3] = ["--", "-D", "warnings"];

/// Also runs clippy on the fuzzers and on the benchmarks that link a peer, whose dependencies take minutes to check.
pub fn check_all() -> Result<()> {
    check()?;
    run(cargo("clippy --locked --manifest-path fuzz/Cargo.toml").args(DENY))?;
    // This also checks the library without its `http` feature.
    run(cargo("clippy --locked --manifest-path bench/peers/Cargo.toml -p extism-bench -p guard-bench")
        .args(DENY))?;
    bench::GUESTS.into_iter().try_for_each(|guest| run(bench::cargo_for_guest("clippy", guest)?.args(DENY)))
}

pub fn check() -> Result<()> {
    for workspace in [".", "plugins", "bench/peers", "fuzz"] {
        run(&mut cargo(&format!("fmt --all --check --manifest-path {workspace}/Cargo.toml")))?;
    }
    run(cargo("clippy --locked --workspace --all-targets").args(DENY))?;
    run(cargo_in_plugins("clippy --locked --workspace --all-targets").args(DENY))?;
    run(cargo_for_guests("clippy --locked --lib --examples")?.args(DENY))?;
    for check in [["check", "--quiet"], ["format", "--check"]] {
        run(python::module("ruff")?.args(check).args([
            "--no-cache",
            "bench",
            "tests",
            "guest-sdk/python",
            "host/cli/templates/python",
            "host/python",
        ]))?;
    }
    // Each project's source is the module `plugin`, so they are checked in turn.
    for project in ["host/cli/templates/python", "guest-sdk/python/examples/table"] {
        let mut mypy = python::module("mypy")?;
        mypy.args(["--strict", "--python-version=3.10", "--cache-dir"]).arg(target_dir().join("tmp/mypy"));
        run(mypy.arg("guest-sdk/python/toolcell").arg(format!("{project}/plugin.py")))?;
    }
    let mut mypy = python::module("mypy")?;
    run(mypy
        .args([
            "--strict",
            "bench/peers/echo",
            "bench/peers/openapi",
            "host/python",
            "tests/interop/providers",
            "tests/released",
            "--cache-dir",
        ])
        .arg(target_dir().join("tmp/mypy")))?;
    for project in ["guest-sdk/js", "host/node"] {
        run(node::tsc(&root().join(project))?.arg("--noEmit"))?;
    }
    run(node::program("biome")?.args(["ci", "--error-on-warnings", "../.."]))
}
