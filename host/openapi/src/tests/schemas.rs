//! Dialects, `$ref`s, and schemas that are too large.

use super::*;

/// The parameters of an operation whose body has this schema.
fn parameters(version: &str, body: Value, schemas: Value) -> Value {
    let paths = json!({"/a": {"post": taking(body)}});
    only(json!({"openapi": version, "paths": paths, "components": {"schemas": schemas}})).parameters
}

#[test]
fn each_dialect_becomes_json_schema_2020() {
    let (text, none) = (json!({"type": "string"}), json!({"type": "null"}));
    let schemas = json!({
        "Text": text,
        "a/b~": {"type": "integer"},
        "Id": {"readOnly": true},
        "Base": {"properties": {"id": to("Id")}, "additionalProperties": false},
    });
    for (written, expected) in [
        (
            json!({"type": "string", "enum": ["a"], "nullable": true}),
            json!({"type": ["string", "null"], "enum": ["a", null]}),
        ),
        (json!({"allOf": [to("Text")], "nullable": true}), json!({"type": ["string", "null"]})),
        (json!({"oneOf": [text], "x-nullable": true}), json!({"anyOf": [text, none]})),
        (
            json!({"minimum": 1, "exclusiveMinimum": true, "maximum": "5", "exclusiveMaximum": false}),
            json!({"exclusiveMinimum": 1, "maximum": 5}),
        ),
        (json!({"oneOf": [text], "anyOf": [none]}), json!({"anyOf": [none], "allOf": [{"anyOf": [text]}]})),
        (
            json!({"items": [text, none], "id": "a", "dependencies": {"a": ["b"]}}),
            json!({"prefixItems": [text, none], "dependentRequired": {"a": ["b"]}}),
        ),
        (json!({"example": 1, "xml": {}, "x-a": 1, "$schema": "b", "externalDocs": {}}), json!({})),
        (
            json!({"properties": {"example": text, "x-a": text, "$ref": text}}),
            json!({"properties": {"example": text, "x-a": text, "$ref": text}}),
        ),
        (
            json!({"type": "Integer", "enum": ["1", 2, "x"], "default": "2"}),
            json!({"type": "integer", "enum": [1, 2], "default": 2}),
        ),
        (
            json!({"type": "date", "required": true, "enum": [], "anyOf": [], "minLength": -1, "multipleOf": 0}),
            json!({}),
        ),
        (json!({"required": ["a", "a"], "properties": null, "description": 1}), json!({"required": ["a"]})),
        (
            json!({"pattern": "^[a-z(]{2,400}(-\\d{4}){70}$"}),
            json!({"pattern": "^[a-z(]{2,400}(-\\d{4}){70}$"}),
        ),
        (
            json!({"anyOf": [{"pattern": "/^a$/i"}, {"pattern": "^(a{99}){99}$"}, {"pattern": "\\p{L}"}]}),
            json!({"anyOf": [{}, {}, {}]}),
        ),
        (
            json!({"$ref": "#/components/schemas/a~1b%7E0", "description": "Own", "minimum": 1}),
            json!({"type": "integer", "description": "Own"}),
        ),
        (
            json!({"allOf": [to("Base"), {"required": ["id", "a"]}]}),
            json!({"allOf": [{"properties": {}}, {"required": ["a"]}]}),
        ),
        (
            json!({"oneOf": [to("Text")], "discriminator": {"propertyName": "kind", "mapping": {"t": "Text"}}}),
            json!({"anyOf": [{"type": "string", "description": "For this form, `kind` is \"t\"."}]}),
        ),
    ] {
        assert_eq!(
            parameters("3.0.3", written.clone(), schemas.clone())["properties"]["body"],
            expected,
            "{written}"
        );
    }
    let narrowed = json!({"$ref": "#/components/schemas/Text", "maxLength": 1});
    assert_eq!(
        parameters("3.1.0", narrowed, schemas)["properties"]["body"],
        json!({"maxLength": 1, "allOf": [text]})
    );
}

#[test]
fn a_recursive_schema_is_defined_once() {
    let tree = |child: Value| json!({"type": "object", "properties": {"children": {"items": child}}});
    let found = parameters("3.0.3", to("Tree"), json!({"Tree": tree(to("Tree"))}));
    let expected = tree(json!({"$ref": "#/$defs/Tree"}));
    assert_eq!(found["properties"]["body"], expected);
    assert_eq!(found["$defs"], json!({"Tree": expected}));
}

#[test]
fn a_base_class_may_list_its_subclasses() {
    let schemas =
        json!({"Pet": {"oneOf": [to("Cat")]}, "Cat": {"allOf": [to("Pet"), {"required": ["purr"]}]}});
    let found = parameters("3.0.3", to("Pet"), schemas);
    assert_eq!(found["properties"]["body"], json!({"anyOf": [{"allOf": [{}, {"required": ["purr"]}]}]}));
}

/// Schemas `0` to `levels`, of which each refers to the next as `level` says.
fn chain(levels: usize, level: impl Fn(Value) -> Value) -> Value {
    let schema = |n| if n == levels { json!({"type": "integer"}) } else { level(to(n + 1)) };
    Value::from_iter((0..=levels).map(|n| (n.to_string(), schema(n))))
}

#[test]
fn a_schema_that_doubles_at_each_level_stays_small() {
    let doubling = |next: Value| json!({"type": "object", "properties": {"a": next, "b": next}});
    let whole = parameters("3.0.3", to(0), chain(12, doubling)).to_string();
    assert!(whole.len() < 4_000 && whole.contains("$defs") && whole.contains("integer"), "{whole}");
    // The host refuses `$defs` that expand this far, so the schema is cut at a depth.
    let cut = parameters("3.0.3", to(0), chain(60, doubling));
    assert_eq!(
        cut.pointer(&format!("/properties/body{}", "/properties/a".repeat(6))),
        Some(&json!({"type": "object"}))
    );
    let either = parameters("3.0.3", to(0), chain(60, |next| json!({"anyOf": [next, next]})));
    assert_eq!(either["properties"]["body"], json!({}));
}

#[test]
fn a_schema_that_is_too_large_loses_detail() {
    let described = json!({"properties": {"a": {"type": "string", "description": "word ".repeat(200)}}});
    let fields = Value::from_iter((0..400).map(|n| (n.to_string(), described.clone())));
    let found = parameters("3.0.3", json!({"properties": fields}), json!({}));
    assert_eq!(
        found["properties"]["body"]["properties"]["399"],
        json!({"properties": {"a": {"type": "string"}}})
    );

    let codes = json!({"type": "string", "enum": Value::from_iter((0..50_000).map(|n| n.to_string()))});
    assert_eq!(parameters("3.0.3", codes, json!({}))["properties"]["body"], json!({"type": "string"}));
}
