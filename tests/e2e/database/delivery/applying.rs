//! `toolcell apply` and `toolcell messages`.

use serde_json::json;

use super::provider::Cue;
use super::{Desk, TOKEN, assert_holds, sms, with};
use crate::support::database::execute;
use crate::support::{Finished, Folder, assert_has, eventually, finish};

const FILE: &str = r#"
[[data_sources]]
name = "Gateway"
uri = "https://gateway.example"

[[configured_tools]]
name = "SMS"
intent = "sms"
data_source = "Gateway"
body = { tool_body_type = "rest_api", url = "ORIGIN/send", auth = { type = "bearer", token = { env = "SMS_TOKEN" } } }

[[configured_tools]]
name = "Poller"
intent = "status_poller"
body = { tool_body_type = "rest_api", url = "ORIGIN/events" }

[[status_updaters]]
name = "Updates"
cron_expression = "0 0 29 2 *"
updater_tool = "Poller"
sender_tools = ["SMS"]
updater_body = { updater_body_type = "restapi", max_empty_pages = 3 }
message_config = { type = "identity" }
"#;

fn apply(desk: &Desk, text: &str, flags: &[&str]) -> Finished {
    let file = desk.folder.aside("tools.toml");
    std::fs::write(&file, text.replace("ORIGIN", &desk.provider.url(""))).unwrap();
    desk.run(&[&["apply", file.to_str().unwrap()], flags].concat())
}

#[track_caller]
fn assert_prints(finished: Finished, words: &str) {
    assert_eq!(finished.code, 0, "{finished:?}");
    assert_has(&finished.stdout, words);
}

#[tokio::test]
async fn apply_changes_only_what_differs() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    assert_prints(apply(&desk, FILE, &["--dry-run"]), "4 to create");
    assert!(acme.list("data-sources", "id").await.is_empty());
    assert_prints(apply(&desk, FILE, &[]), "4 created");
    eventually("the server has the tool", async || acme.call("sms", sms("Hi")).await.status == 200).await;
    assert_eq!(desk.provider.last().headers["authorization"], format!("Bearer {TOKEN}"));

    let stored = acme.get("configured-tools").await;
    let odd = format!(
        "\u{feff}{}",
        FILE.replace('\n', "\r\n").replace("intent = \"sms", "Intent = \"SMS").replace("= 3", "= 3.0")
    );
    let as_json = toolcell::internal::toml::from_str::<serde_json::Value>(FILE).unwrap().to_string();
    for same in [FILE, &odd, &as_json] {
        assert_prints(apply(&desk, same, &[]), "0 created, 0 replaced, 0 deleted, 4 unchanged");
    }
    assert_eq!(acme.get("configured-tools").await, stored);

    let rekeyed = FILE.replace(r#"{ env = "SMS_TOKEN" }"#, "'another'");
    assert_prints(apply(&desk, &rekeyed, &[]), "replace configured tool 'SMS' (credentials)");
    let shorter = rekeyed.split("[[status_updaters]]").next().unwrap();
    assert_prints(apply(&desk, shorter, &[]), "0 created, 0 replaced, 1 deleted, 3 unchanged");
    assert_eq!(acme.list("configured-tools", "id").await[0], stored["items"][0]["id"]);
}

