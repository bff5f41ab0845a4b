//! Plugins that a tenant uploads for itself.

use serde_json::json;

use super::{Client, Cluster};
use crate::support::{Reply, answering, eventually, wasm};

const POLICY: &str = "[uploads]\ntenants = ['acme']\nplugins = 2\nhosts = ['GET SITE/page']\nkeyvalue = '1MiB'\ncalls = ['granted__*', 'tool*', 'list*']";

async fn put(client: Client<'_>, path: &str, body: impl Into<reqwest::Body>) -> Reply {
    Reply::to(client.request("PUT", &format!("plugins/{path}")).body(body)).await
}

#[tokio::test]
async fn only_a_manager_of_a_listed_tenant_uploads_and_only_for_their_scope() {
    let cluster = Cluster::start("", "", POLICY).await;
    let (_, manage) = cluster.key(json!({"tenant": "acme", "role": "manage"})).await;
    let (_, call) = cluster.key(json!({"tenant": "acme"})).await;
    let (_, unlisted) = cluster.key(json!({"tenant": "globex", "role": "manage"})).await;
    let acme = cluster.at("acme").with(&manage);
    put(acme.with(&call), "own", answering("a")).await.refuses(403, "denied", "the role `manage`");
    put(cluster.at("globex").with(&unlisted), "own", answering("a")).await.refuses(
        403,
        "denied",
        "[uploads]",
    );
    assert_eq!(put(acme, "own", "junk").await.status, 422);
    assert_eq!(put(acme, "Granted", answering("a")).await.status, 409);

    put(acme, "own", answering("a")).await.expect(201);
    eventually("the other node has it", async || acme.on(1).call("own/run", json!({})).await.status == 200)
        .await;
    cluster.at("globex").call("own/run", json!({})).await.expect(404);
    put(acme, "second", answering("a")).await.expect(201);
    put(acme, "third", answering("a")).await.refuses(403, "denied", "2 plugins");
    assert_eq!(acme.delete("plugins/own").await, 204);
    acme.call("own/run", json!({})).await.expect(404);
}

#[tokio::test]
async fn an_upload_gets_no_grant_beyond_the_policy() {
    let cluster = Cluster::start("", "", POLICY).await;
    let (_, key) = cluster.key(json!({"tenant": "acme", "role": "manage"})).await;
    let (acme, site) = (cluster.at("acme").with(&key), &cluster.site);
    // The operator's sidecar is for a plugin of the operator's that has yet to come.
    cluster.folder.write("own.toml", format!("allow.hosts = ['{}']", site.host));
    cluster.at("acme").send("POST", "/v1/admin/reload", json!({})).await.expect(200);
    put(acme, "own", wasm("granted")).await.expect(201);
    let get = async |path| acme.call("own/request", json!({"url": site.url(path)})).await;
    get("/page").await.expect(403);

    for settings in [
        "allow.hosts = ['SITE']",
        "allow.hosts = ['SITE/page']",
        "allow.hosts = ['*']",
        "allow.dirs = [{ host = '/etc', guest = '/data' }]",
        "allow.env = ['PATH']",
        "allow.calls = ['unruly__note']",
        "allow.calls = ['*']",
        "allow.calls = ['list_tools']",
        "allow.calls = ['toolcell__reload_tools']",
        "allow.keyvalue = '2MiB'",
        "limits.memory = '1GiB'",
        "secrets.a = { env = 'TOOLCELL_CACHE', hosts = ['GET SITE/page'] }",
        "secrets.a = { stored = 'scope', hosts = ['GET SITE/page'] }",
    ] {
        put(acme, "own/settings", settings.replace("SITE", &site.host)).await.refuses(
            403,
            "denied",
            "[uploads]",
        );
    }
    put(acme, "own/settings", "allow.calls = ['granted__get', 'granted__p*']").await.expect(200);
    put(acme, "own/settings", format!("allow.hosts = ['GET {}/page']", site.host)).await.expect(200);
    assert_eq!([get("/page").await.status, get("/").await.status], [200, 403]);
}

#[tokio::test]
async fn an_upload_takes_neither_the_data_nor_the_calls_of_an_operators_plugin() {
    let cluster = Cluster::start("", "allow.keyvalue = true", POLICY).await;
    let (acme, folder) = (cluster.at("acme"), &cluster.folder);
    let reload = async || acme.send("POST", "/v1/admin/reload", json!({})).await.expect(200);
    acme.call("granted/put", json!({"key": "k", "text": "the operator's"})).await.expect(200);
    for file in ["granted.wasm", "granted.toml"] {
        std::fs::remove_file(folder.path().join(file)).unwrap();
    }
    reload().await;
    put(acme, "granted", wasm("granted")).await.expect(201);
    put(acme, "granted/settings", "allow.keyvalue = '1KiB'").await.expect(200);
    assert_eq!(acme.call("granted/keys", json!({})).await.expect(200), json!([]));

    put(acme, "own", answering("the tenant's")).await.expect(201);
    Reply::to(acme.request("PUT", "/v1/admin/plugins/own").body(answering("stored"))).await.expect(201);
    folder.write("granted.wasm", answering("in the folder"));
    reload().await;
    assert_eq!(acme.call("own/run", json!({})).await.expect(200), "stored");
    assert_eq!(acme.call("granted/run", json!({})).await.expect(200), "in the folder");
    acme.call("granted/keys", json!({})).await.expect(404);
}
