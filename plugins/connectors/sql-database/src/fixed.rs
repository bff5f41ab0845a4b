//! A record's fixed statement, whose `:name` parameters are the tool's arguments.

use connector_kit::{Definition, FieldErrors, Members};
use toolcell_sdk::serde_json::Map;
use toolcell_sdk::{Result, Value, json};

use crate::syntax::{Engine, first_word, named_parameters};

const WRITES: [&str; 6] = ["insert", "update", "delete", "replace", "merge", "call"];

/// Finds the mistakes that would fail every call, or would silently pass NULL.
pub fn check(sql: &str, engine: Engine, definition: Definition, errors: &mut FieldErrors) {
    let Definition { body, parameters, .. } = definition;
    if WRITES.contains(&first_word(sql, engine).as_str()) && *body.get("write") != true {
        errors.push(body.invalid("query", "writes, so the body needs write = true"));
    }
    let Some(schema) = parameters else { return };
    for name in names(sql, engine).filter(|name| schema["properties"].get(name).is_none()) {
        errors.push(body.invalid("query", format!("has :{name}, which the tool's `parameters` lack")));
    }
}

/// The schema of a parameter whose type is not known. MySQL would round a decimal that came as a string.
pub fn any_value() -> Value {
    let marked = |key: &str| json!({"type": "object", "properties": {key: {"type": "string"}}, "required": [key], "additionalProperties": false});
    json!({
        "anyOf": [{"type": ["string", "number", "boolean", "null"]}, marked("$decimal"), marked("$bytes")],
        "description": r#"Give an exact decimal or a long integer as {"$decimal": "12.50"}, and bytes as {"$bytes": "BASE64"}."#,
    })
}

/// The tool's schema, for a record that has none of its own.
pub fn parameters(sql: &str, engine: Engine) -> Value {
    let properties = Map::from_iter(names(sql, engine).map(|name| (name.to_owned(), any_value())));
    let required = Vec::from_iter(properties.keys());
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Refuses an argument that the schema does not name. A misspelt one would leave its parameter at the default, and give
/// the answer to another question.
pub fn check_arguments(schema: Option<&Value>, arguments: &Value) -> Result<()> {
    let Some(schema) = schema else { return Ok(()) };
    let mut given = arguments.as_object().into_iter().flatten().map(|(name, _)| name);
    match given.find(|name| schema["properties"].get(name).is_none()) {
        Some(name) => Err(Members::arguments(arguments).invalid(name, "is no argument of this tool")),
        None => Ok(()),
    }
}

/// The value of each parameter: its argument, or its schema's default, or NULL.
pub fn values(sql: &str, engine: Engine, schema: Option<&Value>, arguments: &Value) -> Value {
    let value = |name: &str| {
        let schema = schema.map_or(&Value::Null, |schema| &schema["properties"][name]);
        typed(arguments.get(name).unwrap_or(&schema["default"]), schema)
    };
    names(sql, engine).map(|name| (name, value(name))).collect()
}

/// Marks a string as what its schema says that it stands for.
fn typed(value: &Value, schema: &Value) -> Value {
    match (value, schema["format"].as_str(), schema["contentEncoding"].as_str()) {
        (Value::String(_), Some("byte"), _) | (Value::String(_), _, Some("base64")) => {
            json!({"$bytes": value})
        }
        (Value::String(_), Some("decimal" | "int64"), _) => json!({"$decimal": value}),
        (Value::String(_), Some("date-time"), _) => json!({"$timestamp": value}),
        (Value::Array(items), ..) => items.iter().map(|item| typed(item, &schema["items"])).collect(),
        _ => value.clone(),
    }
}

/// Each parameter's name, once.
fn names(sql: &str, engine: Engine) -> impl Iterator<Item = &str> {
    let mut seen = std::collections::HashSet::new();
    named_parameters(sql, engine).into_iter().map(|(_, name)| name).filter(move |name| seen.insert(*name))
}
