//! Keys, roles, filters and quotas.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Reply, Server, answering, assert_has, eventually};

const ACME: &str = "/v1/tenants/acme/envs/prod";

/// A request of a session-based MCP client.
fn mcp(server: &Server, verb: &str, key: &str, method: &str, params: Value) -> reqwest::RequestBuilder {
    let request = server.request(verb, "/mcp", key).header("Accept", "application/json, text/event-stream");
    request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

fn initialize(server: &Server, key: &str) -> reqwest::RequestBuilder {
    let client = json!({"name": "test", "version": "1"});
    mcp(
        server,
        "POST",
        key,
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    )
}

async fn session(server: &Server, key: &str) -> String {
    Reply::to(initialize(server, key)).await.headers["mcp-session-id"].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn without_a_key_only_this_machine_is_served() {
    let folder = Folder::with(&[]);
    let server = folder.serve_with("http.origins = ['https://app.example']", &[]).await;
    for path in [&format!("{ACME}/tools"), "/mcp", "/healthz", "/nowhere"] {
        for (header, value) in
            [("Host", "evil.example"), ("Origin", "http://evil.example"), ("Origin", "null")]
        {
            Reply::to(server.request("GET", path, "").header(header, value))
                .await
                .refuses(403, "denied", header);
        }
    }
    for origin in ["https://app.example", "http://localhost:3000"] {
        Reply::to(server.request("GET", &format!("{ACME}/tools"), "").header("Origin", origin))
            .await
            .expect(200);
    }
    let admin = folder.key("--admin");
    Reply::to(server.request("GET", &format!("{ACME}/tools"), &admin).header("Host", "tools.example"))
        .await
        .expect(200);
}

#[tokio::test]
async fn a_tenants_key_gets_nothing_of_anothers_on_any_route() {
    let folder = Folder::with(&["granted"]);
    for place in ["globex", "acme/test"] {
        folder.write(&format!("tenants/{place}/classified.wasm"), answering("classified"));
        folder.write(&format!("tenants/{place}/classified-broken.wasm"), "junk");
        folder.write(&format!("tenants/{place}/granted.toml"), "config.motto = 'classified'");
    }
    let server = folder.serve_with("uploads.tenants = ['*']", &[]).await;
    let (admin, own) = (folder.key("--admin"), folder.key("--tenant acme --env prod --role manage"));
    let revoked = folder.key("--admin");
    assert_eq!(folder.run(&["keys", "revoke", &revoked]).code, 0);

    let description = server.get("/openapi.json", &admin).await.expect(200);
    let paths = description["paths"].as_object().unwrap();
    let routes =
        Vec::from_iter(paths.iter().flat_map(|(path, it)| {
            it.as_object().unwrap().keys().map(move |verb| (verb.to_uppercase(), path))
        }));
    assert_eq!(routes.len(), 89);
    for (verb, template) in routes {
        for (tenant, env) in [("globex", "prod"), ("acme", "test"), ("ACME", "prod"), ("default", "default")]
        {
            let fill = [
                ("{tenant}", tenant),
                ("{env}", env),
                ("{plugin}", "granted"),
                ("{operation}", "config"),
                ("{id}", "none"),
                ("{name}", "none"),
                ("{user}", "none"),
                ("{provider}", "granted__motto"),
            ];
            let path = fill.iter().fold(template.clone(), |path, (name, value)| path.replace(name, value));
            let ask = async |key: &str| {
                Reply::to(
                    server
                        .request(&verb, &path, key)
                        .header("Toolcell-Tenant", tenant)
                        .header("Toolcell-Env", env),
                )
                .await
            };
            let expected = match path.as_str() {
                "/healthz" | "/readyz" => [200; 4],
                "/openapi.json" | "/v1/models" | "/v1/key" => [401, 401, 401, 200],
                _ => [401, 401, 401, 403],
            };
            let replies = [ask("").await, ask(&own[1..]).await, ask(&revoked).await, ask(&own).await];
            assert_eq!(replies.each_ref().map(|reply| reply.status), expected, "{verb} {path}");
            assert!(replies.iter().all(|reply| !reply.text.contains("classified")), "{verb} {path}");
            // The admin's erasure would take the test's own key.
            if verb == "DELETE" && path.starts_with("/v1/admin/tenants") {
                continue;
            }
            let needs_more = [
                "/mcp",
                "/v1/chat/",
                "/v1/messages",
                "/v1/responses",
                "/v1/admin/keys",
                "/v1/admin/tenants/",
            ]
            .iter()
            .any(|it| path.starts_with(it))
                || template.contains("{id}")
                || template.contains("{name}")
                || (verb == "POST" && path.ends_with("/guard"))
                || paths[template][verb.to_lowercase()]["responses"]
                    .get("422")
                    .is_some_and(|_| verb == "POST");
            let allowed = ask(&admin).await.status;
            assert!(
                allowed == 200 || (needs_more && !matches!(allowed, 401 | 403)),
                "{verb} {path}: {allowed}"
            );
        }
    }

    let report =
        server.post(&format!("{ACME}/tools/toolcell/reload_tools"), &own, json!({"tenant": "globex"})).await;
    assert_eq!(report.expect(200)["ok"], true);
    let listed = mcp(&server, "POST", &own, "tools/list", json!({}))
        .header("Mcp-Session-Id", session(&server, &own).await);
    for reply in [
        report,
        Reply::to(listed).await,
        server.get(&format!("{ACME}/context"), &own).await,
        server.get(&format!("{ACME}/audit"), &own).await,
        server.get(&format!("{ACME}/plugins"), &own).await,
    ] {
        assert!(
            reply.status == 200
                && reply.text.len() > 100
                && !reply.text.contains("classified")
                && !reply.text.contains("globex"),
            "{reply:?}"
        );
    }
    server.post(&format!("{ACME}/tools/classified/run"), &own, json!({})).await.expect(404);
    server.post("/v1/admin/reload", &own, json!({})).await.refuses(403, "denied", "the role `admin`");
}

#[tokio::test]
async fn an_mcp_session_is_of_no_use_to_another_key() {
    let folder = Folder::with(&[]);
    let server = folder.write("tenants/globex/classified.wasm", answering("classified")).serve().await;
    let (acme, globex) = (folder.key("--tenant acme"), folder.key("--tenant globex"));
    let session = session(&server, &globex).await;
    let call = async |verb, key| {
        Reply::to(
            mcp(&server, verb, key, "tools/call", json!({"name": "classified__run"}))
                .header("Mcp-Session-Id", &session),
        )
        .await
    };
    assert_eq!([call("POST", &acme).await.status, call("GET", &acme).await.status], [404, 404]);
    call("DELETE", &acme).await;
    assert_has(&call("POST", &globex).await.text, r#"{"result":"classified"}"#);
}

#[tokio::test]
async fn a_narrowed_key_sees_and_calls_only_its_tools() {
    let folder = Folder::with(&["text", "unruly", "granted"]);
    let server = folder.write("unruly.toml", "allow.calls = ['text__diff']").serve().await;
    let key = folder.key("--tenant acme --env prod --tools text__stats,unruly__rel*");
    let call = async |tool, arguments| server.post(&format!("{ACME}/tools/{tool}"), &key, arguments).await;
    let names =
        |tools: &Value| Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].clone()));

    assert_eq!(
        names(&server.get(&format!("{ACME}/tools"), &key).await.expect(200)),
        ["text__stats", "unruly__relay"]
    );
    assert_eq!(
        names(&call("toolcell/list_tools", json!({})).await.expect(200)["tools"]),
        ["text__stats", "list_tools", "unruly__relay"]
    );
    assert_eq!(server.get(&format!("{ACME}/context"), &key).await.expect(200)["providers"], json!([]));
    call("text/diff", json!({})).await.refuses(404, "unknown_tool", "Did you mean 'text/stats'?");
    call("toolcell/reload_tools", json!({})).await.expect(404);
    let relayed =
        call("unruly/relay", json!({"tool": "text__diff", "arguments": {"old": "", "new": "a"}})).await;
    assert_eq!(relayed.expect(200)["added"], 1);
    let hidden = mcp(&server, "POST", &key, "tools/call", json!({"name": "unruly__echo"}));
    assert_has(
        &Reply::to(hidden.header("Mcp-Session-Id", session(&server, &key).await)).await.text,
        "unknown_tool",
    );
    server.get(&format!("{ACME}/audit"), &key).await.refuses(403, "denied", "the role `manage`");

    let reloader = folder.key("--tenant acme --env prod --role manage --tools reload_tools,text__stats");
    let report = server.post(&format!("{ACME}/tools/toolcell/reload_tools"), &reloader, json!({})).await;
    assert_eq!(report.expect(200)["tools"], json!(["text__stats"]));
}

