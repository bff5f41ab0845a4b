//! Keys, quotas and suspension, by API and by command.

use serde_json::{Value, json};

use super::{Client, Cluster};
use crate::support::{Reply, assert_has, eventually};

async fn echo(client: Client<'_>) -> Reply {
    client.call("unruly/echo", json!({"value": 1})).await
}

#[tokio::test]
async fn a_key_is_made_listed_and_revoked_and_may_expire() {
    let cluster = Cluster::start("", "", "").await;
    let admin = cluster.at("acme");
    let (id, key) =
        cluster.key(json!({"tenant": "acme", "user": "ann", "tools": ["unruly"], "expires_in": "30d"})).await;
    let (_, brief) = cluster.key(json!({"tenant": "globex", "expires_in": 1})).await;
    echo(admin.with(&key).on(1)).await.expect(200);
    admin.with(&key).call("granted/user", json!({})).await.expect(404);
    let listed = admin.get("/v1/admin/keys?tenant=acme").await.expect(200);
    let [shown] = &listed["items"].as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!([&shown["id"], &shown["role"], &shown["user"]], [&id, "call", "ann"]);
    assert!(shown["expires"].is_string() && shown["key"].is_null(), "{shown}");

    assert_eq!(admin.delete(&format!("/v1/admin/keys/{id}")).await, 204);
    echo(admin.with(&key).on(1)).await.refuses(401, "denied", "revoked");
    eventually("the key has expired", async || echo(cluster.at("globex").with(&brief)).await.status == 401)
        .await;
    assert_has(&cluster.run("keys list", "").stdout, "expired");
    for (terms, words) in [
        (json!({}), "needs a `tenant`"),
        (json!({"tenant": "acme", "role": "admin"}), "takes no `tenant`"),
        (json!({"tenant": "acme", "expires": 5}), "expires_in"),
        (json!({"tenant": "acme", "expires_in": -5}), "expires_in"),
        (json!({"tenant": "acme", "user": ""}), "256"),
    ] {
        admin.send("POST", "/v1/admin/keys", terms).await.refuses(422, "invalid_arguments", words);
    }
}

#[tokio::test]
async fn each_role_opens_only_its_own_routes() {
    let cluster = Cluster::start("", "", "").await;
    let metrics = cluster.run("keys create --role metrics", "").stdout;
    let (_, call) = cluster.key(json!({"tenant": "acme"})).await;
    let (_, manage) = cluster.key(json!({"tenant": "acme", "role": "manage"})).await;
    for (key, statuses) in
        [(metrics.trim(), [200, 403, 403]), (&call, [403, 200, 404]), (&manage, [403, 200, 200])]
    {
        let client = cluster.at("acme").with(key);
        let listed = client.call("toolcell/list_tools", json!({})).await;
        let replies =
            [&client.get("/metrics").await, &listed, &client.call("toolcell/reload_tools", json!({})).await];
        assert_eq!(replies.map(|it| it.status), statuses);
        assert_eq!(listed.text.contains("reload_tools"), key == manage);
    }
}

#[tokio::test]
async fn a_suspended_tenant_is_refused_on_every_node_and_keeps_its_data() {
    let cluster = Cluster::start("", "allow.keyvalue = true", "").await;
    let (_, key) = cluster.key(json!({"tenant": "acme", "role": "manage"})).await;
    let (admin, acme) = (cluster.at("acme"), cluster.at("acme").with(&key).on(1));
    acme.call("granted/put", json!({"key": "k", "text": "kept"})).await.expect(200);
    admin.send("PATCH", "/v1/admin/tenants/acme", json!({"suspended": true})).await.expect(200);
    eventually("the other node follows", async || echo(acme).await.status == 403).await;
    for reply in [echo(admin.on(1)).await, acme.get("audit").await] {
        reply.refuses(403, "denied", "suspended");
    }
    assert_has(&cluster.run("call granted user --tenant acme", "").stdout, "suspended");
    echo(cluster.at("globex")).await.expect(200);
    let listed = admin.get("/v1/admin/tenants").await.expect(200);
    assert_eq!(listed["items"][0], json!({"tenant": "acme", "suspended": true, "quotas": {}}));
    assert_eq!(listed["items"][1]["tenant"], "globex");

    assert_eq!(cluster.run("tenants resume acme", "").code, 0);
    eventually("the tenant is back", async || echo(acme).await.status == 200).await;
    assert_eq!(acme.call("granted/get", json!({"key": "k"})).await.expect(200), "kept");
}

#[tokio::test]
async fn stored_quotas_replace_those_of_the_settings_and_a_users_holds_across_nodes() {
    let cluster = Cluster::start("", "", "quotas.calls = '1/h'\nquotas.per_user.concurrency = 4").await;
    let acme = cluster.at("acme");
    let change =
        async |quotas: Value| acme.send("PATCH", "/v1/admin/tenants/acme", json!({"quotas": quotas})).await;
    change(json!({"calls": 5})).await.refuses(422, "invalid_arguments", "an amount and a period");
    change(json!({"calls": false})).await.expect(200);
    let printed = cluster.run("tenants quotas acme --per-user --calls 4/h", "").json();
    assert_eq!(printed, json!({"calls": false, "per_user": {"calls": "4/h"}}));

    // Only PostgreSQL counts across nodes.
    let nodes = if cluster.database.starts_with("sqlite:") { 1 } else { 2 };
    for user in ["ann", "bo"] {
        let mut passed = 0;
        for at in 0..12 {
            passed += usize::from(echo(acme.user(user).on(at % nodes)).await.status == 200);
        }
        assert_eq!(passed, 4, "{user}");
    }
    assert_eq!(
        [echo(cluster.at("globex")).await.status, echo(cluster.at("globex")).await.status],
        [200, 429]
    );
}
