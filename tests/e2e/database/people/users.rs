//! Where a request's user comes from, and that nothing of theirs reaches another.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Client, Cluster, encoded, sending_secret_of};

const TENANTS: [&str; 3] = ["acme", "ACME", "acme.b"];
/// Names that a careless encoding would confuse with each other, or with none.
const USERS: [&str; 12] = [
    "ann",
    "Ann",
    "an",
    "ann/",
    "ann/k",
    "ann%2F",
    "auth0|1",
    "é",
    "e\u{301}",
    "\u{10ffff}",
    "%",
    "' OR ''='",
];
const KEYS: [&str; 4] = ["k", "/k", "n/k", "\u{10fffe}k"];

/// Makes random calls as one owner, and checks each answer against all that this owner alone has done.
async fn act(client: Client<'_>, seed: u64) {
    let (mut random, owner) = (fastrand::Rng::with_seed(seed), format!("owner-{seed}-"));
    let (mut values, mut secret) = (BTreeMap::new(), None);
    let secret_path =
        format!("secrets/api{}", client.user.map(|it| format!("?user={}", encoded(it))).unwrap_or_default());
    for step in 0..25 {
        let (client, key, text) =
            (client.on(random.usize(..2)), KEYS[random.usize(..KEYS.len())], format!("{owner}{step}"));
        match random.usize(..9) {
            0 | 1 => {
                client.call("granted/put", json!({"key": key, "text": text})).await.expect(200);
                values.insert(key, text);
            }
            2 => {
                client.call("granted/remove", json!({"key": key})).await.expect(200);
                values.remove(key);
            }
            3 => assert_eq!(
                client.call("granted/get", json!({"key": key})).await.expect(200),
                json!(values.get(key)),
                "{owner}"
            ),
            4 => assert_eq!(
                client.call("granted/keys", json!({})).await.expect(200),
                json!(Vec::from_iter(values.keys())),
                "{owner}"
            ),
            5 => {
                let notes = client.call("unruly/note", json!({"text": text})).await.expect(200);
                assert!(
                    notes.as_array().unwrap().iter().all(|it| it.as_str().unwrap().starts_with(&owner)),
                    "{owner} {notes}"
                );
            }
            6 => {
                client.send("PUT", &secret_path, json!({"value": text})).await.expect(200);
                secret = client.user.map(|_| format!("Bearer {text}"));
            }
            _ => assert_eq!(
                client.token_sent().await.map_err(|it| it.status),
                secret.clone().ok_or(403),
                "{owner}"
            ),
        }
    }
    assert_eq!(client.call("granted/user", json!({})).await.expect(200), json!(client.user));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_answer_value_or_token_is_ever_anothers() {
    let cluster = Cluster::start("", &sending_secret_of("user"), "").await;
    let users = USERS.map(Some).into_iter().chain([None]);
    let owners = users.flat_map(|user| TENANTS.map(|tenant| Client { user, ..cluster.at(tenant) }));
    join_all(owners.zip(1..).map(|(client, seed)| act(client, seed))).await;
}

#[tokio::test]
async fn a_user_comes_from_the_key_or_else_the_header_and_is_in_the_trail() {
    let cluster = Cluster::start("", "", "").await;
    let (any_id, any) = cluster.key(json!({"tenant": "acme"})).await;
    let (_, anns) = cluster.key(json!({"tenant": "acme", "user": "ann"})).await;
    let [any, anns] = [&any, &anns].map(|key| cluster.at("acme").with(key));
    let user = async |client: Client<'_>| client.call("granted/user", json!({})).await;
    assert_eq!(user(any).await.expect(200), Value::Null);
    assert_eq!(user(any.user("bö|1")).await.expect(200), "bö|1");
    assert_eq!(user(anns).await.expect(200), "ann");
    user(anns.user("bo")).await.refuses(403, "denied", "another user");
    for wrong in ["", &"x".repeat(257)] {
        user(any.user(wrong)).await.refuses(422, "invalid_arguments", "256");
    }
    let trail = cluster.at("acme").get(&format!("audit?user={}", encoded("bö|1"))).await.expect(200);
    let [entry] = &trail.as_array().unwrap()[..] else { panic!("{trail}") };
    assert_eq!([&entry["user"], &entry["key_id"]], ["bö|1", &any_id]);

    assert_eq!(cluster.run("call granted user --user auth0|7", "").json(), "auth0|7");
    assert_eq!(cluster.run("grant granted --host example.com --user ann", "").code, 2);
}

#[tokio::test]
async fn a_users_mcp_session_is_of_no_use_to_another_user_of_the_key() {
    let cluster = Cluster::start("isolation = 'session'", "", "").await;
    let (_, key) = cluster.key(json!({"tenant": "acme"})).await;
    let post = |user, method: &str, params: Value| {
        let request = cluster.at("acme").with(&key).user(user).request("POST", "/mcp");
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        request.header("Accept", "application/json, text/event-stream").json(&message)
    };
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let session = post("ann", "initialize", hello).send().await.unwrap().headers()["mcp-session-id"].clone();
    for (user, status) in [("ann", 200), ("bo", 404)] {
        let call = post(user, "tools/call", json!({"name": "unruly__note", "arguments": {"text": user}}));
        assert_eq!(call.header("Mcp-Session-Id", &session).send().await.unwrap().status(), status);
    }
}