#[tokio::test]
async fn keys_are_listed_without_their_tokens_and_revoking_all_does_not_open_the_server() {
    let folder = Folder::with(&[]);
    let key = folder.key("--tenant acme --env prod --name ci --tools jq");
    let listed = folder.run(&["keys", "list", "--json"]).json();
    assert_eq!([&listed[0]["tenant"], &listed[0]["role"], &listed[0]["name"]], ["acme", "call", "ci"]);
    let secret = key.rsplit('_').next().unwrap();
    let files = fs::read_dir(folder.aside("home/toolcell/data"))
        .unwrap()
        .map(|it| fs::read(it.unwrap().path()).unwrap());
    let stored =
        String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned() + &listed.to_string();
    assert!(stored.matches("acme").count() > 1 && !stored.contains(secret));

    assert_eq!(folder.run(&["keys", "revoke", "nobody"]).code, 1);
    assert_eq!(folder.run(&["keys", "create", "--admin", "--tenant", "acme"]).code, 1);
    assert_eq!(folder.run(&["keys", "revoke", listed[0]["id"].as_str().unwrap()]).code, 0);
    assert_has(&folder.run(&["keys", "list"]).stdout, "revoked");
    let server = folder.serve().await;
    let refused = server.get(&format!("{ACME}/tools"), "").await;
    refused.refuses(401, "denied", "a key is needed");
    assert_eq!(refused.headers["www-authenticate"], "Bearer");
    server.get(&format!("{ACME}/tools"), &key).await.refuses(401, "denied", "unknown or revoked");
}

