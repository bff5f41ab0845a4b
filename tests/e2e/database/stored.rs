//! Plugins that the database keeps, on two nodes that share it.

use serde_json::{Value, json};

use crate::support::database::{database, execute, texts};
use crate::support::{Folder, Reply, Server, answering, assert_has, eventually, scripted, wasm};

struct Nodes {
    folder: Folder,
    url: String,
    first: Server,
    second: Server,
}

impl Nodes {
    async fn start(folder: Folder) -> Self {
        let url = database(&folder).await;
        let first = folder.serve_with("", &["--database", &url]).await;
        Self { second: folder.serve_with("", &["--database", &url]).await, folder, url, first }
    }

    async fn ask(&self, method: &str, path: &str, body: impl Into<reqwest::Body>) -> Reply {
        Reply::to(self.first.request(method, &format!("/v1/admin/plugins{path}"), "").body(body)).await
    }

    /// The node that took the change has it at once, and the other follows.
    async fn both_answer(&self, tenant: &str, tool: &str, is_right: impl Fn(&Value) -> bool) {
        let answer = async |node: &Server| {
            serde_json::from_str(&node.call(tenant, tool, json!({})).await.text).unwrap()
        };
        let first = answer(&self.first).await;
        assert!(is_right(&first), "{tenant} got {first}");
        eventually("the second node follows", async || is_right(&answer(&self.second).await)).await;
    }

    async fn both_run(&self, tenant: &str, expected: &str) {
        self.both_answer(tenant, "tool/run", |it| it == expected || it["kind"] == expected).await;
    }
}

#[tokio::test]
async fn every_node_follows_uploads_rollbacks_and_deletions() {
    let nodes = Nodes::start(Folder::with(&[])).await;
    let one = nodes.ask("PUT", "/tool", answering("one")).await.expect(201);
    assert_eq!(one["digest"], toolcell::Digest::of(answering("one")).to_string());
    nodes.both_run("acme", "one").await;
    assert_eq!(nodes.ask("PUT", "/tool", answering("one")).await.expect(200), one);
    let two = nodes.ask("PUT", "/TOOL", answering("two")).await.expect(200);
    assert_eq!((&two["name"], &two["versions"][1]), (&json!("tool"), &one["versions"][0]));
    nodes.both_run("acme", "two").await;

    let called = nodes.folder.run(&["call", "tool", "run", "--database", &nodes.url]);
    assert_eq!(called.json(), "two");
    let bytes =
        nodes.second.request("GET", "/v1/admin/plugins/tool", "").header("Accept", "application/wasm");
    assert!(bytes.send().await.unwrap().bytes().await.unwrap() == answering("two"));

    let rollback = format!("/tool/rollback?from={}", two["digest"].as_str().unwrap());
    assert_eq!(nodes.ask("POST", &rollback, "").await.expect(200), one);
    nodes.ask("POST", &rollback, "").await.refuses(409, "denied", "the current version is");
    nodes.ask("POST", "/tool/rollback", "").await.refuses(409, "denied", "no earlier version");
    nodes.both_run("acme", "one").await;

    assert_eq!(nodes.ask("DELETE", "/tool", "").await.status, 204);
    nodes.both_run("acme", "unknown_tool").await;
    for (method, path) in [("GET", "/tool"), ("DELETE", "/tool"), ("POST", "/tool/rollback")] {
        nodes.ask(method, path, "").await.refuses(404, "unknown_tool", "no plugin 'tool' is stored");
    }
    assert!(texts(&nodes.url, "SELECT digest FROM components").await.is_empty());
}

