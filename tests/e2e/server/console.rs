//! What the console is served, and what it asks for. `tests/interop` tests it in a browser.

use serde_json::json;

use crate::support::{Folder, assert_has, descriptor, finish, scripted};

const ACME: &str = "/v1/tenants/acme/envs/prod";

#[tokio::test]
async fn its_files_need_no_key_and_nothing_else_passes_as_one() {
    let folder = Folder::with(&[]);
    let (server, key) = (folder.serve().await, folder.key("--tenant acme --env prod --name desk"));
    let page = server.get("/", "").await;
    assert_has(page.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    assert_has(&page.text, "console/main.js");
    assert_has(
        server.get("/console/main.js", "").await.headers["content-type"].to_str().unwrap(),
        "javascript",
    );
    for path in ["/console/", "/console/..%2FCargo.toml", "/v1/key"] {
        server.get(path, "").await.expect(401);
    }
    let own = server.get("/v1/key", &key).await.expect(200);
    assert_eq!(json!([own["name"], own["role"], own["tenant"]]), json!(["desk", "call", "acme"]));
    for page in ["plugins", "usage"] {
        server.get(&format!("{ACME}/{page}"), &key).await.refuses(403, "denied", "`manage`");
    }
}

#[tokio::test]
async fn plugins_show_their_health_and_what_they_lack_but_no_path_of_the_hosts() {
    let mut asking: serde_json::Value = descriptor(&["run"]).parse().unwrap();
    asking["requests"] =
        json!({"hosts": ["a.example.com", "b.test"], "secrets": ["token"], "keyvalue": true});
    let folder = Folder::with(&["redact"]);
    let sidecar = "allow.hosts = ['*.example.com', '[::1]:80', 'wiki.corp:*@10.1.0.0/16']\n\
                   allow.dirs = [{ host = '/hidden/{tenant}', guest = '/data' }]\n\
                   secrets.token = { env = 'HIDDEN_{tenant}', hosts = ['a.example.com'] }";
    folder
        .write("asking.wasm", scripted(json!({"descriptor": asking.to_string()})))
        .write("asking.toml", sidecar);
    let reply = folder.write("broken.wasm", "junk").serve().await.get(&format!("{ACME}/plugins"), "").await;
    assert!(!reply.text.to_lowercase().contains("hidden"), "{}", reply.text);

    let plugins = reply.expect(200)["plugins"].take();
    let summary = Vec::from_iter(
        plugins.as_array().unwrap().iter().map(|it| json!([it["name"], it["kind"], it["health"]])),
    );
    assert_eq!(
        json!(summary),
        json!([["asking", "component", "warning"], ["broken", null, "error"], ["redact", "detector", "ok"]])
    );
    assert_has(&plugins[0]["problems"].to_string(), "its secret 'token' is not set");
    let granted = &plugins[0]["granted"];
    assert_eq!(granted["hosts"], json!(["*.example.com", "[::1]:80", "wiki.corp:*@10.1.0.0/16"]));
    assert_eq!(
        granted["missing"],
        json!({"hosts": ["b.test"], "dirs": [], "databases": [], "env": [], "calls": [], "secrets": [], "keyvalue": true})
    );
}

#[tokio::test]
async fn the_playground_vets_a_text_against_the_scopes_tools() {
    let (folder, path) = (Folder::with(&["unruly"]), format!("{ACME}/guard"));
    let server = folder.serve().await;
    assert!(
        server.get(&path, "").await.expect(200)["formats"].as_array().unwrap().contains(&json!("hermes"))
    );
    let last_event = async |name: &str| {
        let text = format!(r#"é <tool_call>{{"name": "{name}", "arguments": {{"value": 1}}}}</tool_call>"#);
        let mut answer =
            server.post(&path, "", json!({"format": "hermes", "text": text, "chunk": 1})).await.expect(200);
        assert_eq!(
            (&answer["events"][0]["at"], answer["usage"]["fuel"].as_u64() > Some(0)),
            (&json!(2), true)
        );
        answer["events"].as_array_mut().unwrap().pop().unwrap()["type"].take()
    };
    assert_eq!([last_event("unruly__echo").await, last_event("wholly_unknown").await], ["call-end", "stop"]);
    for (trial, words) in [
        (json!({"format": "hermez", "text": ""}), "unknown format"),
        (json!({"format": "hermes", "text": "", "chunk": 0}), "is not a trial"),
        (json!({"format": "hermes", "text": "ab".repeat(5001), "chunk": 1}), "more than 10000 events"),
    ] {
        server.post(&path, "", trial).await.refuses(422, "invalid_arguments", words);
    }
}

#[tokio::test]
async fn a_narrowed_key_neither_sees_nor_runs_the_scopes_detectors() {
    let (folder, path) = (Folder::with(&["redact"]), format!("{ACME}/guard"));
    let server = folder.write("redact.toml", "config.patterns = ['secret']").serve().await;
    let whole = folder.key("--tenant acme --env prod");
    let narrowed = folder.key("--tenant acme --env prod --tools text");
    let trial = |detectors: &[&str]| json!({"format": "hermes", "text": "a", "detectors": detectors});

    assert_eq!(server.get(&path, &whole).await.expect(200)["detectors"], json!(["redact"]));
    server.post(&path, &whole, trial(&["redact"])).await.expect(200);

    assert_eq!(server.get(&path, &narrowed).await.expect(200)["detectors"], json!([]));
    server.post(&path, &narrowed, trial(&[])).await.expect(200);
    for name in ["redact", "missing"] {
        server.post(&path, &narrowed, trial(&[name])).await.refuses(403, "denied", "not narrowed");
    }
}

#[tokio::test]
async fn a_plugin_is_not_ok_without_its_grants_or_while_all_its_calls_fail() {
    let folder = Folder::with(&["notes", "unruly"]);
    let server = folder.serve().await;
    let health = async |place: usize| {
        let mut listed = server.get(&format!("{ACME}/plugins"), "").await.expect(200);
        let plugin = listed["plugins"][place].take();
        format!("{} {}", plugin["health"], plugin["problems"][0]["message"])
    };
    assert_has(&health(0).await, r#""warning" "It asks for `keyvalue` and is granted none"#);

    server.call("acme", "unruly/note", json!({})).await.expect(422);
    assert_eq!(health(1).await, r#""ok" null"#);
    for _ in 0..2 {
        server.call("acme", "unruly/note", json!({"text": "a", "then": "panic"})).await;
    }
    assert_has(&health(1).await, r#""warning" "Its last 2 calls failed, the latest as `trap`: "#);
    server.call("acme", "unruly/refuse", json!({})).await.expect(400);
    assert_eq!(health(1).await, r#""ok" null"#);
}

#[tokio::test]
async fn usage_says_whether_the_instance_was_warm() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.serve().await;
    for is_warm in [false, true] {
        let reply = server.call("acme", "unruly/whoami?full=true", json!({})).await.expect(200);
        assert_eq!(reply["usage"]["warm"], is_warm);
    }
}

#[tokio::test]
async fn the_playground_gives_the_commands_events_for_files_from_windows() {
    let text = "\u{feff}One\r\ntwo<tool_call>\r\n<function=tide>\r\n<parameter=port>\r\nA\r\nB\r\n</parameter>\r\n\
                </function>\r\n</tool_call>";
    let tools =
        json!({"tools": [{"name": "tide", "parameters": {"properties": {"port": {"type": "string"}}}}]});
    let folder = Folder::with(&[]);
    std::fs::write(folder.aside("tools.json"), tools.to_string()).unwrap();
    let mut command = folder.command(&["guard", "--format", "qwen3-xml", "--events", "--chunk", "7"]);
    let printed = finish(command.arg("--tools").arg(folder.aside("tools.json")), text.as_bytes()).stdout;
    assert_has(&printed, r"A\\r\\nB");

    let (server, path) = (folder.serve().await, format!("{ACME}/guard"));
    let trial = json!({"format": "qwen3-xml", "text": text, "tools": tools, "chunk": 7});
    let mut answer = server.post(&path, "", trial).await.expect(200);
    let lines = answer["events"].as_array_mut().unwrap().iter_mut().map(|event| {
        event.as_object_mut().unwrap().shift_remove("at");
        format!("{event}\n")
    });
    assert_eq!(String::from_iter(lines), printed);

    let trial = json!({"format": "hermes", "text": "", "tools": {"name": "tide"}});
    server.post(&path, "", trial).await.refuses(422, "invalid_arguments", "must be a list of tools");
}
