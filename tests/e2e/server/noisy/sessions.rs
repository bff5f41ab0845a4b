//! What an MCP session over HTTP keeps, and how its calls end with the server.

use serde_json::json;

use super::{Mcp, failure_of, last_message};
use crate::support::{Folder, Reply, eventually};

/// The id of a stream's first event, which has no data.
async fn first_event_id(response: &mut reqwest::Response) -> String {
    let event = String::from_utf8(response.chunk().await.unwrap().unwrap().into()).unwrap();
    event.lines().find_map(|line| line.strip_prefix("id: ")).unwrap().to_owned()
}

#[tokio::test]
async fn a_client_that_lost_its_connection_gets_the_answer_unless_newer_ones_have_taken_its_room() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.serve().await;
    let client = Mcp::session(&server, json!({})).await;
    let resume = async |event: &str| Reply::to(client.http("GET").header("Last-Event-ID", event)).await.text;
    let waiting = json!({"text": "kept", "wait_ms": 300}).to_string();
    let event = first_event_id(&mut client.call(1, "unruly__note", &waiting).send().await.unwrap()).await;
    for _ in 0..2 {
        assert_eq!(
            last_message(&resume(&event).await)["result"]["structuredContent"]["result"],
            json!(["kept"])
        );
    }

    // Each kept result counts as twice its text, and a tenant has 16 MiB for them.
    let mut events = Vec::new();
    for id in 2..7 {
        let mut answer = client.call(id, "unruly__flood", r#"{"text": 2000000}"#).send().await.unwrap();
        events.push(first_event_id(&mut answer).await);
        answer.bytes().await.unwrap();
    }
    let is_kept = async |event: &str| resume(event).await.len() > 4_000_000;
    assert!(resume(&event).await.is_empty() && !is_kept(&events[0]).await && is_kept(&events[1]).await);
}

#[tokio::test]
async fn an_id_that_is_in_use_gets_no_other_calls_answer() {
    let folder = Folder::with(&["unruly"]);
    let server = folder.serve().await;
    let client = Mcp::session(&server, json!({})).await;
    let first = client.call(1, "unruly__note", r#"{"text": "", "then": "sleep"}"#).send().await.unwrap();
    let second = last_message(&Reply::to(client.call(1, "unruly__echo", r#"{"value": 2}"#)).await.text);
    assert_eq!((&second["id"], &second["error"]["code"]), (&json!(1), &json!(-32600)));

    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    assert_eq!(Reply::to(client.http("POST").json(&cancel)).await.status, 202);
    assert!(!first.text().await.unwrap().contains("jsonrpc"));
}

#[tokio::test]
async fn calls_that_outlast_the_grace_are_answered_as_cancelled() {
    let folder = Folder::with(&["granted"]);
    let site = crate::support::Site::start().await;
    folder.write("granted.toml", format!("allow.hosts = [{:?}]", site.host));
    let mut server = folder.serve_with("http.shutdown_grace = '100ms'", &[]).await;
    let (session, stateless) = (Mcp::session(&server, json!({})).await, Mcp::stateless(&server));
    let arguments = json!({"url": site.url("/hang")}).to_string();
    let [one, other] = [&session, &stateless].map(|it| Reply::to(it.call(1, "granted__request", &arguments)));
    let terminate = async {
        eventually("both calls run", async || site.hanging() == 2).await;
        server.terminate();
    };
    let (one, other, ()) = tokio::join!(one, other, terminate);
    for reply in [one, other] {
        assert_eq!(
            (reply.status, failure_of(&last_message(&reply.text)).as_deref()),
            (200, Some("cancelled"))
        );
    }
    assert_eq!(server.exit_code().await, Some(0));
}

#[tokio::test]
async fn a_tenants_keys_share_its_room_for_sessions() {
    let folder = Folder::with(&[]);
    let server = folder.serve().await;
    let open = async |tenant: &str, env: usize| {
        let request =
            server.request("POST", "/mcp", "").header("Accept", "application/json, text/event-stream");
        Reply::to(
            request
                .header("Toolcell-Tenant", tenant)
                .header("Toolcell-Env", env)
                .json(&super::handshake(json!({}))),
        )
        .await
    };
    let fill = async |env| {
        for _ in 0..512 {
            assert_eq!(open("acme", env).await.status, 200);
        }
    };
    futures_util::future::join_all((0..8).map(fill)).await;
    open("acme", 8).await.refuses(429, "busy", "no room for another MCP session");
    assert_eq!(open("globex", 8).await.status, 200);
}