#[tokio::test]
async fn the_nearest_level_wins_and_takes_its_name_from_the_folder() {
    let folder = Folder::with(&[]);
    folder.write("tool.wasm", answering("folder"));
    let nodes = Nodes::start(folder).await;
    nodes.ask("PUT", "/tool?tenant=acme", answering("one")).await.expect(201);
    nodes.ask("PUT", "/tool?tenant=acme&env=test", answering("two")).await.expect(201);
    let by_header =
        nodes.first.request("PUT", "/v1/admin/plugins/tool", "").header("Toolcell-Tenant", "initech");
    assert_eq!(Reply::to(by_header.body(answering("two"))).await.expect(201)["tenant"], "initech");
    for (tenant, expected) in [("acme", "one"), ("globex", "folder"), ("initech", "two")] {
        nodes.both_run(tenant, expected).await;
    }
    assert_eq!(
        nodes.first.post("/v1/tenants/acme/envs/test/tools/tool/run", "", json!({})).await.expect(200),
        "two"
    );
    let plugins = nodes.first.get("/v1/tenants/acme/envs/prod/plugins", "").await.expect(200);
    assert_has(&plugins["plugins"][0]["problems"].to_string(), "tool.wasm: it is not offered");

    let page = nodes.ask("GET", "?tenant=acme&limit=1", "").await.expect(200);
    let rest = nodes.ask("GET", &format!("?tenant=acme&after={}", page["next"]), "").await.expect(200);
    assert_eq!(
        [&page["items"][0]["env"], &rest["items"][0]["env"], &rest["next"]],
        [&json!(null), &json!("test"), &json!(null)]
    );
    assert_eq!(texts(&nodes.url, "SELECT digest FROM components").await.len(), 2);

    assert_eq!(nodes.ask("DELETE", "/tool?tenant=acme", "").await.status, 204);
    nodes.both_run("acme", "folder").await;
}

#[tokio::test]
async fn what_is_refused_changes_nothing() {
    let nodes = Nodes::start(Folder::with(&[])).await;
    let stored = nodes.ask("PUT", "/tool", answering("one")).await.expect(201);
    let data = format!("allow.dirs = [{{ host = {:?}, guest = '/all', write = true }}]", nodes.folder.path());
    for (path, body, words) in [
        ("/tool", Vec::new(), "nothing was stored"),
        ("/tool", b"\0asm\x01\0\0\0".to_vec(), "core module"),
        ("/tool", scripted(json!({"describe": "panic"})), "asked to describe itself"),
        ("/tool", wasm("code-exec"), "only a plugin named 'code-exec'"),
        ("/tool.wasm", answering("two"), "not a valid name"),
        ("/tool?tenat=acme", answering("two"), "`tenat` is an unknown query parameter"),
        ("/tool?tenant=", answering("two"), "not a valid tenant id"),
        ("/tool?env=prod", answering("two"), "Name the tenant too"),
        ("/tool/settings", b"[limits]\nfeul = 1".to_vec(), "line 2: `feul` is an unknown key"),
        ("/tool/settings", b"secrets.a.file = 'token'".to_vec(), "must be an absolute path"),
        ("/tool/settings", data.into_bytes(), "overlaps the plugin folder"),
    ] {
        nodes.ask("PUT", path, body).await.refuses(422, "invalid_arguments", words);
    }
    for (path, expected) in [("/tool?env=unread", Some("close")), ("/tool", None)] {
        let reply = nodes.ask("PUT", path, "no component").await;
        assert_eq!(reply.headers.get("connection").map(|it| it.to_str().unwrap()), expected);
    }
    let shelf = nodes.folder.aside("shelf");
    std::fs::create_dir(&shelf).unwrap();
    let secret = format!("secrets.a = {{ file = {:?}, hosts = ['a.test'], as = 'bearer' }}", shelf.join("a"));
    let around_it = format!("allow.dirs = [{{ host = {shelf:?}, guest = '/shelf', write = true }}]");
    nodes.ask("PUT", "/tool/settings", secret).await.expect(200);
    nodes.ask("PUT", "/tool/settings?tenant=acme", around_it).await.refuses(
        422,
        "invalid_arguments",
        "secret",
    );
    assert_eq!(nodes.ask("DELETE", "/tool/settings", "").await.status, 204);
    nodes.ask("PUT", "/tol/settings", "prefix = false").await.refuses(404, "unknown_tool", "no plugin 'tol'");
    assert_eq!(nodes.ask("GET", "", "").await.expect(200)["items"], json!([stored]));
    nodes.both_run("acme", "one").await;
}

