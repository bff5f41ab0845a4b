use templating::{Template, Variables};

use super::*;

fn updater(body: Value, updater_body: Value) -> Value {
    changed(record("status_poller", body), json!({"updater_body": updater_body}))
}

fn window(cursor: Value) -> Value {
    json!({"from_msec": 1_700_000_000_000_i64, "now_msec": 1_700_000_060_000_i64, "cursor": cursor})
}

#[test]
fn the_updater_is_laid_over_its_poller() {
    let poller = json!({"query": {"v": 2, "n": 1}});
    let paged = json!({"query": {"n": 9, "after": "{{ cursor }}", "since": "{{ from_msec | rfc3339 }}"}});
    for (body, updater_body, cursor, expected) in [
        (&poller, &paged, Value::Null, format!("GET {URL}?v=2&n=9&since=2023-11-14T22%3A13%3A20Z")),
        (
            &poller,
            &paged,
            json!({"token": "a&b"}),
            format!("GET {URL}?v=2&n=9&after=a%26b&since=2023-11-14T22%3A13%3A20Z"),
        ),
        (
            &poller,
            &paged,
            json!({"link": "https://api.example/p?2"}),
            "GET https://api.example/p?2".to_owned(),
        ),
        (&json!({}), &json!({"url": "logs"}), Value::Null, "GET https://api.example/v1/logs".to_owned()),
        (&json!({}), &json!({"request": "[{{ cursor }}]"}), json!({"token": 5}), format!("POST {URL} [5]")),
        (
            &json!({"request": "[{{ 1 | minutes_ago }}]"}),
            &json!({}),
            Value::Null,
            format!("POST {URL} [1700000000000]"),
        ),
        (
            &json!({"endpoint": "http://mock.example/at"}),
            &json!({"url": "https://api.example/logs"}),
            Value::Null,
            "GET http://mock.example/at/logs".to_owned(),
        ),
        (
            &json!({"endpoint": "http://mock.example/at"}),
            &json!({}),
            json!({"link": "http://mock.example/at/2"}),
            "GET http://mock.example/at/2".to_owned(),
        ),
    ] {
        let page = check(
            updater(body.clone(), updater_body.clone()),
            "poll",
            window(cursor),
            &expected,
            ok(json!([1])),
        );
        assert_eq!(page, json!({"events": [1], "cursor": null}));
    }
}

