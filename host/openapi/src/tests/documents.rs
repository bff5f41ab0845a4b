//! Encodings, YAML, and documents that are refused as a whole.

use super::*;
use crate::{MAX_SIZE, read};

const YAML: &str =
    "openapi: 3.0.3\npaths:\n  /a:\n    get:\n      description: |\n        Größe\n        😀\n";
const JSON: &str =
    "{\n\"openapi\": \"3.0.3\", \"paths\": {\"/a\": {\"get\": {\"description\": \"Größe\\n😀\"}}}}\n";

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, expected: &str) {
    let error = read(bytes.as_ref()).unwrap_err();
    assert!(error.contains(expected) && error.len() < 400, "{error}");
}

#[test]
fn a_document_reads_the_same_however_it_was_saved() {
    let clean = read(JSON.as_bytes()).unwrap();
    assert_eq!(clean.operations[0].description, "Größe\n😀");
    for text in [JSON, YAML, &format!("%YAML 1.2\n---\n{YAML}---\n")] {
        for text in [text.to_owned(), format!("\u{feff}{text}"), text.replace('\n', "\r\n")] {
            let utf16 = |order: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(order));
            for bytes in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                assert_eq!(read(&bytes).as_ref(), Ok(&clean), "{text}");
            }
        }
    }
}

#[test]
fn yaml_has_the_scalars_of_version_1_2_and_merge_keys() {
    for (yaml, expected) in [
        (
            "{enum: [yes, no, on, 1_000, 2020-01-01, .inf]}",
            json!({"enum": ["yes", "no", "on", "1_000", "2020-01-01", ".inf"]}),
        ),
        (
            "{enum: [~, True, 0x1F, 0o17, +1, -0.5, 1.10, '1', !!str 2]}",
            json!({"enum": [null, true, 31, 15, "+1", -0.5, "1.10", "1", "2"]}),
        ),
        ("{type: string, enum: [01, 2, true]}", json!({"type": "string", "enum": ["01", "2", "true"]})),
        (
            "{properties: {200: {}, true: {}, *seven : {}}}",
            json!({"properties": {"200": {}, "true": {}, "7": {}}}),
        ),
        ("{minimum: 5, <<: [*low, *high]}", json!({"minimum": 5, "type": "integer", "maximum": 9})),
        ("{<<: *low, minimum: *seven}", json!({"minimum": 7, "type": "integer"})),
        ("{properties: {'<<': *high}}", json!({"properties": {"<<": {"type": "number", "maximum": 9}}})),
    ] {
        let text = format!(
            "swagger: 2.0\nx-a: [&low {{type: integer, minimum: 1}}, &high {{type: number, maximum: 9}}, &seven 7]\n\
             x-b: &item {{post: {{parameters: [{{in: body, schema: {yaml}}}]}}}}\npaths:\n  /a:\n    <<: *item\n"
        );
        assert_eq!(
            read(text.as_bytes()).unwrap().operations[0].parameters["properties"]["body"],
            expected,
            "{yaml}"
        );
    }
}

#[test]
fn a_broken_document_gets_its_cause_and_place() {
    for (bytes, expected) in [
        (&b""[..], "is empty"),
        (b"# nothing\n", "is empty"),
        (b"{\"openapi\": \"3.0.0\",\n\"paths\": {", "breaks off at line 2"),
        (b"{\"openapi\": \"3.0.0\",\n\"paths\": {,}}", "at line 2 column 11"),
        (b"{\"openapi\": \"3.0.0\", \"paths\": {}, \"info\": [1 2]}", "not valid JSON"),
        (b"openapi: 3.0.0\npaths: [a\nb: }", "not valid JSON or YAML at line 3"),
        (b"openapi: 3.0.0\ninfo: caf\xe9\n", "not UTF-8 text at line 2"),
        (b"openapi: 3.0.0\n---\nopenapi: 3.1.0\n", "second YAML document"),
        (b"openapi: 3.0.0\npaths: &a {b: *a}\n", "inside its own anchor"),
        (b"openapi: 3.0.0\n[a]: b\n", "as a key"),
        (b"<html></html>", "is not OpenAPI"),
        (b"[1]", "is not OpenAPI"),
        (b"{\"name\": \"a\"}", "is not OpenAPI"),
        (b"swagger: '1.2'", "version '1.2'"),
        (b"openapi: 4.0.0", "version '4.0.0'"),
        (b"openapi: 3.0.0\npaths: []", "no object `paths`"),
        (b"openapi: 3.0.0\npaths: {$ref: paths.yaml}", "never fetched"),
    ] {
        assert_refused(bytes, expected);
    }
}

#[test]
fn a_huge_document_is_refused() {
    assert_refused(vec![b' '; MAX_SIZE + 1], "limit of 64 MiB");
}

#[test]
fn a_yaml_bomb_is_refused() {
    for (open, close) in [("[", "]"), ("{<<: [", "]}")] {
        let level = |n: usize| format!("a{}: &a{0} {open}{}{close}\n", n + 1, format!("*a{n}, ").repeat(9));
        let bomb = format!("openapi: 3.0.0\na0: &a0 {{a: b}}\n{}", String::from_iter((0..30).map(level)));
        assert_refused(bomb, "limit of 16 MiB through YAML aliases");
    }
}

#[test]
fn deep_nesting_is_refused() {
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_refused(&nested, "limit of 127 levels");
    assert_refused(format!("openapi: 3.0.0\npaths:\n{}", "- ".repeat(100_000)), "limit of 127 levels");
    assert_refused(format!("{{\"openapi\": \"3.0.0\", \"paths\": {nested}}}"), "limit of 127 levels");
}

#[test]
fn too_many_values_are_refused() {
    let zeros = "0,".repeat(2_000_000);
    assert_refused(format!("{{\"openapi\": \"3.0.0\", \"paths\": [{zeros}0]}}"), "limit of 2000000 values");
}

/// A document whose paths all refer to one path item.
fn repeating(count: usize, operation: Value) -> String {
    let paths = Value::from_iter((0..count).map(|n| (format!("/{n}"), json!({"$ref": "#/x-item"}))));
    json!({"openapi": "3.0.0", "paths": paths, "x-item": {"post": operation}}).to_string()
}

#[test]
fn too_many_operations_are_refused() {
    assert_eq!(read(repeating(10_000, json!({})).as_bytes()).unwrap().operations.len(), 10_000);
    assert_refused(repeating(10_001, json!({})), "limit of 10000 operations");
}

#[test]
fn tools_that_are_too_large_together_lose_detail_or_are_refused() {
    let long = |n: usize| format!("{n:0>250}");
    let fields = Value::from_iter((0..400).map(|n| (long(n), json!({}))));
    let document =
        read(repeating(400, taking(json!({"type": "object", "properties": fields}))).as_bytes()).unwrap();
    assert_eq!(document.operations.len(), 400);
    assert_eq!(document.operations[0].parameters["properties"]["body"], json!({"type": "object"}));

    let parameters = Value::from_iter((0..400).map(|n| json!({"name": long(n), "in": "query"})));
    assert_refused(repeating(400, json!({"parameters": parameters})), "limit of 32 MiB");
}
