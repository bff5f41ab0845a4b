//! `apply_patch` on real files. `toolcell-patch` tests the formats' finer points on text.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::process::Command;

use serde_json::{Map, Value, json};

use super::{Work, add_file, bash, envelope, feed, patch, replace_line, tree};
use crate::support::assert_has;

#[tokio::test]
async fn every_vector_gives_its_tree() {
    let work = Work::new().await;
    let cases = Vec::from_iter(include_str!("../../data/patch.jsonl").lines());
    assert_eq!(cases.len(), 32);
    for case in cases.into_iter().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        work.shell("find . -mindepth 1 -delete");
        for (path, text) in case["files"].as_object().unwrap() {
            work.put(path, text.as_str().unwrap());
        }
        let result = work.run(json!({"ops": [patch(case["patch"].as_str().unwrap())]})).await;
        let as_text = |(path, (_, bytes))| Some((path, json!(String::from_utf8(bytes?).unwrap())));
        let files = Map::from_iter(tree(&work.dir).into_iter().filter_map(as_text));
        let outcome = json!({"ok": result["results"][0]["ok"], "files": files});
        assert_eq!(outcome, case["expect"], "{}: {}", case["id"], result["results"]);
        assert_eq!(fs::read_dir(work.dir.parent().unwrap()).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn the_result_says_what_became_of_each_file() {
    let work = Work::new().await;
    work.put("a", "0\n1 \n")
        .put("b", "b\n")
        .put("c", "c\n")
        .put("d", "d\n")
        .shell("chmod 751 a; chmod 640 d");
    let diff = "--- a/a\n+++ b/a\n@@ -9,4 +9,4 @@\n-1\n+2\n\
                --- a/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\n\
                --- a/c\n+++ b/c\n@@ -1 +1 @@\n-c\n+c\n\
                diff --git a/d b/e/d\nold mode 100644\nnew mode 100755\nrename from d\nrename to e/d\n";
    let expected = json!([
        {"path": "a", "change": "updated", "hunks": [{"line": 2, "offset": -7, "recounted": true, "loose": true}]},
        {"path": "b", "change": "deleted", "hunks": [{"line": 1}]},
        {"path": "c", "change": "unchanged", "hunks": [{"line": 1}]},
        {"path": "e/d", "change": "renamed", "from": "d"},
    ]);
    assert_eq!(work.passes(patch(diff)).await["files"], expected);
    assert_eq!([tree(&work.dir)["a"].0, tree(&work.dir)["e/d"].0], [0o100751, 0o100750]);
}

#[tokio::test]
async fn a_refusal_names_the_file_the_hunk_and_the_reason() {
    let work = Work::new().await;
    work.put("f", "one\ntwo\nthree\n").put("dir/g", "").put(".git/config", "a\n");
    work.put("kept", "a\n").shell("chmod 444 kept");
    let before = work.tree();
    let stale = envelope("*** Add File: new/a\n+a\n*** Update File: f\n-one\n+1\n@@\n two\n-tree\n+3");
    let output = work.fails(stale, "nothing was changed: hunk 2 of 'f'").await;
    assert_eq!(json!([output["reason"], output["path"], output["hunk"]]), json!(["not_found", "f", 2]));
    assert_has(output["error"].as_str().unwrap(), "3: three");
    for (op, reason) in [
        (add_file("f"), "exists"),
        (add_file("dir"), "exists"),
        (add_file("f/inside"), "exists"),
        (envelope("*** Update File: f\n*** Move to: dir/g"), "exists"),
        (envelope("*** Delete File: dir"), "missing"),
        (envelope("*** Update File: f\n*** Move to: ../f"), "bad_path"),
        (replace_line(".git/config", "a", "b"), "bad_path"),
        (add_file("dir/.GIT/hooks/x"), "bad_path"),
        (add_file("dir/../h"), "bad_path"),
        (add_file("~/h"), "bad_path"),
        (replace_line("kept", "a", "b"), "read_only"),
        (envelope("*** Delete File: kept\n*** Add File: kept\n+b"), "read_only"),
        (envelope("*** Update File: kept\n*** Move to: new\n-a\n+b"), "read_only"),
        (add_file(&"x".repeat(300)), "unreadable"),
        (add_file(&format!("new/{}", "x".repeat(300))), "write_failed"),
    ] {
        assert_eq!(work.fails(op.clone(), "nothing was changed").await["reason"], reason, "{op}");
    }
    assert_eq!(work.tree(), before);
}

#[tokio::test]
async fn a_patch_writes_through_no_hard_link_to_where_it_may_not() {
    let work = Work::under(|policy| policy.read_only.push("*.lock".into())).await;
    for other in ["../outside", "closed.lock", ".git/object"] {
        work.put(other, "1\n").shell(&format!("ln -f {other} inside"));
        work.passes(replace_line("inside", "1", "2")).await;
        assert_eq!([work.text(other), work.text("inside")], ["1\n", "2\n"]);
    }
}

#[tokio::test]
async fn a_patched_file_keeps_its_mode_owner_and_links_also_when_undone() {
    let work = Work::new().await;
    work.put("alone", "1\n")
        .put("linked", "1\n")
        .shell("chmod 600 alone linked; mkdir in; ln linked in/twin");
    for (path, seen_at) in [("alone", "alone"), ("linked", "in/twin")] {
        // Only root can give a file away. For anyone else the owner stays, and is compared all the same.
        let _ = chown(work.dir.join(path), Some(4321), Some(8765));
        let attributes =
            || work.dir.join(path).metadata().map(|it| (it.mode(), it.uid(), it.gid(), it.nlink())).unwrap();
        let before = attributes();
        work.passes(replace_line(path, "1", "2")).await;
        assert_eq!((&*work.text(seen_at), attributes()), ("2\n", before));
        let result =
            work.run(json!({"ops": [replace_line(path, "2", "3"), bash("false")], "atomic": true})).await;
        assert_eq!((&result["ops_executed"], &*work.text(seen_at), attributes()), (&json!(2), "2\n", before));
    }
    let both =
        |new| envelope(&format!("*** Update File: linked\n-2\n+3\n*** Update File: in/twin\n-2\n+{new}"));
    assert_eq!(work.fails(both(4), "it is a hard link to 'in/twin'").await["reason"], "hard_link");
    work.passes(both(3)).await;
    assert_eq!(work.shell("cat linked; ls -A in"), "3\ntwin\n");
}

#[tokio::test]
async fn a_write_that_fails_half_way_changes_nothing() {
    let work = Work::new().await;
    work.put("a", "1\n").put("gone", "").put("z", format!("1\n{}\n", "x".repeat(20 << 20)));
    let (before, unlimited) = (work.tree(), work.exec(&["--allow", "write"]));
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 16384; exec "$0" "$@""#]).arg(unlimited.get_program());
    limited.args(unlimited.get_args()).envs(unlimited.get_envs().filter_map(|(name, it)| Some((name, it?))));
    let sections = "*** Update File: a\n-1\n+2\n*** Add File: b/c/d\n+new\n*** Delete File: gone\n*** Update File: z\n-1\n+2";
    let done = feed(&mut limited, [envelope(sections)]);
    assert_has(&done.stdout, "(write_failed), and nothing was changed: 'z': it could not be written");
    assert!(done.code == 1 && work.tree() == before);
}
