//! Spans, as a collector gets them.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::json;

use crate::support::{Folder, Reply, assert_has};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[tokio::test]
async fn calls_continue_their_callers_traces() {
    let spans = Arc::new(Mutex::new(Vec::<Span>::new()));
    let (kept, listener) = (spans.clone(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let collector = format!("http://{}", listener.local_addr().unwrap());
    let collect = async move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        kept.lock()
            .unwrap()
            .extend(resources.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans));
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", axum::routing::post(collect)))
            .into_future(),
    );
    let folder = Folder::with(&["unruly"]);
    let mut server = folder
        .write("unruly.toml", "allow.calls = ['unruly__echo']")
        .serve_with("", &["--otlp", &collector])
        .await;

    let (rest, mcp, parent) = ("a1".repeat(16), "b2".repeat(16), "c3".repeat(8));
    for (tool, traceparent, arguments) in [
        (
            "relay",
            format!("00-{rest}-{parent}-01"),
            json!({"tool": "unruly__echo", "arguments": {"value": "private"}}),
        ),
        ("whoami", format!("00-{rest}-{parent}-00"), json!({})),
        ("refuse", "00-nonsense".to_owned(), json!({})),
    ] {
        let request = server.request("POST", &format!("/v1/tenants/acme/envs/prod/tools/unruly/{tool}"), "");
        Reply::to(request.header("traceparent", traceparent).body(arguments.to_string())).await;
    }
    let meta = json!({
        "traceparent": format!("00-{mcp}-{parent}-01"),
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "unruly__draw", "_meta": meta}});
    let headers = [
        ("Content-Type", "application/json"),
        ("Accept", "application/json, text/event-stream"),
        ("MCP-Protocol-Version", "2026-07-28"),
        ("Mcp-Method", "tools/call"),
        ("Mcp-Name", "unruly__draw"),
    ];
    let request =
        headers.iter().fold(server.request("POST", "/mcp", ""), |it, (name, value)| it.header(*name, *value));
    assert_has(&Reply::to(request.body(call.to_string())).await.text, "children");
    server.terminate();
    assert_eq!(server.exit_code().await, Some(0));

    let spans = spans.lock().unwrap();
    let [echo, relay, refuse, draw] = &spans[..] else { panic!("{spans:#?}") };
    assert_eq!([&echo.name, &relay.name], ["execute_tool unruly__echo", "execute_tool unruly__relay"]);
    assert_eq!([hex(&relay.trace_id), hex(&relay.parent_span_id)], [rest, parent.clone()]);
    assert_eq!((&echo.trace_id, &echo.parent_span_id), (&relay.trace_id, &relay.span_id));
    assert_eq!([hex(&draw.trace_id), hex(&draw.parent_span_id)], [mcp, parent]);
    assert!(
        refuse.parent_span_id.is_empty() && refuse.trace_id != relay.trace_id && refuse.trace_id != [0; 16]
    );
    assert_eq!(refuse.status.as_ref().unwrap().message, "tool");
    let all = format!("{spans:?}");
    assert!(all.contains("acme") && !all.contains("private"), "{all}");
}