#[test]
fn a_reply_gives_events_and_a_cursor() {
    let link = |url: &str| json!({"link": url});
    let by_link = json!({"events": "/a/b", "next_link": "/next"});
    let by_token = json!({"next_token": "/next", "max_empty_pages": 3});
    let header = r#"</p?a=1,2>; rel="prev", <?page=2>; title=x; REL="next last""#;
    for (updater_body, reply, empty_pages, events, cursor) in [
        (&json!({}), ok(json!({"items": 1, "data": [1]})), 0, json!([1]), Value::Null),
        (
            &json!({}),
            ok(json!([1])).with_header("Link", header),
            0,
            json!([1]),
            link(&format!("{URL}?page=2")),
        ),
        (
            &json!({}),
            Response::new(200)
                .with_body([&br#"["\ud83d\ude00 \ud83d \\ud83d \ude00\n"#[..], b"\xe9\"]"].concat()),
            0,
            json!(["😀 \u{fffd} \\ud83d \u{fffd}\n\u{fffd}"]),
            Value::Null,
        ),
        (&json!({}), Response::new(204), 0, json!([]), Value::Null),
        (
            &by_link,
            ok(json!({"a": {"b": [1]}, "next": "/p/2"})),
            0,
            json!([1]),
            link("https://api.example/p/2"),
        ),
        (&by_link, ok(json!({"a": {"b": null}, "next": ""})), 0, json!([]), Value::Null),
        (&by_token, ok(json!({"items": [], "next": 7})), 1, json!([]), json!({"token": 7})),
        (&by_token, ok(json!({"items": [], "next": null})), 2, json!([]), Value::Null),
        (
            &json!({"next_token": "/next"}),
            ok(json!({"items": [], "next": 7})),
            10,
            json!([]),
            json!({"token": 7}),
        ),
        (&json!({}), ok(json!({"messages": [], "results": [1], "next": null})), 0, json!([1]), Value::Null),
        (&by_token, ok(json!({"items": [1], "next": null})), 2, json!([1]), Value::Null),
    ] {
        let request = changed(window(Value::Null), json!({"empty_pages": empty_pages}));
        let page =
            check(updater(json!({}), updater_body.clone()), "poll", request, &format!("GET {URL}"), reply);
        assert_eq!(page, json!({"events": events, "cursor": cursor}));
    }
}

#[test]
fn a_page_that_cannot_be_read_is_an_error() {
    for (reply, member, part) in [
        (ok(json!({"log": []})), "refused", "set `events`"),
        (ok(json!({"data": null, "errors": ["no access"]})), "refused", "no access"),
        (ok(json!({"data": [1], "has_more": true})), "refused", "further page at '/has_more'"),
        (ok(json!({"data": [], "nextPageToken": "t"})), "refused", "further page at '/nextPageToken'"),
        (Response::new(200).with_body("<html>"), "refused", "did not give the expected JSON"),
        (Response::new(500), "uncertain", "status 500"),
    ] {
        let outcome =
            check(updater(json!({}), json!({})), "poll", window(Value::Null), &format!("GET {URL}"), reply);
        assert!(outcome[member].as_str().unwrap().contains(part), "{outcome}");
    }
}

#[test]
fn a_mistyped_pointer_does_not_end_the_run_early() {
    for key in ["next_link", "next_token"] {
        let record = updater(json!({}), json!({key: "/next"}));
        let reply = ok(json!({"items": [1], "next_cursor": "t"}));
        let outcome = check(record, "poll", window(Value::Null), &format!("GET {URL}"), reply);
        assert!(outcome["refused"].as_str().unwrap().contains("further page at '/next_cursor'"), "{outcome}");
    }
}

#[test]
fn a_run_that_cannot_reach_the_last_page_fails() {
    let record = updater(json!({}), json!({"next_token": "/next", "max_empty_pages": 3}));
    for (cursor, empty_pages, part) in [
        (json!({"token": 6}), 2, "3 pages in a row were empty"),
        (json!({"token": 7}), 1, "put {{ cursor }}"),
    ] {
        let request = changed(window(cursor), json!({"empty_pages": empty_pages}));
        let reply = ok(json!({"items": [], "next": 7}));
        let outcome = check(record.clone(), "poll", request, &format!("GET {URL}"), reply);
        assert!(outcome["refused"].as_str().unwrap().contains(part), "{outcome}");
    }
}

#[test]
fn a_refused_start_moves_to_the_edge_of_the_retention_and_no_further() {
    const MINUTE: i64 = 60_000;
    let restart = |edge: i64, cursor: Value| {
        let poll = connector_kit::Poll { now_msec: 4320 * MINUTE, cursor, ..Default::default() };
        let first_page = |start| Ok(Response::new(if start < edge { 400 } else { 200 }));
        crate::retention::restart(&poll, first_page).unwrap()
    };
    for edge in [1, 2880 * MINUTE, 4300 * MINUTE] {
        for (restarts, margin) in [(0, 0), (1, MINUTE), (3, 7 * MINUTE)] {
            let page = restart(edge, json!({"token": "t", "restarts": restarts})).unwrap();
            assert!((edge..=edge + MINUTE).contains(&(page.from_msec.unwrap() - margin)), "{page:?}");
            assert_eq!(page.cursor, json!({"restarts": restarts + 1}));
        }
    }
    for (edge, cursor) in [(0, Value::Null), (i64::MAX, Value::Null), (1, json!({"restarts": 6}))] {
        assert!(restart(edge, cursor).is_none(), "{edge}");
    }
}

#[test]
fn a_link_to_another_origin_is_not_followed() {
    for link in ["https://other.example/2", "http://api.example/2", "https://api.example:8443/2"] {
        check_refused(updater(json!({}), json!({})), "poll", window(json!({"link": link})), "another origin");
    }
}

#[test]
fn mailgun_events_follow_links_to_the_first_empty_page() {
    let body = json!({"request": {"type": "mailgun_events", "domain": "mg.example"}, "query": {"limit": 5}});
    let first =
        "GET https://api.example/v3/mg.example/events?begin=1700000000&end=1700000060&ascending=yes&limit=5";
    for (items, cursor) in [(json!([1]), json!({"link": "https://api.example/2"})), (json!([]), Value::Null)]
    {
        let reply = ok(json!({"items": items, "paging": {"next": "https://api.example/2"}}));
        assert_eq!(
            check(updater(json!({}), body.clone()), "poll", window(Value::Null), first, reply)["cursor"],
            cursor
        );
    }
}

#[test]
fn mailgun_logs_send_the_token_back() {
    let reply = ok(json!({"items": [1], "pagination": {"next": "t2"}}));
    let context = Context::for_test().with_reply("POST", "https://api.example/v1/analytics/logs", reply);
    let record = updater(json!({}), json!({"request": {"type": "mailgun_logs", "domain": "mg.example"}}));
    let page = Exported::perform(&context, record.clone(), "poll", window(Value::Null)).unwrap();
    Exported::perform(&context, record, "poll", window(page["cursor"].clone())).unwrap();
    let sent = |index: usize| {
        toolcell_sdk::serde_json::from_slice::<Value>(&context.requests()[index].body).unwrap()
    };
    assert_eq!(sent(0)["start"], "Tue, 14 Nov 2023 22:13:20 +0000");
    assert_eq!(sent(0)["filter"]["AND"][0]["values"][0]["value"], "mg.example");
    assert_eq!(sent(0)["pagination"].get("token"), None);
    assert_eq!(sent(1)["pagination"]["token"], "t2");
}

#[test]
fn the_mailgun_mapping_reads_both_apis() {
    let mapping = Template::parse(crate::mailgun::MAPPING).unwrap();
    let delivered =
        json!({"external_id": "a@b", "status": "delivered", "delivered_at": "2023-11-14T22:13:20.5Z"});
    let failed = |error: &str| json!({"external_id": "a@b", "status": "failed", "error": error});
    let sent = json!({"external_id": "a@b", "status": "sent"});
    for (event, update) in [
        (json!({"event": "delivered", "timestamp": 1_700_000_000.5}), delivered.clone()),
        (json!({"event": "delivered", "@timestamp": "2023-11-14T22:13:20.500Z"}), delivered),
        (
            json!({"event": "failed", "severity": "permanent",
                "delivery-status": {"message": "5.1.1 \"no\"\n"}}),
            failed("5.1.1 \"no\"\n"),
        ),
        (json!({"event": "rejected", "reject": {"reason": "sandbox"}}), failed("sandbox")),
        (json!({"event": "failed", "severity": "temporary"}), sent.clone()),
        (json!({"event": "accepted"}), sent),
        (json!({"event": "opened"}), Value::Null),
        (json!({"event": "delivered", "message": {}}), Value::Null),
    ] {
        let event = changed(json!({"message": {"headers": {"message-id": "<a@b>"}}}), event);
        let variables = Variables { named: &[("event", &event)], members_of: &event };
        assert_eq!(mapping.render_json(variables), Ok(update), "{event}");
    }
}
