//! The guard's own schema check, beside the `jsonschema` crate and on schemas that are out to hang it.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::scope;
use crate::support::guard::{Guarded, hermes, options};

const KEYS: [&str; 3] = ["a", "b", "ab"];

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth < 2 { 8 } else { 4 }) {
        0 => random.choice([json!(null), json!(true), json!(false)]).unwrap(),
        1 => random.i8(-2..5).into(),
        2 => (f64::from(random.i8(-3..9)) / 2.0).into(),
        3 => random.choice(["", "a", "ab", "é", "b1"]).unwrap().into(),
        4 | 5 => (0..random.usize(..4)).map(|_| value(random, depth + 1)).collect(),
        _ => Value::Object((0..random.usize(..4)).map(|_| (key(random), value(random, depth + 1))).collect()),
    }
}

fn key(random: &mut Rng) -> String {
    random.choice(KEYS).unwrap().to_owned()
}

fn schema(random: &mut Rng, depth: usize) -> Value {
    const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
    const COUNTS: [&str; 8] = [
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
        "minContains",
        "maxContains",
    ];
    const ONE_SCHEMA: [&str; 8] =
        ["not", "if", "then", "else", "items", "contains", "additionalProperties", "propertyNames"];
    let keyword = |random: &mut Rng| {
        let (pick, inner) = (random.usize(..), |random: &mut Rng| schema(random, depth + 1));
        let among = |words: &[&'static str]| words[pick % words.len()];
        match random.usize(..if depth < 2 { 16 } else { 9 }) {
            0 => ("type", among(&TYPES).into()),
            1 => ("enum", json!([value(random, 1), value(random, 2)])),
            2 => (among(&COUNTS), random.u8(..3).into()),
            3 => (
                among(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]),
                random.i8(-1..3).into(),
            ),
            4 => ("multipleOf", random.choice([0.5, 2.0, 1.5]).into()),
            5 => ("pattern", among(&["^a", "b$", r"\d", "^.$"]).into()),
            6 => ("required", json!([key(random)])),
            7 => ("uniqueItems", true.into()),
            8 => ("dependentRequired", json!({key(random): [key(random)]})),
            9..=11 => (among(&ONE_SCHEMA), inner(random)),
            12 | 13 => {
                (among(&["allOf", "anyOf", "oneOf", "prefixItems"]), json!([inner(random), inner(random)]))
            }
            _ => (
                among(&["properties", "patternProperties", "dependentSchemas"]),
                json!({key(random): inner(random)}),
            ),
        }
    };
    if depth > 0 && random.u8(..8) == 0 {
        return random.bool().into();
    }
    Value::Object(
        (0..random.usize(1..5)).map(|_| keyword(random)).map(|(key, it)| (key.to_owned(), it)).collect(),
    )
}

#[tokio::test]
async fn the_verdicts_are_those_of_the_jsonschema_crate() {
    let (scope, mut random, mut passed) = (scope().await, Rng::with_seed(6), 0);
    for _ in 0..500 {
        let schema = schema(&mut random, 0);
        let (peer, parameters) =
            (jsonschema::draft202012::new(&schema).unwrap(), json!({"properties": {"x": schema}}));
        let options =
            options("hermes").tools(json!([{"name": "t", "parameters": parameters}])).set("coerce", false);
        for value in [(); 6].map(|()| value(&mut random, 0)) {
            let got = Guarded::run(&scope, &options, &[&hermes("t", json!({"x": value}))]).await;
            assert_eq!(got.calls.len() == 1, peer.is_valid(&value), "{value} under {schema}: {got:?}");
            passed += got.calls.len();
        }
    }
    assert!((750..2250).contains(&passed), "{passed} of 3000 say too little");
}

#[tokio::test]
async fn a_recursive_schema_works_and_an_endless_one_rejects() {
    let scope = scope().await;
    let run = async |definitions: Value, format, text: &str| {
        let schema = json!({"properties": {"x": {"$ref": "#/$defs/0"}}, "$defs": definitions});
        Guarded::of(&scope, &options(format).tools(json!([{"name": "t", "parameters": schema}])), text).await
    };
    let to = |n: usize| json!({"$ref": format!("#/$defs/{n}")});
    let tree = json!({"0": {"type": ["array", "integer"], "items": to(0)}});
    assert_eq!(run(tree, "hermes", &hermes("t", r#"{"x": [["1"]]}"#)).await.arguments(), r#"{"x":[[1]]}"#);

    let forms = ["add", "sub", "mul", "div", "pow"]
        .map(|op| json!({"properties": {"op": {"const": op}, "args": {"items": to(0)}}}));
    let sum = (0..20).fold(json!(1), |inner, _| json!({"args": [inner, 2], "op": "pow"}));
    let got = run(json!({"0": {"anyOf": forms}}), "hermes", &hermes("t", json!({"x": sum}))).await;
    assert_eq!(got.values()[0]["arguments"]["x"], sum);

    let raw = "<function=t><parameter=x>1</parameter></function>";
    run(json!({"0": to(1), "1": {"anyOf": [to(0)]}}), "qwen3-xml", raw).await.assert_rejects("is cyclic");
    run(json!({}), "qwen3-xml", raw).await.assert_rejects("points to nothing");
    let doubling = (0..60).map(|n| (n.to_string(), json!({"allOf": [to(n + 1), to(n + 1)]})));
    let doubling = Map::from_iter(doubling.chain([("60".to_owned(), json!({}))]));
    run(doubling.into(), "qwen3-xml", raw).await.assert_rejects("too complex");
}
