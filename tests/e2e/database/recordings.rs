//! The recordings that a server keeps of failed calls.

use serde_json::{Value, json};

use crate::support::database::{database, texts};
use crate::support::{Folder, Reply, Server, assert_has, eventually, wasm};

const SCOPE: &str = "/v1/tenants/acme/envs/prod";

struct Node {
    folder: Folder,
    url: String,
    server: Server,
}

impl Node {
    async fn start(settings: &str) -> Self {
        let (folder, long) = (Folder::with(&["wanderer"]), "x".repeat(1_000_000));
        folder.write(
            "wanderer.toml",
            format!("record = 'Failures'\nallow.keyvalue = true\nconfig.long = '{long}'"),
        );
        let url = database(&folder).await;
        Self { server: folder.serve_with(settings, &["--database", &url]).await, folder, url }
    }

    async fn walk(&self, user: &str, steps: &[&str]) -> Value {
        let request = self.server.request("POST", &format!("{SCOPE}/tools/wanderer/walk"), "");
        let reply =
            Reply::to(request.header("Toolcell-User", user).body(json!({"steps": steps}).to_string())).await;
        serde_json::from_str(&reply.text).unwrap()
    }

    /// The `recording` of each call in the audit trail, the newest first.
    async fn links(&self) -> Vec<Option<String>> {
        let trail = self.server.get(&format!("{SCOPE}/audit?limit=1000"), "").await.expect(200);
        trail.as_array().unwrap().iter().map(|entry| entry["recording"].as_str().map(str::to_owned)).collect()
    }

    async fn download(&self, id: &str, key: &str) -> Reply {
        self.server.get(&format!("{SCOPE}/recordings/{id}"), key).await
    }

    fn run(&self, arguments: &[&str]) -> crate::support::Finished {
        self.folder.run(&[arguments, &["--database", &self.url]].concat())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_call_is_kept_encrypted_and_is_replayed_from_its_link() {
    let node = Node::start("").await;
    node.walk("ada", &["count a"]).await;
    let failed = node.walk("ada", &["count a", "time", "private-words"]).await;
    node.server.get(&format!("{SCOPE}/context/wanderer__doomed"), "").await;
    let [Some(provider), Some(id), None] = &node.links().await[..] else {
        panic!("{:?}", node.links().await)
    };

    let file = node.download(id, "").await;
    assert_has(&file.text, "private-words");
    let rows = texts(&node.url, "SELECT sealed FROM recordings").await;
    assert!(
        rows.len() == 2
            && !rows.concat().contains("private-words")
            && !rows.concat().contains("dG9vbGNlbGwt")
    );
    std::fs::write(node.folder.aside("file"), &file.text).unwrap();
    for source in [node.folder.aside("file").to_str().unwrap(), id] {
        let replayed = node.run(&["replay", source, "--tenant=acme", "--env=prod"]);
        assert_eq!(replayed.json()["error"], failed["error"]);
        assert_has(&replayed.stderr, "the same result and fuel");
    }
    assert_has(
        &node.run(&["replay", provider, "--tenant=acme", "--env=prod"]).stderr,
        "the same result and fuel",
    );
    assert_has(&node.run(&["replay", id]).stderr, "Check --tenant, --env and --data");
    node.folder.write("wanderer.wasm", wasm("granted"));
    assert_has(
        &node.run(&["replay", id, "--tenant=acme", "--env=prod"]).stderr,
        "lacks the 'wanderer' that was recorded",
    );

    let elsewhere = node.server.get(&format!("/v1/tenants/globex/envs/prod/recordings/{id}"), "").await;
    elsewhere.refuses(404, "unknown_tool", "no such recording");
    let key = node.run(&["keys", "create", "--role=manage", "--tenant=acme", "--env=prod"]).stdout;
    assert_eq!(node.download(id, key.trim()).await.status, 403);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_keeps_its_newest_recordings_until_their_user_is_erased() {
    let node = Node::start("").await;
    for user in ["ada", "bob"].repeat(51) {
        node.walk(user, &["panic"]).await;
    }
    let links = Vec::from_iter(node.links().await.into_iter().flatten());
    for (index, status) in [(0, 200), (99, 200), (100, 404), (101, 404)] {
        assert_eq!(node.download(&links[index], "").await.status, status);
    }
    assert_eq!(node.run(&["tenants", "erase", "acme", "--user=ada", "--yes"]).code, 0);
    assert_eq!(texts(&node.url, "SELECT end_user FROM recordings").await, ["bob"; 50]);
    assert_eq!(node.links().await.into_iter().flatten().count(), 51);
    assert_eq!(node.run(&["tenants", "erase", "acme", "--yes"]).code, 0);
    eventually("no recording is left", async || {
        texts(&node.url, "SELECT id FROM recordings").await.is_empty()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn large_recordings_are_given_up_or_make_room() {
    let node = Node::start("").await;
    let fail_after =
        async |megabytes| node.walk("ada", &[vec!["context"; megabytes], vec!["panic"]].concat()).await;
    assert_eq!(fail_after(9).await["kind"], "trap");
    node.server.logs("is not recorded, since its recording would be larger than 8 MiB").await;
    assert_eq!(node.links().await, [None]);

    // Each takes 10.7 MB when it is stored.
    for _ in 0..7 {
        fail_after(8).await;
    }
    let links = Vec::from_iter(node.links().await.into_iter().flatten());
    assert_eq!(node.download(&links[6], "").await.status, 404);
    assert_eq!(texts(&node.url, "SELECT id FROM recordings").await.len(), 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recording_lasts_a_week_or_as_long_as_the_audit_trail() {
    let node = Node::start("").await;
    node.walk("ada", &["panic"]).await;
    node.server.logs("toolcell replay rec_").await;
    let lifetimes = texts(&node.url, "SELECT CAST(expires_ms - created_ms AS TEXT) FROM recordings").await;
    assert_eq!(lifetimes, [(7 * 24 * 3600 * 1000).to_string()]);

    let node = Node::start("audit.retention = '2s'").await;
    node.walk("ada", &["panic"]).await;
    node.server.logs("toolcell replay rec_").await;
    eventually("it is deleted", async || texts(&node.url, "SELECT id FROM recordings").await.is_empty())
        .await;
}
