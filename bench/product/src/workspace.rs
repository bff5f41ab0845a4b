//! Measures `code_exec` over MCP, beside ripgrep and single calls. `docs/performance.md` has the method.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use bench_kit::mcp::Client;
use bench_kit::measure::{Samples, interleaved};
use serde_json::{Value, json};

const ROUNDS: usize = 21;
const PATTERNS: [&str; 3] = ["from_utf8_unchecked", r"fn \w+_unchecked_mut\(", "(?i)deadlock|livelock"];
const READS: usize = 100;

type Start<'a> = &'a dyn Fn(&Path) -> Result<Client>;

/// Runs a plan, and returns the output of each op.
fn plan(client: &mut Client, ops: &[Value]) -> Result<Vec<Value>> {
    let mut result = client.call("code_exec", &json!({"ops": ops, "max_output_bytes": 1 << 19}))?;
    ensure!(result["status"] == "passed", "a plan failed: {result}");
    Ok((0..ops.len()).map(|index| result["results"][index]["output"].take()).collect())
}

pub fn run(arguments: &[String]) -> Result<()> {
    let paths: Vec<PathBuf> = arguments.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    let [toolcell, ripgrep, tree] = &paths[..] else { bail!("run this with `cargo xtask bench workspace`") };
    let home = tempfile::tempdir()?;
    let start = |workspace: &Path| {
        Client::start(toolcell, home.path(), &["--workspace-tools", "--workspace"], workspace)
    };
    reads(&start)?;
    searches(&start, ripgrep, tree)?;
    memory(&start)
}

fn searches(start: Start, ripgrep: &Path, tree: &Path) -> Result<()> {
    // These flags make ripgrep see the same files, though the tree lies in an ignored folder.
    let rg = |arguments: [&str; 2]| {
        let mut command = Command::new(ripgrep);
        command.args([
            "--no-config",
            "--hidden",
            "--no-require-git",
            "--no-ignore-parent",
            "--no-ignore-global",
        ]);
        let output = command.args(arguments).current_dir(tree).stdin(Stdio::null()).output()?;
        Ok::<_, anyhow::Error>(String::from_utf8_lossy(&output.stdout).lines().count())
    };
    let (mut client, files) = (start(tree)?, rg(["--files", "--"])?);
    ensure!(files >= 10_000, "the tree has only {files} files");
    println!("A search of {files} files (target: 1.3x of rg)");
    for pattern in PATTERNS {
        let (op, count) =
            ([json!({"op": "repo-search", "pattern": pattern, "max_results": 10_000})], rg(["-n", pattern])?);
        let check = |found| if found == count { Ok(()) } else { bail!("{found} matches, and not {count}") };
        let mut own = || check(plan(&mut client, &op)?[0]["matches"].as_array().map_or(0, Vec::len));
        let [own, peer] = interleaved(
            ROUNDS,
            [&mut |times| (0..times).try_for_each(|_| own()), &mut |times| {
                (0..times).try_for_each(|_| check(rg(["-n", pattern])?))
            }],
        )?;
        println!(
            "  {pattern:24} {count:4} matches  {}, rg {}: {}",
            millis(&own),
            millis(&peer),
            ratio(&own, &peer)
        );
    }
    Ok(())
}

fn reads(start: Start) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("src"))?;
    let path = |n| format!("src/file{n}.rs");
    let texts = Vec::from_iter((0..READS).map(|n| format!("    let total = add(total, {n});\n").repeat(10)));
    texts.iter().enumerate().try_for_each(|(n, text)| fs::write(folder.path().join(path(n)), text))?;
    let ops = Vec::from_iter((0..READS).map(|n| json!({"op": "repo-read", "path": path(n)})));

    let client = RefCell::new(start(folder.path())?);
    let repeat = |times, read_all: &dyn Fn(&mut Client) -> Result<Vec<Value>>| {
        (0..times).try_for_each(|_| {
            let outputs = read_all(&mut client.borrow_mut())?;
            ensure!(outputs.iter().map(|it| &it["content"]).eq(&texts), "a wrong answer");
            Ok(())
        })
    };
    let [plan, direct, single] = interleaved(
        ROUNDS,
        [
            &mut |times| repeat(times, &|client| plan(client, &ops)),
            &mut |times| {
                repeat(times, &|it| {
                    (0..READS).map(|n| it.call("workspace__read", &json!({"path": path(n)}))).collect()
                })
            },
            &mut |times| repeat(times, &|it| ops.chunks(1).map(|op| Ok(plan(it, op)?.remove(0))).collect()),
        ],
    )?;
    println!("{READS} small reads (target: a plan 3x faster)\n  One plan                  {}", millis(&plan));
    println!("  Calls of workspace__read  {}: {}", millis(&direct), ratio(&direct, &plan));
    println!("  Plans of one read         {}: {}", millis(&single), ratio(&single, &plan));
    Ok(())
}

fn memory(start: Start) -> Result<()> {
    const LINES_IN_A_MEBIBYTE: usize = 1 << 14;
    let (folder, line) = (tempfile::tempdir()?, format!("{}\n", "x".repeat(63)));
    let (mut file, mut written, mut least) = (File::create(folder.path().join("log"))?, 0, None);
    println!("The server's peak memory after reading 100 lines from the middle (target: flat)");
    for mebibytes in [1, 64, 2048] {
        (written..mebibytes).try_for_each(|_| file.write_all(line.repeat(LINES_IN_A_MEBIBYTE).as_bytes()))?;
        written = mebibytes;
        let (mut client, first) = (start(folder.path())?, mebibytes * LINES_IN_A_MEBIBYTE / 2);
        let op = json!({"op": "repo-read", "path": "log", "start_line": first, "end_line": first + 99});
        ensure!(plan(&mut client, &[op])?[0]["content"] == line.repeat(100), "a wrong answer");
        let peak = client.peak_mebibytes()?;
        println!("  Of {mebibytes:4} MiB  {peak:.1} MiB: {:.2}x", peak / *least.get_or_insert(peak));
    }
    Ok(())
}

fn millis(samples: &Samples) -> String {
    format!("{:.1} ms", samples.median() / 1e3)
}

/// Formats the ratio of two sides, with the range of the middle 80% of the rounds.
fn ratio(own: &Samples, other: &Samples) -> String {
    let ratios = own.divided_by(other);
    let (low, high) = ratios.middle_80_percent();
    format!("{:.2}x ({low:.2} to {high:.2})", ratios.median())
}
