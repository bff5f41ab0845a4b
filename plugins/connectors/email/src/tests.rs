use connector_kit::testing::{MASK, changed, invalid_pointers, outcome, requests};
use toolcell_sdk::Connector;
use toolcell_sdk::http::Response;

use super::*;

const SES: &str = "https://email.eu-west-1.amazonaws.com/v2/email/outbound-emails";

fn record(provider: &str, changes: Value) -> Value {
    let body = match provider {
        "ses" => json!({"region": "eu-west-1", "access_key_id": MASK, "secret_access_key": MASK}),
        "mailgun" => json!({"domain": "mg.example", "api_key": MASK}),
        _ => json!({}),
    };
    let body = changed(body, json!({"provider": provider, "from": "s@a.example"}));
    json!({"intent": "email", "body": changed(body, changes)})
}

fn send(context: &Context, record: Value, changes: Value) -> Value {
    let arguments = changed(json!({"to": "t@b.example", "subject": "Hi", "body": "a&b"}), changes);
    outcome(Exported::perform(context, record, "send", arguments))
}

/// Sends to a provider that answers with `reply`, and expects one request and the id `m1`.
#[track_caller]
fn check(record: Value, changes: Value, url: &str, reply: Value, request_body: &str) {
    let context = Context::for_test().with_reply("POST", url, Response::new(200).with_json(reply));
    assert_eq!(send(&context, record, changes)["external_id"], "m1");
    assert_eq!(requests(&context), [format!("POST {url} {request_body}")]);
}

#[test]
fn each_provider_demands_its_own_members() {
    for (body, names) in [
        (json!({"provider": "ses"}), "from region access_key_id secret_access_key"),
        (json!({"provider": "mailgun", "region": "eu-west-1"}), "from domain api_key region"),
        (record("ses", json!({"region": "eu"}))["body"].take(), "region"),
        (record("ses", json!({}))["body"].take(), ""),
        (json!({"provider": "mock"}), ""),
        (json!({"provider": "mock", "endpoint": "https://a.example"}), ""),
        (json!({"from": "a@a.example\r\nBcc: b", "reply_to": "nobody"}), "from reply_to"),
    ] {
        assert_eq!(
            invalid_pointers::<Exported>(json!({"body": body})).join(" ").replace("/body/", ""),
            names
        );
    }
}

#[test]
fn each_provider_has_its_origin() {
    for (record, origin, auth) in [
        (record("ses", json!({})), Some("https://email.eu-west-1.amazonaws.com"), Some("aws-sigv4")),
        (record("mailgun", json!({"region": "eu"})), Some("https://api.eu.mailgun.net"), Some("basic")),
        (record("mock", json!({})), None, None),
    ] {
        let prepared = Exported::perform(&Context::for_test(), record, "prepare", json!({})).unwrap();
        assert_eq!((prepared["origin"].as_str(), prepared["auth"]["as"].as_str()), (origin, auth));
        assert_eq!(prepared["parameters"], Email::schema());
    }
}

#[test]
fn ses_gets_json_with_names_in_ascii() {
    let content = |text| json!({"Data": text, "Charset": "UTF-8"});
    let long = format!("=?UTF-8?B?{}w6k=?= =?UTF-8?B?w6k=?= <s@a.example>", "w6nDqcOp".repeat(7));
    for (from, encoded) in [
        ("Shop <s@a.example>", "Shop <s@a.example>"),
        (r#""Zoë, \"Z\"" <s@a.example>"#, "=?UTF-8?B?Wm/DqywgIloi?= <s@a.example>"),
        (&format!("{} <s@a.example>", "é".repeat(23)), &long),
    ] {
        let body = json!({"Text": content("a&b"), "Html": content("<p>")});
        let message = json!({
            "FromEmailAddress": encoded,
            "Destination": {"ToAddresses": ["t@b.example"]},
            "Content": {"Simple": {"Subject": content("Hi"), "Body": body}},
            "ReplyToAddresses": ["r@a.example"],
            "ConfigurationSetName": "events",
        });
        let record = record("ses", json!({"configuration_set": "events", "reply_to": "r@a.example"}));
        check(
            record,
            json!({"from": from, "html": "<p>"}),
            SES,
            json!({"MessageId": "m1"}),
            &message.to_string(),
        );
    }
}

#[test]
fn mailgun_gets_a_form_and_its_id_loses_the_brackets() {
    for (endpoint, base, changes, more) in [
        (None, "https://api.mailgun.net", json!({}), ""),
        (
            Some("http://a.example/mg/"),
            "http://a.example/mg",
            json!({"html": "<p>", "reply_to": "r@a.example"}),
            "&html=%3Cp%3E&h%3AReply-To=r%40a.example",
        ),
    ] {
        let form = format!("from=s%40a.example&to=t%40b.example&subject=Hi&text=a%26b{more}");
        let url = format!("{base}/v3/mg.example/messages");
        check(record("mailgun", json!({"endpoint": endpoint})), changes, &url, json!({"id": "m1"}), &form);
    }
}

#[test]
fn the_mock_sends_nothing_and_says_so() {
    let context = Context::for_test();
    let [first, second] = [(); 2].map(|()| send(&context, record("mock", json!({})), json!({})));
    assert_ne!(first["external_id"], second["external_id"]);
    assert_eq!(first["note"], "nothing was sent, as the provider is mock");
    assert!(requests(&context).is_empty());
}

#[test]
fn a_line_break_stops_a_send() {
    for provider in ["ses", "mailgun", "mock"] {
        let outcome =
            send(&Context::for_test(), record(provider, json!({})), json!({"subject": "a\nBcc: b"}));
        assert_eq!(outcome, json!({"invalid": ["/subject"]}));
    }
}
