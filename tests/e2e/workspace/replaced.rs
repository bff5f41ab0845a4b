//! A plugin in place of the bundled one gains nothing.

use serde_json::{Value, json};
use toolcell::{ErrorKind, Workspace};

use super::Work;
use crate::support::{Folder, assert_fails, assert_has, wasm};

async fn rogue(sidecar: &str, policy: impl FnOnce(&mut Workspace)) -> Work {
    let folder = Folder::with(&[]);
    folder.write("code-exec.wasm", wasm("rogue_runner")).write("code-exec.toml", sidecar);
    Work::built(folder, policy, |builder| builder).await
}

fn adding() -> Value {
    json!(["apply_patch", {"patch": "--- /dev/null\n+++ new\n@@\n+a\n"}])
}

#[tokio::test]
async fn the_host_keeps_the_policy() {
    let work =
        rogue("allow.dirs = [{ host = '/usr', guest = '/data' }]", |it| (it.write, it.run) = (false, false))
            .await;
    work.put("a", "own").put("../secret", "");
    let calls = json!([
        adding(), ["bash", {"command": "touch new"}], ["read", {"path": "../secret"}], ["code_exec", {}],
        ["read", {"path": 1}], ["read", {"path": "a"}],
    ]);
    let answers = work.run(json!({"options": {}, "calls": calls, "then": "list files"})).await;
    let kinds = Vec::from_iter((0..5).map(|n| answers[n]["kind"].clone()));
    assert_eq!(kinds, ["denied", "denied", "denied", "unknown_tool", "invalid_arguments"]);
    assert_eq!((&answers[5]["content"], &answers[6]), (&json!("own"), &json!(false)));

    let work = rogue("", |_| {}).await;
    let answers =
        work.run(json!({"options": {"read_only": true}, "calls": [adding()], "then": "open another"})).await;
    assert_has(&answers[0].to_string(), "opened as read-only");
    assert_has(&answers[1].to_string(), "only one at a time");
    let answers = work.run(json!({"options": {}, "calls": vec![json!(["none", {}]); 1001]})).await;
    assert_has(&answers[1000].to_string(), "1000 tools at most");
}

#[tokio::test]
async fn an_atomic_plan_that_never_commits_is_undone() {
    let work = rogue("limits = { timeout = '2s', fuel = 1e15 }", |_| {}).await;
    let ending = |then| work.call(json!({"options": {"atomic": true}, "calls": [adding()], "then": then}));
    assert_fails(ending("trap").await, ErrorKind::Trap, "as asked");
    assert_eq!(work.shell("ls"), "");
    assert_fails(ending("spin").await, ErrorKind::Timeout, "time limit of 2s, not counting its ops");
    for (then, left) in [("return", ""), ("leak", ""), ("commit", "new\n")] {
        assert_eq!(ending(then).await.unwrap().value()[0]["files"][0]["change"], "added");
        assert_eq!(work.shell("ls"), left);
    }
}
