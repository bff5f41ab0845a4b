//! Reads JSON that a person wrote against a schema: forgiving of letter case and nulls, and of nothing else.

use serde_json::{Map, Value};
use toolcell::Schema;
use toolcell_catalog::internal::SchemaExt;
use toolcell_catalog::internal::text::nearest;

use crate::errors::FieldErrors;
use crate::pointer::child;

/// Respells keys and enum values as the schema has them, fills in defaults, drops null and read-only members, and
/// reports whatever is still invalid. `at` is the value's JSON pointer.
pub(crate) fn conform(schema: &Schema, value: &mut Value, at: &str, errors: &mut FieldErrors) {
    respell(schema.as_json(), value, at, errors);
    for (pointer, message) in schema.violations(value) {
        errors.add(format!("{at}{pointer}"), message);
    }
}

/// Normalizes a key or an enum value for comparison: `Sender-Tool-IDs` becomes `sender_tool_ids`.
pub(crate) fn normalize_word(word: &str) -> String {
    word.trim().to_ascii_lowercase().replace('-', "_")
}

/// Does what [`conform`] does, without the final check against the schema.
pub(crate) fn respell(schema: &Value, value: &mut Value, at: &str, errors: &mut FieldErrors) {
    match (value, schema["properties"].as_object()) {
        (Value::String(text), _) => {
            let choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            if let Some(choice) = spelling_among(text, choices) {
                *text = choice.to_owned();
            }
        }
        (Value::Number(number), _) if schema["type"] == "integer" && number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15) {
                *number = (whole as i64).into();
            }
        }
        (Value::Array(elements), _) => {
            for (index, element) in elements.iter_mut().enumerate() {
                respell(&schema["items"], element, &format!("{at}/{index}"), errors);
            }
        }
        (Value::Object(members), Some(known)) => {
            let is_closed = schema["additionalProperties"] == false;
            *members = respell_members(std::mem::take(members), known, is_closed, at, errors);
        }
        _ => {}
    }
}

fn respell_members(
    given: Map<String, Value>,
    known: &Map<String, Value>,
    is_closed: bool,
    at: &str,
    errors: &mut FieldErrors,
) -> Map<String, Value> {
    let mut members = Map::new();
    for (key, mut value) in given {
        let Some(name) = spelling_among(&key, known.keys().map(String::as_str)) else {
            let writable = known.iter().filter(|(_, it)| it["readOnly"] != true).map(|(name, _)| name);
            match nearest(&key, writable).filter(|_| is_closed) {
                Some(guess) => {
                    errors.add(child(at, &key), format!("there is no such key. Did you mean `{guess}`?"))
                }
                None => drop(members.insert(key, value)),
            }
            continue;
        };
        if !value.is_null() && known[name]["readOnly"] != true {
            respell(&known[name], &mut value, &child(at, name), errors);
            if members.insert(name.to_owned(), value).is_some() {
                errors.add(child(at, name), "it is given twice; keep one");
            }
        }
    }
    // Defaults are filled in only at the top level. A connector applies those of its body itself, and may change them.
    for (name, property) in known {
        if at.is_empty()
            && let Some(default) = property.get("default")
        {
            members.entry(name).or_insert_with(|| default.clone());
        }
    }
    members
}

fn spelling_among<'a>(word: &str, mut known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let wanted = normalize_word(word);
    known.clone().find(|it| *it == word).or_else(|| known.find(|it| normalize_word(it) == wanted))
}
