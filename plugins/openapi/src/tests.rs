use std::time::Duration;

use connector_kit::testing::{changed, outcome};
use toolcell_sdk::http::{Request, Response};
use toolcell_sdk::{Connector, Context, Result, Value, exact, json};

use crate::OpenApi;

const SERVER: &str = "https://api.example";

fn call(context: &Context, changes: Value, arguments: Value) -> Result<Value> {
    let operation = json!({"method": "GET", "server": SERVER, "path": "/a", "parameters": []});
    OpenApi::perform(context, changed(operation, changes), "call", arguments)
}

/// The request that an operation makes, or the pointers of the arguments that it refuses.
fn sent(changes: Value, arguments: Value) -> Result<Request, Value> {
    let context = Context::for_test();
    let result = call(&context, changes, arguments);
    context.requests().pop().ok_or_else(|| outcome(result)["invalid"].take())
}

fn parameter(location: &str, style: &str, explode: bool) -> Value {
    json!({"name": "c", "location": location, "styling": {"style": style, "explode": explode}})
}

/// What a request has in the place of its only parameter.
fn written(parameter: Value, value: Value) -> Result<String, Value> {
    let location = parameter["location"].as_str().unwrap().to_owned();
    let path = if location == "path" { "/{c}" } else { "/" };
    let request = sent(json!({"path": path, "parameters": [parameter]}), json!({"c": value}))?;
    Ok(match location.as_str() {
        "header" => request.header("c").unwrap().to_owned(),
        "cookie" => request.header("cookie").unwrap().to_owned(),
        _ => request.url[SERVER.len() + 1..].trim_start_matches('?').to_owned(),
    })
}

fn answered(method: &str, reply: Response) -> Result<Value> {
    let context = Context::for_test().with_reply(method, "https://api.example/a", reply);
    call(&context, json!({"method": method}), json!({}))
}

#[test]
fn each_style_writes_a_value_a_list_and_an_object() {
    for (location, style, explode, expected) in [
        ("path", "simple", false, ["x", "x,y", "R,1,G,2"]),
        ("path", "simple", true, ["x", "x,y", "R=1,G=2"]),
        ("path", "label", false, [".x", ".x,y", ".R,1,G,2"]),
        ("path", "label", true, [".x", ".x.y", ".R=1.G=2"]),
        ("path", "matrix", false, [";c=x", ";c=x,y", ";c=R,1,G,2"]),
        ("path", "matrix", true, [";c=x", ";c=x;c=y", ";R=1;G=2"]),
        ("query", "form", false, ["c=x", "c=x,y", "c=R,1,G,2"]),
        ("query", "form", true, ["c=x", "c=x&c=y", "R=1&G=2"]),
        ("query", "spaceDelimited", false, ["c=x", "c=x%20y", "c=R%201%20G%202"]),
        ("query", "pipeDelimited", false, ["c=x", "c=x%7Cy", "c=R%7C1%7CG%7C2"]),
        ("query", "pipeDelimited", true, ["c=x", "c=x&c=y", "R=1&G=2"]),
        ("query", "tabDelimited", false, ["c=x", "c=x%09y", "c=R%091%09G%092"]),
        ("query", "deepObject", true, ["c=x", "c%5B0%5D=x&c%5B1%5D=y", "c%5BR%5D=1&c%5BG%5D=2"]),
        ("header", "simple", false, ["x", "x,y", "R,1,G,2"]),
        ("header", "simple", true, ["x", "x,y", "R=1,G=2"]),
        ("header", "pipeDelimited", false, ["x", "x|y", "R|1|G|2"]),
        ("cookie", "form", false, ["c=x", "c=x,y", "c=R,1,G,2"]),
        ("cookie", "form", true, ["c=x", "c=x; c=y", "R=1; G=2"]),
    ] {
        let values = [json!("x"), json!(["x", "y"]), json!({"R": 1, "G": 2})];
        let found = values.map(|value| written(parameter(location, style, explode), value).unwrap());
        assert_eq!(found, expected, "{location} {style} {explode}");
    }
}

