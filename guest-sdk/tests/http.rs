//! The HTTP client, on canned replies.

use std::time::Duration;

use toolcell_sdk::http::{Response, escape, resolve};
use toolcell_sdk::{Context, Error, Value, json};

const API: &str = "https://api.example/v1/items";

fn moved(status: u16, location: &str) -> Response {
    Response::new(status).with_header("Location", location)
}

#[test]
fn a_url_is_sent_in_one_spelling() {
    for (given, sent) in [
        (" HTTPS://API.example:443 ", "https://api.example/"),
        ("http://api.example:8080?a[]=1#top", "http://api.example:8080/?a%5B%5D=1"),
        ("http://[::1]:81/é b/100%/%2f", "http://[::1]:81/%C3%A9%20b/100%25/%2f"),
    ] {
        let context = Context::for_test().with_reply("GET", sent, Response::new(200));
        assert_eq!(context.http().get(given).send().unwrap().url(), sent);
    }
}

#[test]
fn a_bad_request_is_explained_and_not_sent() {
    let context = Context::for_test();
    let http = context.http();
    for (request, expected) in [
        (http.get("api.example"), "must start with https://"),
        (http.get("file:///notes"), "must start with https://"),
        (http.get("https:///path"), "names no host"),
        (http.get("https://me:pw@api.example"), "user or password"),
        (http.get("https://api.example:70000"), "port"),
        (http.get("https://bücher.example"), "xn--"),
        (http.get(format!("{API}/{}/x", escape(".."))), "without '.' and '..'"),
        (http.request("G T", API), "not an HTTP method"),
        (http.get(API).header("a b", 1), "not a header's name"),
        (http.get(API).header("a", "1\r\nb: 2"), "line break"),
        (http.post(API).json(&std::collections::BTreeMap::from([((1, 2), 3)])), "not JSON"),
    ] {
        let error = request.send().unwrap_err();
        assert!(error.message().contains(expected), "{error} lacks {expected}");
    }
    assert_eq!(context.requests(), []);
}

