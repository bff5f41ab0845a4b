//! `session` isolation.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolcell::{CallOptions, Capacity, ErrorKind, Output, Scope, WarmLimits};

use crate::server::mcp::Wire;
use crate::support::{Folder, Reply, assert_fails, eventually, note, start_note, wasm};

fn folder() -> Folder {
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "isolation = 'session'\nallow.calls = ['unruly__echo']");
    folder
}

async fn note_in(scope: &Scope, session: &str, text: &str) -> toolcell::Result<Output> {
    scope.call_with("unruly", "note", json!({"text": text}), CallOptions::new().session(session)).await
}

#[tokio::test]
async fn a_session_keeps_one_instance_to_itself() {
    let folder = folder();
    let runtime = folder.runtime().await;
    let scope = |tenant, env| runtime.scope(tenant, env).unwrap();
    let acme = scope("acme", "prod");
    note_in(&acme, "a", "1").await.unwrap();
    for (other, session) in
        [(scope("acme", "prod"), "b"), (scope("acme", "test"), "a"), (scope("globex", "prod"), "a")]
    {
        assert_eq!(note_in(&other, session, "other").await.unwrap(), json!(["other"]));
    }
    assert_eq!([note(&acme, "x").await, note(&acme, "y").await], [json!(["x"]), json!(["y"])]);
    runtime.reload(&acme).await;
    assert_eq!(note_in(&acme, "a", "2").await.unwrap(), json!(["1", "2"]));

    let relayed = json!({"tool": "unruly__echo", "arguments": {"value": 1}});
    let looped = acme.call_with("unruly", "relay", relayed, CallOptions::new().session("a")).await;
    assert_eq!(looped.unwrap().value()["kind"], "denied");
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_run_in_order_and_those_that_wait_take_no_slots() {
    let (folder, mut capacity) = (folder(), Capacity::default());
    capacity.tenant_calls = 2;
    let scope = folder.builder().capacity(capacity).build().await.unwrap().scope("acme", "prod").unwrap();
    let slow =
        start_note(&scope, json!({"text": "0", "wait_ms": 300}), CallOptions::new().session("a")).await;
    let texts: Vec<_> = (0..20).map(|n| n.to_string()).collect();
    let (answers, _) =
        tokio::join!(join_all(texts[1..].iter().map(|text| note_in(&scope, "a", text))), async {
            assert_eq!(note_in(&scope, "b", "free").await.unwrap(), json!(["free"]));
        });
    assert_eq!(*answers.last().unwrap().as_ref().unwrap(), json!(texts));
    slow.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_lost_session_says_so_once_and_why() {
    let (folder, mut limits) = (folder(), WarmLimits::default());
    limits.sessions = 1;
    let runtime = folder.builder().warm_limits(limits).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    let is_lost = async |scope, why| {
        assert_fails(
            note_in(scope, "a", "lost").await,
            ErrorKind::Tool,
            &format!("the session was lost, since {why}"),
        );
        assert_eq!(note_in(scope, "a", "anew").await.unwrap(), json!(["anew"]));
    };
    for then in ["panic", "sleep"] {
        let options = CallOptions::new().session("a").timeout(Duration::from_secs(1));
        scope.call_with("unruly", "note", json!({"text": "", "then": then}), options).await.unwrap_err();
        is_lost(&scope, "its last call crashed").await;
    }
    note_in(&scope, "b", "").await.unwrap();
    is_lost(&scope, "there was no room").await;
    folder.write("unruly.toml", "isolation = 'session'");
    runtime.reload(&scope).await;
    is_lost(&scope, "the plugin or its settings changed").await;

    limits.session_idle = Duration::from_millis(50);
    let runtime = folder.builder().warm_limits(limits).build().await.unwrap();
    let forgetful = runtime.scope("acme", "prod").unwrap();
    note_in(&forgetful, "a", "").await.unwrap();
    eventually("the session has expired", async || runtime.stats().sessions == 0).await;
    is_lost(&forgetful, "it was idle").await;
}

#[tokio::test]
async fn a_stdio_connection_is_one_session_whose_calls_keep_their_order() {
    let folder = folder();
    let mut wire = Wire::open(&folder).await;
    let texts: Vec<_> = (0..100).map(|n| n.to_string()).collect();
    for (id, text) in (1..).zip(&texts) {
        wire.request(id, "tools/call", json!({"name": "unruly__note", "arguments": {"text": text}})).await;
    }
    for _ in &texts {
        let answer = wire.receive().await;
        let before = answer["id"].as_u64().unwrap() as usize;
        assert_eq!(answer["result"]["structuredContent"]["result"], json!(texts[..before]));
    }
    let own =
        json!({"name": "unruly__note", "arguments": {"text": "own"}, "_meta": {"toolcell/session": "x"}});
    wire.request(0, "tools/call", own).await;
    assert_eq!(wire.receive().await["result"]["structuredContent"]["result"], json!(["own"]));
}

#[tokio::test]
async fn a_header_names_the_session_over_rest() {
    let folder = folder();
    let server = folder.serve().await;
    let note = async |session: &str| -> Value {
        let request = server.request("POST", "/v1/tenants/acme/envs/prod/tools/unruly/note", "");
        Reply::to(request.header("Toolcell-Session", session).json(&json!({"text": session})))
            .await
            .expect(200)
    };
    assert_eq!(
        [note("a").await, note("b").await, note("a").await],
        [json!(["a"]), json!(["b"]), json!(["a", "a"])]
    );
}

#[tokio::test]
async fn a_reload_ends_the_sessions_of_a_removed_plugin_but_not_of_a_half_copied_one() {
    let folder = folder();
    let runtime = folder.builder().watch().build().await.unwrap();
    let (scope, file) = (runtime.scope("acme", "prod").unwrap(), folder.path().join("unruly.wasm"));
    runtime.reload(&scope).await;
    note_in(&scope, "a", "1").await.unwrap();
    folder.write("unruly.wasm", &wasm("unruly")[..999]);
    assert!(!runtime.reload(&scope).await.is_ok());
    assert_eq!(note_in(&scope, "a", "2").await.unwrap(), json!(["1", "2"]));

    std::fs::remove_file(file).unwrap();
    runtime.reload(&scope).await;
    assert_eq!(runtime.stats().sessions, 0);
    folder.write("unruly.wasm", wasm("unruly"));
    runtime.reload(&scope).await;
    assert_fails(note_in(&scope, "a", "3").await, ErrorKind::Tool, "the plugin or its settings changed");
}

#[tokio::test]
async fn a_nested_call_waits_for_its_turn_in_a_session() {
    let folder = folder();
    let scope = folder
        .write("other.wasm", wasm("unruly"))
        .write("other.toml", "allow.calls = ['unruly__note']")
        .scope()
        .await;
    let slow =
        start_note(&scope, json!({"text": "1", "wait_ms": 300}), CallOptions::new().session("a")).await;
    let relayed = json!({"tool": "unruly__note", "arguments": {"text": "2"}});
    let nested = scope.call_with("other", "relay", relayed, CallOptions::new().session("a")).await;
    assert_eq!(
        (nested.unwrap().value(), slow.await.unwrap().unwrap().value()),
        (json!(["1", "2"]), json!(["1"]))
    );
}

#[tokio::test]
async fn sessions_cannot_keep_the_pool_from_other_calls() {
    // The pool has 64 slots. Sessions take 60, and a call that nests five instances needs one of theirs.
    let (folder, mut capacity, mut limits) = (folder(), Capacity::default(), WarmLimits::default());
    (capacity.calls, limits.instances, limits.sessions) = (1, 0, 60);
    folder.write(
        "tenants/globex/unruly.toml",
        "isolation = 'fresh'\nallow.calls = ['unruly__relay', 'unruly__echo']",
    );
    let runtime = folder.builder().capacity(capacity).warm_limits(limits).build().await.unwrap();
    for session in 0..60 {
        note_in(&runtime.scope("acme", "prod").unwrap(), &session.to_string(), "").await.unwrap();
    }
    let innermost = json!({"tool": "unruly__echo", "arguments": {"value": 7}});
    let nested = (0..3).fold(innermost, |inner, _| json!({"tool": "unruly__relay", "arguments": inner}));
    assert_eq!(
        runtime.scope("globex", "prod").unwrap().call("unruly", "relay", nested).await.unwrap(),
        json!(7)
    );
}

#[tokio::test]
async fn a_change_to_a_file_that_the_tenant_overrides_ends_none_of_its_sessions() {
    let folder = folder();
    folder.write("tenants/acme/unruly.wasm", wasm("unruly"));
    let runtime = folder.builder().watch().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    runtime.reload(&scope).await;
    note_in(&scope, "a", "1").await.unwrap();
    folder.write("unruly.wasm", wasm("text"));
    runtime.reload(&scope).await;
    assert_eq!(note_in(&scope, "a", "2").await.unwrap(), json!(["1", "2"]));
}
