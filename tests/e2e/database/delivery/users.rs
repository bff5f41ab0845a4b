//! Configured tools with users, stored secrets, approval and suspension.

use serde_json::{Value, json};

use super::provider::Cue;
use super::{Desk, TOKEN, sms, with};
use crate::support::{Reply, eventually};

async fn send_as(desk: &Desk, user: &str, arguments: &Value) -> Reply {
    let request = desk.server.request("POST", "/v1/tenants/acme/envs/prod/tools/configured/sms", "");
    Reply::to(request.header("Toolcell-User", user).json(arguments)).await
}

#[tokio::test]
async fn an_idempotency_key_is_its_users_own() {
    let desk = Desk::open().await;
    desk.of("acme").sender("sms").await;
    let keyed = with(&sms("Hello"), json!({"/idempotency_key": "k"}));
    let id_as = async |user| send_as(&desk, user, &keyed).await.expect(200)["external_id"].clone();
    assert_eq!([id_as("ann").await, id_as("bo").await, id_as("ann").await], ["m1", "m2", "m1"]);
    assert_eq!(desk.of("acme").call("sms", keyed.clone()).await.expect(200)["external_id"], "m3");
}

#[tokio::test]
async fn a_tool_sends_a_users_stored_secret_only_to_the_hosts_that_it_was_stored_for() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let tool = with(&desk.tool("sms", "sms", "/send"), json!({"/body/auth/token": "${stored:user:sms}"}));
    acme.create("configured-tools", tool).await;
    let anns = json!({"value": "anns-token", "hosts": [desk.provider.host]});
    acme.request("PUT", "secrets/sms?user=ann", &anns).await.expect(200);
    acme.request("PUT", "secrets/sms?user=bo", &json!({"value": "bos-token"})).await.expect(200);

    send_as(&desk, "ann", &sms("Hi")).await.expect(200);
    send_as(&desk, "bo", &sms("Hi")).await.refuses(403, "denied", r#"stored with "hosts""#);
    send_as(&desk, "cy", &sms("Hi")).await.refuses(403, "denied", "has no secret");
    let sent = Vec::from_iter(desk.provider.seen().into_iter().map(|it| it.headers["authorization"].clone()));
    assert_eq!(sent, ["Bearer anns-token"]);
}

#[tokio::test]
async fn a_stored_secret_is_masked_without_the_text_around_it() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    let auth = json!({"type": "header", "name": "Authorization", "token": "Token ${stored:sms}"});
    acme.create("configured-tools", with(&desk.tool("sms", "sms", "/send"), json!({"/body/auth": auth})))
        .await;
    acme.request("PUT", "secrets/sms", &json!({"value": TOKEN, "hosts": [desk.provider.host]}))
        .await
        .expect(200);
    desk.provider.cue([Cue::Json(json!({"id": format!("bad {TOKEN}")}))]);
    assert_eq!(acme.send("sms").await["external_id"], format!("bad {}", "*".repeat(TOKEN.len())));
}

#[tokio::test]
async fn a_tool_that_needs_approval_sends_nothing_until_then() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    acme.create("configured-tools", with(&desk.tool("sms", "sms", "/send"), json!({"/approve": "writes"})))
        .await;
    let id = acme.call("sms", sms("Hello")).await.expect(403)["approval_id"].clone();
    assert!(desk.provider.seen().is_empty() && acme.list("messages", "id").await.is_empty());
    assert_eq!(desk.run(&["approvals", "approve", id.as_str().unwrap()]).code, 0);
    assert_eq!(acme.send("sms").await["status"], "sent");
}

#[tokio::test]
async fn a_suspended_tenants_updaters_rest() {
    let desk = Desk::open().await;
    let suspend = async |suspended: bool| {
        Reply::to(
            desk.server.request("PATCH", "/v1/admin/tenants/acme", "").json(&json!({"suspended": suspended})),
        )
        .await
        .expect(200)
    };
    for name in ["acme", "globex"] {
        let tenant = desk.of(name);
        let mut updater = tenant.updater_for(&tenant.sender("sms").await).await;
        let poller = desk.tool("named", "status_poller", &format!("/{name}"));
        updater["updater_tool_id"] = tenant.create("configured-tools", poller).await.into();
        updater["cron_expression"] = "* * * * * *".into();
        tenant.create("status-updaters", updater).await;
    }
    let polls = |path: &str| desk.provider.seen().iter().filter(|it| it.uri.path() == path).count();
    let polls_again = async |path, times| {
        let before = polls(path);
        eventually("the updater polls", async || polls(path) >= before + times).await;
    };
    polls_again("/acme", 1).await;
    suspend(true).await;
    polls_again("/globex", 2).await;
    let before = polls("/acme");
    polls_again("/globex", 3).await;
    assert_eq!(polls("/acme"), before);
    suspend(false).await;
    polls_again("/acme", 1).await;
}
