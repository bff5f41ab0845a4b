//! Where credentials go, and where they never do.

use serde_json::{Value, json};

use super::provider::{Cue, Provider};
use super::{Desk, TOKEN, assert_blames, sms, with};
use crate::support::assert_has;
use crate::support::database::{execute, texts};

#[tokio::test]
async fn no_reply_log_or_row_has_a_credential() {
    let desk = Desk::open().await;
    let (acme, tool) = (desk.of("acme"), desk.tool("sms", "sms", "/send"));
    let sender = acme.sender("sms").await;
    let updater = acme.create("status-updaters", acme.updater_for(&sender).await).await;
    acme.create("configured-tools", desk.tool("data", "data_exchange", "/")).await;
    desk.provider.cue([200, 401, 401, 401].map(Cue::Mirror));
    let mut seen = Vec::new();
    for (path, body) in [
        ("tools/configured/data".to_owned(), json!({})),
        ("tools/configured/sms".to_owned(), sms("Hi")),
        (format!("configured-tools/{sender}/test"), sms("Hi")),
        (format!("status-updaters/{updater}/run"), Value::Null),
    ] {
        seen.push(acme.request("POST", &path, &body).await.text);
        assert_has(seen.last().unwrap(), "is no key");
    }
    for changes in [
        json!({}),
        json!({"/body/auth/token": [TOKEN]}),
        json!({"/body/auth/token": format!("{TOKEN}\nx")}),
        json!({"/body/auth": TOKEN}),
        json!({"/body/auth/tokken": TOKEN}),
        json!({"/body/auth/password": TOKEN}),
        json!({"/body/headers": {"Authorization": TOKEN}}),
        json!({"/body/url": format!("http://me:{TOKEN}@{}/", desk.provider.host)}),
        json!({"/body": tool["body"].to_string()}),
    ] {
        for path in ["configured-tools", "configured-tools/checksum"] {
            seen.push(acme.request("POST", path, &with(&tool, changes.clone())).await.text);
        }
    }
    for path in ["configured-tools", "messages", "status-updaters", "tools", "audit"] {
        seen.push(acme.get(path).await.to_string());
    }
    let documents =
        "SELECT document FROM records UNION SELECT document FROM messages UNION SELECT document FROM runs";
    seen.extend(texts(&desk.database, documents).await);
    for text in seen.into_iter().chain([desk.server.log()]) {
        assert!(!text.contains(TOKEN), "{text}");
    }
}

#[tokio::test]
async fn a_key_that_goes_in_place_of_the_user_is_a_credential() {
    let desk = Desk::open().await;
    let (acme, tool) = (desk.of("acme"), desk.tool("sms", "sms", "/send"));
    acme.create("configured-tools", with(&tool, json!({"/body/auth": {"type": "basic", "token": "sk_1"}})))
        .await;
    acme.send("sms").await;
    assert_eq!(desk.provider.last().headers["authorization"], "Basic c2tfMTo=");
    assert!(!acme.get("configured-tools").await.to_string().contains("sk_1"));
}

#[tokio::test]
async fn credentials_stay_with_their_origin_and_their_key() {
    let (mut desk, elsewhere) = (Desk::open().await, Provider::start().await);
    let acme = desk.of("acme");
    let path = format!("configured-tools/{}", acme.sender("sms").await);
    let stored = acme.get(&path).await;
    acme.request("PUT", &path, &with(&stored, json!({"/body/url": desk.provider.url("/v2")})))
        .await
        .expect(200);
    acme.send("sms").await;
    assert_eq!(desk.provider.last().headers["authorization"], format!("Bearer {TOKEN}"));
    let moved = with(&stored, json!({"/body/url": elsewhere.url("/send")}));
    assert_blames(&acme.request("PUT", &path, &moved).await, &["/body/auth/token", "/body/url"]);

    // Someone who can write the database cannot move credentials to another tenant.
    execute(&desk.database, "UPDATE records SET tenant = 'thief'; UPDATE revisions SET tenant = 'thief'")
        .await;
    desk.of("thief").call("sms", sms("Hi")).await.refuses(503, "unavailable", "another key");
    execute(&desk.database, "UPDATE records SET tenant = 'acme'; UPDATE revisions SET tenant = 'acme'").await;

    let file = desk.folder.aside("home/toolcell/data/credentials.key");
    let (old, new) = (std::fs::read_to_string(&file).unwrap(), "n".repeat(32));
    for (keys, status) in [(new.clone(), 503), (format!("\u{feff}{new}\r\n{old}"), 200)] {
        std::fs::write(&file, keys).unwrap();
        desk.server = desk.another_server().await;
        desk.of("acme").call("sms", sms("Hi")).await.expect(status);
        let rekeyed = with(&stored, json!({"/body/auth/token": "another"}));
        desk.of("acme").request("PUT", &path, &rekeyed).await.expect(status);
    }
}