#[tokio::test]
async fn apply_deletes_only_what_an_apply_made() {
    const NOTHING: &str = "data_sources = []";
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    acme.sender("By hand").await;
    acme.create("data-sources", json!({"name": "Gateway", "uri": "old"})).await;
    let applied = apply(&desk, FILE, &[]);
    assert_has(&applied.stderr, "1 left alone");
    assert_prints(applied, "3 created, 1 replaced, 0 deleted");

    // A record that a remaining record relies on is neither deleted nor made unsuitable.
    let sender = acme.list("configured-tools?name=SMS", "id").await.remove(0);
    let updater = with(&acme.updater_for(sender.as_str().unwrap()).await, json!({"/name": "Mine"}));
    let updater = acme.create("status-updaters", updater).await;
    let unfit = FILE.split("[[status_updaters]]").next().unwrap().replace(r#""sms""#, r#""data_exchange""#);
    for text in [NOTHING, &unfit] {
        let refused = apply(&desk, text, &[]);
        assert_eq!(refused.code, 1, "{refused:?}");
        assert_has(&refused.stderr, "the status updater 'Mine'");
    }
    assert_eq!(acme.request("DELETE", &format!("status-updaters/{updater}"), &json!(null)).await.status, 204);

    assert_prints(apply(&desk, NOTHING, &[]), "3 deleted");
    assert_eq!(apply(&desk, NOTHING, &["--json"]).json()["left"].as_array().unwrap().len(), 3);
    assert_prints(apply(&desk, NOTHING, &["--prune", "--dry-run"]), "3 to delete");
    assert_eq!(acme.list("configured-tools", "name").await, ["By hand", "poller"]);
    assert_prints(apply(&desk, NOTHING, &["--prune"]), "3 deleted");
    assert!(acme.list("configured-tools", "name").await.is_empty());
}

#[tokio::test]
async fn a_record_of_unknown_making_stays_until_a_file_has_named_it() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    assert_prints(apply(&desk, &FILE.replace("SMS\"", "Caf\u{e9}\""), &[]), "4 created");
    execute(&desk.database, r#"UPDATE records SET document = REPLACE(document, ',"creator":"apply"', '')"#)
        .await;
    let stored = acme.get("configured-tools").await;
    assert_prints(apply(&desk, "data_sources = []", &[]), "0 deleted");

    assert_prints(apply(&desk, &FILE.replace("SMS\"", "Cafe\u{301}\""), &[]), "0 deleted, 4 unchanged");
    assert_eq!(acme.get("configured-tools").await, stored);
    eventually("the server has the tool", async || acme.call("caf", sms("Hi")).await.status == 200).await;
    assert_eq!(desk.provider.last().headers["authorization"], format!("Bearer {TOKEN}"));
    assert_prints(apply(&desk, "data_sources = []", &[]), "4 deleted");
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_says_why() {
    let desk = Desk::open().await;
    assert_prints(apply(&desk, FILE, &[]), "4 created");
    let renamed = FILE.replace("Gateway", "New");
    for (text, words) in [
        (renamed.replace(r#"["SMS"]"#, r#"["SMSS"]"#), "/status_updaters/0/sender_tools/0: the file has no"),
        (renamed.replace("https://gateway.example", "Server=a;Password=b"), "holds a password"),
        (format!("{renamed}max_age = '91d'"), "at most 90days"),
        (renamed.replace("SMS_TOKEN", "UNSET"), "UNSET is not set"),
        (renamed.replace("Poller", "SMS"), "another configured tool has this name"),
        (renamed.replace("[[status_updaters]]", "[[status_updater]]"), "Did you mean `status_updaters`"),
        (format!("{renamed}token = '{TOKEN}"), "line"),
        (String::new(), "To delete every record"),
    ] {
        let refused = apply(&desk, &text, &[]);
        assert!(refused.code == 1 && !refused.stderr.contains(TOKEN), "{refused:?}");
        assert_has(&refused.stderr, words);
    }
    assert_eq!(desk.of("acme").list("data-sources", "name").await, ["Gateway"]);
}

// The provider answers on another thread while a command runs.
#[tokio::test(flavor = "multi_thread")]
async fn the_list_of_messages_keeps_sent_apart_from_delivered() {
    let desk = Desk::open().await;
    let acme = desk.of("acme");
    assert_prints(apply(&desk, FILE, &[]), "4 created");
    for body in ["One", "Two\n\u{1b}[2J"] {
        assert_prints(desk.run(&["call", "configured", "sms", &sms(body).to_string()]), "sent");
    }
    desk.provider.cue([Cue::Json(json!([{"external_id": "m1", "status": "delivered"}]))]);
    acme.run(acme.list("status-updaters", "id").await[0].as_str().unwrap()).await;

    let listed = desk.run(&["messages"]);
    assert!(!listed.stdout.contains('\u{1b}'), "{listed:?}");
    assert_prints(listed, "1 sent");
    let listed = desk.run(&["messages", "--json", "--status", "delivered", "--tool", "SMS"]).json();
    assert_holds(&listed["counts"], json!({"sent": 1, "delivered": 1}));
    assert_eq!(Vec::from_iter(listed["items"].as_array().unwrap().iter().map(|it| &it["body"])), ["One"]);
}

#[test]
fn the_manuals_records_are_accepted() {
    let folder = Folder::with(&[]);
    let pages = [
        include_str!("../../../../docs/rest-tools.md"),
        include_str!("../../../../docs/configured-tools.md"),
    ];
    let blocks = pages.into_iter().flat_map(|page| page.split("```toml").skip(1));
    let blocks: Vec<_> = blocks.filter_map(|block| block.split("```").next()).collect();
    let (settings, records) = blocks.split_last().unwrap();
    std::fs::write(folder.aside("tools.toml"), records.concat()).unwrap();
    std::fs::write(folder.aside("toolcell.toml"), settings).unwrap();
    let mut command = folder.command(&["apply", "tools.toml", "--dry-run", "--config", "toolcell.toml"]);
    command.current_dir(folder.aside("")).envs([("TWILIO_TOKEN", TOKEN), ("SHOP_TOKEN", TOKEN)]);
    assert_prints(finish(&mut command, b""), "4 to create");
}
