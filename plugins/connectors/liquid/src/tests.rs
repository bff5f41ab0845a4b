use super::*;

fn render(role: &str, templates: &[&str], inputs: Value) -> Value {
    let request = json!({"as": role, "now_msec": 120_000, "shared": {"args": {"id": 7}}, "inputs": inputs});
    Liquid::perform(&Context::for_test(), json!({"templates": templates}), "render", request).unwrap()
}

#[test]
fn one_input_meets_one_template() {
    let input = json!({"name": "A\"\0{{ x }}", "args": "hidden", "event": "inner", "n": u64::MAX});
    for (role, source, expected) in [
        (
            "event",
            r#"{"a": "{{ event.name }}", "n": {{ n }}}"#,
            Ok(json!({"a": input["name"], "n": u64::MAX})),
        ),
        (
            "event",
            "[{{ args.id }}, {{ event.event }}, {{ 1 | minutes_ago }}]",
            Ok(json!([7, "inner", 60_000])),
        ),
        ("event", "{% if gone %}{}{% endif %}\n", Ok(Value::Null)),
        ("event", "Hello {{ name }}", Err("the output is not JSON")),
        ("event", "{{ name | shout }}", Err("there is no filter 'shout'")),
        ("event", "{% for i in (1..9999999999) %}{% endfor %}", Err("steps")),
        ("response", "{{ response }}", Ok(input.clone())),
        ("response", "Hello {{ name }}", Ok(json!("Hello A\"\0{{ x }}"))),
        ("response", r#"{"a": {{ name }},}"#, Err("trailing comma")),
    ] {
        let entry = &render(role, &[source], json!([input]))[0][0];
        match expected {
            Ok(value) => assert_eq!(*entry, json!({"value": value}), "{source}"),
            Err(part) => assert!(entry["error"].as_str().unwrap().contains(part), "{source}: {entry}"),
        }
    }
}

#[test]
fn plain_text_has_no_members_to_extract() {
    let templates = ["{{ response.state }}", "{{ state }}", "{{ response | upcase }}", "{{ args.id }}"];
    let results = &render("response", &templates, json!(["down"]))[0];
    assert!(results[0]["error"].is_string() && results[1]["error"].is_string(), "{results}");
    assert_eq!([&results[2]["value"], &results[3]["value"]], [&json!("DOWN"), &json!(7)]);
}

#[test]
fn a_long_number_is_quoted_only_on_request() {
    for (quote, expected) in [(false, "[89014103211118510720]"), (true, r#"["89014103211118510720"]"#)] {
        let inputs = exact::parse("[89014103211118510720]").unwrap();
        let request = json!({"as": "event", "now_msec": 0, "quote_long_numbers": quote, "inputs": inputs});
        let results =
            Liquid::perform(&Context::for_test(), json!({"templates": ["[{{ event }}]"]}), "render", request);
        assert_eq!(exact::to_string(&results.unwrap()[0][0]["value"]), expected);
    }
}

#[test]
fn a_bad_input_spoils_no_other() {
    let results = render("event", &["{{ event | plus: 1 }}", "{{ event }}"], json!([1, "x", 3]));
    assert_eq!(results[0], json!([{"value": 2}, {"value": 1}]));
    assert!(results[1][0]["error"].is_string());
    assert_eq!(results[1][1], json!({"value": "x"}));
    assert_eq!(results[2], json!([{"value": 4}, {"value": 3}]));
}

#[test]
fn check_blames_each_broken_template() {
    let check = |templates| Liquid::check(&Context::for_test(), json!({"templates": templates}));
    assert_eq!(check(json!({"/a": "{{ a }}"})), Ok(()));
    let error = check(json!({"/a/body": "{{ a", "/b": "fine", "/c": 1})).unwrap_err();
    let pointers: Vec<_> = error.fields().iter().map(|field| &field.pointer).collect();
    assert_eq!(pointers, ["/a/body", "/c"]);
    assert!(error.fields()[0].message.starts_with("line 1, column 1: "));
}

#[test]
fn a_malformed_request_is_refused() {
    for (action, request) in [("call", json!({})), ("render", json!(1)), ("render", json!({"inputs": []}))] {
        assert!(Liquid::perform(&Context::for_test(), json!({"templates": []}), action, request).is_err());
    }
}
