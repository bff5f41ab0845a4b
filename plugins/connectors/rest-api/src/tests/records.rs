use super::*;

#[test]
fn faults_are_blamed_by_pointer() {
    let cases: [(Value, &[&str]); 13] = [
        (json!({"url": null}), &[]),
        (json!({"url": "https://api.example?a={{ a }}", "method": "patch"}), &[]),
        (json!({"url": "https://{{ host }}/a"}), &["url"]),
        (json!({"url": "https://api.example{{ path }}"}), &["url"]),
        (json!({"url": "{{ url }}"}), &["url"]),
        (json!({"url": "https://ann:pw@api.example/"}), &["url"]),
        (json!({"request": {"type": "custom"}, "endpoint": "x"}), &["endpoint", "request/body"]),
        (json!({"request": {"type": "json", "body": "{}"}}), &["request/body"]),
        (json!({"request": "{% if %}", "content_type": "multipart/form-data"}), &["request", "content_type"]),
        (
            json!({"headers": {"authorization": "x", "X-API-KEY": "x", "Host": "x", "a/b": "x"}}),
            &["headers/authorization", "headers/X-API-KEY", "headers/Host", "headers/a~1b"],
        ),
        (
            json!({"auth": {"type": "basic", "user": "a:b", "token": MASK}}),
            &["auth/token", "auth/user", "auth/password"],
        ),
        (json!({"headers": 1, "query": [], "auth": "x", "request": 2, "method": {}}), &[]),
        (
            json!({"url": "https://api.example/{{", "request": {"type": "custom", "body": "{{ a | b }}"},
                "method": "FETCH", "query": {"q": "{{"}, "external_id": "id"}),
            &["url", "request/body", "method", "query/q", "external_id"],
        ),
    ];
    for (body, paths) in cases {
        let expected: Vec<_> = paths.iter().map(|path| format!("/body/{path}")).collect();
        assert_eq!(invalid_pointers::<Exported>(record("sms", body.clone())), expected, "{body}");
    }
}

#[test]
fn an_updater_is_checked_against_its_poller() {
    let cases: [(Value, &[&str]); 9] = [
        (json!({"url": "../logs?at={{ now_msec }}&back=https://x", "events": ""}), &[]),
        (json!({"url": "https://API.example/logs"}), &[]),
        (json!({"url": "https://other.example/logs"}), &["url"]),
        (json!({"url": "//other.example/logs"}), &["url"]),
        (json!({"url": "https://{{ cursor }}/logs"}), &["url"]),
        (json!({"request": {"type": "mailgun_logs"}}), &[]),
        (json!({"request": {"type": "mailgun_events"}}), &["request/domain"]),
        (json!({"request": "{{", "events": "items"}), &["request", "events"]),
        (json!({"next_link": "/a", "next_token": "/b"}), &["next_token"]),
    ];
    for (updater_body, paths) in cases {
        let expected: Vec<_> = paths.iter().map(|path| format!("/updater_body/{path}")).collect();
        let record = changed(record("status_poller", json!({})), json!({"updater_body": updater_body}));
        assert_eq!(invalid_pointers::<Exported>(record), expected, "{updater_body}");
    }
}

#[test]
fn prepare_names_the_origin_credential_and_arguments() {
    let prepare = |intent, body| check(record(intent, body), "prepare", json!({}), "", ok(json!({})));
    let body = json!({"url": "https://api.example/{{ id }}", "query": {"q": "{{ args.q }}{{ now_msec }}"}});
    let parameters = json!({
        "type": "object", "properties": {"id": {}, "q": {}}, "required": ["id", "q"], "additionalProperties": false,
    });
    assert_eq!(
        prepare("data_exchange", body),
        json!({"origin": "https://api.example", "parameters": parameters, "read_only": true})
    );
    assert_eq!(prepare("sms", json!({"method": "GET"}))["read_only"], false);
    assert_eq!(prepare("email", json!({}))["parameters"]["required"], json!(["to", "subject", "body"]));
    assert_eq!(
        prepare("sms", json!({"endpoint": "http://mock.example:81"}))["origin"],
        "http://mock.example:81"
    );
    assert_eq!(prepare("sms", json!({"url": null})), json!({"invalid": ["/body/url"]}));
    for (auth, attachment) in [
        (json!({"type": "bearer", "token": MASK}), json!({"as": "bearer", "token": "/auth/token"})),
        (
            json!({"type": "header", "name": "X-Key", "token": MASK}),
            json!({"as": "header", "name": "X-Key", "token": "/auth/token"}),
        ),
        (
            json!({"type": "basic", "user": "api", "password": MASK}),
            json!({"as": "basic", "user": "api", "password": "/auth/password"}),
        ),
    ] {
        assert_eq!(prepare("sms", json!({"auth": auth}))["auth"], attachment);
    }
}

#[test]
fn credentials_are_write_only() {
    let auth = &Exported::describe()["body"]["properties"]["auth"]["properties"];
    assert_eq!([&auth["token"]["writeOnly"], &auth["password"]["writeOnly"]], [true, true]);
}
