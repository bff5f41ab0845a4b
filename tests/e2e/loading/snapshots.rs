//! Plugins with an initialiser, whose instances start from the memory that it left.

use std::collections::HashSet;

use serde_json::json;
use toolcell::ErrorKind;

use crate::support::{Folder, assert_fails, assert_has, assert_reports, finish, names, wasm};

/// The `initialized` plugin, with an initialiser that does what `mode` names.
fn in_mode(mode: &str) -> Vec<u8> {
    const BEHAVING: &[u8] = b"mode:behave     ";
    let mut wasm = wasm("initialized");
    let start = wasm.windows(BEHAVING.len()).position(|window| window == BEHAVING).unwrap();
    wasm[start..][..BEHAVING.len()].copy_from_slice(format!("mode:{mode:11}").as_bytes());
    wasm
}

fn with_fresh_instances() -> Folder {
    let folder = Folder::with(&["initialized"]);
    folder.write("initialized.toml", r#"isolation = "fresh""#);
    folder
}

#[tokio::test]
async fn an_instance_starts_with_the_work_done_and_does_not_pay_for_it() {
    let folder = with_fresh_instances();
    let scope = folder.scope().await;
    let answer = scope.call("initialized", "square", json!({"n": 9999})).await.unwrap();
    assert_eq!(answer, json!(9999 * 9999));
    // Filling the table takes over a million.
    assert!(answer.usage().fuel < 20_000, "{:?}", answer.usage());
}

#[tokio::test]
async fn what_one_instance_changes_reaches_no_other() {
    let folder = Folder::with(&["initialized"]);
    let runtime = folder.runtime().await;
    for tenant in ["acme", "globex"] {
        let scope = runtime.scope(tenant, "prod").unwrap();
        for expected in [2, 3] {
            assert_eq!(scope.call("initialized", "count", "{}").await.unwrap(), json!(expected));
        }
    }
}

#[tokio::test]
async fn each_instance_has_its_own_hash_seed_though_the_initialiser_filled_a_map() {
    let folder = with_fresh_instances();
    let (scope, mut hashes) = (folder.scope().await, HashSet::new());
    for _ in 0..5 {
        hashes.insert(scope.call("initialized", "hash", "{}").await.unwrap().json().to_owned());
    }
    assert_eq!(hashes.len(), 5);
}

#[test]
fn an_instance_has_its_grants_and_reports_its_panics() {
    let folder = Folder::with(&["initialized"]);
    folder.write("initialized.toml", r#"allow.env = ["COLOUR"]"#);
    let mut read = folder.command(&["call", "initialized", "variable", r#"{"name": "COLOUR"}"#]);
    assert_eq!(finish(read.env("COLOUR", "teal"), b"").json(), "teal");
    let crashed = folder.run(&["call", "initialized", "crash"]);
    assert_has(&(crashed.stdout + &crashed.stderr), "after the start");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_initialiser_that_fails_or_reaches_outside_is_refused_with_the_cause() {
    let cases = [
        ("fail", "its initialiser failed: the table is missing"),
        ("panic", "out of cheese"),
        ("print", "its initialiser called wasi:cli/"),
        ("clock", "its initialiser called wasi:clocks/wall-clock#now"),
        ("env", "its initialiser called wasi:cli/environment#get-environment"),
        ("file", "its initialiser called wasi:"),
        ("random", "its initialiser called wasi:random/random#get-random-bytes"),
        ("spin", "its initialiser used up its fuel limit"),
        ("grow", "its initialiser needed over 16 MiB of memory beyond the size of its file"),
    ];
    for (mode, words) in cases {
        let folder = Folder::with(&["text"]);
        let scope = folder.write("bad.wasm", in_mode(mode)).scope().await;
        let catalog = scope.catalog().await;
        assert_reports(&catalog, words);
        assert!(names(&catalog).contains(&"text__stats"));
        assert_fails(scope.call("bad", "count", "{}").await, ErrorKind::UnknownTool, words);
    }
}

#[tokio::test]
async fn time_has_its_zones_parsed() {
    let folder = Folder::with(&["time"]);
    let scope = folder.scope().await;
    let mut fuel = Vec::new();
    for _ in 0..2 {
        let noon = json!({"time": "2026-01-01T12:00:00Z", "to": "Europe/Paris"});
        fuel.push(scope.call("time", "convert", noon).await.unwrap().usage().fuel);
    }
    assert!(fuel[0] < fuel[1] + 10_000, "{fuel:?}");
}

/// A component of its own world, with an initialiser that runs `body`. Its function `get` reads the word at 100.
fn written_by_hand(memory: &str, body: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
            (import "wasi:logging/logging@0.1.0-draft" (instance $logging
                (type $levels (enum "trace" "debug" "info" "warn" "error" "critical"))
                (export "level" (type $level (eq $levels)))
                (export "log" (func (param "level" $level) (param "context" string) (param "message" string)))))
            (core module $heap (memory (export "memory") {memory}))
            (core instance $heap (instantiate $heap))
            (alias core export $heap "memory" (core memory $memory))
            (core func $log (canon lower (func $logging "log") (memory $memory)))
            (core module $main
                (import "host" "log" (func $log (param i32 i32 i32 i32 i32)))
                (import "host" "memory" (memory 1))
                (func (export "nothing"))
                (func (export "initialize") (result i32) {body} (i32.const 0))
                (func (export "get") (result i32) (i32.load (i32.const 100))))
            (core instance $main (instantiate $main
                (with "host" (instance (export "log" (func $log)) (export "memory" (memory $memory))))))
            (func $initialize (result (result (error string)))
                (canon lift (core func $main "initialize") (memory $memory)))
            (func $draw (canon lift (core func $main "nothing")))
            (instance $initializer (export "initialize" (func $initialize)) (export "draw-hash-seed" (func $draw)))
            (export "toolcell:plugin/initializer@0.1.0" (instance $initializer))
            (func (export "get") (result u32) (canon lift (core func $main "get"))))"#
    );
    wat::parse_str(text).unwrap()
}

#[tokio::test]
async fn a_component_of_any_world_may_have_one_within_the_limits() {
    let log_for_ever =
        "(loop (call $log (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 9)) (br 0))";
    let folder = Folder::with(&[]);
    folder.write("own.wasm", written_by_hand("1", "(i32.store (i32.const 100) (i32.const 42))"));
    folder.write("chatty.wasm", written_by_hand("1", log_for_ever));
    folder.write("fixed.wasm", written_by_hand("2 2", ""));
    let scope = folder.scope().await;
    let catalog = scope.catalog().await;

    assert_eq!(names(&catalog), ["own__get"]);
    assert_eq!(scope.call("own", "get", "{}").await.unwrap(), json!(42));
    let [chatty, fixed] = catalog.diagnostics() else { panic!("{:?}", catalog.diagnostics()) };
    assert_has(&chatty.message, "it logged, or asked for a seed, more than 1000 times");
    assert_has(&fixed.message, "its memory must be able to grow by two pages");
}
