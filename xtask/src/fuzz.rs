//! Runs libFuzzer on the stream guard, built natively. The code has no `unsafe` for a sanitizer to watch, so stable
//! Rust does.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;
use xtask::{cargo, root, target_dir};

const COVERAGE: &str = "--cfg fuzzing -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=4 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters -C llvm-args=-sanitizer-coverage-pc-table \
    -C llvm-args=-sanitizer-coverage-trace-compares";

pub fn run(seconds: &str) -> Result<()> {
    let seconds: u32 =
        seconds.parse().context("give the time in whole seconds, as in `cargo xtask fuzz 600`")?;
    let home = target_dir().join("fuzz");
    let corpus = home.join("corpus");
    fs::create_dir_all(&corpus)?;
    for line in fs::read_to_string(root().join("tests/data/guard.jsonl"))?.lines() {
        let case: Value = serde_json::from_str(line)?;
        let text = |key: &str| case[key].as_str().unwrap_or_default();
        fs::write(
            corpus.join(text("id")),
            format!("{} {}\n{}", text("format"), case["tools"], text("text")),
        )?;
    }
    // With a target named, build scripts are left without the instrumentation.
    xtask::run(
        cargo(
            "run --release --manifest-path fuzz/Cargo.toml --target host-tuple -- -max_len=4096 -timeout=10",
        )
        .arg(format!("-max_total_time={seconds}"))
        .arg(format!("-artifact_prefix={}/", home.display()))
        .arg(corpus)
        .env("CARGO_TARGET_DIR", &home)
        .env("RUSTFLAGS", COVERAGE),
    )
}
