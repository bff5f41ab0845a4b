//! Approvals that wait in the database.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Client, Cluster};
use crate::support::{Reply, assert_has, eventually};

const GRANTED: &str = "approve = ['increment']\nallow.keyvalue = true";

async fn add(client: Client<'_>, delta: i64) -> Reply {
    client.call("granted/increment", json!({"key": "n", "delta": delta})).await
}

#[track_caller]
fn approval_id(reply: &Reply) -> String {
    reply.refuses(403, "approval_required", "has not run");
    reply.expect(403)["approval_id"].as_str().unwrap().to_owned()
}

async fn decide(client: Client<'_>, id: &str, approved: bool) -> Reply {
    client.send("POST", &format!("approvals/{id}"), json!({"approved": approved})).await
}

#[tokio::test]
async fn another_manager_approves_exactly_one_call_of_one_user() {
    let cluster = Cluster::start("", GRANTED, "").await;
    let terms = [("acme", "manage"), ("acme", "manage"), ("acme", "call"), ("globex", "manage")];
    let keys =
        join_all(terms.map(|(tenant, role)| cluster.key(json!({"tenant": tenant, "role": role})))).await;
    let [asker, manager, caller, foreign] = [0, 1, 2, 3].map(|at| cluster.at(terms[at].0).with(&keys[at].1));
    let ann = asker.user("ann");

    let id = approval_id(&add(ann, 5).await);
    assert_eq!(approval_id(&add(ann.on(1), 5).await), id);
    let shown = &manager.get("approvals").await.expect(200)["items"][0];
    assert_eq!([&shown["tool"], &shown["user"], &shown["status"]], ["granted__increment", "ann", "pending"]);
    assert_eq!(shown["arguments"], json!({"key": "n", "delta": 5}));

    decide(asker, &id, true).await.refuses(403, "denied", "their own call");
    let (_, anns) = cluster.key(json!({"tenant": "acme", "role": "manage", "user": "ann"})).await;
    decide(asker.with(&anns), &id, true).await.refuses(403, "denied", "their own call");
    decide(caller, &id, true).await.refuses(403, "denied", "the role `manage`");
    decide(foreign, &id, true).await.expect(404);
    caller.get(&format!("approvals/{id}")).await.expect(404);
    manager.send("POST", &format!("approvals/{id}"), json!({})).await.refuses(
        422,
        "invalid_arguments",
        "approved",
    );
    decide(manager.on(1), &id, true).await.expect(200);
    decide(manager, &id, false).await.refuses(409, "denied", "already approved");

    for other in [add(ann, 6).await, add(asker.user("bo"), 5).await, add(asker, 5).await] {
        assert_ne!(approval_id(&other), id);
    }
    let reordered = ann.request("POST", "tools/granted/increment").body(r#"{ "delta": 5, "key": "n" }"#);
    assert_eq!(Reply::to(reordered).await.expect(200), 5);
    let again = approval_id(&add(ann, 5).await);
    assert_ne!(again, id);
    decide(manager, &again, false).await.expect(200);
    add(ann, 5).await.refuses(403, "denied", "declined");

    let trail = manager.get("audit").await.expect(200);
    let decided = trail.as_array().unwrap().iter().filter(|it| it["decided_by"] == keys[1].0);
    let mut outcomes = Vec::from_iter(decided.map(|it| it["outcome"].as_str().unwrap()));
    outcomes.sort_unstable();
    assert_eq!(outcomes, ["denied", "ok"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_that_race_on_one_approval_run_the_call_once() {
    let cluster = Cluster::start("", GRANTED, "").await;
    let (_, key) = cluster.key(json!({"tenant": "acme", "user": "ann"})).await;
    let ann = cluster.at("acme").with(&key);
    for round in 1..=10 {
        decide(cluster.at("acme"), &approval_id(&add(ann, 1).await), true).await.expect(200);
        let replies = join_all((0..12).map(|at| add(ann.on(at % 2), 1))).await;
        let (ran, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|it| it.status == 200);
        assert_eq!(Vec::from_iter(ran.iter().map(|it| it.expect(200))), [round]);
        refused.into_iter().for_each(|it| _ = approval_id(it));
    }
}

#[tokio::test]
async fn a_nested_call_is_approved_by_the_command() {
    let cluster = Cluster::start("approve = ['note']", "allow.calls = ['unruly__note']", "").await;
    let nested = json!({"tool": "unruly__note", "arguments": {"text": "a\u{202e}b"}});
    let forward = async || cluster.at("acme").user("ann").call("granted/forward", nested.clone()).await;
    let id = approval_id(&forward().await);
    let listed = cluster.run("approvals --tenant acme --env prod", "").stdout;
    assert_has(
        &listed,
        &format!(r#"{id}  pending   ann  granted__forward > unruly__note  {{"text":"a\u202eb"}}"#),
    );
    assert_has(&cluster.run(&format!("approvals approve {id}"), "").stderr, "--tenant");
    assert_eq!(cluster.run(&format!("approvals approve {id} --tenant acme --env prod"), "").code, 0);
    approval_id(&cluster.at("acme").user("ann").call("unruly/note", nested["arguments"].clone()).await);
    assert_eq!(forward().await.expect(200), json!(["a\u{202e}b"]));
    approval_id(&forward().await);
}

#[tokio::test]
async fn an_approval_expires() {
    let cluster = Cluster::start("", GRANTED, "approvals.expires = '3s'").await;
    let (_, key) = cluster.key(json!({"tenant": "acme"})).await;
    let (admin, caller) = (cluster.at("acme"), cluster.at("acme").with(&key));
    let id = approval_id(&add(caller, 1).await);
    decide(admin, &id, true).await.expect(200);
    eventually("it has expired", async || caller.get(&format!("approvals/{id}")).await.status == 404).await;
    assert_ne!(approval_id(&add(caller, 1).await), id);
}

#[tokio::test]
async fn one_user_cannot_fill_the_tenants_list() {
    let cluster = Cluster::start("", GRANTED, "").await;
    let ann = cluster.at("acme").user("ann");
    for delta in 0..100 {
        approval_id(&add(ann, delta).await);
    }
    add(ann, 100).await.refuses(429, "busy", "wait for approval");
    approval_id(&add(ann.user("bo"), 100).await);
    let page = cluster.at("acme").get("approvals?limit=100").await.expect(200);
    let rest = cluster.at("acme").get(&format!("approvals?after={}", page["next"])).await.expect(200);
    assert_eq!((&rest["items"][0]["user"], &rest["next"]), (&json!("bo"), &Value::Null));
}

#[tokio::test]
async fn a_users_large_calls_leave_room_and_a_denial_frees_theirs() {
    let cluster = Cluster::start("approve = ['echo']", "", "").await;
    let (_, key) = cluster.key(json!({"tenant": "acme"})).await;
    let echo = async |user, letter: &str| {
        cluster
            .at("acme")
            .with(&key)
            .user(user)
            .call("unruly/echo", json!({"value": letter.repeat(7 << 20)}))
            .await
    };
    let ids = [approval_id(&echo("ann", "a").await), approval_id(&echo("ann", "b").await)];
    echo("ann", "c").await.refuses(429, "busy", "wait for approval");
    approval_id(&echo("bo", "c").await);
    decide(cluster.at("acme"), &ids[0], false).await.expect(200);
    approval_id(&echo("ann", "c").await);
}

#[tokio::test]
async fn a_stateless_clients_no_overrules_a_managers_yes() {
    let cluster = Cluster::start("", GRANTED, "").await;
    let (_, key) = cluster.key(json!({"tenant": "acme", "user": "ann"})).await;
    let ann = cluster.at("acme").with(&key);
    let call = async |mut params: Value| {
        (params["name"], params["arguments"]) =
            ("granted__increment".into(), json!({"key": "n", "delta": 1}));
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        });
        let headers = [
            ("Accept", "application/json, text/event-stream"),
            ("MCP-Protocol-Version", "2026-07-28"),
            ("Mcp-Method", "tools/call"),
            ("Mcp-Name", "granted__increment"),
        ];
        let request =
            headers.into_iter().fold(ann.request("POST", "/mcp"), |it, (name, value)| it.header(name, value));
        Reply::to(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})))
            .await
    };
    let id = call(json!({})).await.expect(200)["result"]["requestState"].clone();
    decide(cluster.at("acme"), id.as_str().unwrap(), true).await.expect(200);
    let declined =
        call(json!({"requestState": id, "inputResponses": {"approval": {"action": "decline"}}})).await;
    assert_has(&declined.text, "declined");
    approval_id(&add(ann, 1).await);
}