#[test]
fn a_value_stays_in_its_place() {
    let (path, query) = (parameter("path", "simple", false), parameter("query", "form", false));
    let with = |changes| changed(query.clone(), changes);
    let reserved = with(json!({"styling": {"style": "form", "allow_reserved": true}}));
    for (parameter, value, expected) in [
        (&path, json!("..x/a?b#c\\%2e é"), Some("..x%2Fa%3Fb%23c%5C%252e%20%C3%A9")),
        (&path, json!(".."), None),
        (&path, json!("."), None),
        (&path, json!(""), None),
        (&path, json!([]), None),
        (&path, json!(null), None),
        (&parameter("path", "label", false), json!("."), None),
        (&query, json!(["a,b", "c&d=+"]), Some("c=a%2Cb,c%26d%3D%2B")),
        (&query, json!(""), Some("c=")),
        (&query, json!([]), Some("")),
        (&query, json!(null), Some("")),
        (&query, exact::parse("89014103211118510720").unwrap(), Some("c=89014103211118510720")),
        (
            &with(json!({"value_type": "integer"})),
            json!([5.0, 9007199254740993_u64]),
            Some("c=5,9007199254740993"),
        ),
        (&with(json!({"is_json": true})), json!({"a": [1]}), Some("c=%7B%22a%22%3A%5B1%5D%7D")),
        (&reserved, json!("/a:b?%20&c#"), Some("c=/a:b?%20%26c%23")),
        (&parameter("query", "pipeDelimited", false), json!(["a|b"]), None),
        (&parameter("header", "simple", false), json!("a\r\nEvil: 1"), None),
        (&parameter("cookie", "form", true), json!("a=; admin=1\n"), Some("c=a=%3B%20admin=1%0A")),
    ] {
        let expected = expected.map(str::to_owned).ok_or(json!(["/c"]));
        assert_eq!(written(parameter.clone(), value.clone()), expected, "{parameter} {value}");
    }
}

#[test]
fn the_configured_server_replaces_the_documents() {
    for (document, configured, expected) in [
        ("https://a.example/v1/", None, Ok("https://a.example/v1/a")),
        ("https://a.example/v1", Some("http://b.example:1/v2/"), Ok("http://b.example:1/v2/a")),
        ("", None, Err("names no server")),
        ("/v1", None, Err("'/v1' is not a whole URL")),
        ("https://{region}.example", None, Err("not a whole URL")),
        ("https://a.example", Some("b.example"), Err("under [config]")),
    ] {
        let context = Context::for_test().with_settings(json!({"server": configured}));
        let error = call(&context, json!({"server": document}), json!({})).unwrap_err();
        match expected {
            Ok(url) => assert_eq!(context.requests()[0].url, url),
            Err(cause) => {
                assert!(error.message().contains(cause) && context.requests().is_empty(), "{error}")
            }
        }
    }
}

