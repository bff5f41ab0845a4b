//! Stored values.

use serde_json::json;

use super::erasure::dump;
use super::{Cluster, sending_secret_of};
use crate::support::database::execute;

#[tokio::test]
async fn a_scopes_secret_is_sent_by_every_node_and_shown_nowhere() {
    let cluster = Cluster::start("", &sending_secret_of("scope"), "").await;
    let acme = cluster.at("acme");
    acme.token_sent().await.unwrap_err().refuses(403, "denied", "PUT /v1/tenants/acme/envs/prod/secrets/api");
    let stored = acme.send("PUT", "secrets/api", json!({"value": "hunter2-first\n"})).await;
    assert_eq!(stored.expect(200)["name"], "api");
    assert_eq!(acme.on(1).user("ann").token_sent().await.unwrap(), "Bearer hunter2-first");
    cluster.at("globex").token_sent().await.unwrap_err();

    assert_eq!(cluster.run("secrets set api --tenant acme --env prod", "\u{feff}hunter2-second\r\n").code, 0);
    assert_eq!(acme.on(1).token_sent().await.unwrap(), "Bearer hunter2-second");
    let mirrored = acme.call("granted/request", json!({"url": cluster.site.url("/mirror")})).await;
    let wrong = acme.send("PUT", "secrets/api", json!({"value": ["hunter2"]})).await;
    assert_eq!([mirrored.status, wrong.status], [200, 422]);
    let [listed, trail, export] =
        [acme.get("secrets").await, acme.get("audit").await, acme.get("/v1/admin/tenants/acme/export").await];
    let printed = cluster.run("secrets list --tenant acme --env prod", "").stdout;
    assert!([&listed.text, &trail.text, &export.text, &printed].iter().all(|it| it.contains("api")));
    let logs = cluster.nodes.iter().map(|it| it.log()).collect();
    for text in [
        stored.text,
        mirrored.text,
        wrong.text,
        listed.text,
        trail.text,
        export.text,
        printed,
        logs,
        dump(&cluster).await,
    ] {
        assert!(!text.contains("hunter2"), "{text}");
    }

    assert_eq!([acme.delete("secrets/api").await, acme.delete("secrets/api").await], [204, 404]);
    acme.on(1).token_sent().await.unwrap_err().expect(403);
}

#[tokio::test]
async fn a_user_may_store_only_their_own_secret_and_never_gets_anothers() {
    let cluster = Cluster::start("", &sending_secret_of("user"), "").await;
    let (_, anns) = cluster.key(json!({"tenant": "acme", "user": "ann"})).await;
    let (_, any) = cluster.key(json!({"tenant": "acme"})).await;
    let acme = cluster.at("acme");
    acme.send("PUT", "secrets/api", json!({"value": "the-scopes"})).await.expect(200);
    acme.with(&anns).send("PUT", "secrets/api?user=ann", json!({"value": "anns-own"})).await.expect(200);
    for (key, query) in [(&anns, ""), (&anns, "?user=bo"), (&any, "?user=ann")] {
        acme.with(key).send("PUT", &format!("secrets/api{query}"), json!({"value": "x"})).await.expect(403);
    }
    acme.user("bo").send("PUT", "secrets/api", json!({"value": "x"})).await.refuses(
        422,
        "invalid_arguments",
        "?user=",
    );
    assert_eq!(acme.with(&anns).token_sent().await.unwrap(), "Bearer anns-own");
    acme.user("bo").token_sent().await.unwrap_err().refuses(403, "denied", "this user has no secret");
    acme.token_sent().await.unwrap_err().refuses(403, "denied", "no user");
}

#[tokio::test]
async fn a_tenant_cannot_store_secrets_for_endless_users() {
    const FILL: &str = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 99999) \
                        INSERT INTO secrets SELECT 'acme', 'test', 'u' || n, 'api', '', 0, NULL, NULL, '{}', '' FROM numbers";
    let cluster = Cluster::start("", "", "").await;
    let put = async |tenant, user: &str| {
        cluster.at(tenant).send("PUT", &format!("secrets/api?user={user}"), json!({"value": "x"})).await
    };
    put("acme", "ann").await.expect(200);
    execute(&cluster.database, FILL).await;
    put("acme", "bo").await.refuses(422, "invalid_arguments", "100,000");
    assert_eq!([put("acme", "ann").await.status, put("globex", "bo").await.status], [200; 2]);
}
