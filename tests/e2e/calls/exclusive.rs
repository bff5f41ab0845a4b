//! Operations that run alone among their plugin's calls in a scope.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Barrier;
use toolcell::{Call, CallOptions, Capacity, Decision, ErrorKind, Tool, ToolFilter};

use crate::support::{Folder, assert_fails, assert_reports, builder, eventually, start_note};

#[tokio::test(flavor = "multi_thread")]
async fn edits_of_one_file_at_once_are_all_applied() {
    let folder = Folder::with(&["files"]);
    let data = folder.aside("data");
    let grant = format!("allow.dirs = [{{ host = {data:?}, guest = '/data', write = true, shared = true }}]");
    let scope = folder.write("files.toml", grant).scope().await;
    let lines = |word: &str| String::from_iter((0..12).map(|line| format!("{word} {line}.\n")));
    scope.call("files", "write", json!({"path": "a.txt", "text": lines("old")})).await.unwrap();
    let edits = (0..12).map(|line| {
        let edit = json!({"path": "a.txt", "old": format!("old {line}."), "new": format!("new {line}.")});
        let scope = scope.clone();
        tokio::spawn(async move { scope.call("files", "edit", edit).await.unwrap() })
    });
    assert!(join_all(edits).await.iter().all(Result::is_ok));
    assert_eq!(fs::read_to_string(data.join("a.txt")).unwrap(), lines("new"));
}

#[tokio::test]
async fn it_holds_up_only_its_own_plugin_in_its_own_scope_and_takes_no_slot_to_wait() {
    let (release, started) = (Arc::new(Barrier::new(2)), Arc::new(AtomicUsize::new(0)));
    let (barrier, count) = (release.clone(), started.clone());
    let write = Tool::builder("db", "write").exclusive().run(move |_| {
        let barrier = barrier.clone();
        count.fetch_add(1, SeqCst);
        async move { Ok(json!(barrier.wait().await.is_leader())) }
    });
    let read = |plugin| Tool::builder(plugin, "read").run(async |_| Ok(json!("read"))).unwrap();
    let mut capacity = Capacity::default();
    capacity.tenant_calls = 2;
    let tools = vec![write.unwrap(), read("db"), read("other")];
    let runtime = builder().tool_source(tools).capacity(capacity).build().await.unwrap();
    let acme = runtime.scope("acme", "prod").unwrap();
    let writes =
        [0, 1].map(|_| acme.clone()).map(|it| tokio::spawn(async move { it.call("db", "write", "").await }));
    eventually("a write runs", async || started.load(SeqCst) == 1).await;

    let hurried = CallOptions::new().timeout(Duration::from_millis(100));
    let narrowed = acme.catalog().await.narrowed(&ToolFilter::new(["db__read"]));
    assert_fails(narrowed.call("db", "read", "", hurried).await, ErrorKind::Timeout, "could not start");
    acme.call("other", "read", "").await.unwrap();
    runtime.scope("acme", "test").unwrap().call("db", "read", "").await.unwrap();
    assert_eq!(started.load(SeqCst), 1);
    release.wait().await;
    release.wait().await;
    assert!(join_all(writes).await.into_iter().all(|write| write.unwrap().is_ok()));
    acme.call("db", "read", "").await.unwrap();
}

#[tokio::test]
async fn a_plugin_that_calls_itself_never_waits_for_itself() {
    let relay = async |call: Call| match call.arguments()["to"].as_str() {
        Some(tool) => call.call_tool(tool, "").await.map(|output| output.value()),
        None => Ok(json!("end")),
    };
    let tools = [Tool::builder("db", "write").exclusive(), Tool::builder("db", "read")]
        .map(|it| it.run(relay).unwrap());
    let scope = builder().tool_source(Vec::from(tools)).build().await.unwrap().scope("acme", "prod").unwrap();
    for (from, to) in [("write", "db__write"), ("write", "db__read"), ("read", "db__read")] {
        assert_eq!(scope.call("db", from, json!({"to": to})).await.unwrap(), json!("end"));
    }
    assert_fails(scope.call("db", "read", json!({"to": "db__write"})).await, ErrorKind::Denied, "runs alone");
}

#[tokio::test]
async fn a_call_that_waits_in_the_hook_holds_neither_a_slot_nor_its_turn() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let hook = move |call: Call| {
        count.fetch_add(1, SeqCst);
        async move { if call.arguments_json() == "{}" { Decision::Allow } else { std::future::pending().await } }
    };
    let mut capacity = Capacity::default();
    capacity.tenant_calls = 1;
    let write = Tool::builder("db", "write").exclusive().run(async |_| Ok(json!(1))).unwrap();
    let runtime = builder().tool_source(vec![write]).hook(hook).capacity(capacity).build().await.unwrap();
    let [scope, same] = [0, 1].map(|_| runtime.scope("acme", "prod").unwrap());
    let waiting =
        tokio::spawn(async move { same.call("db", "write", json!({"text": "x".repeat(1 << 20)})).await });
    eventually("the hook is asked", async || asked.load(SeqCst) == 1).await;
    assert_eq!(scope.call("db", "write", "{}").await.unwrap(), json!(1));
    assert!(!waiting.is_finished());
}

#[tokio::test]
async fn a_sidecar_makes_an_operation_exclusive() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("unruly.toml", "exclusive = ['Note', 'ecko']").scope().await;
    assert_reports(&scope.catalog().await, "no operation 'ecko' to run alone. Did you mean 'echo'?");
    let running = start_note(&scope, json!({"text": "", "then": "sleep"}), CallOptions::new()).await;
    let hurried = CallOptions::new().timeout(Duration::from_millis(100));
    let waited = scope.call_with("unruly", "echo", json!({"value": 1}), hurried).await;
    assert_fails(waited, ErrorKind::Timeout, "could not start");
    running.abort();
    scope.call("unruly", "echo", json!({"value": 1})).await.unwrap();
}