#[tokio::test]
async fn each_quota_answers_busy_for_its_tenant_alone_and_changes_without_a_restart() {
    let folder = Folder::with(&["unruly"]);
    let settings = "quotas.calls = '2/h'\n[tenants.burner]\nfuel = '100/h'\n[tenants.single]\nconcurrency = 1\ncalls = false";
    let server = folder.serve_with(settings, &[]).await;
    let echo = async |tenant| server.call(tenant, "unruly/echo", json!({"value": 1})).await;

    assert_eq!([echo("acme").await.status, echo("acme").await.status, echo("burner").await.status], [200; 3]);
    let limited = echo("acme").await;
    limited.refuses(429, "busy", "its quota of 2 calls per 1h");
    assert!(
        (1700..=1801).contains(&limited.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap())
    );
    echo("burner").await.refuses(429, "busy", "its quota of 100 fuel per 1h");
    let sleep = async || server.call("single", "unruly/note", json!({"text": "", "then": "sleep"})).await;
    tokio::select! {
        reply = sleep() => reply.refuses(429, "busy", "its quota of 1 calls at once"),
        reply = sleep() => reply.refuses(429, "busy", "its quota of 1 calls at once"),
    }
    eventually("the place is free again", async || echo("single").await.status == 200).await;

    fs::write(folder.aside("toolcell.toml"), "quotas.calls = 7").unwrap();
    server.logs("The last good settings stay in use").await;
    assert_eq!(echo("acme").await.status, 429);
    fs::write(folder.aside("toolcell.toml"), "quotas.calls = '100/s'").unwrap();
    eventually("the quota is raised", async || echo("acme").await.status == 200).await;
}

#[tokio::test]
async fn no_sidecar_passes_a_ceiling() {
    let folder = Folder::with(&["unruly"]);
    let server = folder
        .write("unruly.toml", "limits.memory = '1GiB'")
        .serve_with("ceilings.memory = '8MiB'", &[])
        .await;
    server.call("acme", "unruly/hold", json!({"mebibytes": 16})).await.refuses(500, "memory", "8 MiB");
}

#[tokio::test]
async fn a_tenants_streams_leave_connections_for_others_and_end_with_their_key() {
    let folder = Folder::with(&[]);
    let (acme, globex) = (folder.key("--tenant acme --env prod"), folder.key("--tenant globex"));
    let server = folder.serve_with("http.connections = 8", &[]).await;
    let mut streams = Vec::new();
    for id in [session(&server, &acme).await, session(&server, &acme).await] {
        let listen = server.request("GET", "/mcp", &acme).header("Accept", "text/event-stream");
        streams.push(listen.header("Mcp-Session-Id", id).send().await.unwrap().error_for_status().unwrap());
    }
    server.get(&format!("{ACME}/tools"), &acme).await.refuses(429, "busy", "too many requests and streams");
    server.get("/v1/tenants/globex/envs/default/tools", &globex).await.expect(200);

    assert_eq!(folder.run(&["keys", "revoke", &acme]).code, 0);
    for stream in streams {
        tokio::time::timeout(std::time::Duration::from_secs(120), stream.text()).await.unwrap().unwrap();
    }
    server.get(&format!("{ACME}/tools"), &folder.key("--tenant acme --env prod")).await.expect(200);
}

#[tokio::test]
async fn a_key_has_a_bounded_number_of_mcp_sessions_whatever_its_headers_say() {
    let folder = Folder::with(&[]);
    let server = folder.serve().await;
    for _ in 0..1000 {
        session(&server, "").await;
    }
    Reply::to(initialize(&server, "").header("Mcp-Method", "ping")).await.refuses(
        429,
        "busy",
        "1000 MCP sessions",
    );
}

#[test]
fn keys_are_not_looked_for_in_a_database_that_is_made_for_it() {
    let folder = Folder::with(&[]);
    assert_has(
        &folder.run(&["keys", "revoke", "k"]).stderr,
        "toolcell.db does not exist. Give the server's --data",
    );
    assert!(!folder.aside("home").exists());
}