#[test]
fn queries_and_bodies_are_encoded() {
    let context = Context::for_test().with_reply("POST", API, Response::new(201).with_json(json!([1])));
    let first =
        context.http().post(format!("{API}?a=1#x")).query("b&", "c=d+é").query("n", 2).json(&json!({"x": 1}));
    assert_eq!(first.send().unwrap().json(), Ok(vec![1]));
    context.http().post(API).header("Content-Length", 99).form([("to", "+1 2"), ("x", "&")]).send().unwrap();

    let [json, form] = &context.requests()[..] else { panic!("two requests were expected") };
    assert_eq!(json.url, format!("{API}?a=1&b%26=c%3Dd%2B%C3%A9&n=2"));
    assert_eq!((json.header("Content-Type"), &json.body[..]), (Some("application/json"), &br#"{"x":1}"#[..]));
    assert_eq!((form.header("content-length"), &form.body[..]), (Some("17"), &b"to=%2B1%202&x=%26"[..]));
}

#[test]
fn the_status_of_a_redirect_decides_the_next_method() {
    for (status, method, next) in [
        (301, "POST", "GET"),
        (302, "POST", "GET"),
        (302, "PUT", "PUT"),
        (303, "PUT", "GET"),
        (303, "HEAD", "HEAD"),
        (307, "POST", "POST"),
        (308, "POST", "POST"),
    ] {
        let target = "https://api.example/v2/new?page=2";
        let context = Context::for_test()
            .with_reply(method, API, moved(status, "../v2/new?page=2#top"))
            .with_reply(next, target, Response::new(200));
        assert_eq!(context.http().request(method, API).json(&1).send().unwrap().url(), target);
        let second = &context.requests()[1];
        let kept = method == next;
        let has = |name| second.header(name).is_some();
        assert_eq!([!second.body.is_empty(), has("content-type"), has("content-length")], [kept; 3]);
    }
}

#[test]
fn credentials_stay_with_their_origin() {
    for (target, kept) in [
        ("https://API.example:443/a", true),
        ("https://api.example:8443/a", false),
        ("http://api.example/a", false),
        ("https://other.example/a", false),
    ] {
        let context = Context::for_test()
            .with_reply("GET", API, moved(302, target))
            .with_reply("GET", target, moved(302, API))
            .with_reply("GET", API, Response::new(200));
        context
            .http()
            .get(API)
            .header("Authorization", "a")
            .header("Cookie", "c")
            .header("Accept", "x")
            .send()
            .unwrap();
        assert_eq!(context.requests().len(), 3);
        for hop in &context.requests()[1..] {
            assert_eq!(
                ["authorization", "cookie", "accept"].map(|it| hop.header(it).is_some()),
                [kept, kept, true]
            );
        }
    }
}

#[test]
fn a_redirect_can_fail_or_be_left() {
    for (location, requests, kind, expected) in [
        (API, 11, None, "more than 10 times"),
        ("ftp://api.example/", 1, None, "cannot be followed"),
        ("//other.example/", 2, Some("denied"), "after a redirect from https://api.example/v1/items"),
    ] {
        let context = Context::for_test().with_reply("GET", API, moved(301, location));
        let error = context.http().get(API).send().unwrap_err();
        assert!(error.message().contains(expected), "{error}");
        assert_eq!((context.requests().len(), error.kind()), (requests, kind));
        assert_eq!(context.http().get(API).follow_redirects(false).send().unwrap().status(), 301);
    }
}

#[test]
fn a_bad_status_gives_the_reason_and_the_wait() {
    for (wait, seconds) in [("7", Some(7)), ("Sun, 06 Nov 1994 08:50:00 GMT", Some(60)), ("soon", None)] {
        let reply = Response::new(429).with_header("Retry-After", wait).with_body("slow\n down");
        let context = Context::for_test().with_reply(
            "GET",
            API,
            reply.with_header("Date", "Sun, 06 Nov 1994 08:49:00 GMT"),
        );
        let response = context.http().get(API).query("token", "t").send().unwrap();
        assert!(response.json::<Value>().unwrap_err().message().ends_with("slow down"));
        let mut expected = Error::new(format!("{API} answered with status 429: slow down"));
        if let Some(seconds) = seconds {
            expected = expected.with_retry_after(Duration::from_secs(seconds));
        }
        assert_eq!(response.error_for_status(), Err(expected));
    }
}

#[test]
fn links_are_resolved() {
    for (link, absolute) in [
        ("c d", "https://a.example/b/c%20d"),
        ("?q#x#y", "https://a.example/b/page?q#x%23y"),
        ("../../../up", "https://a.example/up"),
        ("/x//[1]", "https://a.example/x//%5B1%5D"),
        ("mailto:me@a.example", "mailto:me@a.example"),
    ] {
        assert_eq!(resolve("https://a.example/b/page?old#top", link).as_deref(), Ok(absolute));
    }
}

#[test]
fn a_body_is_read_in_the_charset_that_it_declares() {
    for (content_type, body, ending) in [
        ("text/plain; Charset=\"ISO-8859-1\"; a=b", &b"Zo\xeb"[..], "Zoë"),
        ("text/plain; charset=Shift_JIS", b"\x93\xfa", "日"),
        ("text/plain; charset=iso-8859-1", b"\xff\xfe\xeb\0", "ë"),
        ("text/plain; charset=unheard-of", "ë".as_bytes(), "ë"),
        ("application/xml", b"<?xml version='1.0' encoding='windows-1251'?><a>\xc4", "<a>Д"),
        ("application/xml", "<?xml version='1.0' encoding='UTF-16'?><a>ë".as_bytes(), "<a>ë"),
        ("text/html", b"<meta charset=koi8-r>\xe4", ">Д"),
    ] {
        let text = Response::new(200).with_header("Content-Type", content_type).with_body(body).text();
        assert!(text.ends_with(ending), "{content_type}: {text}");
    }
    assert_eq!(Response::new(200).with_body("\u{feff}[1]").json::<Vec<u8>>(), Ok(vec![1]));
}
