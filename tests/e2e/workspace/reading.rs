//! `read`, and the paths that no tool takes.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use super::{Work, add_file, bash, listed, read, replace_line, search, with};

fn lines(path: &str, start: u64, end: impl Into<Value>) -> Value {
    with(read(path), json!({"start_line": start, "end_line": end.into()}))
}

fn gist(output: Value) -> Value {
    json!([output["content"], output["start_line"], output["end_line"], output["total_lines"]])
}

#[tokio::test]
async fn a_range_counts_from_one_and_includes_its_end() {
    let work = Work::new().await;
    work.put("f", "a\nb\nc").put("windows", "\u{feff}a\r\nb\r\nc").put("empty", "").shell("ln -s f link");
    for path in ["f", "windows", "link"] {
        assert_eq!(gist(work.passes(read(path)).await), json!(["a\nb\nc", 1, 3, 3]));
        assert_eq!(gist(work.passes(lines(path, 2, 2)).await), json!(["b\n", 2, 2, 3]));
        assert_eq!(gist(work.passes(lines(path, 3, u64::MAX)).await), json!(["c", 3, 3, 3]));
        work.fails(lines(path, 4, ()), "has 3 lines, so start_line 4 is past its end").await;
    }
    assert_eq!(gist(work.passes(read("empty")).await), json!(["", 1, 0, 0]));
    work.fails(lines("f", 3, 2), "end_line 2 comes before start_line 3").await;
    work.fails(read("g"), "'g' does not exist").await;
    work.fails(read("."), "is a folder").await;
    work.fails(read("a\0b"), "no valid path").await;
}

#[tokio::test]
async fn any_range_is_that_of_the_whole_text() {
    let (work, mut random) = (Work::new().await, fastrand::Rng::with_seed(5));
    let all = Vec::from_iter((0..3000).map(|n| format!("{n}{}\n", "é".repeat(random.usize(..60)))));
    work.put("f", all.concat());
    for _ in 0..30 {
        let start = random.usize(1..=3000);
        let end = random.usize(start..=3000);
        let expected = json!([all[start - 1..end].concat(), start, end, 3000]);
        assert_eq!(gist(work.passes(lines("f", start as u64, end)).await), expected);
    }
    work.put("many", "\n".repeat(30_000));
    let output = work.passes(read("many")).await;
    assert_eq!(
        json!([output["end_line"], output["total_lines"], output["truncated"], output["next_start_line"]]),
        json!([20_000, 30_000, true, 20_001])
    );
}

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let work = Work::new().await;
    work.put("../secret.rs", "fn secret() {}\n").put("in/a", "");
    work.shell(r#"ln -s ../secret.rs file.rs; ln -s .. up; ln -s "$PWD/../secret.rs" absolute.rs; ln -s ../new dangling"#);
    let (before, absolute) = (work.tree(), work.dir.parent().unwrap().join("secret.rs"));
    for (path, words) in [
        ("../secret.rs", "outside the workspace"),
        ("in/../../secret.rs", "outside the workspace"),
        (absolute.to_str().unwrap(), "is absolute"),
        ("file.rs", "symbolic link"),
        ("up/secret.rs", "symbolic link"),
        ("absolute.rs", "symbolic link"),
    ] {
        let within = json!({"path": path});
        work.fails(read(path), words).await;
        work.fails(with(search("secret"), within.clone()), words).await;
        work.fails(with(json!({"op": "ast-search", "query": "secret"}), within), words).await;
        work.fails(replace_line(path, "fn secret() {}", "mine"), words).await;
    }
    work.fails(add_file("dangling"), "symbolic link").await;
    work.fails(add_file("up/new"), "symbolic link").await;
    assert_eq!(work.passes(search("secret")).await["matches"], json!([]));
    assert_eq!(work.tree(), before);
}

#[tokio::test]
async fn what_is_no_text_is_refused_by_name() {
    let work = Work::new().await;
    work.put("binary", b"a\n\0\x01").put("latin", b"a\ncaf\xe9\n").shell("mkfifo fifo .gitignore");
    let before = work.tree();
    for (path, words) in [("binary", "is binary"), ("latin", "not UTF-8"), ("fifo", "FIFO")] {
        work.fails(read(path), words).await;
        work.fails(replace_line(path, "a", "b"), words).await;
    }
    work.fails(with(search("a"), json!({"path": "binary"})), "it is binary").await;
    work.fails(with(search("a"), json!({"path": "fifo"})), "FIFO").await;
    assert_eq!(listed(&work.passes(search("caf")).await, &["path", "text"]), ["latin:caf\u{fffd}"]);
    assert_eq!(work.tree(), before);
}

