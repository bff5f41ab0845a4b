//! `list`, and the glob that it shares with the searches.

use serde_json::{Value, json};

use super::{Work, listed, search, with};

fn list(fields: Value) -> Value {
    with(json!({"op": "repo-list"}), fields)
}

fn paths(output: &Value) -> Vec<String> {
    let entries = output["entries"].as_array().unwrap();
    entries.iter().map(|entry| entry["path"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn it_lists_what_git_and_the_policy_show() {
    let work = Work::under(|policy| (policy.write, policy.hidden) = (false, vec![".env".into()])).await;
    work.put(".gitignore", "built\n").put("built/a", "").put(".git/config", "").put("src/.env", "");
    work.put("src/deep/a.rs", "12345").shell("mkdir empty; ln -s .. up");
    let entries = json!([
        {"path": ".gitignore", "type": "file", "size": 6},
        {"path": "empty", "type": "folder"},
        {"path": "src", "type": "folder"},
        {"path": "src/deep", "type": "folder"},
        {"path": "src/deep/a.rs", "type": "file", "size": 5},
        {"path": "up", "type": "link"},
    ]);
    assert_eq!(work.passes(list(json!({}))).await, json!({"entries": entries, "truncated": false}));
    for (fields, expected) in [
        (json!({"depth": 1}), &[".gitignore", "empty", "src", "up"][..]),
        (json!({"path": "src", "depth": 1}), &["src/deep"]),
        (json!({"path": "built"}), &["built/a"]),
        (json!({"path": "src/deep/a.rs"}), &["src/deep/a.rs"]),
    ] {
        assert_eq!(paths(&work.passes(list(fields)).await), expected);
    }
    for (path, words) in [("up", "outside"), ("..", "outside"), ("src/.env", "hidden"), ("no", "not exist")] {
        work.fails(list(json!({"path": path})), words).await;
    }
}

#[tokio::test]
async fn the_parts_of_a_long_listing_join_to_the_whole() {
    let work = Work::new().await;
    let all = Vec::from_iter((0..120).map(|n| format!("f{n:03}")));
    all.iter().for_each(|path| _ = work.put(path, ""));
    for (max_results, max_output_bytes) in [(50, 1 << 19), (50, 1024), (1000, 1024)] {
        let (mut joined, mut start) = (Vec::new(), json!(0));
        while !start.is_null() {
            let op = list(json!({"start": start, "max_results": max_results}));
            let result = work.run(json!({"ops": [op], "max_output_bytes": max_output_bytes})).await;
            let output = &result["results"][0]["output"];
            start = output["next_start"].clone();
            assert!(output["truncated"] == !start.is_null() && output.to_string().len() <= max_output_bytes);
            joined.extend(paths(output));
        }
        assert_eq!(joined, all);
    }
}

#[tokio::test]
async fn a_glob_narrows_a_listing_and_both_searches() {
    let work = Work::new().await;
    let all = ["a.py", "b.md", "src/c.py", "src/util/d.py", "tests/e.py"];
    all.iter().for_each(|path| _ = work.put(path, "def needle(): pass\n"));
    work.put(".ignore", "ignored.py").put("ignored.py", "def needle(): pass\n");
    for (glob, path, expected) in [
        ("*.md", "", &["b.md"][..]),
        ("./*.{md,py}", "", &["a.py", "b.md"]),
        ("src/**/*.py", "", &["src/c.py", "src/util/d.py"]),
        ("src/*.py", "src", &["src/c.py"]),
        ("util/*.py", "src", &["src/util/d.py"]),
        ("!util", "src", &["src/c.py"]),
        ("#*", "", &[]),
    ] {
        let within = json!({"glob": glob, "path": path});
        assert_eq!(paths(&work.passes(list(within.clone())).await), expected, "{glob}");
        assert_eq!(listed(&work.passes(with(search("needle"), within)).await, &["path"]), expected, "{glob}");
    }
    let definitions = work.passes(json!({"op": "ast-search", "query": "needle", "glob": "!src"})).await;
    assert_eq!(listed(&definitions, &["path"]), ["a.py", "tests/e.py"]);
    work.fails(list(json!({"glob": "*.{py"})), "the glob '*.{py' is not valid").await;
}
