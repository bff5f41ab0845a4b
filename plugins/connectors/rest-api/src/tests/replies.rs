use super::*;

const SIGN_IN: &[u8] = b"\n<!DOCTYPE html><title>Sign in</title>";

fn reply(content_type: &str, body: &[u8]) -> Response {
    Response::new(200).with_header("Content-Type", content_type).with_body(body)
}

fn with_extractor(record: Value) -> Value {
    changed(record, json!({"response_extractor": {"type": "identity"}}))
}

fn get(record: Value, reply: Response) -> Value {
    check(record, "call", json!({}), &format!("GET {URL}"), reply)
}

#[test]
fn a_reply_is_json_or_text_in_its_charset() {
    for (content_type, body, expected) in [
        ("application/json; charset=ISO-8859-1", &b"[\"Zo\xeb\"]"[..], r#"["Zoë"]"#),
        ("text/csv; charset=windows-1251", b"\xc4\xe0", r#""Да""#),
        ("text/html", b"[89014103211118510720]", "[89014103211118510720]"),
        ("application/octet-stream", b"plain", r#""plain""#),
        ("text/plain", b"1.10", r#""1.10""#),
        ("text/plain", b"12\n", "12"),
        ("image/svg+xml", b"<svg/>", r#""<svg/>""#),
    ] {
        let result = get(record("data_exchange", json!({})), reply(content_type, body));
        assert_eq!(exact::to_string(&result), expected, "{content_type}");
    }
}

#[test]
fn a_file_is_an_attachment() {
    for (declared, body, media_type) in [
        ("application/pdf", &b"%PDF-1.4 all ASCII"[..], "application/pdf"),
        ("application/octet-stream", b"%PDF-1.4", "application/pdf"),
        ("Image/PNG; q=1", b"\x89PNG", "image/png"),
        ("application/zip", b"PK\x03\x04\xff", "application/zip"),
        ("text/plain", b"\x1f\x8b\x08\0", "application/octet-stream"),
    ] {
        let context = Context::for_test().with_reply("GET", URL, reply(declared, body));
        let result = Exported::perform(&context, record("data_exchange", json!({})), "call", json!({}));
        assert_eq!(result, Ok(json!({"content_type": media_type, "size": body.len()})));
        let attachment = &context.attachments()[0];
        assert_eq!((&*attachment.media_type, &*attachment.data), (media_type, body));
    }
}

#[test]
fn an_extractor_gets_no_reply_that_it_cannot_read() {
    let tool = |body| with_extractor(record("data_exchange", body));
    for (content_type, body, part) in [
        ("text/html", SIGN_IN, "HTML page"),
        ("application/json", SIGN_IN, "HTML page"),
        ("text/html", b"<form>", "HTML page"),
        ("text/html", b"<?xml version='1.0'?>\n<!DOCTYPE html><html/>", "HTML page"),
        ("text/plain", b"<!-- portal --> <html>", "HTML page"),
        ("application/json", br#"{"order": {"state": "pa"#, "cut or malformed"),
        ("application/problem+json", b"{'a': 1}", "cut or malformed"),
        ("application/json", b"", "cut or malformed"),
        ("text/plain", b"[1, 2", "cut or malformed"),
        ("application/pdf", b"%PDF-", "a file"),
    ] {
        let outcome = get(tool(json!({})), reply(content_type, body));
        assert!(outcome["refused"].as_str().is_some_and(|it| it.contains(part)), "{content_type}: {outcome}");
    }
    assert_eq!(get(tool(json!({})), reply("text/plain", b"[INFO] fine")), "[INFO] fine");
    assert_eq!(get(tool(json!({})), Response::new(204)), "");
    assert_eq!(get(tool(json!({"headers": {"Accept": "text/html"}})), reply("text/html", b"<p>")), "<p>");
}

#[test]
fn a_send_is_uncertain_after_a_sign_in_page_and_keeps_a_long_id() {
    let send = |record, reply| {
        let request = format!(r#"POST {URL} {{"to":"+2","body":"hi"}}"#);
        check(record, "send", json!({"to": "+2", "body": "hi"}), &request, reply)
    };
    let sender = || record("sms", json!({}));
    assert!(send(sender(), reply("text/html", SIGN_IN))["uncertain"].is_string());
    assert!(send(with_extractor(sender()), reply("application/json", b"{\"id\""))["uncertain"].is_string());
    assert_eq!(send(sender(), reply("text/html", b"OK"))["response"], "OK");
    let receipt = format!(r#"{{"id": {ICCID}}}"#);
    assert_eq!(send(sender(), reply("application/json", receipt.as_bytes()))["external_id"], ICCID);
}