#[tokio::test]
async fn a_huge_file_or_line_is_refused_or_read_in_part() {
    let work = Work::new().await;
    let mut huge = File::create(work.dir.join("huge.rs")).unwrap();
    huge.write_all("fn a() {}\n".repeat(10_000).as_bytes()).and_then(|()| huge.set_len(2 << 30)).unwrap();
    work.fails(read("huge.rs"), "too large to read whole: 2 GiB is over 64 MiB").await;
    work.fails(replace_line("huge.rs", "a", "b"), "too large").await;
    work.fails(json!({"op": "ast-search", "query": "a"}), "too large to parse").await;

    work.put("line", format!("first\n{}\nlast\n", "x".repeat(50_000_000)));
    work.fails(lines("line", 2, 2), "line 2 is over 16 MiB").await;
    work.fails(with(search("y"), json!({"path": "line"})), "a line that is too long").await;
    work.fails(replace_line("line", "first", "b"), "too large").await;
    assert_eq!(gist(work.passes(lines("line", 3, 3)).await), json!(["last\n", 3, 3, 3]));
}

#[tokio::test]
async fn closed_globs_hold_for_every_tool() {
    let work = Work::under(|policy| {
        policy.hidden = vec![".env".into(), "keys/".into()];
        policy.read_only.push("*.lock".into());
    })
    .await;
    work.put("app/.env", "secret\n").put("keys/a.py", "secret = 1\n").put("app/Cargo.LOCK", "1\n");
    work.shell("ln -s app/.env link; ln -s keys folder");
    let before = work.tree();
    for path in ["app/.env", "app/.ENV", "app/../app/.env", "link", "keys/a.py", "folder/a.py"] {
        work.fails(read(path), "hidden by the workspace's policy").await;
        work.fails(with(search("secret"), json!({"path": path})), "hidden").await;
        let refused = work.fails(bash(&format!("cat {path}")), "exited with 1").await;
        assert_eq!(refused["stdout"], "");
    }
    assert_eq!(work.passes(search("secret")).await["matches"], json!([]));
    assert_eq!(work.passes(json!({"op": "ast-search", "query": "secret"})).await["matches"], json!([]));
    work.fails(replace_line("app/.env", "a", "b"), "hidden").await;
    work.fails(replace_line("app/Cargo.LOCK", "1", "2"), "read-only by the workspace's policy").await;
    for command in ["echo 2 > app/Cargo.LOCK", "mv app moved", "mv keys open", "ln app/.env copy"] {
        work.fails(bash(command), "exited with 1").await;
    }
    assert_eq!(work.tree(), before);
}

#[tokio::test]
async fn utf_16_is_read_searched_and_patched_and_keeps_its_encoding() {
    let work = Work::new().await;
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let encoded = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(unit));
        work.put("f.py", encoded("\u{feff}def één():\r\n    pass\r\n"));
        assert_eq!(gist(work.passes(read("f.py")).await), json!(["def één():\n    pass\n", 1, 2, 2]));
        assert_eq!(listed(&work.passes(search("één")).await, &["text"]), ["def één():"]);
        assert_eq!(listed(&work.passes(json!({"op": "ast-search", "query": "één"})).await, &["line"]), ["1"]);
        work.passes(replace_line("f.py", "    pass", "    return '🦀'")).await;
        let expected = encoded("\u{feff}def één():\r\n    return '🦀'\r\n");
        assert_eq!(std::fs::read(work.dir.join("f.py")).unwrap(), expected);
    }
}

#[tokio::test]
async fn a_name_is_found_as_it_is_typed() {
    let work = Work::under(|policy| policy.hidden = vec!["se\u{301}cret".into()]).await;
    let (stored, typed) = ("cafe\u{301}/9.41\u{202f}AM.txt", "café/9.41 AM.txt");
    work.put(stored, "old\n").put("se\u{301}cret", "");
    work.passes(replace_line(typed, "old", "new")).await;
    assert_eq!(work.passes(read(typed)).await["content"], "new\n");
    let within = json!({"path": "café", "glob": "* AM.txt"});
    assert_eq!(listed(&work.passes(with(search("new"), within)).await, &["path"]), [stored]);
    work.fails(read("sécret"), "hidden").await;
}

#[tokio::test]
async fn a_glob_closes_every_spelling_of_a_name() {
    let work = Work::under(|policy| policy.hidden = vec!["clé".into(), "Ada's keys/".into()]).await;
    work.put("cle\u{301}", "secret\n").put("Ada\u{2019}s keys/a", "secret\n");
    for path in ["clé", "cle\u{301}", "Ada's keys/a", "Ada\u{2019}s keys/a"] {
        work.fails(read(path), "hidden by the workspace's policy").await;
    }
    assert_eq!(work.passes(search("secret")).await["matches"], json!([]));
}
