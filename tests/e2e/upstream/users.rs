//! Users and approval at upstream servers.

use serde_json::{Value, json};

use super::mock::{SCRIPT, folder_with, on_stdio};
use super::servers;
use crate::support::{Folder, Reply, Server};

async fn call_as(server: &Server, user: &str, tool: &str) -> Reply {
    let request = server.request("POST", &format!("/v1/tenants/acme/envs/prod/tools/{tool}"), "");
    Reply::to(request.header("Toolcell-User", user).body("{}")).await
}

#[tokio::test]
async fn a_user_has_a_process_and_a_folder_of_their_own_until_they_are_erased() {
    let folder = folder_with(json!({
        "own": on_stdio(json!({"shared": true})),
        "common": on_stdio(json!({"shared": true, "state": "tenant"})),
    }));
    let server = folder.serve().await;
    server.call("acme", "toolcell/reload_tools", json!({})).await.expect(200);
    let about = async |user, name| call_as(&server, user, &format!("mcp__{name}/about")).await.expect(200);
    let (ann, bo) = (about("ann", "own").await, about("bo", "own").await);
    assert!(ann["process"] != bo["process"] && ann["cwd"] != bo["cwd"], "{ann} {bo}");
    assert_eq!(about("ann", "own").await["process"], ann["process"]);
    assert_eq!(about("ann", "common").await["process"], about("bo", "common").await["process"]);

    assert_eq!(Reply::to(server.request("DELETE", "/v1/admin/tenants/acme/users/ann", "")).await.status, 204);
    let has_folder = |about: &Value| std::path::Path::new(about["cwd"].as_str().unwrap()).exists();
    crate::support::eventually("the folder is gone", async || !has_folder(&ann)).await;
    assert!(has_folder(&bo));
    assert_ne!(about("ann", "own").await["process"], ann["process"]);
    assert_eq!(about("bo", "own").await["process"], bo["process"]);
}

#[tokio::test]
async fn each_user_reaches_a_server_with_their_own_stored_secret() {
    let (inner, folder) = (Folder::with(&["granted"]), Folder::with(&[]));
    let remote = inner.serve().await;
    let entry = json!({
        "url": format!("http://{}/mcp", remote.address),
        "headers": {"Authorization": "Bearer ${stored:user:far}"},
        "listHeaders": {"Authorization": "Bearer ${stored:far}"},
    });
    let server = folder.write("tenants/acme/prod/mcp.json", servers(json!({"far": entry}))).serve().await;
    let store = async |query: &str, flags: &str| {
        let request = server.request("PUT", &format!("/v1/tenants/acme/envs/prod/secrets/far{query}"), "");
        Reply::to(request.json(&json!({"value": inner.key(flags)}))).await.expect(200);
    };
    store("", "").await;
    store("?user=ann", "--user remote-ann").await;
    store("?user=bo", "--user remote-bo").await;
    server.call("acme", "toolcell/reload_tools", json!({})).await.expect(200);
    for user in ["ann", "bo", "ann"] {
        let reply = call_as(&server, user, "mcp__far/granted__user").await;
        assert_eq!(reply.expect(200)["result"], format!("remote-{user}"));
    }
    store("?user=ann", "--user replaced").await;
    assert_eq!(call_as(&server, "ann", "mcp__far/granted__user").await.expect(200)["result"], "replaced");
    call_as(&server, "cy", "mcp__far/granted__user").await.refuses(403, "denied", "has no secret 'far'");
    // The call right after a secret is mended works.
    let wrong = server.request("PUT", "/v1/tenants/acme/envs/prod/secrets/far?user=cy", "");
    Reply::to(wrong.json(&json!({"value": "no key"}))).await.expect(200);
    call_as(&server, "cy", "mcp__far/granted__user").await.expect(503);
    store("?user=cy", "--user mended").await;
    assert_eq!(call_as(&server, "cy", "mcp__far/granted__user").await.expect(200)["result"], "mended");
    server.call("acme", "mcp__far/granted__user", json!({})).await.refuses(403, "denied", "no user");
}

#[test]
fn an_entry_asks_for_approval_by_name_or_of_all_writes() {
    let folder = folder_with(json!({
        "named": on_stdio(json!({"approve": ["echo"]})),
        "writes": on_stdio(json!({"approve": "writes", "readOnly": ["echo"]})),
    }));
    for (server, tool, is_asked) in [
        ("named", "echo", true),
        ("named", "about", false),
        ("writes", "reply", true),
        ("writes", "about", false),
        ("writes", "echo", false),
    ] {
        let outcome = folder.run(&["call", &format!("mcp__{server}"), tool]);
        let was_asked = outcome.stdout.contains("approval_required");
        assert_eq!((was_asked, outcome.code), (is_asked, is_asked.into()), "{server} {tool}: {outcome:?}");
    }
}

#[test]
fn an_approve_that_would_be_lost_withdraws_the_server() {
    let entry = on_stdio(json!({})).to_string();
    let with = |members: &str| entry.replacen('{', &format!("{{{members},"), 1);
    for (servers, beside, words) in [
        (with(r#""approve": ["echo"], "approve": ["about"]"#), "", "`approve` twice"),
        (format!(r#"{}, "s": {entry}"#, with(r#""approve": "all""#)), "", "`s` twice"),
        (with(r#""approval": ["echo"]"#), "", "Did you mean `approve`?"),
        (entry.clone(), r#", "approve": "all""#, "belongs in a server's entry"),
    ] {
        let folder = Folder::with(&[]);
        let outcome = folder
            .write("mcp.json", format!(r#"{{"mcpServers": {{"s": {servers}}}{beside}}}"#))
            .run(&["call", "mcp__s", "echo"]);
        assert!(outcome.code == 1 && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_users_process_that_is_slow_to_end_still_counts() {
    let alive = tempfile::tempdir().unwrap();
    let script = r#"mark=$(mktemp -p "$0"); python3 "$1"; sleep 2; rm "$mark""#;
    let args = json!(["-c", script, alive.path(), SCRIPT]);
    let folder = folder_with(json!({"s": on_stdio(json!({"command": "sh", "args": args, "shared": true}))}));
    let server = folder.serve().await;
    server.call("acme", "toolcell/reload_tools", json!({})).await.expect(200);
    let count = || std::fs::read_dir(alive.path()).unwrap().count();
    let before = count();
    assert_eq!(before, 1);
    for user in 0..18 {
        call_as(&server, &user.to_string(), "mcp__s/about").await.expect(200);
        assert!(count() <= before + 16, "{} processes for {user} users", count());
    }
}
