//! `new`, `build` and `inspect`, as far as they need no toolchain. `tests/interop` builds real projects.

use std::fs;

use serde_json::json;
use toolcell::Digest;

use crate::support::{Folder, assert_has, finish, scripted, wasm};

#[test]
fn a_new_project_stands_alone_and_a_missing_toolchain_is_named() {
    let folder = Folder::with(&[]);
    for (language, manifest, advice) in [
        ("rust", "Cargo.toml", "rustup"),
        ("Python", "pyproject.toml", "componentize-py"),
        ("ts", "package.json", "Node.js"),
    ] {
        let project = folder.aside(&format!("{language}/my-tool"));
        assert_eq!(folder.run(&["new", project.to_str().unwrap(), "--lang", language]).code, 0);
        assert_has(&fs::read_to_string(project.join(manifest)).unwrap(), r#""my-tool""#);
        assert!(project.join(".gitignore").is_file() && !project.join("toolcell").is_symlink());

        let built =
            finish(folder.command(&["build"]).current_dir(&project).env("PATH", folder.aside("none")), b"");
        assert_eq!(built.code, 1);
        assert_has(&built.stderr, "is not on the PATH");
        assert_has(&built.stderr, advice);
    }
}

#[test]
fn new_refuses_a_bad_name_and_a_folder_in_use() {
    let folder = Folder::with(&[]);
    folder.write("taken/notes.txt", "mine");
    for (name, code, words) in
        [("taken", 1, "exists already"), ("a\"b", 2, "letters, digits"), ("_a", 2, "starts with a letter")]
    {
        let made = finish(folder.command(&["new", name]).current_dir(folder.path()), b"");
        assert_eq!(made.code, code);
        assert_has(&made.stderr, words);
    }
    assert_eq!(fs::read_dir(folder.path().join("taken")).unwrap().count(), 1);
    assert_has(&folder.run(&["build", folder.path().to_str().unwrap()]).stderr, "toolcell new NAME");
}

#[test]
fn inspect_shows_each_world() {
    let folder = Folder::with(&["fetch", "typed", "redact"]);
    let inspect = |name| folder.run(&["inspect", name, "--json"]).json();
    let fetch = inspect("fetch");
    assert_eq!(fetch["digest"], format!("sha256:{}", Digest::of(wasm("fetch"))));
    assert_eq!((&fetch["world"], &fetch["operations"][0]["operation"]), (&json!("tool"), &json!("get")));
    assert_has(&fetch["imports"].to_string(), "wasi:http/outgoing-handler@0.2");
    assert_eq!(inspect("redact")["world"], "detector");

    let typed = folder.run(&["inspect", folder.path().join("typed.wasm").to_str().unwrap()]).stdout;
    for words in
        ["its typed functions", "spell(speed, extras, payment, pair, tip?)", "is left out", "[descriptions]"]
    {
        assert_has(&typed, words);
    }
}

#[test]
fn the_sidecar_to_start_from_grants_nothing_whatever_the_plugin_asks() {
    let folder = Folder::with(&[]);
    let asking = |requests| {
        let operations =
            json!([{"name": "run", "parameters": {"type": "object"}, "description": "\u{1b}[2J"}]);
        scripted(json!({"descriptor": json!({"operations": operations, "requests": requests}).to_string()}))
    };
    folder.write(
        "sly.wasm",
        asking(json!({"hosts": ["a\"]\nhosts = [\"*"], "secrets": ["\r[allow]"], "dirs": ["\n"]})),
    );
    let shown = folder.run(&["inspect", "sly"]).stdout;
    assert!(!shown.contains(['\u{1b}', '\r']), "{shown:?}");
    let sidecar = folder.run(&["inspect", "sly", "--sidecar"]).stdout;
    assert_eq!(
        sidecar.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).collect::<Vec<_>>(),
        ["[limits]", "[allow]"]
    );

    let all = json!({"hosts": ["a.example"], "dirs": ["/data"], "env": ["LANG"], "calls": ["a__b"], "secrets": ["key"], "keyvalue": true});
    folder.write("plain.wasm", asking(all));
    let sidecar = folder.run(&["inspect", "plain", "--sidecar"]).stdout;
    let granted = sidecar.replace("\n# ", "\n");
    assert_has(&granted, "[secrets.\"key\"]\nenv = \"VARIABLE\"\nhosts = [\"a.example\"]");
    assert_eq!(folder.write("plain.toml", granted).run(&["check"]).json()["tool_errors"], json!({}));
}

#[test]
fn inspect_fails_on_what_would_not_load_and_shows_what_it_can() {
    let folder = Folder::with(&[]);
    let needy = r#"(component (import "acme:db/query" (instance (export "run" (func)))) (instance $it) (export "it" (instance $it)))"#;
    folder
        .write("needy.wasm", wat::parse_str(needy).unwrap())
        .write("core.wasm", wat::parse_str("(module)").unwrap());
    for (name, shown, words) in [
        ("needy", "Imports       acme:db/query", "missing here"),
        ("core", "", "core module"),
        ("none", "", "cannot be read"),
    ] {
        let inspected = folder.run(&["inspect", name]);
        assert_eq!(inspected.code, 1);
        assert_has(&inspected.stdout, shown);
        assert_has(&inspected.stderr, words);
    }
}
