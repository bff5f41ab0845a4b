//! Other names for the arguments whose own, such as `$filter` or `DateSent<`, make Anthropic's API refuse a whole request.
//!
//! A model is shown the alias, and a lenient call accepts it. Only a schema that refuses unknown properties has aliases.
//! With any other, an alias would pass the check, and reach the tool under the wrong name.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::model::Digest;

const MAX_NAME: usize = 64;
const HASH_DIGITS: usize = 8;

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-".contains(character)
}

/// Returns the alias of each top-level property that needs one, by the property's name.
pub(super) fn of(schema: &Value) -> HashMap<&str, String> {
    let is_closed = schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
    let Some(properties) = schema["properties"].as_object().filter(|_| is_closed) else {
        return HashMap::default();
    };
    let needs_alias = |name: &&String| !(1..=MAX_NAME).contains(&name.len()) || !name.chars().all(is_allowed);
    let mut taken = HashSet::default();
    let with_alias = properties.keys().filter(needs_alias).map(|name| {
        let spelled = name.replace('<', "_lt").replace('>', "_gt").replace(|it| !is_allowed(it), "_");
        let mut alias = spelled.trim_matches('_').to_owned();
        if !(1..=MAX_NAME).contains(&alias.len())
            || properties.contains_key(&alias)
            || !taken.insert(alias.clone())
        {
            alias.truncate(MAX_NAME - HASH_DIGITS - 1);
            alias = format!("{alias}_{}", &Digest::of(name).to_string()[..HASH_DIGITS]);
        }
        (name.as_str(), alias)
    });
    with_alias.collect()
}

/// Puts the aliases of `declared` in place of its properties' names in `shown`.
pub(super) fn rename(declared: &Value, shown: &mut Value) {
    let aliases = of(declared);
    if aliases.is_empty() {
        return;
    }
    let renamed = |name: &str| aliases.get(name).map_or(name, String::as_str).to_owned();
    if let Some(Value::Object(properties)) = shown.get_mut("properties") {
        *properties = std::mem::take(properties).into_iter().map(|(name, it)| (renamed(&name), it)).collect();
    }
    for required in shown.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Value::String(name) = required {
            *name = renamed(name);
        }
    }
}