#[tokio::test]
async fn settings_merge_as_sidecars_do_and_grant_nothing_to_a_tenants_own_code() {
    let nodes = Nodes::start(Folder::with(&[])).await;
    nodes.ask("PUT", "/granted", wasm("granted")).await.expect(201);
    nodes.ask("PUT", "/granted?tenant=initech", wasm("granted")).await.expect(201);
    let settings = "\u{feff}[allow]\r\nKeyValue = true\r\n[config]\r\na = 'root'\r\nb = 'root'\r\n";
    nodes.ask("PUT", "/granted/settings", settings).await.expect(200);
    let own = nodes.ask("PUT", "/granted/settings?tenant=acme", "config.b = 'own'").await.expect(200);
    assert_eq!((&own["digest"], &own["settings"]), (&json!(null), &json!("config.b = 'own'")));
    assert_eq!(nodes.ask("GET", "/granted/settings?tenant=acme", "").await.text, "config.b = 'own'");

    nodes.both_answer("acme", "granted/config", |it| *it == json!({"a": "root", "b": "own"})).await;
    nodes.both_answer("globex", "granted/keys", |it| *it == json!([])).await;
    nodes.both_answer("initech", "granted/keys", |it| it["kind"] == "denied").await;
    assert_eq!(nodes.ask("DELETE", "/granted/settings", "").await.status, 204);
    nodes.both_answer("globex", "granted/keys", |it| it["kind"] == "denied").await;
}

#[tokio::test]
async fn ten_versions_are_kept_and_uploads_at_once_lose_none() {
    let nodes = Nodes::start(Folder::with(&[])).await;
    let numbered = |n: u8| {
        wat::parse_str(format!(
        r#"(component (core module $m (func (export "f") (result i32) i32.const {n})) (core instance $i (instantiate $m))
           (func (export "run") (result u32) (canon lift (core func $i "f"))))"#
    )).unwrap()
    };
    let upload = async |n| {
        let node = if n % 2 == 0 { &nodes.first } else { &nodes.second };
        Reply::to(node.request("PUT", "/v1/admin/plugins/tool", "").body(numbered(n))).await.status
    };
    let mut statuses = futures_util::future::join_all((0..12).map(upload)).await;
    statuses.sort();
    assert_eq!(statuses, [[200; 11].as_slice(), &[201]].concat());
    let versions = nodes.ask("GET", "/tool", "").await.expect(200)["versions"].take();
    let mut kept =
        Vec::from_iter(versions.as_array().unwrap().iter().map(|it| it["digest"].as_str().unwrap()));
    kept.sort();
    assert_eq!(
        (kept.len(), texts(&nodes.url, "SELECT digest FROM components ORDER BY digest").await == kept),
        (10, true)
    );
}

