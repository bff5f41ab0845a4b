//! `toolcell serve --stdio`, through rmcp's client and line by line. `tests/interop` has the Python client.

use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use toolcell::Capacity;

use crate::support::{Folder, assert_has, scripted};

/// Nobody reads the server's standard error, as with a careless client.
fn spawn(folder: &Folder) -> (Child, ChildStdout, ChildStdin) {
    start(folder.command(&["serve", "--stdio"]))
}

pub fn start(command: std::process::Command) -> (Child, ChildStdout, ChildStdin) {
    let mut child = Command::from(command).kill_on_drop(true).spawn().unwrap();
    let (output, input) = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
    (child, output, input)
}

pub struct Wire {
    server: Child,
    output: Lines<BufReader<ChildStdout>>,
    input: ChildStdin,
}

impl Wire {
    pub async fn open(folder: &Folder) -> Self {
        Self::to(folder.command(&["serve", "--stdio"])).await
    }

    pub async fn to(command: std::process::Command) -> Self {
        Self::of_client("test", command).await
    }

    pub async fn of_client(name: &str, command: std::process::Command) -> Self {
        let (server, output, input) = start(command);
        let mut wire = Self { server, output: BufReader::new(output).lines(), input };
        let client = json!({"name": name, "version": "1"});
        wire.request(
            0,
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        )
        .await;
        assert_eq!(wire.receive().await["result"]["serverInfo"]["name"], "toolcell");
        wire.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string()).await;
        wire
    }

    pub async fn send(&mut self, line: &str) {
        self.input.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub async fn request(&mut self, id: u32, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()).await;
    }

    /// Closes the server's input without reading its output, and returns whether it then ends well.
    pub async fn leave(mut self) -> bool {
        drop(self.input);
        tokio::time::timeout(Duration::from_secs(60), self.server.wait()).await.unwrap().unwrap().success()
    }

    async fn line(&mut self) -> String {
        let line = tokio::time::timeout(Duration::from_secs(120), self.output.next_line()).await;
        line.unwrap().unwrap().unwrap()
    }

    pub async fn receive(&mut self) -> Value {
        serde_json::from_str(&self.line().await).unwrap()
    }

    /// The text of the next message that is no notification.
    pub async fn response(&mut self) -> String {
        loop {
            let line = self.line().await;
            if serde_json::from_str::<Value>(&line).unwrap().get("id").is_some() {
                return line;
            }
        }
    }

    pub async fn result(&mut self) -> Value {
        serde_json::from_str::<Value>(&self.response().await).unwrap()["result"].take()
    }

    pub async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request(1, "tools/call", json!({"name": name, "arguments": arguments})).await;
        self.receive().await
    }
}

#[tokio::test]
async fn a_client_lists_and_calls_tools() {
    let folder = Folder::with(&["text", "unruly"]);
    let (mut server, output, input) = spawn(&folder);
    let client = ().serve((output, input)).await.unwrap();

    let tools = client.list_all_tools().await.unwrap();
    let listed = |name: &str| json!(tools.iter().find(|tool| tool.name == name).unwrap());
    assert_eq!(listed("text__stats")["annotations"]["readOnlyHint"], true);
    assert_eq!(listed("text__stats")["outputSchema"]["properties"]["words"]["type"], "integer");
    assert_eq!(listed("unruly__note")["annotations"]["destructiveHint"], true);
    assert_eq!(listed("unruly__hold")["annotations"].get("destructiveHint"), None);
    assert_eq!(listed("unruly__hold")["outputSchema"]["properties"]["result"]["type"], "integer");
    assert_eq!(listed("unruly__echo").get("outputSchema"), None);
    assert_eq!(listed("unruly__echo")["inputSchema"]["properties"]["value"], json!({}));

    let arguments = json!({"text": "one two"}).as_object().unwrap().clone();
    let result =
        client.call_tool(CallToolRequestParams::new("text__stats").with_arguments(arguments)).await.unwrap();
    assert_eq!(result.structured_content.unwrap()["words"], 2);

    client.cancel().await.unwrap();
    assert!(server.wait().await.unwrap().success());
}

