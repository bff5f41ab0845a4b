//! Upstream MCP servers, with Toolcell itself as one. `tests/interop` has `server-everything`.

#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod hosts;
pub mod mock;
mod results;
mod settings;
mod supervision;
mod users;

use serde_json::{Value, json};

use crate::support::{Folder, TOOLCELL, assert_has, eventually};

/// An `mcp.json` entry that serves `inner` over stdio. It is unconfined, since it uses the same compile cache.
fn stdio(inner: &Folder) -> Value {
    let args = json!(["serve", "--stdio", "--plugins", inner.path(), "--tenant", "{tenant}"]);
    let env = json!({"TOOLCELL_CACHE": "${TOOLCELL_CACHE}", "HOME": inner.aside("")});
    json!({"command": *TOOLCELL, "args": args, "env": env, "unconfined": true})
}

pub fn servers(entries: Value) -> String {
    json!({"mcpServers": entries}).to_string()
}

#[tokio::test]
async fn servers_belong_to_scopes_and_a_broken_one_costs_only_its_own_tools() {
    let (inner, folder) = (Folder::with(&["unruly"]), Folder::with(&["text"]));
    inner.run(&["check"]);
    let mut shared = stdio(&inner);
    shared["shared"] = true.into();
    folder.write("mcp.json", servers(json!({"everyones": shared, "operators": stdio(&inner)})));
    let broken = json!({
        "hangs": {"command": "/bin/sh", "args": ["-c", "while read line; do :; done"]},
        "absent": {"command": "/no/such/program"},
        "unset": {"url": "http://127.0.0.1/${NO_SUCH_VARIABLE}"},
        "typo": {"comand": "x"},
    });
    folder.write("tenants/globex/mcp.json", servers(broken));
    let server = folder.serve().await;

    let report = server.reload().await;
    assert!(report["mcp_tools"].as_array().unwrap().contains(&json!("mcp__operators__unruly__echo")));
    assert_eq!((&report["ok"], &report["tool_errors"]), (&json!(false), &json!({})));
    for words in [
        "'hangs' of globex/default: it has not answered",
        "cannot be started",
        "NO_SUCH_VARIABLE",
        "'typo' is left out",
    ] {
        assert_has(report["mcp_error"].as_str().unwrap(), words);
    }
    for tenant in ["acme", "globex"] {
        server.call(tenant, "text/stats", json!({"text": ""})).await.expect(200);
        let whoami = async || server.call(tenant, "mcp__everyones/unruly__whoami", json!({})).await;
        eventually("its own server answers", async || whoami().await.status == 200).await;
        assert_eq!(whoami().await.expect(200)["tenant"], tenant);
        server.call(tenant, "mcp__operators/unruly__whoami", json!({})).await.expect(404);
    }
    let call = async |tool: &str, arguments| {
        server.call("acme", &format!("mcp__everyones/unruly__{tool}"), arguments).await
    };
    call("note", json!({"text": 1})).await.refuses(422, "invalid_arguments", "/text");
    call("refuse", json!({})).await.refuses(400, "tool", "not today");
    assert_eq!(call("draw?full=true", json!({})).await.expect(200)["attachments"][0]["data"], "iVBORw==");
    assert_eq!(
        server.call("acme", "toolcell/reload_tools", json!({})).await.expect(200)["mcp_error"],
        Value::Null
    );

    folder.write("mcp.json", "{ oops");
    assert_eq!(server.reload().await["mcp_tools"], json!([]));
    call("refuse", json!({})).await.refuses(503, "unavailable", "mcp.json: it is not valid JSON");
}

#[tokio::test]
async fn a_server_over_http_gets_its_header_and_its_changes_are_followed() {
    let (inner, folder) = (Folder::with(&[]), Folder::with(&[]));
    let (remote, key) = (inner.serve().await, inner.key("--tenant acme"));
    let entry = json!({"URL": format!("http://{}/mcp", remote.address), "headers": {"Authorization": format!("Bearer {key}")}});
    let server = folder
        .write("tenants/acme/prod/mcp.json", format!("\u{feff}{}", servers(json!({"far": entry}))))
        .serve()
        .await;
    let stats = async || server.call("acme", "mcp__far/text__stats", json!({"text": "a b"})).await;
    assert_eq!(server.reload().await["ok"], true);
    stats().await.expect(404);

    inner.write("text.wasm", crate::support::wasm("text"));
    eventually("the new tool is there", async || stats().await.status == 200).await;
    drop(remote);
    let error = server.reload().await["mcp_error"].to_string();
    assert!(error.contains("MCP server 'far' of acme/prod") && !(error + &server.log()).contains(&key));
}
