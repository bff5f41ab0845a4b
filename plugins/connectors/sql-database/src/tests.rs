use connector_kit::testing::{MASK, changed, invalid_pointers};
use toolcell_sdk::exact;

use super::*;

fn record(changes: Value) -> Value {
    let body = json!({"endpoint": "postgres://db.example.com/shop", "user": "reader", "password": MASK});
    json!({"intent": "data_exchange", "body": changed(body, changes)})
}

#[test]
fn a_record_that_cannot_work_is_refused() {
    for (changes, pointer) in [
        (json!({"endpoint": "https://db.example.com"}), "/body/endpoint"),
        (json!({"endpoint": "mysql://root:secret@db.example.com/shop"}), "/body/endpoint"),
        (json!({"write": true}), "/body/write"),
        (json!({"query": "/* tidy */ DELETE FROM t"}), "/body/query"),
    ] {
        assert_eq!(invalid_pointers::<SqlDatabase>(record(changes)), [pointer]);
    }
    let misspelt =
        changed(record(json!({"query": "SELECT :id"})), json!({"parameters": {"properties": {"Id": {}}}}));
    assert_eq!(invalid_pointers::<SqlDatabase>(misspelt), ["/body/query"]);
}

#[test]
fn a_fixed_querys_parameters_are_the_tools() {
    let definition = record(json!({"query": "SELECT :b::int, ':c', :a, :b"}));
    let prepared = SqlDatabase::perform(&Context::for_test(), definition, "prepare", json!({})).unwrap();
    assert_eq!(prepared["parameters"]["required"], json!(["b", "a"]));
    assert_eq!(prepared["auth"], json!({"as": "database", "user": "reader", "password": "/password"}));
    assert_eq!(prepared["read_only"], true);
}

#[test]
fn arguments_reach_the_database_as_their_schemas_say() {
    let properties = json!({"a": {"format": "decimal"}, "b": {"default": 5}, "c": {}, "d": {}});
    let definition = record(json!({"query": "SELECT :a, :b, :c, :d"}));
    let definition = changed(definition, json!({"parameters": {"properties": properties}}));
    let context = Context::for_test().with_database(DATABASE, |_, params| Ok(json!([params])));
    let misspelt = SqlDatabase::perform(&context, definition.clone(), "call", json!({"e": 1})).unwrap_err();
    assert_eq!(misspelt.to_string(), "/e is no argument of this tool");
    let arguments = exact::parse(r#"{"a": "1.10", "d": 89014103211118510720}"#).unwrap();
    let result = SqlDatabase::perform(&context, definition, "call", arguments).unwrap();
    let expected = r#"[{"a":{"$decimal":"1.10"},"b":5,"c":null,"d":89014103211118510720}]"#;
    assert_eq!(exact::to_string(&result["rows"]), expected);
}
