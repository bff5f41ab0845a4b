//! What a server says of its tools, and answers, reaches the client.

use serde_json::{Value, json};

use super::mock::{OnHttp, folder_with, on_stdio};
use crate::server::mcp::Wire;
use crate::support::{Reply, assert_has};

const LONG: &str = r#"{"iccid":89014103211118510720}"#;

#[tokio::test]
async fn a_long_number_keeps_its_digits_on_every_transport() {
    let (http, old, untyped) = (OnHttp::start(), OnHttp::start(), OnHttp::start());
    let mut sse = old.entry("/sse");
    sse["type"] = "sse".into();
    let entries = json!({
        "stdio": on_stdio(json!({})),
        "json": http.entry("/mcp"),
        "stream": http.entry("/stream"),
        "moved": http.entry("/moved"),
        "sse": sse,
        "untyped": untyped.entry("/sse"),
    });
    let folder = folder_with(entries.clone());
    let call = |name: &str, meta: &str| {
        let params = format!(r#"{{"name":"mcp__{name}__echo","arguments":{LONG},"_meta":{meta}}}"#);
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#)
    };
    let structured = r#""structuredContent":{"iccid":89014103211118510720}"#;

    let mut wire = Wire::open(&folder).await;
    for name in entries.as_object().unwrap().keys() {
        wire.send(&call(name, "{}")).await;
        assert_has(&wire.response().await, structured);
    }
    drop(wire);

    let server = folder.serve().await;
    assert_eq!(server.reload().await["mcp_error"], Value::Null);
    let rest = server.request("POST", "/v1/tenants/default/envs/default/tools/mcp__json/echo", "");
    assert_has(&Reply::to(rest.body(LONG)).await.text, "89014103211118510720");
    let mut meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    // With progress before it, the result comes as an event.
    for (tool, steps) in [("echo", 0), ("reply", 1)] {
        let answer = format!(r#"{{"steps":{steps},"answer":{{"result":{{{structured}}}}}}}"#);
        meta["progressToken"] = steps.into();
        let body = call("stdio", &meta.to_string());
        let body = if steps == 0 { body } else { body.replace("echo", tool).replace(LONG, &answer) };
        let request = server
            .request("POST", "/mcp", "")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", format!("mcp__stdio__{tool}"));
        assert_has(&Reply::to(request.body(body)).await.text, structured);
    }
}

#[tokio::test]
async fn tools_keep_their_annotations_and_unusual_schemas() {
    let folder = folder_with(json!({"s": on_stdio(json!({}))}));
    let mut wire = Wire::open(&folder).await;
    wire.request(1, "tools/list", json!({})).await;
    let listed = wire.result().await;
    let annotations = |name: &str| {
        let tool = listed["tools"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        json!(
            ["title", "readOnlyHint", "destructiveHint", "openWorldHint"].map(|it| &tool["annotations"][it])
        )
    };
    assert_eq!(annotations("mcp__s__echo"), json!([null, false, true, true]));
    assert_eq!(annotations("mcp__s__about"), json!(["About", true, false, false]));
    assert_eq!(annotations("mcp__s__mail_send"), json!([null, false, false, true]));

    for (arguments, is_refused) in
        [(json!({"to": "a@b"}), false), (json!({"to": ".a@b"}), true), (json!({}), true)]
    {
        wire.request(1, "tools/call", json!({"name": "mcp__s__mail_send", "arguments": arguments})).await;
        assert_eq!(wire.result().await["isError"], is_refused);
    }
}

async fn reply(wire: &mut Wire, answer: Value) -> Value {
    wire.request(1, "tools/call", json!({"name": "mcp__s__reply", "arguments": {"answer": answer}})).await;
    wire.result().await
}

#[tokio::test]
async fn blocks_progress_and_error_text_are_passed_on() {
    let folder = folder_with(json!({"s": on_stdio(json!({"env": {"API_TOKEN": "hunter2hunter2"}}))}));
    let mut wire = Wire::open(&folder).await;
    let blocks = json!([
        {"type": "text", "text": "Only the first page.", "annotations": {"audience": ["user"]}},
        {"type": "image", "data": "iVBORw==", "mimeType": "image/png"},
        {"type": "resource_link", "uri": "file:///a", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///b", "text": "b"}},
    ]);
    let both = json!({"result": {"content": blocks, "structuredContent": {"rows": 1}}});
    let result = reply(&mut wire, both.clone()).await;
    assert_eq!((&result["content"], &result["structuredContent"]), (&blocks, &json!({"rows": 1})));
    let result = reply(&mut wire, json!({"result": {"content": blocks}})).await;
    assert_eq!((&result["content"], result.get("structuredContent")), (&blocks, None));

    let mut codex = Wire::of_client("codex-mcp-client", folder.command(&["serve", "--stdio"])).await;
    let result = reply(&mut codex, both).await;
    assert_eq!((&result["content"][1], result.get("structuredContent")), (&blocks[1], None));
    assert_has(result["content"][4]["text"].as_str().unwrap(), "rows");

    let wrapped = json!([{"type": "image", "data": "iVBO\nRw", "mimeType": "image/png"}]);
    assert_eq!(reply(&mut wire, json!({"result": {"content": wrapped}})).await["isError"], false);

    let long = "line\n".repeat(500) + "the cause";
    for (answer, words) in [
        (
            json!({"error": {"code": -32000, "message": long, "data": {"id": 7}}}),
            "line\nthe cause\n{\"id\":7}",
        ),
        (
            json!({"result": {"isError": true, "structuredContent": {"why": "hunter2hunter2 expired"}}}),
            "*** expired",
        ),
    ] {
        let failure = reply(&mut wire, answer).await;
        let error: Value = serde_json::from_str(failure["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_has(error["error"].as_str().unwrap(), words);
    }

    let call = json!({"name": "mcp__s__reply", "arguments": {"steps": 50}, "_meta": {"progressToken": "t"}});
    wire.request(1, "tools/call", call).await;
    for step in 0..50 {
        let expected = json!({"progressToken": "t", "progress": f64::from(step), "message": "busy"});
        assert_eq!(wire.receive().await["params"], expected);
    }
    assert_eq!(wire.result().await["isError"], false);
}

#[tokio::test]
async fn tools_with_like_names_are_all_offered_and_a_malformed_one_costs_only_itself() {
    let folder = folder_with(json!({"s": on_stdio(json!({"env": {"ODD": "1"}}))}));
    let mut wire = Wire::open(&folder).await;
    for (operation, name) in [
        ("___44ce7ae9", "搜索"),
        ("___bcd6771e", "查询"),
        ("a_b_2e7336dc", "a.b"),
        ("a_b", "a_b"),
        ("mail_send", "mail.send"),
    ] {
        let arguments = json!({"say_name": true, "id": 1});
        wire.request(
            1,
            "tools/call",
            json!({"name": format!("mcp__s__{operation}"), "arguments": arguments}),
        )
        .await;
        assert_has(&wire.result().await.to_string(), &format!("I am {name}."));
    }
    drop(wire);

    let server = folder.serve().await;
    let faults = server.reload().await["mcp_error"].to_string();
    assert_has(&faults, "'bare' is left out");
    assert_has(&faults, "missing field `inputSchema`");
}

#[tokio::test]
async fn a_result_with_nan_fails_with_its_cause() {
    let http = OnHttp::start();
    let folder = folder_with(
        json!({"stdio": on_stdio(json!({})), "json": http.entry("/mcp"), "stream": http.entry("/stream")}),
    );
    let mut wire = Wire::open(&folder).await;
    for name in ["stdio", "json", "stream"] {
        for number in ["nan", "-inf"] {
            let call = json!({"name": format!("mcp__{name}__echo"), "arguments": {"float": number}});
            wire.request(1, "tools/call", call).await;
            assert_has(&wire.result().await.to_string(), "has NaN or Infinity");
        }
    }
}
