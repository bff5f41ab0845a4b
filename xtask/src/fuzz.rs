//! Runs libFuzzer on the stream guard and the patch parser. Neither has `unsafe` for a sanitizer to watch, so stable
//! Rust does.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;
use xtask::{cargo, root, target_dir};

const COVERAGE: &str = "--cfg fuzzing -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=4 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters -C llvm-args=-sanitizer-coverage-pc-table \
    -C llvm-args=-sanitizer-coverage-trace-compares";

/// A target's name, and how a case in the file of that name in `tests/data` becomes an input.
type Target = (&'static str, fn(&Value) -> String);

const TARGETS: [Target; 2] = [
    ("guard", |case| format!("{} {}\n{}", text(&case["format"]), case["tools"], text(&case["text"]))),
    ("patch", |case| {
        let files = case["files"].as_object().into_iter().flatten();
        let mut patched = files.filter(|(path, _)| text(&case["patch"]).contains(*path));
        format!("{}\0{}", text(&case["patch"]), patched.next().map_or("", |(_, file)| text(file)))
    }),
];

/// The arguments are a target's name and the seconds, and both may be left out.
pub fn run(arguments: &[String]) -> Result<()> {
    let named = TARGETS.iter().find(|(name, _)| arguments.first().is_some_and(|first| first == name));
    let seconds: u32 = match &arguments[usize::from(named.is_some())..] {
        [] => 60,
        rest => rest
            .join(" ")
            .parse()
            .context("give a target or whole seconds, as in `cargo xtask fuzz patch 600`")?,
    };
    named.map_or(&TARGETS[..], std::slice::from_ref).iter().try_for_each(|target| fuzz(*target, seconds))
}

fn fuzz((name, input): Target, seconds: u32) -> Result<()> {
    let home = target_dir().join("fuzz");
    let corpus = home.join("corpus").join(name);
    fs::create_dir_all(&corpus)?;
    for line in fs::read_to_string(root().join(format!("tests/data/{name}.jsonl")))?.lines() {
        let case: Value = serde_json::from_str(line)?;
        fs::write(corpus.join(text(&case["id"])), input(&case))?;
    }
    // With a target named, build scripts are left without the instrumentation.
    xtask::run(
        cargo(&format!("run --release --manifest-path fuzz/Cargo.toml --bin {name} --target host-tuple"))
            .args(["--", "-max_len=4096", "-timeout=10", &format!("-max_total_time={seconds}")])
            .arg(format!("-artifact_prefix={}/", home.display()))
            .arg(corpus)
            .env("CARGO_TARGET_DIR", &home)
            .env("RUSTFLAGS", COVERAGE),
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
