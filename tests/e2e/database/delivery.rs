//! Configured tools, their messages and their updaters, through a real server, on both databases.

mod applying;
mod provider;
mod records;
mod rest;
mod secrecy;
mod sending;
mod updating;
mod uploads;
mod users;

use std::sync::LazyLock;

use serde_json::{Value, json};

use self::provider::Provider;
use crate::support::database::database;
use crate::support::{Finished, Folder, Reply, Server};

const TOKEN: &str = "hunter2-a-credential";
const NEVER: &str = "0 0 29 2 *";

/// Compiles the connectors once. Otherwise each of the servers that start together would compile them.
static COMPILED_CONNECTORS: LazyLock<()> = LazyLock::new(|| {
    let folder = Folder::with(&[]);
    let tool = json!({
        "name": "any", "intent": "sms", "response_extractor": {"type": "identity"},
        "body": {"tool_body_type": "rest_api", "url": "https://api.example.com"},
    });
    let file = folder.aside("tools.json");
    std::fs::write(&file, json!({"configured_tools": [tool]}).to_string()).unwrap();
    let applied = folder.run(&["apply", "--dry-run", file.to_str().unwrap()]);
    assert_eq!(applied.code, 0, "{applied:?}");
});

/// A server whose tools may reach one provider.
struct Desk {
    server: Server,
    provider: Provider,
    database: String,
    folder: Folder,
}

/// The routes of a tenant's environment `prod`.
struct Tenant<'a> {
    desk: &'a Desk,
    name: &'a str,
}

impl Desk {
    async fn open() -> Self {
        Self::with(&[]).await
    }

    async fn with(plugins: &[&str]) -> Self {
        LazyLock::force(&COMPILED_CONNECTORS);
        let (folder, provider) = (Folder::with(plugins), Provider::start().await);
        let database = database(&folder).await;
        Self { server: serve(&folder, &provider, &database).await, provider, database, folder }
    }

    async fn another_server(&self) -> Server {
        serve(&self.folder, &self.provider, &self.database).await
    }

    fn of<'a>(&'a self, name: &'a str) -> Tenant<'a> {
        Tenant { desk: self, name }
    }

    /// Runs a command in the scope of `acme`, on the server's database.
    fn run(&self, arguments: &[&str]) -> Finished {
        let mut command = self.folder.command(arguments);
        command.args(["--tenant", "acme", "--env", "prod", "--database", &self.database, "--config"]);
        crate::support::finish(command.arg(self.folder.aside("toolcell.toml")).env("SMS_TOKEN", TOKEN), b"")
    }

    /// The definition of a `rest_api` tool for a path of the provider's.
    fn tool(&self, name: &str, intent: &str, path: &str) -> Value {
        let auth = json!({"type": "bearer", "token": TOKEN});
        let body = json!({"tool_body_type": "rest_api", "url": self.provider.url(path), "auth": auth});
        json!({"name": name, "intent": intent, "body": body})
    }
}

async fn serve(folder: &Folder, provider: &Provider, database: &str) -> Server {
    let settings = format!("[delivery]\nhosts = ['{}']\nmin_interval = '1s'", provider.host);
    folder.serve_with(&settings, &["--database", database, "--log", "toolcell=trace,info"]).await
}

impl Tenant<'_> {
    async fn request(&self, method: &str, path: &str, body: &Value) -> Reply {
        let request =
            self.desk.server.request(method, &format!("/v1/tenants/{}/envs/prod/{path}", self.name), "");
        Reply::to(if body.is_null() { request } else { request.body(body.to_string()) }).await
    }

    async fn get(&self, path: &str) -> Value {
        self.request("GET", path, &Value::Null).await.expect(200)
    }

    /// Creates a record, and returns its id.
    async fn create(&self, kind: &str, record: Value) -> String {
        id(&self.request("POST", kind, &record).await.expect(201)).to_owned()
    }

    async fn sender(&self, name: &str) -> String {
        self.create("configured-tools", self.desk.tool(name, "sms", "/send")).await
    }

    /// The definition of an updater that reads `/events`, with a new poller.
    async fn updater_for(&self, sender: &str) -> Value {
        let mut poller = self.desk.tool("poller", "status_poller", "/events");
        poller["body"]["query"] = json!({"since": "{{ from_msec }}"});
        json!({
            "name": "updater", "cron_expression": NEVER, "sender_tool_ids": [sender],
            "updater_tool_id": self.create("configured-tools", poller).await,
            "updater_body": {"updater_body_type": "restapi", "next_link": "/next"},
            "message_config": custom(r#"{"external_id": {{ id }}, "status": "{{ state }}", "delivered_at": {{ at }}}"#),
        })
    }

    async fn call(&self, slug: &str, arguments: Value) -> Reply {
        self.desk.server.call(self.name, &format!("configured/{slug}"), arguments).await
    }

    async fn send(&self, slug: &str) -> Value {
        self.call(slug, sms("Hello")).await.expect(200)
    }

    async fn run(&self, updater: &str) -> Value {
        self.request("POST", &format!("status-updaters/{updater}/run"), &Value::Null).await.expect(200)
    }

    /// Fetches the current state of a message row.
    async fn row(&self, row: &Value) -> Value {
        self.get(&format!("messages/{}", id(row))).await
    }

    async fn list(&self, path: &str, key: &str) -> Vec<Value> {
        self.get(path).await["items"].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
    }
}

fn id(record: &Value) -> &str {
    record["id"].as_str().unwrap()
}

fn sms(body: &str) -> Value {
    json!({"to": "+14155550100", "body": body})
}

fn custom(body: &str) -> Value {
    json!({"type": "custom", "body": body})
}

/// A copy of a record with these members set, each by its JSON pointer.
fn with(record: &Value, changes: Value) -> Value {
    let mut record = record.clone();
    for (pointer, value) in changes.as_object().unwrap() {
        *pointer.split('/').skip(1).fold(&mut record, |place, key| &mut place[key]) = value.clone();
    }
    record
}

/// Asserts that an object has at least these members.
#[track_caller]
fn assert_holds(object: &Value, members: Value) {
    for (key, value) in members.as_object().unwrap() {
        assert_eq!(&object[key], value, "`{key}` of {object:#}");
    }
}

#[track_caller]
fn assert_blames(reply: &Reply, expected: &[&str]) {
    let errors = reply.expect(422)["errors"].clone();
    let pointers = errors.as_array().unwrap().iter().map(|it| it["pointer"].as_str().unwrap());
    let (mut pointers, mut expected) = (Vec::from_iter(pointers), expected.to_vec());
    pointers.sort_unstable();
    expected.sort_unstable();
    assert_eq!(pointers, expected, "{errors:#}");
}
