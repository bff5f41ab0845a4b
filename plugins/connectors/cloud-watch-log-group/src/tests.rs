use connector_kit::testing::{MASK, changed, outcome};
use toolcell_sdk::Connector;
use toolcell_sdk::serde_json::from_slice;

use super::*;

/// Performs an action that gets `reply`, and returns the query that was sent.
#[track_caller]
fn check(action: &str, updater_body: Value, cursor: Value, reply: Response, expected: Value) -> Value {
    let context = Context::for_test().with_reply("POST", "https://logs.eu-west-1.amazonaws.com/", reply);
    let body = json!({"log_group_name": "sms", "region": "eu-west-1", "access_key_id": MASK, "secret_access_key": MASK});
    let record = json!({"intent": "status_poller", "body": body, "updater_body": updater_body});
    let request = json!({"from_msec": 100_000, "now_msec": 200_000, "cursor": cursor});
    assert_eq!(outcome(Exported::perform(&context, record, action, request)), expected);
    let [request] = &context.requests()[..] else { panic!("not one request") };
    assert_eq!(request.header("x-amz-target"), Some("Logs_20140328.FilterLogEvents"));
    assert_eq!(request.header("content-type"), Some("application/x-amz-json-1.1"));
    from_slice(&request.body).unwrap()
}

fn found(events: Value, token: Option<&str>) -> Response {
    Response::new(200).with_json(json!({"events": events, "nextToken": token}))
}

#[test]
fn each_group_is_read_to_its_last_token() {
    let at = |group: usize, token: Option<&str>| json!({"group": group, "token": token});
    let next = |cursor| json!({"events": [], "cursor": cursor});
    let failing = |code: &str| Response::new(400).with_json(json!({"__type": code, "message": "No"}));
    let missing = "the log group 'a' does not exist; check its name and the region";
    let throttled = "CloudWatch Logs answered with status 400 (ThrottlingException): No; try again later";
    for (cursor, group, reply, expected) in [
        (json!(null), "a", found(json!([]), Some("t")), next(at(0, Some("t")))),
        (at(0, Some("t")), "a", found(json!([]), None), next(at(1, None))),
        (at(1, None), "a/Failure", failing("ResourceNotFoundException"), next(at(2, None))),
        (at(2, None), "b", found(json!([]), None), next(json!(null))),
        (json!(null), "a", failing("ResourceNotFoundException"), json!({"refused": missing})),
        (
            at(1, None),
            "a/Failure",
            failing("ThrottlingException"),
            json!({"refused": throttled, "retry_after_s": 1}),
        ),
    ] {
        let updater = json!({"log_group_names": ["a", "a/Failure", "b"]});
        let query = check("poll", updater, cursor.clone(), reply, expected);
        assert_eq!((&query["logGroupName"], &query["nextToken"]), (&json!(group), &cursor["token"]));
    }
}

#[test]
fn the_updater_shapes_the_query() {
    let usual = json!({"logGroupName": "sms", "startTime": 100_000, "endTime": 200_000, "limit": 1000});
    for (updater, changes) in [
        (json!({}), json!({})),
        (json!({"lookback_minutes": 1, "limit": 5}), json!({"startTime": 40_000, "limit": 5})),
        (json!({"lookback_minutes": 60}), json!({"startTime": 0})),
        (
            json!({"filter_pattern": "\"a\"", "log_stream_name_prefix": "s"}),
            json!({"filterPattern": "\"a\"", "logStreamNamePrefix": "s"}),
        ),
    ] {
        let query = check(
            "poll",
            updater,
            json!(null),
            found(json!([]), None),
            json!({"events": [], "cursor": null}),
        );
        assert_eq!(query, changed(usual.clone(), changes));
    }
}

#[test]
fn an_event_has_the_members_of_what_was_logged() {
    const LONG_ID: &str = r#"{"id": 89014103211118510720}"#;
    let ses = json!({"eventType": "Delivery"});
    let notification = json!({"Type": "Notification", "Message": ses.to_string()});
    let bridged = json!({"detail-type": "Email Delivered", "detail": ses});
    for (message, members) in [
        ("plain text".to_owned(), json!({})),
        ("[1]".to_owned(), json!({})),
        (
            r#"{"status": "SUCCESS", "timestamp": "own"}"#.to_owned(),
            json!({"status": "SUCCESS", "timestamp": "own"}),
        ),
        (LONG_ID.to_owned(), toolcell_sdk::exact::parse(LONG_ID).unwrap()),
        (notification.to_string(), changed(notification, ses.clone())),
        (bridged.to_string(), changed(bridged, ses.clone())),
    ] {
        let logged = json!({"eventId": "1", "timestamp": 5, "logStreamName": "s", "message": message});
        let event = changed(changed(logged.clone(), json!({"logGroupName": "sms"})), members);
        check(
            "poll",
            json!({}),
            json!(null),
            found(json!([logged]), None),
            json!({"events": [event], "cursor": null}),
        );
    }
}

#[test]
fn a_call_searches_an_empty_window() {
    let query = check("call", json!(null), json!(null), found(json!([]), None), json!({"reachable": true}));
    assert_eq!(query, json!({"logGroupName": "sms", "startTime": 0, "endTime": 1, "limit": 1}));
}
