use toolcell_sdk::http::Response;
use toolcell_sdk::serde_json::to_value;
use toolcell_sdk::{Context, Result, Value, json};

use crate::testing::{changed, outcome};
use crate::*;

#[track_caller]
fn check(result: Result<impl serde::Serialize>, expected: Value) {
    assert_eq!(outcome(result.map(|value| to_value(value).unwrap())), expected);
}

#[test]
fn an_endpoint_keeps_its_prefix_and_nothing_else() {
    let invalid = json!({"invalid": ["/body/endpoint"]});
    for (endpoint, expected) in [
        (json!(null), json!("https://usual.example/x")),
        (json!("HTTPS://Api.Example:443"), json!("https://api.example/x")),
        (json!("http://api.example:4566/v1/"), json!("http://api.example:4566/v1/x")),
        (json!("http://[2001:db8::1]:80/"), json!("http://[2001:db8::1]/x")),
        (json!("https://user:password@api.example"), invalid.clone()),
        (json!("https://api.example?a=b"), invalid.clone()),
        (json!("https://api.example/#a"), invalid.clone()),
        (json!("https://api.example/a/../b"), invalid.clone()),
        (json!("https://api.example:70000"), invalid.clone()),
        (json!("https://a b"), invalid.clone()),
        (json!("https://"), invalid.clone()),
        (json!("ftp://api.example"), invalid.clone()),
        (json!("api.example"), invalid.clone()),
    ] {
        let definition = json!({"body": {"endpoint": endpoint}});
        let endpoint = Endpoint::given_or(Definition::new(&definition).body, "usual.example");
        check(endpoint.map(|it| it.url("/x")), expected);
    }
    assert_eq!(origin_of("https://a.example/{{ b }}?c").unwrap(), "https://a.example");
}

#[test]
fn a_region_cannot_name_another_host() {
    for (region, expected) in [
        ("us-gov-west-1", json!("https://sns.us-gov-west-1.amazonaws.com/")),
        ("cn-north-1", json!("https://sns.cn-north-1.amazonaws.com.cn/")),
        ("other.example/eu-west-1", json!({"invalid": ["/body/region"]})),
        ("eu-west-1\n", json!({"invalid": ["/body/region"]})),
        ("eu", json!({"invalid": ["/body/region"]})),
    ] {
        let definition = json!({"body": {"region": region}});
        check(aws::endpoint(Definition::new(&definition).body, "sns").map(|it| it.url("/")), expected);
    }
}

#[test]
fn a_status_says_whether_the_provider_may_have_acted() {
    use Effect::{Read, Write};
    for (effect, status, kind, retry_after) in [
        (Write, 302, "refused", None),
        (Write, 400, "refused", None),
        (Write, 429, "refused", Some(1)),
        (Write, 500, "refused", None),
        (Write, 502, "uncertain", None),
        (Write, 503, "refused", Some(1)),
        (Write, 504, "uncertain", None),
        (Read, 404, "refused", None),
        (Read, 500, "uncertain", None),
        (Read, 503, "uncertain", Some(1)),
    ] {
        let outcome = outcome(Api::new("Acme").accept(effect, Response::new(status)).map(|_| json!({})));
        assert!(outcome[kind].is_string(), "{effect:?} {status}: {outcome}");
        assert_eq!(outcome["retry_after_s"].as_u64(), retry_after, "{effect:?} {status}");
    }
}

#[test]
fn an_error_has_the_words_of_the_provider() {
    let failing = |body: &str| Response::new(400).with_body(body);
    let throttled = failing(r#"{"__type": "com.amazon#ThrottlingException", "message": "Rate exceeded"}"#);
    for (reply, words, retry_after) in [
        (failing(r#"{"code": 21211, "message": "Bad\nnumber."}"#), " (21211): Bad number", None),
        (failing("<E xmlns='n'><Code>Bad</Code><Message>a &amp; b</Message></E>"), " (Bad): a & b", None),
        (failing(r#"{"Message": "No"}"#).with_header("x-amzn-ErrorType", "Bad:urn:x"), " (Bad): No", None),
        (throttled.clone(), " (ThrottlingException): Rate exceeded; try again later", Some(1)),
        (
            throttled.with_header("Retry-After", "7"),
            " (ThrottlingException): Rate exceeded; try again later",
            Some(7),
        ),
        (failing(&"é".repeat(9000)), &format!(": {}...", "é".repeat(400)), None),
        (failing("<html><p>Oops"), "", None),
        (failing(&"<a>".repeat(100_000)), "", None),
    ] {
        let message = format!("AWS answered with status 400{words}");
        let expected = changed(json!({"refused": message}), json!({"retry_after_s": retry_after}));
        check(aws::api("AWS").accept(Effect::Write, reply).map(drop), expected);
    }
}

#[test]
fn only_a_get_follows_a_redirect() {
    for (method, requests) in [("GET", 2), ("POST", 1), ("DELETE", 1)] {
        let context = Context::for_test()
            .with_reply(method, "https://a.example/old", Response::new(307).with_header("Location", "/new"))
            .with_reply(method, "https://a.example/new", Response::new(200));
        Api::new("Acme").request(&context, method, "https://a.example/old").send().unwrap();
        assert_eq!(context.requests().len(), requests);
    }
}

#[test]
fn an_email_has_one_recipient_and_no_extra_header() {
    let definition = json!({"body": {"from": "shop@a.example", "reply_to": "help@a.example"}});
    for (changes, expected) in [
        (json!({}), json!(["shop@a.example", "help@a.example"])),
        (json!({"from": r#""Lee, \"A@\"" <a@a.example>"#}), {
            json!([r#""Lee, \"A@\"" <a@a.example>"#, "help@a.example"])
        }),
        (json!({"to": "a@a.example, b@a.example"}), json!({"invalid": ["/to"]})),
        (json!({"to": "a@a.example b@a.example"}), json!({"invalid": ["/to"]})),
        (json!({"to": "nobody"}), json!({"invalid": ["/to"]})),
        (
            json!({"body": null, "subject": "Hi\r\nBcc: b@a.example", "reply_to": "a@a.example\n"}),
            json!({"invalid": ["/body", "/subject", "/reply_to"]}),
        ),
    ] {
        let arguments = changed(json!({"to": "ann@b.example", "subject": "Hi", "body": "a\nb"}), changes);
        let email = Email::read(&arguments, Definition::new(&definition).body);
        check(email.map(|email| [email.from, email.reply_to]), expected);
    }
}

#[test]
fn any_time_can_be_written() {
    for (msec, rfc3339, rfc2822) in [
        (1_700_000_000_123, "2023-11-14T22:13:20.123Z", "Tue, 14 Nov 2023 22:13:20 +0000"),
        (i64::MIN, "1970-01-01T00:00:00.000Z", "Thu, 01 Jan 1970 00:00:00 +0000"),
        (i64::MAX, "9999-12-31T23:59:59.999Z", "Fri, 31 Dec 9999 23:59:59 +0000"),
    ] {
        check(Ok([time::rfc3339(msec), time::rfc2822(msec)]), json!([rfc3339, rfc2822]));
    }
}
