//! Which schemas are refused, and what checks against the rest say.

use serde_json::{Map, json};

use super::*;
use crate::model::json::value_of;

fn verdict(schema: Value, text: &str) -> Result<(), Rejection> {
    check(Some(&Schema::compile(schema).unwrap()), text, Effort::Full)
}

/// `levels` definitions, each made by `step` from a reference to the next.
fn chain(levels: usize, step: impl Fn(Value) -> Value) -> Value {
    let mut definitions: Map<_, _> = (0..levels)
        .map(|n| (format!("d{n}"), step(json!({"$ref": format!("#/$defs/d{}", n + 1)}))))
        .collect();
    definitions.insert(format!("d{levels}"), json!({"type": "string"}));
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

#[test]
fn bad_and_explosive_schemas_are_refused() {
    let many_patterns: Map<_, _> = (0..65).map(|n| (format!("^{n}"), json!(true))).collect();
    for (schema, expected) in [
        (json!({"type": "strnig"}), "not valid JSON Schema at '/type'"),
        (json!(7), "not valid JSON Schema"),
        (json!({"pattern": "(a+)\\1"}), "not valid JSON Schema"),
        (json!({"pattern": "((a{100}){100}){100}b|c"}), "not valid JSON Schema"),
        (json!({"patternProperties": many_patterns}), "more than 64 patterns"),
        (json!({"pattern": "(?i)".to_owned() + &r"\p{Any}".repeat(41)}), "too many character classes"),
        (json!({"pattern": format!("(?si:{})", r"[\S]".repeat(41))}), "too many character classes"),
        (json!({"pattern": r"\p{Lu}".repeat(1001)}), "too many character classes"),
        (json!({"description": "x".repeat(MAX_SIZE)}), "larger than the limit of 256 KiB"),
        (json!({"$ref": "https://example.com/schema"}), "no part of it"),
        (json!({"$ref": "file:///etc/passwd"}), "no part of it"),
        (json!({"$ref": "#/$defs/missing"}), "no part of it"),
        (json!({"allOf": [{"$ref": "#"}]}), "leads back to itself"),
        (json!({"items": {"$dynamicRef": "#a"}}), "uses $dynamicRef"),
        (json!({"items": {"$id": "urn:other"}}), "uses $id"),
        (chain(30, |next| json!({"allOf": [next, next]})), "subschemas for one value"),
        (chain(30, |next| json!({"properties": {"a": next, "b": next}})), "through its $refs"),
        (chain(3000, |next| json!({"items": next})), "subschemas deep"),
    ] {
        let why = Schema::compile(schema).unwrap_err();
        assert!(why.contains(expected), "{why:?} lacks {expected:?}");
    }
}

#[test]
fn recursive_types_and_properties_named_like_keywords_work() {
    let tree = json!({"properties": {"$id": {"type": "integer"}, "pattern": {"items": {"$ref": "#"}}}});
    assert_eq!(verdict(tree.clone(), r#"{"$id": 1, "pattern": [{"$id": 2}]}"#), Ok(()));
    assert!(matches!(verdict(tree, r#"{"pattern": [{"$id": "2"}]}"#), Err(Rejection::Mismatch(_))));
}

#[test]
fn errors_point_at_their_fields() {
    let schema = json!({
        "properties": {"n": {"type": "integer"}, "a/b": true, "unit": {"oneOf": [{"const": "km"}, {"const": "mi"}]}},
        "required": ["a/b"],
        "additionalProperties": false,
    });
    let Err(Rejection::Mismatch(found)) = verdict(schema, r#"{"n": "secret", "m": 1, "unit": "au"}"#) else {
        panic!("expected a mismatch");
    };
    let mut found: Vec<_> = found.iter().map(|it| format!("{} {}", it.pointer, it.message)).collect();
    found.sort();
    assert_eq!(
        found,
        [
            "/a~1b \"a/b\" is required",
            "/m there is no such property; leave it out",
            "/n the value is not of type \"integer\"",
            "/unit no allowed form fits (\"km\" was expected, or \"mi\" was expected)",
        ]
    );
}

#[test]
fn nesting_is_limited_at_the_stated_depth() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(verdict(json!({"items": {"$ref": "#"}}), &nested(MAX_VALUE_DEPTH)), Ok(()));
    assert_eq!(verdict(json!(true), &nested(MAX_VALUE_DEPTH + 1)), Err(Rejection::TooDeep));
}

#[test]
fn exactly_what_passes_the_check_has_a_value() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let long = "9".repeat(400);
    for item in
        ["1e999", "-1e999", "1e-999", "-0", &long, r#""\ud800""#, r#""\u0000""#, &nested(126), &nested(127)]
    {
        let text = format!("[{item}]");
        assert_eq!(check(None, &text, Effort::Full).is_ok(), value_of(&text).is_array(), "{item}");
    }
}

#[test]
fn large_ordinary_values_pass_and_their_errors_are_found() {
    let schema =
        json!({"items": {"properties": {"id": {"type": "integer"}, "tag": {"pattern": "^[a-z]{1,64}$"}}}});
    let rows = r#"{"id": 1, "tag": "abc"},"#.repeat(50_000);
    assert_eq!(verdict(schema.clone(), &format!("[{rows}{{}}]")), Ok(()));
    let Err(Rejection::Mismatch(found)) = verdict(schema, &format!(r#"[{rows}{{"id": null}}]"#)) else {
        panic!("expected a mismatch");
    };
    assert_eq!(found[0].pointer, "/50000/id");
}

#[test]
fn a_check_that_would_take_too_long_gives_up_instead_of_passing() {
    let wide = json!({"allOf": (0..900).map(|n| json!({"items": {"minimum": -n}})).collect::<Vec<_>>()});
    let numbers = format!("[{}0]", "0,".repeat(50_000));
    assert_eq!(
        check(Some(&Schema::compile(wide).unwrap()), &numbers, Effort::Brief),
        Err(Rejection::TooCostly)
    );

    let slow_pattern = json!({"not": {"pattern": "[ab]*a[ab]{2000}c"}});
    assert_eq!(verdict(slow_pattern, &format!("\"{}\"", "ab".repeat(1 << 20))), Err(Rejection::TooCostly));
}

#[test]
fn a_look_around_is_checked() {
    let email = r"^(?!\.)(?!.*\.\.)([\w'+\-.]*)[\w+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$";
    for (pattern, fitting, refused) in [
        (email, &["a.b@example.com"][..], &[".a@example.com", "a..b@example.com", "é@example.com"][..]),
        (r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", &["-1.50", ".5"], &["", "-.", "1x"]),
        (r"^(?=.{1,5}$)[a-zé]+(?:\.[a-z]+)*$", &["é.bcd"], &["é.bcde", "a."]),
        (r"(?<=\$|€ )\d+(?<!13)\b", &["for $12.", "€ 7"], &["12", "$13"]),
        (r"^(?:(?!ab(?<!cab)).){2,3}$", &["cab", "ba"], &["aab", "a", "aaaa"]),
        (r"^[(?=]a$", &["=a"], &["a"]),
    ] {
        let schema = json!({"properties": {"pattern": {"pattern": pattern}}});
        for (texts, fits) in [(fitting, true), (refused, false)] {
            for text in texts {
                match verdict(schema.clone(), &json!({"pattern": text}).to_string()) {
                    Err(Rejection::Mismatch(found)) if !fits => assert_eq!(found[0].pointer, "/pattern"),
                    outcome => assert!(fits && outcome.is_ok(), "{pattern} on {text}: {outcome:?}"),
                }
            }
        }
    }
}

#[test]
fn a_look_around_is_paid_for_like_any_other_work() {
    let text = |length| format!("\"{}\"", "a".repeat(length));
    let brief = |pattern: &str, length| {
        check(Some(&Schema::compile(json!({"pattern": pattern})).unwrap()), &text(length), Effort::Brief)
    };
    assert_eq!(brief("(?=.*(?=.*(?=.*(?=.*b))))", 1000), Err(Rejection::TooCostly));
    assert_eq!(brief("(?:(?=a)a?){4000000000}", 10), Err(Rejection::TooCostly));
    // A backtracking engine needs 2^100 steps for this.
    assert!(matches!(verdict(json!({"pattern": "^(?=a)(a|a+)*b"}), &text(100)), Err(Rejection::Mismatch(_))));
}

#[test]
fn an_unreadable_pattern_can_be_left_to_the_schemas_owner() {
    let schema = json!({
        "properties": {"twice": {"type": "string", "pattern": r"(a)\1"}},
        "patternProperties": {"^(?!_)": {}},
        "additionalProperties": false,
    });
    let compiled = Schema::compile_with(schema.clone(), Unreadable::Skip).unwrap();
    assert_eq!(compiled.as_json(), &schema);
    assert_eq!(check(Some(&compiled), r#"{"twice": "aa", "other": 1}"#, Effort::Full), Ok(()));
    assert!(check(Some(&compiled), r#"{"twice": 1}"#, Effort::Full).is_err());
}

#[test]
fn a_deep_schema_on_a_deep_value_does_not_overflow_the_stack() {
    let mut schema = chain(40, |next| json!({"anyOf": [next, {"type": "null"}]}));
    schema["$defs"]["d40"] = json!({"type": "array", "items": {"$ref": "#"}});
    let value = "[".repeat(126) + "1" + &"]".repeat(126);
    assert!(matches!(verdict(schema, &value), Err(Rejection::TooCostly | Rejection::Mismatch(_))));
}

#[test]
fn the_meter_changes_no_verdict() {
    fn value(rng: &mut fastrand::Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 5 } else { 7 }) {
            0 => Value::Null,
            1 => json!(rng.bool()),
            2 => json!(rng.i8(-3..3)),
            3 => json!(f64::from(rng.i8(..)) / 2.0),
            4 => json!(["", "a", "é\n", "abc"][rng.usize(..4)]),
            5 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
            _ => (0..rng.u8(..4)).map(|_| (rng.char('a'..='c').to_string(), value(rng, depth - 1))).collect(),
        }
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for json in [
        json!({"type": ["integer", "string"], "minimum": 0, "maxLength": 2}),
        json!({"enum": [null, true, 1, "a", [], {"a": null}]}),
        json!({"uniqueItems": true, "prefixItems": [{"type": "boolean"}], "contains": {"const": 1}}),
        json!({"required": ["a"], "propertyNames": {"pattern": "a|b"}, "additionalProperties": {"$ref": "#"}}),
        json!({"oneOf": [{"patternProperties": {"a": false}}, {"multipleOf": 2}], "unevaluatedProperties": false}),
    ] {
        let (plain, schema) = (jsonschema::validator_for(&json).unwrap(), Schema::compile(json).unwrap());
        for _ in 0..1000 {
            let value = value(&mut rng, 3);
            let ours = check(Some(&schema), &value.to_string(), Effort::Full);
            assert_eq!(ours.is_ok(), plain.is_valid(&value), "{schema:?} on {value}");
        }
    }
}

#[test]
fn a_nested_schema_keeps_its_references() {
    let schema = json!({"items": {"$ref": "#/$defs/const"}, "$defs": {"const": {"$ref": "#"}}, "default": {"$ref": "#"}});
    assert_eq!(
        Schema::compile(schema).unwrap().nested_at("/x"),
        json!({"items": {"$ref": "#/x/$defs/const"}, "$defs": {"const": {"$ref": "#/x"}}, "default": {"$ref": "#"}})
    );
}