#[test]
fn each_kind_of_body_is_written() {
    let fields = json!({"d": {"styling": {"style": "deepObject"}}, "j": {"media_type": "application/json"}});
    for (kind, body, expected) in [
        ("json", r#"{"a":89014103211118510720,"b":null}"#, Ok(r#"{"a":89014103211118510720,"b":null}"#)),
        (
            "form",
            r#"{"a":"b c&","n":null,"l":[1,true],"o":{"a":1}}"#,
            Ok("a=b%20c%26&l=1&l=true&o=%7B%22a%22%3A1%7D"),
        ),
        ("form", r#"{"d":[{"p":{"q":1}}],"j":[1]}"#, Ok("d%5B0%5D%5Bp%5D%5Bq%5D=1&j=%5B1%5D")),
        ("form", "[1]", Err(json!(["/body"]))),
        ("raw", r#""aGk=""#, Ok("aGk=")),
        ("raw", r#"{"base64":"aG\nk="}"#, Ok("hi")),
        ("raw", r#"{"base64":"not base64!"}"#, Err(json!(["/body"]))),
        ("raw", r#"{"text":"a","content_type":"a\nb"}"#, Err(json!(["/body"]))),
    ] {
        let operation =
            json!({"method": "POST", "body": {"kind": kind, "media_type": "a/b", "fields": fields}});
        let found = sent(operation, json!({"body": exact::parse(body).unwrap()})).map(|request| {
            assert_eq!(request.header("content-type"), Some("a/b"));
            String::from_utf8(request.body).unwrap()
        });
        assert_eq!(found, expected.map(str::to_owned), "{body}");
    }
}

#[test]
fn a_multipart_body_has_fields_and_files() {
    let fields = json!({"f": {"is_file": true, "media_type": "image/png"}});
    let operation = json!({"method": "POST", "body": {"kind": "multipart", "media_type": "multipart/form-data", "fields": fields}});
    let file = json!({"base64": "AAE", "filename": "a\"\r\n.bin", "content_type": "a/b"});
    let request = sent(operation, json!({"body": {"n": 1, "o": {"a": 1}, "f": ["text", file]}})).unwrap();
    let boundary =
        request.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let parts = [
        "\"n\"\r\n\r\n1",
        "\"o\"\r\nContent-Type: application/json\r\n\r\n{\"a\":1}",
        "\"f\"; filename=\"f\"\r\nContent-Type: image/png\r\n\r\ntext",
        "\"f\"; filename=\"a%22%0D%0A.bin\"\r\nContent-Type: a/b\r\n\r\n\0\x01",
    ];
    let parts = parts.map(|part| format!("--{boundary}\r\nContent-Disposition: form-data; name={part}\r\n"));
    assert_eq!(String::from_utf8_lossy(&request.body), format!("{}--{boundary}--\r\n", parts.concat()));
}

#[test]
fn a_reply_is_json_text_a_file_or_its_status() {
    let of =
        |media_type, body: &[u8]| Response::new(200).with_header("content-type", media_type).with_body(body);
    for (reply, expected) in [
        (of("application/json", b"[89014103211118510720]"), "[89014103211118510720]"),
        (of("application/json", b"OK"), r#""OK""#),
        (of("text/plain; charset=latin1", b"caf\xe9"), r#""café""#),
        (of("image/png", b"\x89PNG"), r#"{"content_type":"image/png","size":4}"#),
        (Response::new(204), r#"{"status":204}"#),
        (Response::new(303).with_header("location", "/b"), r#"{"status":303,"location":"/b"}"#),
    ] {
        assert_eq!(exact::to_string(&answered("POST", reply).unwrap()), expected);
    }
    let error = answered("GET", of("application/json", b"[1,")).unwrap_err();
    assert!(error.message().contains("cut or malformed"), "{error}");
}

#[test]
fn an_error_keeps_its_status_text_and_wait() {
    let dated = Response::new(403).with_header("date", "Sat, 02 Jan 2027 00:00:00 GMT");
    let page = Response::new(502).with_header("content-type", "text/html");
    for (reply, expected, seconds) in [
        (Response::new(422).with_body("{\"errors\":\n [\"title\"]}"), "422: {\"errors\": [\"title\"]}", None),
        (Response::new(429).with_header("retry-after", "7"), "429; try again in 7 s (Retry-After)", Some(7)),
        (
            dated.with_header("retry-after", "Sat, 02 Jan 2027 00:01:00 GMT"),
            "403; try again in 60 s (Retry-After)",
            Some(60),
        ),
        (
            page.with_body("<style>a{}</style><h1>Down</h1>"),
            "502: Down; it may have acted, so find out before trying again",
            None,
        ),
        (Response::new(400).with_body("a".repeat(9_000)), &format!("400: {}...", "a".repeat(1_499)), None),
    ] {
        let error = answered("POST", reply).unwrap_err();
        assert_eq!(error.message(), format!("the API answered with status {expected}"));
        assert_eq!(error.retry_after(), seconds.map(Duration::from_secs));
    }
}

#[test]
fn a_write_follows_only_a_redirect_that_keeps_its_method_and_origin() {
    for (method, status, target, is_followed) in [
        ("GET", 302, "https://other.example/b", true),
        ("POST", 307, "https://api.example/b", true),
        ("POST", 302, "https://api.example/b", false),
        ("POST", 307, "https://api.example.other.example/b", false),
    ] {
        let context = Context::for_test()
            .with_reply(
                method,
                "https://api.example/a",
                Response::new(status).with_header("location", target),
            )
            .with_reply(method, target, Response::new(204));
        let result = call(&context, json!({"method": method}), json!({}));
        assert_eq!(
            (result.is_ok(), context.requests().len() == 2),
            (is_followed, is_followed),
            "{status} {target}"
        );
    }
}

#[test]
fn a_paged_reply_shows_its_next_page() {
    let query = |name: &str, changes| {
        changed(changed(parameter("query", "form", true), json!({"name": name})), changes)
    };
    let parameters =
        json!([query("page", json!({"value_type": "integer"})), query("tag", json!({"is_list": true}))]);
    let next = |query: &str| format!("{SERVER}/a?{query}");
    for (link, expected) in [
        (r#"</a?page=1>; rel="prev"; title="x, <y>; rel=next""#, json!([1])),
        (
            r#"</a?page=9>; rel=last, </a?page=2&tag=a,b&tag=c+d&key=k>; rel="next last""#,
            json!({"next": next("page=2&tag=a,b&tag=c+d&key=k"), "next_arguments": {"page": 2, "tag": ["a,b", "c d"]}, "body": [1]}),
        ),
        ("<?cursor=x>; REL=next", json!({"next": next("cursor=x"), "body": [1]})),
        ("</b?page=2>; rel=next", json!({"next": format!("{SERVER}/b?page=2"), "body": [1]})),
    ] {
        let reply = Response::new(200).with_header("link", link).with_json(json!([1]));
        let context = Context::for_test().with_reply("GET", "https://api.example/a", reply);
        let found =
            call(&context, json!({"parameters": parameters, "query_keys": ["key"]}), json!({"page": 1}));
        assert_eq!(found.unwrap(), expected, "{link}");
    }
}