#[tokio::test]
async fn a_node_refuses_what_it_cannot_trust_and_serves_the_rest() {
    let nodes = Nodes::start(Folder::with(&[])).await;
    nodes.ask("PUT", "/tool", answering("one")).await.expect(201);
    let keys = "signatures.keys = ['RWQf6LRCGA9i53mlYecO4IzT51TGPpvWucNSCh1CBM0QTaLn73Y7GFO3']";
    let strict = nodes.folder.serve_with(keys, &["--database", &nodes.url]).await;
    strict.call("acme", "tool/run", json!({})).await.refuses(404, "unknown_tool", "it has no signature");
    assert_eq!(strict.reload().await["ok"], false);
    let upload = || strict.request("PUT", "/v1/admin/plugins/other", "").body(answering("one"));
    Reply::to(upload()).await.refuses(422, "invalid_arguments", "Toolcell-Signature");
    Reply::to(upload().header("Toolcell-Signature", "e30=")).await.refuses(
        422,
        "invalid_arguments",
        ".minisig",
    );

    nodes.ask("PUT", "/tool", answering("two")).await.expect(200);
    let rollback = Reply::to(strict.request("POST", "/v1/admin/plugins/tool/rollback", "")).await;
    rollback.refuses(409, "denied", "the earlier version cannot serve");
    nodes.ask("POST", "/tool/rollback", "").await.expect(200);
    nodes.both_run("acme", "one").await;

    // Without its clock, the database counts as down.
    let key = nodes.folder.run(&["keys", "create", "--admin", "--database", &nodes.url]).stdout;
    let call = async |tenant: &str| {
        nodes
            .second
            .post(&format!("/v1/tenants/{tenant}/envs/prod/tools/tool/run"), key.trim(), json!({}))
            .await
    };
    eventually("the node has it", async || call("acme").await.status == 200).await;
    execute(&nodes.url, "ALTER TABLE clock RENAME TO stopped").await;
    eventually("it is degraded", async || nodes.second.get("/readyz", "").await.text.contains("degraded"))
        .await;
    let reply = call("globex").await;
    assert_eq!(
        (reply.expect(200), reply.headers["toolcell-degraded"].as_bytes()),
        (json!("one"), &b"database"[..])
    );

    // The database comes back as a backup that lacks the plugin.
    execute(&nodes.url, "DELETE FROM plugins; ALTER TABLE stopped RENAME TO clock").await;
    eventually("the plugin is gone", async || call("globex").await.status == 404).await;
}

#[tokio::test]
async fn a_backup_of_a_running_server_restores_everything() {
    let folder = Folder::with(&[]);
    let (server, key) = (folder.serve().await, folder.key("--admin"));
    let put = async |path: &str, body: Vec<u8>| {
        Reply::to(server.request("PUT", path, &key).body(body)).await.status
    };
    assert_eq!(put("/v1/admin/plugins/granted", wasm("granted")).await, 201);
    assert_eq!(put("/v1/admin/plugins/granted/settings", b"allow.keyvalue = true".to_vec()).await, 200);
    let tool = |name| format!("/v1/tenants/acme/envs/prod/tools/granted/{name}");
    server.post(&tool("put"), &key, json!({"key": "tea", "text": "80"})).await.expect(200);

    let file = folder.aside("restored/toolcell.db");
    let back_up = ["backup", file.to_str().unwrap()];
    assert_eq!(folder.run(&back_up).code, 0);
    assert_has(&folder.run(&back_up).stderr, "exists already");
    assert_has(
        &folder.run(&["backup", "new.db", "--database", "postgres://127.0.0.1:1/none"]).stderr,
        "pg_dump",
    );
    server.post(&tool("put"), &key, json!({"key": "tea", "text": "100"})).await.expect(200);

    // `backup` copies a database of any release as it is.
    let other = format!("sqlite:{}", folder.aside("other.db").display());
    std::fs::write(folder.aside("other.db"), "").unwrap();
    execute(&other, "CREATE TABLE own (a)").await;
    let copy = folder.aside("copy.db");
    assert_eq!(folder.run(&["backup", copy.to_str().unwrap(), "--database", &other]).code, 0);
    for url in [other, format!("sqlite:{}", copy.display())] {
        assert_eq!(texts(&url, "SELECT name FROM sqlite_master").await, ["own"]);
    }

    let restored = folder.serve_with("", &["--data", file.parent().unwrap().to_str().unwrap()]).await;
    restored.post(&tool("get"), "", json!({"key": "tea"})).await.expect(401);
    assert_eq!(restored.post(&tool("get"), &key, json!({"key": "tea"})).await.expect(200), "80");
}
