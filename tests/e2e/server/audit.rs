//! How an operator finds out why a call failed, and who changed what.

use reqwest::Version;
use serde_json::{Value, json};

use crate::server::mcp::Wire;
use crate::support::database::database;
use crate::support::{Folder, Reply, answering, assert_has};

const ACME: &str = "/v1/tenants/acme/envs/prod";

fn column(entries: &Value, name: &str) -> Value {
    entries.as_array().unwrap().iter().rev().map(|entry| entry[name].clone()).collect()
}

#[tokio::test]
async fn a_failed_call_is_found_by_its_id_with_its_cause_and_its_key() {
    let folder = Folder::with(&["unruly"]);
    let url = database(&folder).await;
    let flags = [
        "--tenant",
        "acme",
        "--env",
        "prod",
        "--role",
        "manage",
        "--name",
        "support bot",
        "--database",
        &url,
    ];
    let key = folder.run(&[&["keys", "create"][..], &flags].concat()).stdout.trim().to_owned();
    let server = folder
        .write("unruly.toml", "allow.calls = ['unruly__refuse']")
        .serve_with("", &["--database", &url])
        .await;
    let call =
        async |tool: &str, arguments| server.post(&format!("{ACME}/tools/{tool}"), &key, arguments).await;
    let search = async |query: &str| server.get(&format!("{ACME}/audit?{query}"), &key).await;
    let id_of = |reply: &Reply| reply.headers["toolcell-call-id"].to_str().unwrap().to_owned();

    let refused = call("unruly/refuse", json!({})).await;
    let relayed = call("unruly/relay?full=true", json!({"tool": "unruly__refuse", "arguments": {}})).await;
    let unknown = call("nothing/here", json!({})).await;
    call("unruly/note", json!({"text": "", "then": "sk-0123456789abcdefghij"})).await.expect(500);
    for _ in 0..150 {
        call("unruly/echo", json!({"value": 1})).await.expect(200);
    }
    for (reply, status) in [(&refused, 400), (&relayed, 200), (&unknown, 404)] {
        assert_eq!(reply.expect(status)["call_id"], id_of(reply));
    }

    let found = search(&format!("call_id={}", id_of(&refused))).await.expect(200);
    assert_eq!(
        (column(&found, "error"), column(&found, "key_name")),
        (json!(["not today"]), json!(["support bot"]))
    );
    let crash = search("outcome=trap").await.expect(200)[0]["error"].to_string();
    assert_has(&crash, "not implemented: sk-***");
    let refused_at = found[0]["time_ms"].as_i64().unwrap();
    for (query, operations) in [
        (format!("call_id={}", id_of(&relayed)), json!(["refuse", "relay"])),
        ("outcome=error".to_owned(), json!(["refuse", "refuse", "nothing/here", "note"])),
        ("outcome=error&limit=1&tool=unruly".to_owned(), json!(["note"])),
        ("outcome=ok&tool=unruly__relay".to_owned(), json!(["relay"])),
        ("tool=unruly/refuse".to_owned(), json!(["refuse", "refuse"])),
        ("tool=nothing".to_owned(), json!(["nothing/here"])),
        ("tool=unr".to_owned(), json!([])),
        (format!("since={refused_at}&until={}", refused_at + 1), json!(["refuse"])),
        (format!("until={refused_at}"), json!(["key.create"])),
        ("since=2020-01-01T01:00:00+01:00&until=2999-01-01&outcome=trap".to_owned(), json!(["note"])),
        ("since=2999-01-01T00:00:00Z".to_owned(), json!([])),
    ] {
        assert_eq!(column(&search(&query).await.expect(200), "operation"), operations, "{query}");
    }
    for (query, words) in [
        ("outcome=failed", "one of ok, error, unknown_tool"),
        ("since=yesterday", "a time with its zone"),
        ("since=2026-03-08T14:30:00", "a time with its zone"),
        ("until=1767168000", "milliseconds"),
        ("call_id=", "leave it out"),
    ] {
        search(query).await.refuses(422, "invalid_arguments", words);
    }
}

#[tokio::test]
async fn an_mcp_reply_has_the_id_of_its_call() {
    let folder = Folder::with(&["unruly"]);
    let mut wire = Wire::open(&folder).await;
    let done = wire.call("unruly__echo", json!({"value": 1})).await["result"].take();
    let failed = wire.call("unruly__refuse", json!({})).await["result"].take();
    let [done_id, failed_id] = [&done, &failed].map(|it| it["_meta"]["toolcell/call_id"].as_str().unwrap());
    assert_ne!(done_id, failed_id);
    assert_has(failed["content"][0]["text"].as_str().unwrap(), failed_id);
}

