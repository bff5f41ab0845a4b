//! What a release left with its users: plugins built on its WIT, and its database. All of it must keep working.
//!
//! When one of these tests fails, fix the host. The files in `tests/released` stay as they are.

use std::fs;
use std::sync::mpsc;
use std::time::SystemTime;

use axum::Json;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use toolcell::{CallOptions, ErrorKind, GuardOptions, LogLevel, ScopeId, StreamEvent, Workspace};
use toolcell_store::Store;

use crate::support::database::{database, execute};
use crate::support::guard::Guarded;
use crate::support::{Folder, Reply, Server, assert_fails, assert_has, eventually, wasm};

const ACME: &str = "/v1/tenants/acme/envs/prod";

/// A folder with one of the release's guests under this name.
fn folder_with(guest: &str, name: &str) -> Folder {
    let folder = Folder::with(&[]);
    folder.write(&format!("{name}.wasm"), wasm(&format!("released_0_1_0_{guest}")));
    folder
}

#[tokio::test]
async fn a_tool_has_all_of_its_imports() {
    let folder = folder_with("tool", "released");
    let token = folder.aside("token");
    fs::write(&token, "hunter2").unwrap();
    let sidecar = format!(
        "allow = {{ keyvalue = true, calls = ['released__echo', 'released__refuse'], hosts = ['a.test'] }}\n\
         secrets.token = {{ file = {token:?}, hosts = ['a.test'], as = 'bearer' }}\n\
         config.units = 'metric'"
    );
    folder.write("tenants/acme/released.toml", sidecar);
    let store = Store::in_folder(folder.aside("data")).unwrap();
    let scope = folder.builder().key_value(store).build().await.unwrap().scope("acme", "prod").unwrap();
    let call = async |operation: &str| scope.call("released", operation, json!({})).await;

    let ((log, lines), (report, reports)) = (mpsc::channel(), mpsc::channel());
    let options = CallOptions::new()
        .on_log(move |level, _| _ = log.send(level))
        .on_progress(move |it| _ = report.send(json!([it.done, it.total, it.message])));
    assert_eq!(
        scope.call_with("released", "context", json!({}), options).await.unwrap(),
        json!({"scope": ["acme", "prod"], "settings": {"units": "metric"}, "secrets": [true, false]})
    );
    let levels = [LogLevel::Debug, LogLevel::Info, LogLevel::Warn, LogLevel::Error];
    assert_eq!(Vec::from_iter(lines.try_iter()), levels);
    assert_eq!(reports.try_recv().unwrap(), json!([1.0, 2.0, "half"]));

    assert_eq!(
        call("nested").await.unwrap(),
        json!({"echo": [{"n": 1}, "image/png", [0, 255]], "refuse": ["invalid_arguments", "/size", 1500]})
    );
    assert_fails(call("refuse").await, ErrorKind::InvalidArguments, "not this time");
    let expected = json!({
        "sum": 7, "swapped": true, "current": [0, 255], "value": [0, 255], "exists": false,
        "keys": ["count"], "cursor": null, "has_no_other": true,
    });
    assert_eq!(call("keyvalue").await.unwrap(), expected);

    let catalog = scope.catalog().await;
    let greet =
        async |request: &str| catalog.provide("released__greeting", request, CallOptions::new()).await;
    assert_eq!(greet(r#"{"whom": "Ada"}"#).await.unwrap(), "A greeting for Ada of acme");
    assert_eq!(greet("{}").await.unwrap_err().fields()[0].pointer, "/whom");
}

#[tokio::test]
async fn a_connector_checks_and_sends() {
    let folder = folder_with("tool", "released");
    let (server, tools) = (folder.serve().await, format!("{ACME}/configured-tools"));
    let tool = |sender: &str| {
        let body = json!({"tool_body_type": "released", "sender": sender});
        json!({"name": "sms", "intent": "sms", "body": body})
    };
    let refused = server.post(&tools, "", tool("nobody")).await.expect(422);
    assert_eq!(refused["errors"][0]["pointer"], "/body/sender");
    server.post(&tools, "", tool("Ada")).await.expect(201);

    let send = async |text: &str| server.call("acme", "configured/sms", json!({"body": text})).await;
    assert_keeps(
        &send("Hi").await.expect(200),
        &json!({"status": "sent", "external_id": "m1", "from": "Ada"}),
    );
    send("refused").await.refuses(400, "tool", "not this time");
    send("uncertain").await.refuses(503, "unavailable", "not this time");
}

#[tokio::test]
async fn a_detector_parses_and_follows_the_guard() {
    let folder = folder_with("detector", "released");
    let scope = folder.scope().await;
    let mut stream = scope.guard(GuardOptions::new().format("capitals")).await.unwrap();
    let mut events = Vec::new();
    for chunk in ["a", "b", "c!"] {
        events.extend(stream.feed_text(chunk).await.unwrap());
    }
    events.extend(stream.finish().await.unwrap());
    assert_eq!(Guarded::from_iter(events).content, "ABC!");
    // The detector waited for the `!`, so the last two chunks came as one.
    assert_eq!(stream.counters()["released"], json!({"chunks": 2}));
    let mut stream = scope.guard(GuardOptions::new().format("capitals")).await.unwrap();
    assert_has(stream.feed_text("refuse").await.unwrap_err().message(), "told to");

    let mut stream = scope.guard(GuardOptions::new().then("released")).await.unwrap();
    let mut events = stream.feed(vec![StreamEvent::Content("hi".to_owned())]).await.unwrap();
    events.extend(stream.finish().await.unwrap());
    let mut expected = vec![
        StreamEvent::Content("HI".to_owned()),
        StreamEvent::Tokens(vec![1, 2]),
        StreamEvent::Content("text".to_owned()),
        StreamEvent::Reasoning("reasoning".to_owned()),
    ];
    for index in 0..3 {
        expected.extend([
            StreamEvent::CallStart { index, id: Some(format!("id{index}")), name: "any".to_owned() },
            StreamEvent::CallArgs { index, fragment: "{}".to_owned() },
            StreamEvent::CallEnd { index },
        ]);
    }
    expected.extend([
        StreamEvent::Hint("hint".to_owned()),
        StreamEvent::Other(r#"{"type": "released.note"}"#.to_owned()),
        StreamEvent::Stop("call_cap".to_owned()),
    ]);
    assert_eq!(events, expected);
}

#[tokio::test]
async fn a_runner_commits_and_rolls_back() {
    let folder = folder_with("runner", "code-exec");
    let dir = folder.aside("work");
    fs::create_dir(&dir).unwrap();
    let mut workspace = Workspace::new(&dir);
    workspace.write = true;
    let builder = folder.builder().workspaces(move |_: &ScopeId| Some(workspace.clone()));
    let scope = builder.build().await.unwrap().scope("acme", "prod").unwrap();

    let result = scope.call("toolcell", "code_exec", json!({})).await.unwrap().value();
    assert_keeps(&result, &json!({"policy": {"write": true, "run": false}, "undone": {"kind": "tool"}}));
    assert_eq!(result["kept"]["content"], "a\n");
    assert!(dir.join("kept").exists() && !dir.join("undone").exists());
    assert_fails(
        scope.call("toolcell", "code_exec", json!({"refuse": true})).await,
        ErrorKind::Tool,
        "told to",
    );
}

/// A server on the release's database.
struct Restored {
    server: Server,
    url: String,
    /// What `record.py` noted beside the dump.
    facts: Value,
    folder: Folder,
}

/// All checks are in one test, since only one provider at a time can have the recorded address.
#[tokio::test]
async fn a_database_is_whole_and_takes_more() {
    let old = Restored::open("0.1.0").await;
    for (path, answer) in old.facts["answers"].as_object().unwrap() {
        assert_keeps(&old.server.get(path, old.key("admin")).await.expect(200), answer);
    }
    old.check_keys().await;
    old.check_values_and_audit().await;
    old.check_plugins().await;
    old.check_delivery().await;
    // SQLite keeps no quotas.
    if old.url.starts_with("postgres") {
        let path = "/v1/tenants/initech/envs/prod/tools/number/run";
        old.server.post(path, old.key("admin"), json!({})).await.refuses(429, "busy", "quota of 1 fuel");
    }
}

impl Restored {
    async fn open(release: &str) -> Self {
        let folder = Folder::with(&["notes"]);
        let url = database(&folder).await;
        let kind = url.split(':').next().unwrap();
        let read = |extension: &str| {
            let file = format!("tests/released/{release}/{kind}.{extension}");
            fs::read_to_string(xtask::root().join(file)).unwrap()
        };
        let facts: Value = serde_json::from_str(&read("json")).unwrap();
        let text = |name: &str| facts[name].as_str().unwrap();

        if let Some(file) = url.strip_prefix("sqlite:") {
            fs::write(file, "").unwrap();
        }
        execute(&url, &read("sql")).await;
        // Usage is kept for a week whatever the settings, so it moves to the last day before anything migrates.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60;
        let days = now.saturating_sub(facts["minute"].as_u64().unwrap()) / (24 * 60);
        execute(&url, &format!("UPDATE usage SET minute = minute + {days} * 24 * 60")).await;

        start_provider(text("provider"), format!("Bearer {}", text("credential"))).await;
        fs::write(folder.aside("credentials.key"), text("credentials_key")).unwrap();
        folder.write("notes.toml", "allow.keyvalue = true");
        let server = folder.serve_with(text("settings"), &["--database", &url]).await;
        Self { server, url, facts, folder }
    }

    fn key(&self, name: &str) -> &str {
        self.facts["keys"][name].as_str().unwrap()
    }

    async fn get(&self, key: &str, path: &str) -> Reply {
        self.server.get(&format!("{ACME}/{path}"), self.key(key)).await
    }

    async fn post(&self, key: &str, path: &str, body: Value) -> Reply {
        self.server.post(&format!("{ACME}/{path}"), self.key(key), body).await
    }

    async fn check_keys(&self) {
        let listed = self.folder.run(&["keys", "list", "--json", "--database", &self.url]);
        assert_keeps(&listed.json(), &self.facts["key_list"]);
        self.get("revoked", "tools").await.expect(401);
        self.get("manage", "audit").await.expect(200);
        self.server.get("/v1/admin/plugins", self.key("manage")).await.expect(403);
        self.get("narrowed", "audit").await.expect(403);
        self.post("narrowed", "tools/number/run", json!({})).await.expect(404);

        let new = self.folder.run(&["keys", "create", "--admin", "--database", &self.url]);
        self.server.get("/v1/admin/plugins", new.stdout.trim()).await.expect(200);
    }

    async fn check_values_and_audit(&self) {
        let more = json!({"title": "Thé", "text": "No milk.", "append": true});
        self.post("manage", "tools/notes/save", more).await.expect(200);
        let note = self.post("narrowed", "tools/notes/get", json!({"title": "Thé"})).await.expect(200);
        assert_eq!(note["text"], "It's best at 80 °C.\nSteep briefly.\nNo milk.");
        eventually("the new call heads the audit trail", async || {
            let trail = self.get("manage", "audit").await.expect(200);
            trail[0]["operation"] == "get" && trail[0]["outcome"] == "ok"
        })
        .await;
    }

    async fn check_plugins(&self) {
        let run = async |tenant: &str| {
            let path = format!("/v1/tenants/{tenant}/envs/prod/tools/number/run");
            self.server.post(&path, self.key("admin"), json!({})).await.expect(200)
        };
        assert_eq!([run("acme").await, run("globex").await], [2, 3]);
        assert_has(&self.get("manage", "tools").await.text, "Gives a number.");
        self.post("manage", "tools/deleted/run", json!({})).await.expect(404);
        self.server
            .post("/v1/admin/plugins/number/rollback", self.key("admin"), Value::Null)
            .await
            .expect(200);
        assert_eq!(run("acme").await, 1);
    }

    async fn check_delivery(&self) {
        let send = async |text: &str| {
            let message = json!({"to": "+14155550100", "body": text, "idempotency_key": text});
            self.post("manage", "tools/configured/send", message).await.expect(200)
        };
        assert_keeps(&send("first").await, &json!({"status": "delivered", "external_id": "first"}));
        let other = json!({"to": "+14155550199", "body": "first", "idempotency_key": "first"});
        self.post("manage", "tools/configured/send", other).await.expect(422);
        assert_keeps(&send("third").await, &json!({"status": "sent", "external_id": "new"}));

        let path = format!("status-updaters/{}/run", self.facts["updater"].as_str().unwrap());
        let run = self.post("manage", &path, Value::Null).await.expect(200);
        assert_keeps(&run, &json!({"status": "success", "unchanged": 1, "updated": 2}));
        let counts = self.get("manage", "messages/counts").await.expect(200);
        assert_keeps(&counts, &json!({"sent": 0, "delivered": 3, "failed": 1}));

        let tools = self.get("manage", "configured-tools").await.expect(200);
        let mut tool = tools["items"][0].clone();
        tool["description"] = "Changed.".into();
        let path = format!("{ACME}/configured-tools/{}", tool["id"].as_str().unwrap());
        Reply::to(self.server.request("PUT", &path, self.key("manage")).body(tool.to_string()))
            .await
            .expect(200);
        assert_eq!(send("fourth").await["status"], "sent");
    }
}

/// Starts a provider that demands the recorded credential, which is sealed to this address.
async fn start_provider(address: &str, authorization: String) {
    let mut listener = None;
    eventually(&format!("{address} is free"), async || {
        listener = TcpListener::bind(address).await.ok();
        listener.is_some()
    })
    .await;
    let router = axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap, _: String| {
        let is_known = headers.get("authorization").is_some_and(|it| *it == authorization);
        let events = ["first", "second", "new"].map(|id| json!({"id": id, "state": "delivered"}));
        let body = if uri.path() == "/send" { json!({"id": "new"}) } else { json!({"items": events}) };
        std::future::ready((if is_known { StatusCode::OK } else { StatusCode::UNAUTHORIZED }, Json(body)))
    });
    let listener = listener.unwrap();
    tokio::spawn(async { axum::serve(listener, router).await });
}

/// Asserts that an answer has all that the expected one has. Its objects may have gained members.
#[track_caller]
fn assert_keeps(answer: &Value, expected: &Value) {
    assert!(keeps(answer, expected), "expected {expected:#}\nwithin {answer:#}");
}

fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}
