//! Plain calls on standard input. After a connection's first, the transport answers them without rmcp.

use serde_json::{Value, json};

use super::mcp::Wire;
use crate::support::{Folder, wasm};

/// A connection that has made its first call.
async fn after_first_call(folder: &Folder) -> Wire {
    let mut wire = Wire::open(folder).await;
    assert_eq!(wire.call("unruly__echo", json!({"value": 0})).await["result"]["isError"], false);
    wire
}

fn without_call_id(answer: &str) -> String {
    let parsed: Value = serde_json::from_str(answer).unwrap();
    let id = parsed["result"]["_meta"]["toolcell/call_id"]
        .as_str()
        .or(parsed["error"]["data"]["call_id"].as_str());
    id.map_or_else(|| answer.to_owned(), |id| answer.replace(id, ""))
}

#[tokio::test]
async fn the_answer_is_the_one_that_rmcp_gives() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = after_first_call(&folder).await;
    for (id, name, arguments) in [
        ("7", "unruly__echo", r#"{"value": {"a": ["é\n\"", 1.5, null]}}"#),
        (r#""a\"b""#, "unruly__echo", r#"{"value": 12345678901234567890}"#),
        ("-1", "unruly__note", r#"{"text": "a", "wait_ms": 20, "then": "panic"}"#),
        ("7", "unruly__hold", r#"{"mebibytes": "1"}"#),
        ("7", "unruly__hold", r#"{"mebibytes": []}"#),
        ("7", "unruly__flood", r#"{"text": 300000}"#),
        ("7", "unruly__draw", "{}"),
        ("7", "unruly__refuse", "{}"),
        ("7", "unruly__nothing", "{}"),
        ("7", "unruly__echo", "[]"),
    ] {
        let mut answers = Vec::new();
        // Any `_meta` sends a request through rmcp.
        for meta in ["", r#","_meta":{"other":1}"#] {
            let params = format!(r#"{{"name":"{name}","arguments":{arguments}{meta}}}"#);
            wire.send(&format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#))
                .await;
            answers.push(without_call_id(&wire.response().await));
        }
        assert_eq!(answers[0], answers[1], "{name} {arguments}");
    }
}

#[tokio::test]
async fn a_call_that_waits_runs_once_and_holds_up_no_other() {
    let folder = Folder::with(&["unruly"]);
    folder.write("other.wasm", wasm("unruly"));
    let mut wire = after_first_call(&folder).await;
    let slow = json!({"name": "unruly__note", "arguments": {"text": "slow", "wait_ms": 1000}});
    wire.request(2, "tools/call", slow).await;
    wire.request(3, "tools/call", json!({"name": "other__echo", "arguments": {"value": 1}})).await;
    assert_eq!(wire.receive().await["id"], 3);
    assert_eq!(wire.result().await["structuredContent"]["result"], json!(["slow"]));
}

#[tokio::test]
async fn a_call_that_was_handed_over_can_be_cancelled() {
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "exclusive = [\"note\"]\nlimits.timeout = \"10m\"");
    let mut wire = after_first_call(&folder).await;
    let endless = json!({"name": "unruly__note", "arguments": {"text": "a", "wait_ms": 500_000}});
    wire.request(2, "tools/call", endless).await;
    wire.send(r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}"#).await;
    // This one runs alone, and so only once the other has ended.
    wire.request(3, "tools/call", json!({"name": "unruly__note", "arguments": {"text": "b"}})).await;
    assert_eq!(wire.result().await["structuredContent"]["result"], json!(["b"]));
}

#[tokio::test]
async fn a_log_level_still_brings_a_calls_log() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = after_first_call(&folder).await;
    wire.request(2, "logging/setLevel", json!({"level": "debug"})).await;
    wire.response().await;
    for _ in 0..2 {
        let first = wire.call("unruly__chatter", json!({"line": "hello", "times": 1})).await;
        assert_eq!(first["method"], "notifications/message", "{first}");
        wire.response().await;
    }
}

#[tokio::test]
async fn a_client_may_write_more_than_a_pipe_holds_before_it_reads() {
    const CALLS: u32 = 600;
    let folder = Folder::with(&["unruly"]);
    let mut wire = after_first_call(&folder).await;
    let call = json!({"name": "unruly__echo", "arguments": {"value": "x".repeat(800)}});
    for id in 0..CALLS {
        wire.request(id, "tools/call", call.clone()).await;
    }
    let mut ids = Vec::new();
    for _ in 0..CALLS {
        ids.push(wire.receive().await["id"].as_u64().unwrap());
    }
    ids.sort();
    assert_eq!(ids, Vec::from_iter(0..u64::from(CALLS)));
}

#[tokio::test]
async fn the_server_ends_with_its_input_though_an_answer_is_unread() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = after_first_call(&folder).await;
    let call = json!({"name": "unruly__echo", "arguments": {"value": "x".repeat(800)}});
    for id in 0..200 {
        wire.request(id, "tools/call", call.clone()).await;
    }
    assert!(wire.leave().await);
}
