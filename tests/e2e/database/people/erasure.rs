//! Export and erasure.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Client, Cluster, sending_secret_of};
use crate::support::database::texts;
use crate::support::{Folder, Reply, answering, assert_has, eventually};

const SETTINGS: &str = "delivery.hosts = ['SITE']\nquotas = { calls = '1000/h', per_user.calls = '1000/h' }";

/// All that the database holds. For SQLite, that is every byte of its files.
pub async fn dump(cluster: &Cluster) -> String {
    let Some(file) = cluster.database.strip_prefix("sqlite:") else {
        const TABLES: &str = "SELECT query_to_xml(format('SELECT t::text FROM %I t', tablename), false, false, '')::text \
                              FROM pg_tables WHERE schemaname = 'public'";
        return texts(&cluster.database, TABLES).await.concat();
    };
    let bytes = ["", "-wal"].map(|end| std::fs::read(format!("{file}{end}")).unwrap_or_default());
    String::from_utf8_lossy(&bytes.concat()).into_owned()
}

/// PostgreSQL shows bytes in hex.
fn has(dump: &str, word: &str) -> bool {
    dump.contains(word) || dump.contains(&String::from_iter(word.bytes().map(|byte| format!("{byte:02x}"))))
}

async fn start() -> Cluster {
    Cluster::start("approve = ['draw']", &sending_secret_of("user"), SETTINGS).await
}

