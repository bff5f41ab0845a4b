//! Large requests, and results that are not read.

use std::fs;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Mcp, failure_of, last_message};
use crate::server::mcp::Wire;
use crate::support::{Folder, Reply, Server, answering, eventually};

const RESULT: usize = 4_000_000;
/// This many unread results fill a tenant's 64 MiB.
const UNREAD: usize = 17;

/// A figure of the kernel's about the server's memory, in MiB.
fn mebibytes(server: &Server, figure: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    status.split(figure).nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
}

#[tokio::test]
async fn unread_results_are_held_once_and_stop_only_their_tenants_calls() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.serve_with("capacity.wait = '50ms'\nhttp.request_timeout = '10m'", &[]).await;
    let (session, stateless) = (Mcp::session(&server, json!({})).await, Mcp::stateless(&server));
    let arguments = json!({"text": RESULT}).to_string();
    let flood = |id: usize| match id % 3 {
        0 => server
            .request("POST", "/v1/tenants/acme/envs/prod/tools/unruly/flood", "")
            .body(arguments.clone()),
        1 => session.call(id, "unruly__flood", &arguments),
        _ => stateless.call(id, "unruly__flood", &arguments),
    };
    // The kernel enlarges the buffer of a connection that reads fast, until it can swallow a whole unread result.
    // So this connection is not used again.
    assert_eq!(Reply::to(flood(0).header("Connection", "close")).await.text.len(), RESULT + 2);
    let (before, mut unread) = (mebibytes(&server, "RssAnon:"), Vec::new());
    for id in 1..=UNREAD {
        unread.push(flood(id).send().await.unwrap());
        let calls = r#"toolcell_calls_total{plugin="unruly",outcome="ok"}"#;
        eventually("the call has ended", async || server.metric(calls).await > id as f64).await;
    }
    assert!(mebibytes(&server, "RssAnon:") - before <= (2 * UNREAD * RESULT) >> 20);

    Reply::to(flood(21)).await.refuses(429, "busy", "unread");
    server.get("/v1/tenants/acme/envs/prod/tools", "").await.refuses(429, "busy", "unread");
    for id in [22, 23] {
        assert_eq!(failure_of(&last_message(&Reply::to(flood(id)).await.text)).unwrap(), "busy");
    }
    assert_eq!(server.call("globex", "unruly/echo", json!({"value": 1})).await.expect(200), 1);

    let last = last_message(&unread.pop().unwrap().text().await.unwrap());
    let in_text: Value =
        serde_json::from_str(last["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
    assert!(in_text == last["result"]["structuredContent"] && in_text["result"] == "x".repeat(RESULT));
    let echo = async || server.call("acme", "unruly/echo", json!({"value": 1})).await.text == "1";
    eventually("the result that was read no longer counts", echo).await;
}

#[tokio::test]
async fn a_client_that_does_not_read_standard_output_gets_no_more_results_than_fit() {
    let folder = Folder::with(&["unruly"]);
    fs::write(folder.aside("toolcell.toml"), "capacity = { wait = '50ms', tenant_calls = 1 }").unwrap();
    let mut command = folder.command(&["serve", "--stdio", "--data"]);
    command.arg(folder.aside("data")).arg("--config").arg(folder.aside("toolcell.toml"));
    let mut wire = Wire::to(command).await;
    let store = toolcell_store::Store::in_folder(folder.aside("data")).unwrap();
    let scope = toolcell::ScopeId::new("default", "default").unwrap();
    for id in 1..=UNREAD + 2 {
        wire.request(
            id as u32,
            "tools/call",
            json!({"name": "unruly__flood", "arguments": {"text": RESULT}}),
        )
        .await;
        eventually("the call has ended", async || {
            store.audit_trail(&scope, None, 100).await.unwrap().len() == id
        })
        .await;
    }
    let trail = store.audit_trail(&scope, None, 100).await.unwrap();
    assert_eq!(trail.iter().filter(|entry| entry.outcome == "busy").count(), 2);
    assert_eq!(wire.result().await["structuredContent"]["result"].as_str().unwrap().len(), RESULT);
}

#[tokio::test]
async fn large_handshakes_calls_and_results_are_never_trees() {
    let folder = Folder::with(&[]);
    let list = format!("[{}0]", "0,".repeat(30_000));
    folder
        .write("small.wasm", answering("done"))
        .write("long.wasm", crate::support::scripted(json!({"answer": list})));
    let server = folder.serve().await;
    let session = Mcp::session(&server, json!({})).await;
    let (first, arguments) =
        (session.call(0, "small__run", "{}"), format!(r#"{{"a":[{}0]}}"#, "0,".repeat(500_000)));
    assert_eq!(Reply::to(first).await.status, 200);
    let before = mebibytes(&server, "VmRSS:");
    // Reset the peak memory, which so far comes from compiling.
    fs::write(format!("/proc/{}/clear_refs", server.id()), "5").unwrap();

    // Parsed into a JSON tree, each of the three kinds of request would take more than 100 MiB.
    for _ in 0..8 {
        Mcp::session(&server, json!({"experimental": {"x": {"list": vec![0; 250_000]}}})).await;
    }
    for client in [&session, &Mcp::stateless(&server)] {
        let answer = last_message(&Reply::to(client.call(1, "small__run", &arguments)).await.text);
        assert_eq!(answer["result"]["structuredContent"]["result"], "done");
    }
    for id in 2..100 {
        assert!(Reply::to(session.call(id, "long__run", "{}")).await.text.len() > 120_000);
    }
    let growth = mebibytes(&server, "VmHWM:") - before;
    assert!(growth < 64, "it grew by {growth} MiB");
}

#[tokio::test]
async fn long_typed_lists_take_turns() {
    let folder = Folder::with(&["lists"]);
    // The allocator returns freed memory only after a while, which would count what is no longer held.
    let server = Server::start(folder.serve_command("").env("MIMALLOC_PURGE_DELAY", "0")).await;
    assert_eq!(server.call("acme", "lists/sum", json!({"numbers": [1, 2]})).await.expect(200), 3);
    fs::write(format!("/proc/{}/clear_refs", server.id()), "5").unwrap();
    let before = mebibytes(&server, "VmHWM:");
    let ones = join_all((0..16).map(|_| server.call("acme", "lists/ones", json!({"count": 500_000})))).await;
    assert!(ones.iter().all(|reply| reply.text.len() == 1_000_001));
    // A list takes 20 MiB in the host, and there is a turn for each core.
    let (growth, cores) =
        (mebibytes(&server, "VmHWM:") - before, std::thread::available_parallelism().unwrap().get());
    assert!(growth < 70 + 40 * cores, "it grew by {growth} MiB");
}

#[tokio::test]
async fn what_is_too_long_to_keep_is_refused_by_name() {
    let folder = Folder::with(&[]);
    let server = folder.serve().await;
    let session = Mcp::session(&server, json!({})).await;
    let send = async |id: Value, name: String| {
        let message = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name}});
        Reply::to(session.http("POST").json(&message)).await
    };
    assert!(send(json!("x".repeat(1022)), "a".into()).await.text.contains("unknown_tool"));
    assert!(
        send(json!("x".repeat(1023)), "a".into())
            .await
            .text
            .contains("`id` is longer than the limit of 1 KiB")
    );
    assert!(send(json!(1), "x".repeat(1_000_000)).await.text.contains("unknown_tool"));
    let refusal = send(json!(2), "x".repeat(1 << 20)).await.expect(400);
    assert_eq!((&refusal["id"], &refusal["error"]["data"]["kind"]), (&json!(2), &json!("invalid_arguments")));

    let crowded = server.post("/v1/chat/completions", "", json!({"messages": vec![0; 600_000]})).await;
    assert!(crowded.status == 413 && crowded.text.contains("too many values"), "{crowded:?}");
}
