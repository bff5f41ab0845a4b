//! Properties of `apply_patch`, on what git makes of generated trees.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fastrand::Rng;
use serde_json::json;

use super::{Work, patch, put, shell, tree};

const SEEDS: u64 = 100;
/// There are so few names that files and folders often trade places.
const NAMES: [&str; 7] = ["a", "b", "c d", "é🦀", "q\"\t\\", "-x", "dev"];
/// There are so few lines that they repeat, and many look like parts of a diff.
const LINES: [&str; 16] = [
    "",
    "",
    " ",
    "same",
    "same",
    "same ",
    "\tx",
    "-- a/x",
    "++ b/x",
    "@@ -1 +1 @@",
    "diff --git a/x b/x",
    "```",
    "\\ No newline at end of file",
    "*** End Patch",
    "a\x0cb\u{2028}c\rd",
    "é",
];

#[derive(Clone)]
struct File {
    lines: Vec<String>,
    /// The file's line ending. It never changes, since no patch converts a file.
    ending: &'static str,
    is_open: bool,
    is_executable: bool,
}

type Files = BTreeMap<String, File>;

fn line(random: &mut Rng) -> String {
    random
        .choice(LINES)
        .filter(|_| random.u8(..4) > 0)
        .map_or_else(|| random.u16(..).to_string(), str::to_owned)
}

fn insert(random: &mut Rng, files: &mut Files, file: File) {
    let path = Vec::from_iter((0..random.u8(1..4)).map(|_| random.choice(NAMES).unwrap())).join("/");
    let clashes = |other: &String| Path::new(other).starts_with(&path) || Path::new(&path).starts_with(other);
    if !files.keys().any(clashes) {
        files.insert(path, file);
    }
}

fn add_some(random: &mut Rng, files: &mut Files) {
    for _ in 0..random.u8(1..6) {
        let count = random.choice([0, 1, 2, 10, 40]).unwrap();
        let lines = Vec::from_iter((0..count).map(|_| line(random)));
        let file =
            File { lines, ending: "\n", is_open: random.u8(..4) == 0, is_executable: random.u8(..4) == 0 };
        insert(random, files, file);
    }
}

fn changed(random: &mut Rng, old: &Files) -> Files {
    let (mut new, mut moved) = (Files::new(), Vec::new());
    for (path, mut file) in old.clone() {
        for _ in 0..random.u8(..5) {
            let start = random.usize(..=file.lines.len());
            let end = file.lines.len().min(start + random.usize(..3));
            file.lines.splice(start..end, (0..random.u8(..3)).map(|_| line(random)));
        }
        file.is_open ^= random.u8(..5) == 0;
        file.is_executable ^= random.u8(..5) == 0;
        match random.u8(..5) {
            0 => {}
            1 if file.ending == "\n" => moved.push(file),
            _ => _ = new.insert(path, file),
        }
    }
    moved.into_iter().for_each(|file| insert(random, &mut new, file));
    add_some(random, &mut new);
    new
}

fn write(folder: &Path, files: &Files) {
    shell(folder, "find . -mindepth 1 -delete");
    for (path, file) in files {
        let mut text = file.lines.join(file.ending);
        text.extend((!file.is_open && !file.lines.is_empty()).then_some(file.ending));
        put(&folder.join(path), text);
        let mode = fs::metadata(folder.join(path)).unwrap().permissions().mode();
        let executable = if file.is_executable { (mode & 0o444) >> 2 } else { 0 };
        fs::set_permissions(folder.join(path), Permissions::from_mode(mode | executable)).unwrap();
    }
}

/// Puts a tree into the workspace and a changed one into `goal`, and returns git's diff between them.
fn generate(random: &mut Rng, work: &Work, goal: &Path) -> String {
    let mut old = Files::new();
    add_some(random, &mut old);
    // This file is unlike the others, so that git takes no other file for it.
    let lines = Vec::from_iter((0..20).map(|n| format!("windows {}", n % 7)));
    old.insert("w".into(), File { lines, ending: "\r\n", is_open: false, is_executable: false });
    write(&work.dir, &old);
    write(goal, &changed(random, &old));
    let renames = random.choice(["--no-renames", "--find-renames"]).unwrap();
    let (context, quotes, first) = (random.choice([0, 1, 3, 3]).unwrap(), random.bool(), work.dir.display());
    let script = format!(
        r#"export GIT_DIR=../git; [ -d $GIT_DIR ] || git init -q --bare
        snapshot() {{ git read-tree --empty; git --work-tree="$1" add -A; git write-tree; }}
        git -c core.quotepath={quotes} diff {renames} -U{context} $(snapshot {first}) $(snapshot .)"#
    );
    shell(goal, &script)
}

#[tokio::test]
async fn gits_diff_turns_the_first_tree_into_the_second() {
    let work = Work::new().await;
    let goal = work.folder.aside("goal");
    fs::create_dir(&goal).unwrap();
    for seed in 0..SEEDS {
        let diff = generate(&mut Rng::with_seed(seed), &work, &goal);
        let result = work.run(json!({"ops": [patch(&diff)]})).await;
        assert!(tree(&work.dir) == tree(&goal), "seed {seed}: {}\n{diff}", result["results"]);
    }
}

#[tokio::test]
async fn a_refused_or_undone_patch_leaves_the_tree_as_it_was() {
    let work = Work::new().await;
    let (goal, mut refused) = (work.folder.aside("goal"), 0);
    fs::create_dir(&goal).unwrap();
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let diff = generate(&mut random, &work, &goal);
        let (before, mut lines) = (work.tree(), Vec::from_iter(diff.split_inclusive('\n')));
        for _ in 0..random.u8(1..4) {
            let (at, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
            lines[at] = random.choice(["", "oops\n", "-stale\n", lines[other]]).unwrap();
        }
        work.run(json!({"ops": [patch(&diff), patch("")], "atomic": true})).await;
        assert!(work.tree() == before, "seed {seed}:\n{diff}");
        if work.run(json!({"ops": [patch(&lines.concat())]})).await["status"] == "failed" {
            assert!(work.tree() == before, "seed {seed}:\n{}", lines.concat());
            refused += 1;
        }
    }
    assert!(refused > SEEDS / 2);
}
