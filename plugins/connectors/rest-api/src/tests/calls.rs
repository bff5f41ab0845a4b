use super::*;

const HOSTILE: &str = "a/?&=\"<\n";

/// A tool whose own schema names these arguments, and requires none.
fn taking(names: &[&str], body: Value) -> Value {
    let properties: Value = names.iter().map(|&name| (name, json!({}))).collect();
    changed(
        record("data_exchange", body),
        json!({"parameters": {"type": "object", "properties": properties}}),
    )
}

#[test]
fn the_record_shapes_the_request() {
    let xml = json!({"headers": {"Content-Type": "text/xml"}, "request": "<q>{{ q }}</q>"});
    for (body, expected) in [
        (json!({}), format!("GET {URL}?id=7&q=a%2F%3F%26%3D%22%3C%0A&tags=x&tags=y")),
        (
            json!({"url": "HTTPS://API.example:443/{{ q }}?tags=z#top",
                "query": {"id": "1 & {{ gone }}", "e": "{{ gone }}"}}),
            "GET https://api.example/a%2F%3F%26%3D%22%3C%0A?tags=z&id=1%20%26%20".to_owned(),
        ),
        (
            json!({"method": "put"}),
            format!(r#"PUT {URL} {{"id":7,"q":"a/?&=\"<\n","tags":["x","y"],"no":null}}"#),
        ),
        (
            json!({"request": {"type": "form"}}),
            format!("POST {URL} id=7&q=a%2F%3F%26%3D%22%3C%0A&tags=x&tags=y"),
        ),
        (json!({"method": "Delete", "request": {"type": "none"}}), format!("DELETE {URL}")),
        (
            json!({"request": {"type": "custom", "body": r#"["{{ q }}", {{ args.id }}, 1.10]"#}}),
            format!(r#"POST {URL} ["a/?&=\"<\n", 7, 1.10]"#),
        ),
        (
            json!({"request": "q={{ q }}\n", "content_type": "application/x-www-form-urlencoded; v=1"}),
            format!("POST {URL} q=a%2F%3F%26%3D%22%3C%0A"),
        ),
        (xml, format!("POST {URL} <q>a/?&amp;=&quot;&lt;\n</q>")),
        (
            json!({"endpoint": "http://mock.example:81/at/", "request": {"type": "none"}}),
            "GET http://mock.example:81/at/v1/things".to_owned(),
        ),
    ] {
        let arguments = json!({"id": 7, "q": HOSTILE, "tags": ["x", "y"], "no": null});
        assert_eq!(
            check(taking(&["id", "q", "tags", "no"], body), "call", arguments, &expected, ok(json!([1]))),
            json!([1])
        );
    }
}

#[test]
fn a_value_that_cannot_be_placed_stops_the_request() {
    for (body, part) in [
        (json!({"url": "https://api.example/a/{{ up }}/b"}), "may not be '.' or '..'"),
        (json!({"url": "https://api.example/a/{{ gone }}"}), "missing or empty"),
        (
            json!({"headers": {"X-Note": "{{ q }}"}}),
            "`headers/X-Note` failed: line 1, column 1: a header may not",
        ),
        (json!({"request": "{\"a\": {{ q }},}"}), "not JSON"),
        (json!({"request": "{% for i in (1..9999999999) %}{% endfor %}"}), "steps"),
    ] {
        check_refused(taking(&["up", "q"], body), "call", json!({"up": "..", "q": HOSTILE}), part);
    }
}

#[test]
fn headers_are_rendered_and_text_stays_text() {
    let context = Context::for_test().with_reply("POST", URL, Response::new(200).with_body("fine"));
    let body = json!({"method": "POST", "headers": {"X-Id": "n{{ id }}", "X-Gone": "{{ gone }}"}});
    let result = Exported::perform(&context, taking(&["id"], body), "call", json!({"id": 7}));
    assert_eq!(result, Ok(json!("fine")));
    let request = &context.requests()[0];
    let headers = ["x-id", "x-gone", "content-type"].map(|name| request.header(name));
    assert_eq!(headers, [Some("n7"), None, Some("application/json")]);
}

#[test]
fn a_send_is_taken_refused_or_uncertain() {
    let send = |body, reply| {
        let record = record("sms", changed(json!({"from": "+1"}), body));
        let expected = format!(r#"POST {URL} {{"to":"+2","body":"hi","from":"+1"}}"#);
        check(record, "send", json!({"to": "+2", "body": "hi"}), &expected, reply)
    };
    assert_eq!(
        send(json!({}), ok(json!({"id": 12}))),
        json!({"external_id": "12", "from": "+1", "response": {"id": 12}})
    );
    assert_eq!(send(json!({"external_id": "/m/0"}), ok(json!({"m": ["<a@b>"]})))["external_id"], "<a@b>");
    assert_eq!(send(json!({}), Response::new(200).with_body("\u{feff}{\"id\": 7}"))["external_id"], "7");
    for (reply, member) in [
        (ok(json!({"id": {}})), "note"),
        (Response::new(204), "note"),
        (Response::new(303).with_header("Location", "/done"), "uncertain"),
        (Response::new(307).with_header("Location", "/elsewhere"), "refused"),
        (Response::new(400), "refused"),
        (Response::new(500), "refused"),
        (Response::new(429).with_header("Retry-After", "7"), "retry_after_s"),
        (Response::new(502), "uncertain"),
        (Response::new(504), "uncertain"),
    ] {
        let outcome = send(json!({}), reply);
        assert!(outcome.get(member).is_some() && outcome.get("external_id").is_none(), "{outcome}");
    }
}

#[test]
fn a_call_overrides_the_defaults_of_an_email() {
    let body =
        json!({"from": "a@x.example", "reply_to": "r@x.example", "request": "[{{ from }},{{ reply_to }}]"});
    let message = json!({"to": "t@x.example", "subject": "s", "body": "b", "from": "b@x.example"});
    let expected = format!(r#"POST {URL} ["b@x.example","r@x.example"]"#);
    let send =
        |message, expected| check(record("email", body.clone()), "send", message, expected, ok(json!({})));
    assert_eq!(send(message.clone(), &expected)["from"], "b@x.example");
    assert_eq!(send(changed(message, json!({"subject": "s\nBcc: c"})), ""), json!({"invalid": ["/subject"]}));
}

#[test]
fn a_poller_is_probed_with_one_request() {
    for (status, member) in [(200, "reachable"), (405, "reachable"), (401, "refused")] {
        let poller = record("status_poller", json!({}));
        let outcome = check(poller, "call", json!({}), &format!("GET {URL}"), Response::new(status));
        assert!(outcome.get(member).is_some(), "{outcome}");
    }
}

#[test]
fn a_sender_passes_media_on_or_refuses_them() {
    let (a, b) = ("http://m/a", "http://m/b");
    let form = "to=1&body=hi&media_urls=http%3A%2F%2Fm%2Fa&media_urls=http%3A%2F%2Fm%2Fb";
    for (request, media, sent) in [
        (json!(null), json!([a]), Some(format!(r#"{{"to":"1","body":"hi","media_urls":["{a}"]}}"#))),
        (json!({"type": "form"}), json!([a, b]), Some(form.to_owned())),
        (json!("{{ media_urls }}"), json!([a, b]), Some(format!(r#"["{a}","{b}"]"#))),
        (json!("[{{ args.media_urls[0] }}]"), json!([a]), Some(format!(r#"["{a}"]"#))),
        (json!("[{{ body }}]"), json!([]), Some(r#"["hi"]"#.to_owned())),
        (json!("[{{ media_urls.first }}]"), json!([a, b]), None),
        (json!("[{{ body }}]"), json!([a]), None),
        (json!({"type": "none"}), json!([a]), None),
    ] {
        let record = record("sms", json!({"request": request}));
        let arguments = json!({"to": "1", "body": "hi", "media_urls": media});
        let expected = sent.as_ref().map(|body| format!("POST {URL} {body}")).unwrap_or_default();
        let own_schema = changed(record.clone(), json!({"parameters": {"type": "object"}}));
        for record in [record, own_schema] {
            let outcome = check(record, "send", arguments.clone(), &expected, ok(json!({"id": 1})));
            assert_eq!(outcome == json!({"invalid": ["/media_urls"]}), sent.is_none(), "{request}");
        }
    }
}