#[tokio::test]
async fn results_attachments_and_failures_take_their_mcp_shapes() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = Wire::open(&folder).await;

    let wrapped = wire.call("unruly__echo", json!({"value": [1]})).await["result"].take();
    assert_eq!(wrapped["structuredContent"], json!({"result": [1]}));
    assert_eq!(wrapped["content"], json!([{"type": "text", "text": r#"{"result":[1]}"#}]));

    let drawn = wire.call("unruly__draw", json!({})).await["result"]["content"].take();
    assert_eq!(drawn[1], json!({"type": "image", "data": "iVBORw==", "mimeType": "image/png"}));
    assert_eq!([&drawn[2]["type"], &drawn[3]["resource"]["mimeType"]], ["audio", "application/pdf"]);

    for (arguments, kind) in
        [(json!({"text": 1}), "invalid_arguments"), (json!({"text": "", "then": "panic"}), "trap")]
    {
        let failed = wire.call("unruly__note", arguments).await["result"].take();
        assert_eq!((&failed["isError"], failed.get("structuredContent")), (&json!(true), None));
        assert_eq!(
            serde_json::from_str::<Value>(failed["content"][0]["text"].as_str().unwrap()).unwrap()["kind"],
            kind
        );
    }
    let unknown = wire.call("unruly__ecko", json!({})).await["error"].take();
    assert_eq!(unknown["code"], -32602);
    assert_has(unknown["message"].as_str().unwrap(), "Did you mean 'unruly__echo'?");
}

#[tokio::test]
async fn an_image_comes_without_structured_content_unless_the_client_needs_that() {
    let folder = Folder::with(&["unruly"]);
    for (client, is_structured) in [("codex-mcp-client", false), ("mcp", true)] {
        let mut wire = Wire::of_client(client, folder.command(&["serve", "--stdio"])).await;
        let drawn = wire.call("unruly__draw", json!({})).await["result"].take();
        assert_eq!(drawn["content"][1]["type"], "image");
        assert_eq!(drawn.get("structuredContent").is_some(), is_structured);
        let plain = wire.call("unruly__echo", json!({"value": 1})).await;
        assert_eq!(plain["result"]["structuredContent"], json!({"result": 1}));
    }
}

#[tokio::test]
async fn a_tool_that_says_it_attaches_promises_no_structured_content() {
    let object = json!({"type": "object"});
    let run = json!({"name": "run", "parameters": object, "result": object, "attaches": true});
    let (folder, descriptor) = (Folder::with(&[]), json!({"operations": [run]}).to_string());
    let mut wire = Wire::open(folder.write("p.wasm", scripted(json!({"descriptor": descriptor})))).await;
    wire.request(1, "tools/list", json!({})).await;
    let listed = wire.result().await;
    let tool = listed["tools"].as_array().unwrap().iter().find(|it| it["name"] == "p__run").unwrap();
    assert_eq!(tool.get("outputSchema"), None);
}

#[tokio::test]
async fn a_long_number_reaches_the_tool_and_the_client_whole() {
    let folder = Folder::with(&["jq"]);
    let mut wire = Wire::open(&folder).await;
    let params = r#"{"name": "jq__query", "arguments": {"filter": ".", "input": 12345678901234567890123}}"#;
    wire.send(&format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}"#)).await;
    let response = wire.response().await;
    assert_has(&response, r#""text":"{\"results\":[12345678901234567890123]}""#);
    assert_has(&response, r#""structuredContent":{"results":[12345678901234567890123]}"#);
}

#[tokio::test]
async fn the_pool_of_one_tenant_has_room_for_all_its_calls_at_their_deepest() {
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "allow.calls = ['unruly__relay', 'unruly__note']");
    // Pool slots meant for warm instances, sessions and streams would hide a shortage of slots for calls.
    let settings = folder.aside("toolcell.toml");
    std::fs::write(&settings, "instances = { warm = 0, sessions = 1 }\nstreams.open = 1").unwrap();
    let mut wire =
        Wire::to(folder.command(&["serve", "--stdio", "--config", settings.to_str().unwrap()])).await;

    let innermost = json!({"tool": "unruly__note", "arguments": {"text": "deep", "wait_ms": 1000}});
    let nested = (0..3).fold(innermost, |inner, _| json!({"tool": "unruly__relay", "arguments": inner}));
    let calls = 1..=Capacity::default().tenant_calls as u32;
    for id in calls.clone() {
        wire.request(id, "tools/call", json!({"name": "unruly__relay", "arguments": nested})).await;
    }
    for _ in calls {
        assert_eq!(wire.receive().await["result"]["structuredContent"], json!({"result": ["deep"]}));
    }
}

#[tokio::test]
async fn progress_rises_and_comes_before_the_result() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = Wire::open(&folder).await;
    let call = json!({"name": "unruly__steps", "arguments": {"steps": [1, 2, 2, 1, 3]}, "_meta": {"progressToken": "t"}});
    wire.request(1, "tools/call", call).await;
    for step in [1.0, 2.0, 3.0] {
        let expected = json!({"progressToken": "t", "progress": step, "total": 100.0, "message": format!("step {step}")});
        assert_eq!(wire.receive().await["params"], expected);
    }
    assert_eq!(wire.receive().await["result"]["structuredContent"], json!({"result": 5}));
}

/// The spinners take all of the tenant's slots, so the last call is served only if they were stopped.
#[tokio::test]
async fn cancellation_stops_the_guest() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = Wire::open(folder.write("unruly.toml", "limits = {timeout = '1h', fuel = 1e15}")).await;
    for id in 10..26 {
        let spin = json!({"text": "cancelled", "then": "loop"});
        wire.request(
            id,
            "tools/call",
            json!({"name": "unruly__note", "arguments": spin, "_meta": {"progressToken": id}}),
        )
        .await;
        assert_eq!(wire.receive().await["params"]["progressToken"], id);
    }
    for id in 10..26 {
        wire.send(
            &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
                .to_string(),
        )
        .await;
    }
    let next = wire.call("unruly__note", json!({"text": "next"})).await;
    assert_eq!(next["result"]["structuredContent"], json!({"result": ["next"]}));
}

#[tokio::test]
async fn the_handshake_does_not_wait_for_plugins_to_load() {
    let folder = Folder::with(&[]);
    let mut wire = Wire::open(folder.write("slow.wasm", scripted(json!({"describe": "sleep"})))).await;
    // Had the load ended before the handshake did, the list would be answered first.
    wire.request(1, "tools/list", json!({})).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    wire.request(2, "ping", json!({})).await;
    assert_eq!(wire.receive().await["id"], 2);
    assert_eq!(wire.receive().await["result"]["tools"][0]["name"], "list_tools");
}

#[tokio::test]
async fn a_bad_line_gets_an_error_and_the_next_request_works() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = Wire::open(&folder).await;
    let echoing = |value: String| {
        let params = format!(r#"{{"name":"unruly__echo","arguments":{{"value":{value}}}}}"#);
        format!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":7}}"#)
    };
    for (line, id, code, words) in [
        ("{oops".to_owned(), json!(null), -32700, "not valid JSON"),
        (echoing("NaN".into()), json!(7), -32700, "not valid JSON"),
        (r#"{"id": 7}"#.to_owned(), json!(7), -32600, "no JSON-RPC request"),
        (
            echoing("[".repeat(100_000) + &"]".repeat(100_000)),
            json!(7),
            -32602,
            "nested more than 127 levels",
        ),
        (echoing(format!("\"{}\"", "x".repeat(17 << 20))), json!(7), -32602, "too large"),
    ] {
        wire.send(&line).await;
        let answer = wire.receive().await;
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)), "{answer}");
        assert_has(answer["error"]["message"].as_str().unwrap(), words);
        wire.send("\r").await;
        assert_eq!(
            wire.call("unruly__echo", json!({"value": {}})).await["result"]["structuredContent"],
            json!({})
        );
    }
}

#[tokio::test]
async fn a_log_that_nobody_reads_blocks_nothing() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = Wire::open(&folder).await;
    for _ in 0..60 {
        let answer = wire.call("unruly__chatter", json!({"line": "x".repeat(1000), "times": 40})).await;
        assert_eq!(answer["result"]["structuredContent"], json!({"result": 40}));
    }
    drop(wire.input);
    assert!(
        tokio::time::timeout(Duration::from_secs(60), wire.server.wait()).await.unwrap().unwrap().success()
    );
}
