use super::*;

fn tool(body: Value) -> Value {
    record("data_exchange", body)
}

fn schema(record: Value) -> Value {
    check(record, "prepare", json!({}), "", ok(json!({})))["parameters"].take()
}

/// Expects the call to fail with errors at these pointers, before any request is sent.
#[track_caller]
fn check_invalid(record: &Value, arguments: Value, pointers: &[&str]) {
    assert_eq!(check(record.clone(), "call", arguments, "", ok(json!({}))), json!({"invalid": pointers}));
}

#[track_caller]
fn check_sent(record: &Value, arguments: Value, request: &str) {
    assert_eq!(check(record.clone(), "call", arguments, request, ok(json!(1))), 1);
}

#[test]
fn the_schema_requires_what_has_no_default_and_no_condition() {
    let record = tool(json!({
        "url": "https://api.example/{{ id }}",
        "query": {"page": "{{ args.page | default: 1 }}", "at": "{{ now_msec }}"},
        "headers": {"X-Trace": "{% if trace %}{{ trace }}{% endif %}"},
        "request": "[{{ user.name }}, {{ user.tags.first }}, {{ id | default: 0 }}]",
    }));
    let extractor = json!({"type": "custom", "body": "{{ state }}{{ response[args.field] }}"});
    let user =
        json!({"type": "object", "required": ["name", "tags"], "properties": {"name": {}, "tags": {}}});
    assert_eq!(
        schema(changed(record, json!({"response_extractor": extractor}))),
        json!({
            "type": "object",
            "properties": {"id": {}, "page": {}, "trace": {}, "user": user, "field": {}},
            "required": ["id", "user", "field"],
            "additionalProperties": false,
        })
    );
}

#[test]
fn the_schema_is_open_only_if_the_record_passes_all_arguments_on() {
    for (body, is_open) in [
        (json!({}), false),
        (json!({"method": "PATCH"}), false),
        (json!({"request": {"type": "none"}}), false),
        (json!({"request": {"type": "query"}}), true),
        (json!({"request": {"type": "json"}}), true),
        (json!({"request": "{{ args | json }}"}), true),
    ] {
        assert_eq!(schema(tool(body.clone()))["additionalProperties"], is_open, "{body}");
    }
}

#[test]
fn a_filter_is_never_left_out_for_want_of_its_value() {
    let delete = |filter| tool(json!({"method": "DELETE", "query": {"customer": filter}}));
    let record = delete("{{ customer }}");
    check_invalid(&record, json!({}), &["/customer"]);
    for empty in [json!(null), json!(""), json!(" "), json!([]), json!([""])] {
        check_invalid(&record, json!({"customer": empty}), &["/customer"]);
    }
    check_sent(&record, json!({"customer": 0}), &format!("DELETE {URL}?customer=0"));
    check_invalid(&delete("{{ customer.id }}"), json!({"customer": {}}), &["/customer/id"]);
    check_invalid(&delete("{{ phone | remove: '+' }}"), json!({"phone": "+"}), &["/phone"]);
    check_sent(&delete("{{ customer | default: '' }}"), json!({}), &format!("DELETE {URL}"));
    check_sent(
        &tool(json!({"request": "[{{ note }}]"})),
        json!({"note": null}),
        &format!("POST {URL} [null]"),
    );
}

#[test]
fn nor_is_a_filter_that_a_records_own_schema_requires() {
    let delete = |filter: &str, customer: Value| {
        let parameters = json!({"properties": {"customer": customer}, "required": ["customer"]});
        let record = tool(json!({"method": "DELETE", "query": {"c": filter}}));
        changed(record, json!({"parameters": parameters}))
    };
    let by_id = delete("{{ customer.id }}", json!({"required": ["id"]}));
    check_invalid(&by_id, json!({"customer": {"id": ""}}), &["/customer/id"]);
    let by_phone = delete("{{ customer | remove: '+' }}", json!({}));
    check_invalid(&by_phone, json!({"customer": "+"}), &["/customer"]);
    check_sent(&delete("{{ customer.id }}", json!({})), json!({"customer": {}}), &format!("DELETE {URL}"));
}

#[test]
fn no_argument_is_passed_on_unasked() {
    let order = |method| tool(json!({"method": method, "url": format!("{URL}/{{{{ id }}}}")}));
    check_invalid(&order("GET"), json!({"id": 7, "_method": "DELETE"}), &["/_method"]);
    check_invalid(&order("PATCH"), json!({"id": 7, "role": "admin"}), &["/role"]);
    check_sent(&order("POST"), json!({"id": 7}), &format!("POST {URL}/7"));
}

#[test]
fn a_records_own_schema_says_what_is_optional_and_what_is_passed_on() {
    let parameters = json!({"type": "object", "properties": {"a": {}, "b": {}, "c": {}}, "required": ["a"]});
    let record = tool(json!({"query": {"x": "{{ a }}", "y": "{{ b }}"}}));
    let record = changed(record, json!({"parameters": parameters}));
    check_sent(&record, json!({"a": 1, "c": 3}), &format!("GET {URL}?x=1&c=3"));
    check_invalid(&record, json!({"a": ""}), &["/a"]);
    check_invalid(&record, json!({"a": 1, "_method": "DELETE"}), &["/_method"]);
}

#[test]
fn a_long_number_keeps_its_digits() {
    let arguments = || exact::parse(&format!(r#"{{"id": {ICCID}}}"#)).unwrap();
    for (body, request) in [
        (json!({"url": format!("{URL}/{{{{ id }}}}")}), format!("GET {URL}/{ICCID}")),
        (json!({"request": {"type": "query"}}), format!("GET {URL}?id={ICCID}")),
        (json!({"request": {"type": "form"}}), format!("POST {URL} id={ICCID}")),
        (json!({"request": {"type": "json"}}), format!(r#"POST {URL} {{"id":{ICCID}}}"#)),
        (json!({"request": r#"[{{ id }},"{{ id }}"]"#}), format!(r#"POST {URL} [{ICCID},"{ICCID}"]"#)),
    ] {
        check_sent(&tool(body), arguments(), &request);
    }
    let rounded = tool(json!({"query": {"id": 8.901410321111851e19}}));
    assert_eq!(invalid_pointers::<Exported>(rounded), ["/body/query/id"]);
}

#[test]
fn a_body_is_not_sent_under_the_wrong_charset() {
    let record = tool(json!({"request": "<a>{{ a }}</a>", "content_type": "text/xml; charset=ISO-8859-1"}));
    check_sent(&record, json!({"a": "e"}), &format!("POST {URL} <a>e</a>"));
    check_refused(record, "call", json!({"a": "é"}), "another charset");
}
