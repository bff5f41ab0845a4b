use connector_kit::testing::{MASK, changed, invalid_pointers, outcome, requests};
use toolcell_sdk::Connector;
use toolcell_sdk::http::Response;

use super::*;

const MESSAGES: &str = "https://api.twilio.com/2010-04-01/Accounts/AC1/Messages";

fn record(intent: &str, changes: Value) -> Value {
    let body = json!({"account_sid": "AC1", "auth_token": MASK, "from": "+15550100"});
    json!({"intent": intent, "body": changed(body, changes)})
}

#[track_caller]
fn check(context: &Context, record: Value, action: &str, request: Value, expected: Value) {
    assert_eq!(outcome(Exported::perform(context, record, action, request)), expected);
}

#[test]
fn every_fault_is_told() {
    for (record, pointers) in [
        (record("sms", json!({"from": null, "endpoint": "x"})), &["/body/endpoint", "/body/from"][..]),
        (record("sms", json!({"from": null, "messaging_service_sid": "MG1"})), &[]),
        (record("status_poller", json!({"from": null})), &[]),
        (record("voice", json!({"from": null, "messaging_service_sid": "MG1"})), &["/body/from"]),
        (json!(null), &[]),
    ] {
        assert_eq!(invalid_pointers::<Exported>(record), pointers);
    }
}

#[test]
fn the_host_signs_in_as_the_account_or_a_key() {
    for (changes, origin, user) in [
        (json!({}), "https://api.twilio.com", "AC1"),
        (json!({"api_key_sid": "SK1", "endpoint": "http://a.example:81/t/"}), "http://a.example:81", "SK1"),
    ] {
        let auth = json!({"as": "basic", "user": user, "password": "/auth_token"});
        let prepared =
            json!({"origin": origin, "auth": auth, "parameters": sms_schema(), "read_only": false});
        check(&Context::for_test(), record("sms", changes), "prepare", json!({}), prepared);
    }
}

#[test]
fn a_send_is_one_request_whatever_the_reply() {
    let unknown = "Twilio answered with status 201 but without a message id, so the outcome is unknown; \
                   check the tool's address";
    for (reply, expected) in [
        (
            Response::new(201).with_json(json!({"sid": "SM1"})),
            json!({"external_id": "SM1", "from": "Shop", "response": {"sid": "SM1"}}),
        ),
        (Response::new(201).with_body("OK"), json!({"uncertain": unknown})),
        (
            Response::new(400).with_json(json!({"code": 21211, "message": "Invalid 'To' number."})),
            json!({"refused": "Twilio answered with status 400 (21211): Invalid 'To' number"}),
        ),
        (
            Response::new(429),
            json!({"refused": "Twilio answered with status 429; try again later", "retry_after_s": 1}),
        ),
    ] {
        let context = Context::for_test().with_reply("POST", &format!("{MESSAGES}.json"), reply);
        let arguments = json!({"to": "+15550101", "body": "é&To=1", "from": "Shop"});
        check(&context, record("sms", json!({})), "send", arguments, expected);
        let form = "To=%2B15550101&From=Shop&Body=%C3%A9%26To%3D1";
        assert_eq!(requests(&context), [format!("POST {MESSAGES}.json {form}")]);
    }
}

#[test]
fn a_poll_asks_after_each_message() {
    let message = json!({"sid": "SM1", "status": "delivered"});
    let context = [
        ("SM1", Response::new(200).with_json(message.clone())),
        ("..%2F..%3Fa", Response::new(404)),
        ("busy", Response::new(429).with_header("Retry-After", "3")),
        ("broken", Response::new(500)),
    ]
    .into_iter()
    .fold(Context::for_test(), |it, (id, reply)| {
        it.with_reply("GET", &format!("{MESSAGES}/{id}.json"), reply)
    });
    let later = |status| format!("Twilio answered with status {status}; try again later");
    for (ids, cursor, expected) in [
        (json!(["../..?a", "SM1"]), None, json!({"events": [message], "cursor": null, "not_found": 1})),
        (json!(["SM1", "busy"]), None, json!({"events": [message], "cursor": 1, "retry_after_ms": 3000})),
        (json!(["SM1", "busy"]), Some(1), json!({"refused": later(429), "retry_after_s": 3})),
        (json!(["broken", "SM1"]), None, json!({"events": [{"error": later(500)}, message], "cursor": null})),
        (json!(["broken", "broken"]), None, json!({"uncertain": later(500)})),
        (json!(vec!["SM1"; 11]), None, json!({"events": vec![&message; 10], "cursor": 10})),
        (json!(vec!["SM1"; 11]), Some(10), json!({"events": [message], "cursor": null})),
        (json!(null), Some(99), json!({"events": [], "cursor": null})),
    ] {
        let request = json!({"external_ids": ids, "cursor": cursor});
        check(&context, record("status_poller", json!({})), "poll", request, expected);
    }
}

#[test]
fn a_call_lists_one_message() {
    let url = format!("{MESSAGES}.json?PageSize=1");
    let context = Context::for_test().with_reply("GET", &url, Response::new(200));
    check(&context, record("status_poller", json!({})), "call", json!({}), json!({"reachable": true}));
}
