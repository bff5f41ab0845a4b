//! A full tenant or node says `busy`, and costs the others nothing.

use std::time::Duration;

use serde_json::json;
use toolcell::{CallOptions, Capacity, ErrorKind, Runtime};

use crate::support::{Folder, assert_fails, note, start_note};

async fn runtime_with(folder: &Folder, change: impl FnOnce(&mut Capacity)) -> Runtime {
    let mut capacity = Capacity::default();
    change(&mut capacity);
    folder.builder().capacity(capacity).build().await.unwrap()
}

#[tokio::test]
async fn a_tenant_that_is_full_is_busy_in_every_environment_while_others_go_on() {
    let folder = Folder::with(&["unruly"]);
    let runtime = runtime_with(&folder, |it| (it.tenant_calls, it.tenant_queue) = (1, 0)).await;
    let scope = |tenant, env| runtime.scope(tenant, env).unwrap();
    let asleep =
        start_note(&scope("acme", "prod"), json!({"text": "", "then": "sleep"}), CallOptions::new()).await;

    let refused = scope("acme", "test").call("unruly", "echo", json!({"value": 1})).await;
    let error = assert_fails(refused, ErrorKind::Busy, "try again").to_json();
    assert_eq!((&error["retry_after_ms"], error.get("may_have_run")), (&json!(250), None));
    let needs_a_long_check = "[".repeat(1 << 20);
    assert_fails(
        scope("acme", "test").call("unruly", "echo", needs_a_long_check).await,
        ErrorKind::Busy,
        "try again",
    );
    assert_eq!(note(&scope("globex", "prod"), "served").await, json!(["served"]));

    asleep.abort();
    asleep.await.unwrap_err();
    assert_eq!(note(&scope("acme", "prod"), "served").await, json!(["served"]));
}

#[tokio::test]
async fn waiting_for_the_nodes_memory_counts_against_the_deadline() {
    let folder = Folder::with(&["unruly"]);
    let runtime = runtime_with(&folder, |it| it.memory = 200 << 20).await;
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());
    let asleep = start_note(&acme, json!({"text": "", "then": "sleep"}), CallOptions::new()).await;

    let hurried = CallOptions::new().timeout(Duration::from_millis(50));
    let outcome = globex.call_with("unruly", "echo", json!({"value": 1}), hurried).await;
    assert!(!assert_fails(outcome, ErrorKind::Timeout, "could not start").may_have_run());
    globex
        .call_with("unruly", "echo", json!({"value": 1}), CallOptions::new().memory(64 << 20))
        .await
        .unwrap();

    let (served, ()) = tokio::join!(note(&globex, "waited"), async { asleep.abort() });
    assert_eq!(served, json!(["waited"]));
}

#[tokio::test]
async fn a_nested_call_runs_on_its_parents_permit() {
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "allow.calls = ['unruly__echo']");
    let runtime = runtime_with(&folder, |it| (it.calls, it.queue) = (1, 0)).await;
    let relayed = json!({"tool": "unruly__echo", "arguments": {"value": 7}});
    assert_eq!(
        runtime.scope("acme", "prod").unwrap().call("unruly", "relay", relayed).await.unwrap(),
        json!(7)
    );
}
