//! What a configured REST tool sends and returns, from the caller's text to the API and back.

use std::sync::LazyLock;

use axum::http::{Method, Uri};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{COMPILED_CONNECTORS, custom, id, with};
use crate::support::{Folder, Reply, Server};

const ICCID: &str = "89014103211118510720";

/// A server whose tools reach an API that answers by path.
struct Shop {
    server: Server,
    host: String,
    _folder: Folder,
}

impl Shop {
    async fn open() -> Self {
        LazyLock::force(&COMPILED_CONNECTORS);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
        let folder = Folder::with(&[]);
        let server = folder.serve_with(&format!("[delivery]\nhosts = ['{host}']"), &[]).await;
        Self { server, host, _folder: folder }
    }

    /// Saves a tool for a path, with these changes by JSON pointer, and returns its record.
    async fn tool(&self, path: &str, changes: Value) -> Value {
        let body = json!({"tool_body_type": "rest_api", "url": format!("http://{}{path}", self.host)});
        let tool = with(&json!({"name": "tool", "intent": "data_exchange", "body": body}), changes);
        self.post("configured-tools", &tool.to_string()).await.expect(201)
    }

    async fn extracting(&self, path: &str, extractor: &str) -> Value {
        self.tool(path, json!({"/response_extractor": custom(extractor)})).await
    }

    async fn call(&self, tool: &Value, arguments: &str) -> Reply {
        self.post(&format!("tools/configured/{}", tool["slug"].as_str().unwrap()), arguments).await
    }

    /// The body is text, since a `Value` would round a long number.
    async fn post(&self, route: &str, body: &str) -> Reply {
        let request = self.server.request("POST", &format!("/v1/tenants/acme/envs/prod/{route}"), "");
        Reply::to(request.body(body.to_owned())).await
    }
}

/// The mock API. A path with no answer of its own returns the request as text.
async fn answer(method: Method, uri: Uri, body: String) -> impl IntoResponse {
    let (content_type, body): (_, Vec<u8>) = match uri.path() {
        "/sim" => ("application/json", format!(r#"{{"iccid": {ICCID}}}"#).into()),
        "/latin" => ("application/json; charset=iso-8859-1", b"{\"name\": \"Zo\xeb\"}".into()),
        "/invoice" => ("application/pdf", b"%PDF-\xff".into()),
        "/login" => ("text/html", b"<!doctype html><title>Sign in</title>".into()),
        "/cut" => ("application/json", br#"{"name": "Zo"#.into()),
        _ => ("text/plain", format!("{method} {uri} {body}").trim_end().into()),
    };
    ([("content-type", content_type)], body)
}

#[tokio::test]
async fn a_call_gives_what_the_templates_need_and_no_more() {
    let shop = Shop::open().await;
    let changes = json!({"/body/method": "DELETE", "/body/query": {"customer": "{{ customer }}"}});
    let delete = shop.tool("/orders", changes).await;
    let get = shop.tool("/orders/{{ id }}", json!({})).await;
    let patch = shop.tool("/users/{{ id }}", json!({"/body/method": "PATCH"})).await;
    for (tool, arguments, blamed) in [
        (&delete, "{}", "customer"),
        (&delete, r#"{"customer": ""}"#, "customer"),
        (&get, r#"{"id": 7, "_method": "DELETE"}"#, "_method"),
        (&patch, r#"{"id": 7, "role": "admin"}"#, "role"),
    ] {
        shop.call(tool, arguments).await.refuses(422, "invalid_arguments", blamed);
    }
    assert_eq!(shop.call(&delete, r#"{"customer": "c1"}"#).await.expect(200), "DELETE /orders?customer=c1");

    let passing = shop.tool("/users", json!({"/body/request": {"type": "json"}})).await;
    assert_eq!(shop.call(&passing, r#"{"a": 1}"#).await.expect(200), r#"POST /users {"a":1}"#);
    let picking = shop.extracting("/latin", "{{ response[args.field] }}").await;
    assert_eq!(shop.call(&picking, r#"{"field": "name"}"#).await.expect(200), "Zoë");
}

#[tokio::test]
async fn a_reply_is_taken_for_what_it_is() {
    let shop = Shop::open().await;
    let invoice = shop.tool("/invoice", json!({})).await;
    let route = format!("tools/configured/{}?full=true", invoice["slug"].as_str().unwrap());
    let attachments = shop.post(&route, "{}").await.expect(200)["attachments"].take();
    assert_eq!(attachments, json!([{"media_type": "application/pdf", "data": "JVBERi3/"}]));

    for (path, cause) in [("/login", "HTML page"), ("/cut", "cut or malformed"), ("/text", "not JSON")] {
        let reply = shop.call(&shop.extracting(path, r#"{"name": {{ response.name }}}"#).await, "{}").await;
        assert!(reply.status >= 400 && reply.text.contains(cause), "{reply:?}");
    }
}

#[tokio::test]
async fn a_long_number_keeps_its_digits() {
    let (shop, sim) = (Shop::open().await, format!(r#"{{"iccid":{ICCID}}}"#));
    let echo = shop.tool("/sims/{{ iccid }}", json!({"/body/request": {"type": "json"}})).await;
    assert_eq!(shop.call(&echo, &sim).await.expect(200), format!("POST /sims/{ICCID} {sim}"));

    let plain = shop.tool("/sim", json!({})).await;
    assert_eq!(shop.call(&plain, "{}").await.text, sim);
    let tested = shop.post(&format!("configured-tools/{}/test", id(&plain)), "{}").await;
    assert!(tested.text.contains(&sim), "{tested:?}");

    let extracting = shop.extracting("/sim", "[{{ iccid }}, {{ args.iccid | plus: 1 }}]").await;
    assert_eq!(shop.call(&extracting, &sim).await.text, format!("[{ICCID},89014103211118510721]"));

    let sender = shop.tool("/sim", json!({"/intent": "sms", "/body/external_id": "/iccid"})).await;
    assert_eq!(shop.call(&sender, r#"{"to": "+1", "body": "Hi"}"#).await.expect(200)["external_id"], ICCID);
}