#[tokio::test]
async fn the_trail_says_who_changed_a_plugin_a_record_or_a_key() {
    let folder = Folder::with(&[]);
    let url = database(&folder).await;
    let keys = |words: &str| {
        let mut command = folder.command(&["keys"]);
        command.args(words.split(' ')).env("TOOLCELL_DATABASE", &url).env("USER", "ada");
        crate::support::finish(&mut command, b"").stdout.trim().to_owned()
    };
    let admin = keys("create --admin --name ops");
    keys(&format!("revoke {}", keys("create --tenant acme --env prod --name bot")));
    let server = folder.serve_with("", &["--database", &url]).await;
    let send = async |method, path: &str, body: Vec<u8>| {
        let reply = Reply::to(server.request(method, path, &admin).body(body)).await;
        assert!(reply.status < 300, "{reply:?}");
        reply
    };
    send("PUT", "/v1/admin/plugins/tool", answering("one")).await;
    send("PUT", "/v1/admin/plugins/tool?tenant=globex", answering("two")).await;
    send("PUT", "/v1/admin/plugins/tool/settings?tenant=acme", "prefix = false".into()).await;
    let body = json!({"tool_body_type": "rest_api", "url": "https://api.example.com/Hi"});
    let tool =
        json!({"name": "greet", "intent": "sms", "response_extractor": {"type": "identity"}, "body": body});
    let made = send("POST", &format!("{ACME}/configured-tools"), tool.to_string().into()).await.expect(201);
    let path = format!("{ACME}/configured-tools/{}", made["id"].as_str().unwrap());
    send("PUT", &path, tool.to_string().replace("Hi", "Hello").into()).await;
    send("DELETE", &path, Vec::new()).await;

    let outline = async |path: &str| {
        let trail = server.get(path, &admin).await.expect(200);
        let changes = trail.as_array().unwrap().iter().rev().filter(|it| it["change"].is_object());
        let line = |it: &Value| {
            let who = it["key_name"].as_str().or(it["user"].as_str()).unwrap();
            format!("{who} {} {}", it["operation"].as_str().unwrap(), it["change"]["name"].as_str().unwrap())
        };
        Vec::from_iter(changes.map(line))
    };
    let of_acme = [
        "local:ada key.create bot",
        "local:ada key.revoke bot",
        "ops plugin.create tool",
        "ops plugin.configure tool",
        "ops configured_tool.create greet",
        "ops configured_tool.update greet",
        "ops configured_tool.delete greet",
    ];
    assert_eq!(outline(&format!("{ACME}/audit")).await, of_acme);
    assert_eq!(outline("/v1/admin/audit").await, ["local:ada key.create ops", "ops plugin.create tool"]);
    let busiest = server.get("/v1/admin/usage", &admin).await.expect(200);
    assert!(busiest["scopes"].as_array().unwrap().iter().all(|it| it["env"] == "prod"), "{busiest}");
}

#[tokio::test]
async fn every_route_refuses_a_query_parameter_that_it_does_not_have() {
    let folder = Folder::with(&[]);
    let server = folder.serve().await;
    let description = server.get("/openapi.json", "").await.expect(200);
    let routes =
        description["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.ends_with("{provider}"));
    for (template, methods) in routes {
        for method in methods.as_object().unwrap().keys() {
            let path = format!("{}?limt=1", template.replace(['{', '}'], ""));
            let reply = Reply::to(server.request(&method.to_uppercase(), &path, "")).await;
            // Each API of the proxy has its own shape for an error.
            if ["/v1/messages", "/v1/responses"].iter().any(|api| path.starts_with(api)) {
                assert_has(reply.expect(422)["error"]["message"].as_str().unwrap(), "limt");
            } else {
                reply.refuses(422, "invalid_arguments", "limt");
            }
        }
    }
    server.get(&format!("{ACME}/audit?limt=1"), "").await.refuses(
        422,
        "invalid_arguments",
        "Did you mean `limit`?",
    );
}

#[tokio::test]
async fn nobody_is_admin_through_a_proxy_before_the_first_key() {
    let folder = Folder::with(&[]);
    let server = folder.serve().await;
    let through_proxies = |key: &str| {
        let request = || server.request("GET", "/v1/admin/plugins", key);
        let headers =
            ["Forwarded", "X-Forwarded-For", "Via", "X-Real-IP", "X-Forwarded-Proto", "CF-Connecting-IP"];
        let mut requests = Vec::from(headers.map(|name| request().header(name, "127.0.0.1")));
        requests.push(request().version(Version::HTTP_10));
        requests
    };
    for request in through_proxies("") {
        Reply::to(request).await.refuses(403, "denied", "toolcell keys create --admin");
    }
    Reply::to(server.request("GET", "/readyz", "").header("Via", "1.1 balancer")).await.expect(200);
    for request in through_proxies(&folder.key("--admin")) {
        Reply::to(request).await.expect(200);
    }
}
