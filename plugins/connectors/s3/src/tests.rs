use connector_kit::testing::{MASK, changed, invalid_pointers, outcome, requests};
use toolcell_sdk::Connector;
use toolcell_sdk::http::Response;

use super::*;

const BUCKET: &str = "https://files.s3.eu-west-1.amazonaws.com";

fn record(changes: Value) -> Value {
    let keys = json!({"region": "eu-west-1", "access_key_id": MASK, "secret_access_key": MASK});
    let body = changed(keys, json!({"bucket": "files", "prefix": "in", "operations": OPERATIONS}));
    json!({"intent": "data_exchange", "body": changed(body, changes)})
}

/// `request` is the method, URL and any body of the one request that is expected, or empty for none.
#[track_caller]
fn check(body: Value, arguments: Value, request: &str, reply: Response, expected: Value) {
    let mut words = request.split(' ');
    let context =
        Context::for_test().with_reply(words.next().unwrap(), words.next().unwrap_or_default(), reply);
    assert_eq!(outcome(Exported::perform(&context, record(body), "call", arguments)), expected);
    assert_eq!(requests(&context).concat(), request);
}

#[test]
fn a_key_stays_in_its_bucket_and_folder() {
    for (body, key, url) in [
        (json!({}), "a b/é?#%2e+", format!("{BUCKET}/in/a%20b/%C3%A9%3F%23%252e%2B")),
        (json!({"prefix": null}), "a", format!("{BUCKET}/a")),
        (
            json!({"bucket": "a.b", "prefix": "in/"}),
            "a",
            "https://s3.eu-west-1.amazonaws.com/a.b/in/a".into(),
        ),
        (json!({"endpoint": "http://a.example/s3/"}), "a", "http://a.example/s3/files/in/a".into()),
    ] {
        let (arguments, deleted) =
            (json!({"operation": "delete", "key": key}), json!({"key": key, "deleted": true}));
        check(body, arguments, &format!("DELETE {url}"), Response::new(204), deleted);
    }
}

#[test]
fn bad_arguments_make_no_request() {
    let put = |changes| changed(json!({"operation": "put", "key": "a", "content": "b"}), changes);
    for (body, arguments, pointer) in [
        (json!({"operations": null}), put(json!({})), "/operation"),
        (json!({"prefix": null}), json!({"operation": "delete", "key": ""}), "/key"),
        (json!({}), put(json!({"key": "../a"})), "/key"),
        (json!({}), put(json!({"key": r"a\..\..\b"})), "/key"),
        (json!({}), put(json!({"key": "/a"})), "/key"),
        (json!({}), put(json!({"content": null})), "/content"),
        (json!({}), put(json!({"encoding": "base64"})), "/content"),
        (json!({}), put(json!({"content_type": "a\r\nx-amz-acl: public-read"})), "/content_type"),
        (json!({}), json!({"operation": "list", "prefix": "../"}), "/prefix"),
    ] {
        check(body, arguments, "", Response::new(200), json!({"invalid": [pointer]}));
    }
    assert_eq!(invalid_pointers::<Exported>(json!({"body": {"prefix": "a/../b"}})), ["/body/prefix"]);
}

#[test]
fn content_is_text_or_base64() {
    for (bytes, encoding, content) in [("é", "text", "é"), ("", "text", ""), ("\0\u{1}", "base64", "AAE=")]
    {
        let reply = Response::new(200).with_header("ETag", "\"e\"");
        let stored = json!({"key": "a", "size": bytes.len(), "etag": "e"});
        let put = json!({"operation": "put", "key": "a", "encoding": encoding, "content": content});
        check(json!({}), put, format!("PUT {BUCKET}/in/a {bytes}").trim_end(), reply.clone(), stored.clone());

        let read = changed(stored, json!({"content_type": "a/b", "encoding": encoding, "content": content}));
        let reply = reply.with_header("Content-Type", "a/b").with_body(bytes);
        check(json!({}), json!({"operation": "get", "key": "a"}), &format!("GET {BUCKET}/in/a"), reply, read);
    }
}

#[test]
fn an_object_is_read_in_its_declared_charset() {
    let content_type = "text/csv; charset=ISO-8859-1";
    let reply = Response::new(200).with_header("Content-Type", content_type).with_body(b"Zo\xeb");
    let read = json!({"key": "a", "size": 3, "content_type": content_type, "etag": null, "encoding": "text", "content": "Zoë"});
    check(json!({}), json!({"operation": "get", "key": "a"}), &format!("GET {BUCKET}/in/a"), reply, read);
    let put = json!({"operation": "put", "key": "a", "content": "Zoë", "content_type": content_type});
    check(json!({}), put, "", Response::new(200), json!({"invalid": ["/content_type"]}));
}

#[test]
fn a_list_gives_keys_that_get_takes() {
    for (encoding, key) in [("<EncodingType>url</EncodingType>", "in/a+b%2B"), ("", "in/a b+")] {
        let listing = format!(
            "<ListBucketResult xmlns='urn:s3'>{encoding}<Prefix>in/</Prefix><Contents><Key>in/</Key></Contents>\
             <Contents><Key>{key}</Key><Size>3</Size><ETag>&quot;e&quot;</ETag></Contents>\
             <CommonPrefixes><Prefix>in/d/</Prefix></CommonPrefixes>\
             <NextContinuationToken>u+</NextContinuationToken></ListBucketResult>"
        );
        let query =
            "list-type=2&encoding-type=url&max-keys=100&prefix=in%2F&delimiter=%2F&continuation-token=t%2B";
        let object = json!({"key": "a b+", "size": 3, "last_modified": null, "etag": "e"});
        check(
            json!({}),
            json!({"operation": "list", "delimiter": "/", "continuation_token": "t+"}),
            &format!("GET {BUCKET}/?{query}"),
            Response::new(200).with_body(listing),
            json!({"objects": [object], "prefixes": ["d/"], "continuation_token": "u+"}),
        );
    }
}

#[test]
fn a_tool_shows_only_what_it_may_do() {
    for (operations, read_only, arguments) in [
        (json!(null), true, "operation key prefix delimiter limit continuation_token"),
        (json!(["put"]), false, "operation key content encoding content_type"),
    ] {
        let record = record(json!({"operations": operations}));
        let prepared = Exported::perform(&Context::for_test(), record, "prepare", json!({})).unwrap();
        let names: Vec<_> =
            prepared["parameters"]["properties"].as_object().unwrap().keys().cloned().collect();
        assert_eq!((&prepared["origin"], &prepared["read_only"]), (&json!(BUCKET), &json!(read_only)));
        assert_eq!(names.join(" "), arguments);
    }
}
