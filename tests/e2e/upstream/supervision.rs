//! Servers that are slow, overloaded, idle or flooding.

use std::time::Duration;

use serde_json::{Value, json};
use toolcell::{ErrorKind, Runtime, Scope};

use super::mock::{OnHttp, folder_with, on_stdio};
use crate::server::mcp::Wire;
use crate::support::{Folder, assert_fails, assert_has, assert_reports, eventually, names};

async fn start(folder: &Folder) -> (Runtime, Scope) {
    let runtime = folder.builder().upstream_servers().build().await.unwrap();
    let scope = runtime.scope("default", "default").unwrap();
    (runtime, scope)
}

async fn about(scope: &Scope) -> Value {
    scope.call("mcp__s", "about", "{}").await.unwrap().value()
}

#[tokio::test]
async fn the_first_list_over_stdio_waits_for_a_slow_server_and_other_calls_do_not() {
    let folder = Folder::with(&[]);
    let gate = tempfile::tempdir().unwrap();
    let entry = on_stdio(json!({"env": {"GATE": gate.path().join("go")}, "dirs": [{"host": gate.path()}]}));
    let mut wire = Wire::open(folder.write("mcp.json", super::servers(json!({"s": entry})))).await;
    wire.request(2, "tools/list", json!({})).await;
    assert_eq!(wire.call("list_tools", json!({})).await["id"], 1);
    std::fs::write(gate.path().join("go"), "").unwrap();
    assert_has(&wire.response().await, "mcp__s__echo");
}

#[tokio::test]
async fn an_overloaded_server_keeps_its_tools_and_one_that_refuses_does_not() {
    let http = OnHttp::start();
    let folder = folder_with(json!({"s": http.entry("/mcp")}));
    let (runtime, scope) = start(&folder).await;
    for status in [429, 500, 503, 403] {
        let refusals = about(&scope).await["refusals"].as_u64();
        scope.call("mcp__s", "reply", json!({"status": status})).await.unwrap();
        let report = runtime.reload(&scope).await;
        if status == 403 {
            assert_has(&report.to_string(), "it answered 403");
            assert_eq!(report.to_json()["mcp_tools"], json!([]));
        } else {
            assert!(report.is_ok() && about(&scope).await["refusals"].as_u64() > refusals, "{report}");
        }
    }
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_not_followed() {
    let http = OnHttp::start();
    let folder = folder_with(json!({"s": http.entry("/away")}));
    let (_runtime, scope) = start(&folder).await;
    assert_reports(&scope.catalog().await, "only a 307 or 308 within its origin");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn only_an_unused_server_is_stopped_and_only_its_use_starts_it() {
    let folder = Folder::with(&[]);
    let (starts, script) = (folder.aside("starts"), r#"echo $$ >> "$0"; exec python3 "$1""#);
    let args = json!(["-c", script, starts, super::mock::SCRIPT]);
    // Only an unconfined process knows its number on the host.
    let entry =
        on_stdio(json!({"command": "/bin/sh", "args": args, "idleTimeout": "200ms", "unconfined": true}));
    let (runtime, scope) = start(folder.write("mcp.json", super::servers(json!({"s": entry})))).await;
    let pids = || std::fs::read_to_string(&starts).unwrap();
    let is_stopped = async || pids().lines().all(|pid| !std::path::Path::new("/proc").join(pid).exists());

    scope.call("mcp__s", "reply", json!({"sleep": 1})).await.unwrap();
    eventually("it is stopped", is_stopped).await;
    let before = pids();
    assert!(runtime.reload(&scope).await.is_ok() && runtime.reload_scope(&scope).await.is_ok());
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!((pids(), names(&scope.catalog().await).len()), (before.clone(), 4));

    let pid = about(&scope).await["pid"].clone();
    assert_eq!(pids(), format!("{before}{pid}\n"));
}

#[tokio::test]
async fn an_answer_that_is_too_large_fails_only_its_call() {
    let http = OnHttp::start();
    for entry in [on_stdio(json!({})), http.entry("/mcp"), http.entry("/stream")] {
        let folder = folder_with(json!({"s": entry}));
        let (_runtime, scope) = start(&folder).await;
        let process = about(&scope).await["process"].clone();
        assert_fails(
            scope.call("mcp__s", "reply", json!({"size": 16 << 20})).await,
            ErrorKind::Output,
            "16 MiB",
        );
        assert_eq!(about(&scope).await["process"], process);
    }
}

#[tokio::test]
async fn a_list_without_end_is_given_up() {
    let folder = folder_with(json!({"s": on_stdio(json!({"env": {"ENDLESS": "1"}}))}));
    let (_runtime, scope) = start(&folder).await;
    let is_refused =
        async || format!("{:?}", scope.catalog().await.diagnostics()).contains("limit of 16 MiB");
    eventually("the list is refused", is_refused).await;
}

#[tokio::test]
async fn a_flood_of_notices_and_log_lines_is_thinned() {
    let folder = folder_with(json!({"s": on_stdio(json!({"shared": true}))}));
    let server = folder.serve().await;
    let call = async |tool: &str, arguments| server.call("acme", &format!("mcp__s/{tool}"), arguments).await;
    eventually("it has started", async || call("about", json!({})).await.status == 200).await;
    call("reply", json!({"flood": 20_000})).await.expect(200);
    server.logs("it logs too much").await;
    assert!(server.log().matches("chatter").count() < 2000);
    assert!(call("about", json!({})).await.expect(200)["lists"].as_u64() < Some(100));
}
