//! Reads JSON that a person wrote against a schema: forgiving of letter case and nulls, and of nothing else.

use serde_json::{Map, Value};
use toolcell::Schema;
use toolcell_catalog::internal::SchemaExt;
use toolcell_catalog::internal::text::nearest;

use crate::faults::{Faults, child};

/// Gives keys and choices the schema's spelling, fills in defaults, drops what is null or read-only, and
/// reports the rest. `at` is the value's pointer.
pub(crate) fn conform(schema: &Schema, value: &mut Value, at: &str, faults: &mut Faults) {
    respell(schema.as_json(), value, at, faults);
    for (pointer, message) in schema.faults(value) {
        faults.add(format!("{at}{pointer}"), message);
    }
}

/// `Sender-Tool-IDs` is `sender_tool_ids`.
pub(crate) fn plain(word: &str) -> String {
    word.trim().to_ascii_lowercase().replace('-', "_")
}

/// The first half of [`conform`].
pub(crate) fn respell(schema: &Value, value: &mut Value, at: &str, faults: &mut Faults) {
    match (value, schema["properties"].as_object()) {
        (Value::String(text), _) => {
            let choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            if let Some(choice) = spelling_among(text, choices) {
                *text = choice.to_owned();
            }
        }
        (Value::Number(number), _) if schema["type"] == "integer" && number.is_f64() => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15);
            whole.into_iter().for_each(|whole| *number = (whole as i64).into());
        }
        (Value::Array(elements), _) => {
            for (index, element) in elements.iter_mut().enumerate() {
                respell(&schema["items"], element, &format!("{at}/{index}"), faults);
            }
        }
        (Value::Object(members), Some(known)) => {
            let is_closed = schema["additionalProperties"] == false;
            *members = respell_members(std::mem::take(members), known, is_closed, at, faults);
        }
        _ => {}
    }
}

fn respell_members(
    given: Map<String, Value>,
    known: &Map<String, Value>,
    is_closed: bool,
    at: &str,
    faults: &mut Faults,
) -> Map<String, Value> {
    let mut members = Map::new();
    for (key, mut value) in given {
        let Some(name) = spelling_among(&key, known.keys().map(String::as_str)) else {
            let writable = known.iter().filter(|(_, it)| it["readOnly"] != true).map(|(name, _)| name);
            match nearest(&key, writable).filter(|_| is_closed) {
                Some(guess) => {
                    faults.add(child(at, &key), format!("there is no such key. Did you mean `{guess}`?"))
                }
                None => drop(members.insert(key, value)),
            }
            continue;
        };
        if !value.is_null() && known[name]["readOnly"] != true {
            respell(&known[name], &mut value, &child(at, name), faults);
            if members.insert(name.to_owned(), value).is_some() {
                faults.add(child(at, name), "it is given twice; keep one");
            }
        }
    }
    // A connector applies its own defaults, and could change them.
    for (name, default) in
        known.iter().filter(|_| at.is_empty()).filter_map(|(name, it)| Some((name, it.get("default")?)))
    {
        members.entry(name).or_insert_with(|| default.clone());
    }
    members
}

fn spelling_among<'a>(word: &str, mut known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let wanted = plain(word);
    known.clone().find(|it| *it == word).or_else(|| known.find(|it| plain(it) == wanted))
}
