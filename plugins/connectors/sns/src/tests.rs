use connector_kit::testing::{MASK, changed, invalid_pointers, outcome, requests};
use toolcell_sdk::Connector;
use toolcell_sdk::http::Response;

use super::*;

const URL: &str = "https://sns.eu-west-1.amazonaws.com/";
const PUBLISHED: &str =
    "<PublishResponse><PublishResult><MessageId>m-1</MessageId></PublishResult></PublishResponse>";

fn record(changes: Value) -> Value {
    let body = json!({"region": "eu-west-1", "access_key_id": MASK, "secret_access_key": MASK});
    json!({"intent": "sms", "body": changed(body, changes)})
}

/// Sends a message, and returns the requests that were made.
#[track_caller]
fn check(body: Value, from: Option<&str>, reply: Response, expected: Value) -> Vec<String> {
    let context = Context::for_test().with_reply("POST", URL, reply);
    let arguments = json!({"to": "+15550101", "body": "a&b", "from": from});
    assert_eq!(outcome(Exported::perform(&context, record(body), "send", arguments)), expected);
    requests(&context)
}

#[test]
fn a_sender_is_a_number_or_a_name() {
    let attribute = |number, name, value| {
        let entry = format!("&MessageAttributes.entry.{number}");
        format!("{entry}.Name=AWS.{name}{entry}.Value.DataType=String{entry}.Value.StringValue={value}")
    };
    for (body, from, attributes) in [
        (json!({}), None, String::new()),
        (json!({"from": "Shop"}), Some("+1555"), attribute(1, "MM.SMS.OriginationNumber", "%2B1555")),
        (
            json!({"from": "Shop", "sms_type": "Promotional"}),
            None,
            attribute(1, "SNS.SMS.SenderID", "Shop") + &attribute(2, "SNS.SMS.SMSType", "Promotional"),
        ),
    ] {
        let sent = changed(json!({"external_id": "m-1"}), json!({"from": from.or(body["from"].as_str())}));
        let form = "Action=Publish&Version=2010-03-31&PhoneNumber=%2B15550101&Message=a%26b";
        let requests = check(body, from, Response::new(200).with_body(PUBLISHED), sent);
        assert_eq!(requests, [format!("POST {URL} {form}{attributes}")]);
    }
    assert!(check(json!({}), Some("My shop"), Response::new(200), json!({"invalid": ["/from"]})).is_empty());
    assert_eq!(invalid_pointers::<Exported>(record(json!({"from": "+", "region": null}))), ["/body/from"]);
}

#[test]
fn a_failure_is_refused_or_uncertain() {
    let throttled =
        "<ErrorResponse><Error><Code>Throttling</Code><Message>Slow</Message></Error></ErrorResponse>";
    let later = "Amazon SNS answered with status 400 (Throttling): Slow; try again later";
    let unknown = "Amazon SNS answered with status 200 but without a message id, so the outcome is unknown; \
                   check the tool's address";
    for (reply, expected) in [
        (Response::new(400).with_body(throttled), json!({"refused": later, "retry_after_s": 1})),
        (Response::new(200).with_body("<PublishResponse>"), json!({"uncertain": unknown})),
    ] {
        assert_eq!(check(json!({}), None, reply, expected).len(), 1);
    }
}

#[test]
fn a_session_token_is_named_only_if_there_is_one() {
    for (token, pointer) in [(None, None), (Some(MASK), Some("/session_token"))] {
        let record = record(json!({"session_token": token}));
        let prepared = Exported::perform(&Context::for_test(), record, "prepare", json!({})).unwrap();
        assert_eq!(prepared["origin"], "https://sns.eu-west-1.amazonaws.com");
        assert_eq!(prepared["auth"]["session_token"].as_str(), pointer);
    }
}

#[test]
fn media_are_refused_and_nothing_is_sent() {
    let context = Context::for_test();
    let arguments = json!({"to": "+15550101", "body": "a", "media_urls": ["https://a.example/1.png"]});
    let sent = outcome(Exported::perform(&context, record(json!({})), "send", arguments));
    assert_eq!((sent, requests(&context).len()), (json!({"invalid": ["/media_urls"]}), 0));
}