/// Gives a tenant what only an admin or a manager can store.
async fn onboard(admin: Client<'_>) {
    let tenant = admin.tenant;
    let body = json!({"tool_body_type": "rest_api", "url": admin.cluster.site.url("/echo")});
    let extractor = json!({"type": "custom", "body": r#"{"external_id": "{{ to }}"}"#});
    let tool = json!({"name": "sms", "intent": "sms", "body": body, "response_extractor": extractor});
    admin.send("POST", "configured-tools", tool).await.expect(201);
    let source =
        admin.send("POST", "data-sources", json!({"name": "files", "uri": "manual:"})).await.expect(201);
    let file = format!("data-sources/{}/files/a.json", source["id"].as_str().unwrap());
    admin.send("PUT", &file, json!(format!("file-of-{tenant}"))).await.expect(201);
    let upload = admin.request("PUT", &format!("/v1/admin/plugins/own?tenant={tenant}"));
    Reply::to(upload.body(answering(&format!("code-of-{tenant}")))).await.expect(201);
    admin
        .send("PATCH", &format!("/v1/admin/tenants/{tenant}"), json!({"quotas": {"concurrency": 9}}))
        .await
        .expect(200);
}

/// Leaves one of everything that a user can leave, on both nodes. Returns the user's key.
async fn work(admin: Client<'_>, user: &str) -> String {
    let (_, key) = admin.cluster.key(json!({"tenant": admin.tenant, "user": user})).await;
    let (client, text) = (admin.with(&key), format!("words-of-{user}"));
    client.send("PUT", &format!("secrets/api?user={user}"), json!({"value": "hunter2"})).await.expect(200);
    client.call("granted/put", json!({"key": "k", "text": text})).await.expect(200);
    client.call("configured/sms", json!({"to": "+14155550100", "body": text})).await.expect(200);
    client.call("unruly/draw", json!({})).await.expect(403);
    for node in 0..2 {
        client.on(node).call("unruly/note", json!({"text": text})).await.expect(200);
        admin.on(node).get("audit").await.expect(200);
    }
    key
}

async fn assert_starts_anew(client: Client<'_>) {
    for node in 0..2 {
        assert_eq!(
            client.on(node).call("unruly/note", json!({"text": "new"})).await.expect(200),
            json!(["new"])
        );
    }
    assert_eq!(client.call("granted/keys", json!({})).await.expect(200), json!([]));
    client.token_sent().await.unwrap_err().expect(403);
}

async fn assert_is_whole(client: Client<'_>, user: &str) {
    let text = format!("words-of-{user}");
    assert_eq!(client.call("granted/get", json!({"key": "k"})).await.expect(200), text);
    assert_eq!(client.on(1).call("unruly/note", json!({"text": ""})).await.expect(200), json!([text, ""]));
    assert_eq!(client.token_sent().await.unwrap(), "Bearer hunter2");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erased_tenant_leaves_no_trace_even_while_it_calls() {
    let cluster = start().await;
    let (leaving, staying) = (cluster.at("initrode"), cluster.at("globex"));
    tokio::join!(onboard(leaving), onboard(staying));
    let (gone, kept) = tokio::join!(work(leaving, "ann-lee"), work(staying, "bo-diaz"));
    let before = dump(&cluster).await;
    assert!(
        ["initrode", "code-of-initrode", "file-of-initrode", "words-of-ann-lee"]
            .iter()
            .all(|it| has(&before, it))
    );

    let export = leaving.get("/v1/admin/tenants/initrode/export").await;
    for list in ["keys", "values", "secrets", "approvals", "messages", "audit", "records", "files", "plugins"]
    {
        assert!(export.expect(200)[list][0].is_object(), "{list}");
    }
    assert!(!["globex", "bo-diaz", "hunter2"].iter().any(|it| export.text.contains(it)));

    let keep_calling = async {
        let put = async || {
            leaving.with(&gone).on(1).call("granted/put", json!({"key": "late", "text": "ann-lee"})).await
        };
        eventually("the key is refused", async || put().await.status == 401).await;
    };
    assert_eq!(tokio::join!(leaving.delete("/v1/admin/tenants/initrode"), keep_calling).0, 204);
    staying.on(1).get("audit").await.expect(200);
    let after = dump(&cluster).await;
    for word in ["initrode", "ann-lee"] {
        assert!(
            !has(&after, word),
            "{word}: {:?}",
            after.split_once(word).map(|(_, rest)| String::from_iter(rest.chars().take(200)))
        );
    }
    leaving.get("/v1/admin/tenants/initrode").await.expect(404);
    for tool in ["own/run", "configured/sms"] {
        leaving.on(1).call(tool, json!({})).await.expect(404);
    }
    assert_starts_anew(leaving.user("ann-lee")).await;
    assert_is_whole(staying.with(&kept), "bo-diaz").await;
    assert_eq!(staying.on(1).call("own/run", json!({})).await.expect(200), "code-of-globex");
}

#[tokio::test(flavor = "multi_thread")]
async fn one_user_is_exported_and_erased_by_the_command() {
    let cluster = start().await;
    let acme = cluster.at("acme");
    onboard(acme).await;
    let (gone, kept) = tokio::join!(work(acme, "ann-lee"), work(acme, "bo-diaz"));

    let export = cluster.run("tenants export acme --user ann-lee", "");
    assert_eq!(export.json()["values"][0]["value"], r#""words-of-ann-lee""#);
    assert!(export.json()["messages"][0] != Value::Null && !export.stdout.contains("bo-diaz"), "{export:?}");

    assert_has(&cluster.run("tenants erase --user ann-lee", "").stderr, "name a tenant");
    assert_eq!(cluster.run("tenants erase acme --user ann-lee", "").code, 0);
    assert!(!has(&dump(&cluster).await, "ann-lee"));
    acme.with(&gone).on(1).get("tools").await.expect(401);
    assert_starts_anew(acme.user("ann-lee")).await;
    assert_is_whole(acme.with(&kept), "bo-diaz").await;
}

#[tokio::test]
async fn erasing_the_only_key_does_not_open_the_server() {
    let folder = Folder::with(&[]);
    folder.key("--tenant acme");
    assert_eq!(folder.run(&["tenants", "erase", "acme"]).code, 0);
    folder.serve().await.get("/v1/admin/keys", "").await.refuses(401, "denied", "a key is needed");
}

#[tokio::test]
async fn a_user_who_is_named_in_the_wrong_place_does_not_cost_the_whole_tenant() {
    let cluster = Cluster::start("", "", "").await;
    let (acme, path) = (cluster.at("acme"), "/v1/admin/tenants/acme");
    let [(_, anns), (_, bos)] = [
        cluster.key(json!({"tenant": "acme", "user": ".."})).await,
        cluster.key(json!({"tenant": "acme", "user": "bo"})).await,
    ];
    for reply in [
        acme.user("..").send("DELETE", path, Value::Null).await,
        acme.user("..").get(&format!("{path}/export")).await,
        acme.send("DELETE", path, json!({"user": ".."})).await,
    ] {
        reply.refuses(422, "invalid_arguments", "?user=USER");
    }
    for (query, status) in [("?user=", 422), ("e", 404), ("?user=..", 204)] {
        assert_eq!(acme.delete(&format!("{path}{query}")).await, status, "{query}");
    }
    assert_eq!(
        [acme.with(&anns).get("tools").await.status, acme.with(&bos).get("tools").await.status],
        [401, 200]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn what_was_under_way_at_an_erasure_brings_nothing_back() {
    let settings = "quotas.concurrency = 8\nhttp.request_timeout = '2m'";
    let cluster = Cluster::start("limits.timeout = '2m'", "", settings).await;
    let admin = cluster.at("initrode");
    let (_, key) = cluster.key(json!({"tenant": "initrode", "role": "manage"})).await;
    let mcp = |method: &str| {
        admin
            .request(method, "/mcp")
            .header("Toolcell-Tenant", "initrode")
            .header("Accept", "application/json, text/event-stream")
    };
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let opened =
        mcp("POST").json(&json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}));
    let session = Reply::to(opened).await.headers["mcp-session-id"].clone();

    let (finish_body, is_finished) = tokio::sync::oneshot::channel::<&str>();
    let slow = admin
        .with(&key)
        .request("PUT", "secrets/late")
        .body(reqwest::Body::wrap_stream(futures_util::stream::once(is_finished)));
    let running = admin.with(&key).on(1).call("unruly/note", json!({"text": "", "wait_ms": 8000}));
    let erasing = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(admin.delete("/v1/admin/tenants/initrode").await, 204);
        finish_body.send(r#"{"value": "x"}"#).unwrap();
    };
    let (stored, ..) = tokio::join!(Reply::to(slow), running, erasing);
    assert!(matches!(stored.status, 401 | 429), "{stored:?}");
    assert_eq!(mcp("GET").header("Mcp-Session-Id", session).send().await.unwrap().status(), 404);
    assert!(!has(&dump(&cluster).await, "initrode"));
}
