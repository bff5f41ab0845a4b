//! Names, arguments, bodies, servers and credentials.

use super::*;

fn names(paths: &[(&str, Option<&str>)]) -> Vec<String> {
    let paths = Value::from_iter(paths.iter().map(|(path, id)| (*path, json!({"get": {"operationId": id}}))));
    document(json!({"paths": paths})).operations.into_iter().map(|it| it.name).collect()
}

fn arguments(operation: &Operation) -> Vec<&str> {
    operation.parameters["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn names_are_valid_and_distinct_in_any_order() {
    let long = "x".repeat(200);
    let mut paths = [
        ("/a", Some("repos/get")),
        ("/pets/{id}.json", None),
        ("/b", Some("a_b")),
        ("/c", Some("a.b")),
        ("/d", Some("twice")),
        ("/e", Some("twice")),
        ("/f", Some(&long)),
        ("/g", Some(&format!("{long}y"))),
    ];
    let mut found = names(&paths);
    assert_eq!(found[..4], ["repos_get", "get_pets_id_json", "a_b", "a_b_2e7336dc"]);
    assert_eq!(Vec::from_iter(found[4..].iter().map(String::len)), [14, 14, 128, 128]);
    paths.reverse();
    found.reverse();
    assert_eq!(names(&paths), found);
}

#[test]
fn a_method_decides_the_hints() {
    for (method, expected) in [
        ("get", (true, false, true)),
        ("head", (true, false, true)),
        ("put", (false, false, true)),
        ("post", (false, false, false)),
        ("patch", (false, false, false)),
        ("delete", (false, true, true)),
    ] {
        let it = only(json!({"paths": {"/a": {method: {}}}}));
        assert_eq!((it.read_only, it.destructive, it.idempotent), expected, "{method}");
    }
}

#[test]
fn a_description_is_the_summary_and_then_the_details() {
    let long = format!("{}\n\n{}", "a".repeat(1_000), "b".repeat(1_000));
    for (operation, expected) in [
        (json!({}), "GET /a".to_owned()),
        (json!({"summary": "Lists", "description": "All. "}), "Lists\n\nAll.".to_owned()),
        (json!({"summary": "Lists", "description": "Lists all."}), "Lists all.".to_owned()),
        (json!({"summary": "Old", "deprecated": true}), "Old\n\nThis operation is deprecated.".to_owned()),
        (json!({"description": long}), format!("{} …", "a".repeat(1_000))),
    ] {
        assert_eq!(only(json!({"paths": {"/a": {"get": operation}}})).description, expected);
    }
}

#[test]
fn arguments_are_the_parameters_that_a_caller_gives() {
    let at = |name: &str, location: &str| json!({"name": name, "in": location});
    let mut post = taking(json!({}));
    post["parameters"] = json!([
        at("id", "query"),
        at("id", "header"),
        at("id_query", "cookie"),
        at("body", "query"),
        {"$ref": "#/paths/~1a~1%7Bid%7D/x-shared/0", "description": "Own"},
        at("unused", "path"),
        at("x-key", "header"),
        at("key", "query"),
        at("Authorization", "header"),
        at("Content-Type", "header"),
        at("Host", "header"),
    ]);
    let key = |name: &str, location: &str| json!({"type": "apiKey", "name": name, "in": location});
    let page = json!({"name": "page", "in": "query", "required": true, "schema": {"type": "integer"}});
    let operation = only(json!({
        "paths": {"/a/{id}": {"parameters": [at("page", "query")], "x-shared": [page], "post": post}},
        "components": {"securitySchemes": {"a": key("X-Key", "header"), "b": key("key", "query")}},
    }));
    assert_eq!(
        arguments(&operation),
        ["page", "id_query_query", "id_header", "id_query", "body_query", "id", "body"]
    );
    assert_eq!(operation.parameters["properties"]["page"], json!({"type": "integer", "description": "Own"}));
    assert_eq!(operation.parameters["required"], json!(["page", "id"]));
    assert_eq!(operation.parameters["additionalProperties"], false);
    assert_eq!(request(&operation)["parameters"][2]["argument"], "id_header");
}

#[test]
fn an_operation_that_cannot_be_offered_costs_only_itself() {
    let many = Value::from_iter((0..1_001).map(|n| json!({"name": n, "in": "query"})));
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    for (path, item, expected) in [
        (
            "/b",
            json!({"post": taking(json!({"$ref": "https://a.example/b.json"}))}).to_string(),
            "never fetched",
        ),
        ("/b", json!({"post": taking(to("Missing"))}).to_string(), "leads to nothing"),
        ("/b", json!({"post": taking(to("Loop"))}).to_string(), "in a loop"),
        ("/b", json!({"$ref": "other.yaml#/b"}).to_string(), "never fetched"),
        ("/b", json!({"$ref": "#/paths/~1b"}).to_string(), "in a loop"),
        ("/b", json!({"get": {"parameters": [{"in": "query"}]}}).to_string(), "no `name`"),
        ("/b", json!({"get": {"parameters": [{"name": "a", "in": "moon"}]}}).to_string(), "needs an `in`"),
        ("/b", json!({"get": {"parameters": many}}).to_string(), "limit of 1000 parameters"),
        ("/b", json!({"get": 1}).to_string(), "not an object"),
        ("/b", json!({"trace": {}}).to_string(), "TRACE"),
        ("/b", r#"{"get": {"summary": "\ud83d"}}"#.to_owned(), "cannot be read"),
        ("/b", format!(r#"{{"get": {{"tags": {deep}}}}}"#), "limit of 127 levels"),
        ("/{b", json!({"get": {}}).to_string(), "stray brace"),
        ("/b/../c", json!({"get": {}}).to_string(), "'..'"),
        (&"/b".repeat(1_025), json!({"get": {}}).to_string(), "limit of 2048 bytes"),
    ] {
        let good = json!({"get": {"responses": {"200": {"$ref": "elsewhere.json"}}}});
        let components = json!({"schemas": {"Loop": to("Loop")}});
        let text = format!(
            r#"{{"openapi": "3.0.0", "paths": {{"/a": {good}, "{path}": {item}}}, "components": {components}}}"#
        );
        let document = crate::read(text.as_bytes()).unwrap();
        assert_eq!((document.operations.len(), document.skipped.len()), (1, 1), "{item}");
        assert!(document.skipped[0].why.contains(expected), "{:?}", document.skipped);
    }
}

#[test]
fn a_body_is_sent_in_the_best_of_its_media_types() {
    let (object, file) = (json!({"schema": {"type": "object"}}), json!({"schema": {"format": "binary"}}));
    let upload = json!({"schema": {"properties": {"a": {"items": {"format": "binary"}}}}});
    let form = "application/x-www-form-urlencoded";
    for (content, kind, media_type) in [
        (
            json!({"application/xml": object, form: object, "application/json": object}),
            "json",
            "application/json",
        ),
        (
            json!({"application/merge-patch+json; charset=latin1": object}),
            "json",
            "application/merge-patch+json",
        ),
        (json!({"application/*+json": object}), "json", "application/json"),
        (json!({"multipart/form-data": object, form: object}), "form", form),
        (
            json!({"application/json": object, "multipart/form-data": upload}),
            "multipart",
            "multipart/form-data",
        ),
        (json!({"*/*": file}), "raw", "application/octet-stream"),
        (json!({"application/x-ndjson": object}), "raw", "application/x-ndjson"),
        (json!({"text/plain\r\nEvil: 1": {}}), "raw", "text/plain"),
    ] {
        let body =
            &request(&only(json!({"paths": {"/a": {"put": {"requestBody": {"content": content}}}}})))["body"];
        assert_eq!([&body["kind"], &body["media_type"]], [kind, media_type], "{content}");
    }
}

#[test]
fn version_2_has_its_own_forms_and_lists() {
    let list = |name: &str, location: &str, format: Option<&str>| json!({"name": name, "in": location, "type": "array", "items": {"type": "integer"}, "collectionFormat": format});
    let file = json!({"name": "photo", "in": "formData", "type": "file", "required": true});
    let parameters = json!([
        list("a", "query", None),
        list("b", "header", Some("pipes")),
        list("c", "formData", Some("multi")),
        file
    ]);
    let operation = only(json!({"swagger": "2.0", "paths": {"/a": {"post": {"parameters": parameters}}}}));
    assert_eq!(
        operation.parameters["properties"]["a"],
        json!({"type": "array", "items": {"type": "integer"}})
    );
    assert_eq!(operation.parameters["required"], json!(["body"]));
    assert_eq!(operation.parameters["properties"]["body"]["required"], json!(["photo"]));
    let request = request(&operation);
    assert_eq!(request["parameters"][0]["styling"], json!({"style": "form"}));
    assert_eq!(request["parameters"][1]["styling"], json!({"style": "pipeDelimited"}));
    let fields = json!({"c": {"styling": {"style": "form", "explode": true}}, "photo": {"is_file": true}});
    assert_eq!(
        request["body"],
        json!({"kind": "multipart", "media_type": "multipart/form-data", "fields": fields})
    );
}

#[test]
fn servers_are_those_that_operations_use() {
    let at = |url: &str| json!([{"url": url, "variables": {"v": {"default": 2}}}]);
    let plain = json!({"/a": {"get": {}}});
    let own = json!({"/a": {"servers": at("//b.example"), "get": {}, "put": {"servers": at("/c")}}});
    for (members, expected) in [
        (json!({"paths": plain}), vec![]),
        (
            json!({"paths": plain, "servers": at("https://a.example/v{v}/{w}")}),
            vec!["https://a.example/v2/{w}"],
        ),
        (
            json!({"paths": plain, "servers": [{"url": "/"}, {"url": "http://a"}, {"url": "http://b"}]}),
            vec!["http://a"],
        ),
        (json!({"paths": plain, "servers": [{"url": "http://a"}, {"url": "https://a"}]}), vec!["https://a"]),
        (json!({"paths": own, "servers": at("https://a.example")}), vec!["https://b.example", "/c"]),
        (json!({"swagger": "2.0", "paths": plain, "host": "a:1", "basePath": "/v1"}), vec!["https://a:1/v1"]),
        (json!({"swagger": "2.0", "paths": plain, "host": "a", "schemes": ["http"]}), vec!["http://a"]),
        (
            json!({"swagger": "2.0", "paths": plain, "host": "a", "schemes": ["http", "https"]}),
            vec!["https://a"],
        ),
        (json!({"swagger": "2.0", "paths": plain, "basePath": "/v1"}), vec!["/v1"]),
    ] {
        assert_eq!(document(members).servers, expected);
    }
}

#[test]
fn each_security_scheme_is_a_secret() {
    let schemes = json!({
        "a b": {"type": "http", "scheme": "Bearer"},
        "digest": {"type": "http", "scheme": "digest"},
        "oauth": {"type": "oauth2"},
        "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "query": {"type": "apiKey", "in": "query", "name": "key"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
        "basic": {"type": "http", "scheme": "basic"},
    });
    let found = document(
        json!({"paths": {}, "security": [{"basic": []}], "components": {"securitySchemes": schemes}}),
    );
    assert_eq!(
        Vec::from_iter(found.credentials.iter().map(|it| format!("{} {}", it.name, it.scheme))),
        [
            "basic basic",
            "a_b bearer",
            "oauth bearer",
            "header header:X-Key",
            "query query:key",
            "cookie header:Cookie"
        ]
    );
}
