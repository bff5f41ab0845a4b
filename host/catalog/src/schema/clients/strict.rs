//! Narrows a portable schema to the subset of OpenAI's strict mode.

use serde_json::{Value, json};

use super::{Object, required};

/// The keywords without subschemas that strict mode knows. The others are left to the host's own check.
const KEPT: [&str; 14] = [
    "type",
    "title",
    "description",
    "enum",
    "const",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
];
const FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
/// OpenAI's limits for one schema.
const MAX_NESTING: usize = 10;
const MAX_PROPERTIES: usize = 5000;
const MAX_ENUM_VALUES: usize = 1000;

/// Returns a schema in which every property is required, and an optional one may be `null`. Returns `None` if that
/// would keep a model from writing some valid arguments, as for a map or a value of any type.
pub(crate) fn strict(declared: &Value) -> Option<Value> {
    let portable = super::portable(declared);
    // A root without properties takes arguments that it does not name.
    let is_open = declared.get("properties").is_none()
        && portable["properties"].as_object().is_none_or(Object::is_empty);
    if is_open && declared["additionalProperties"] != false {
        return None;
    }
    // These keywords depend on which properties are present, and in strict mode all of them are.
    if ["oneOf", "not", "maxProperties"].iter().any(|keyword| declared.get(keyword).is_some()) {
        return None;
    }
    let mut counts = Counts::default();
    let mut schema = counts.narrow(&portable, 0)?;
    for (name, definition) in portable["$defs"].as_object().into_iter().flatten() {
        schema["$defs"][name] = counts.narrow(definition, 1)?;
    }
    (counts.properties <= MAX_PROPERTIES && counts.enum_values <= MAX_ENUM_VALUES).then_some(schema)
}

#[derive(Default)]
struct Counts {
    properties: usize,
    enum_values: usize,
}

impl Counts {
    fn narrow(&mut self, schema: &Value, nesting: usize) -> Option<Value> {
        let has = |keyword: &str| schema.get(keyword).is_some();
        if nesting > MAX_NESTING || ["allOf", "prefixItems", "patternProperties"].into_iter().any(has) {
            return None;
        }
        let mut narrowed = plain_keywords(schema);
        self.enum_values += schema["enum"].as_array().map_or(0, Vec::len);
        if let Some(reference) = schema.get("$ref") {
            // A reference may have no keyword beside it.
            let reference = json!({"$ref": reference});
            let described = |words| json!({"description": words, "anyOf": [reference]});
            return Some(narrowed.get("description").map_or_else(|| reference.clone(), described));
        }
        if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let branches = branches.iter().map(|branch| self.narrow(branch, nesting));
            narrowed["anyOf"] = branches.collect::<Option<_>>()?;
            return (!has("type")).then_some(narrowed);
        }
        match narrowed["type"].as_str()? {
            "array" => narrowed["items"] = self.narrow(&schema["items"], nesting + 1)?,
            "object" => {
                let properties = self.properties(schema, nesting)?;
                narrowed["required"] = properties.keys().cloned().collect();
                narrowed["properties"] = properties.into();
                narrowed["additionalProperties"] = false.into();
            }
            _ => {}
        }
        Some(narrowed)
    }

    fn properties(&mut self, schema: &Value, nesting: usize) -> Option<Object> {
        let declared = schema["properties"].as_object()?;
        let is_map = match schema.get("additionalProperties") {
            Some(others) => *others != false,
            None => declared.is_empty() && nesting > 0,
        };
        let required = required(schema.get("required"));
        if is_map || !required.iter().all(|name| declared.contains_key(*name)) {
            return None;
        }
        self.properties += declared.len();
        let mut properties = Object::new();
        for (name, property) in declared {
            let mut narrowed = self.narrow(property, nesting + 1)?;
            if !required.contains(name.as_str()) {
                // Where `null` is a value of its own, a model would have no way to ask for the default.
                if !property["default"].is_null() && has_null_branch(&narrowed) {
                    return None;
                }
                narrowed = or_null(narrowed);
            }
            properties.insert(name.clone(), narrowed);
        }
        Some(properties)
    }
}

fn plain_keywords(schema: &Value) -> Value {
    let mut kept = json!({});
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let is_known = match keyword.as_str() {
            "format" => FORMATS.iter().any(|format| value == format),
            // Strict mode has no look-around and no back references.
            "pattern" => {
                value.as_str().is_some_and(|it| regex_syntax::ast::parse::Parser::new().parse(it).is_ok())
            }
            other => KEPT.contains(&other),
        };
        if is_known {
            kept[keyword] = value.clone();
        }
    }
    let values =
        schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref));
    if kept.get("type").is_none() && values.is_some_and(|values| values.iter().all(Value::is_string)) {
        kept["type"] = "string".into();
    }
    if !schema["default"].is_null() {
        let words =
            format!("{} Default: {}.", schema["description"].as_str().unwrap_or_default(), schema["default"]);
        kept["description"] = words.trim_start().into();
    }
    kept
}

fn has_null_branch(schema: &Value) -> bool {
    schema["anyOf"].as_array().is_some_and(|branches| branches.iter().any(|it| it["type"] == "null"))
}

fn or_null(mut schema: Value) -> Value {
    // Beside an `anyOf`, these keywords would still refuse the `null`.
    let is_bound = ["type", "enum", "const"].iter().any(|keyword| schema.get(keyword).is_some());
    if has_null_branch(&schema) && !is_bound {
        return schema;
    }
    if is_bound || schema.get("anyOf").is_none() {
        let description = schema.as_object_mut().and_then(|it| it.shift_remove_entry("description"));
        let branch = std::mem::replace(&mut schema, Object::from_iter(description).into());
        schema["anyOf"] = json!([branch]);
    }
    if let Some(branches) = schema["anyOf"].as_array_mut() {
        branches.push(json!({"type": "null"}));
    }
    schema
}
