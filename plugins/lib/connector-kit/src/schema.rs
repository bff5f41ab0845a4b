//! The parts that the JSON Schemas of bodies and arguments are made of.

use toolcell_sdk::serde_json::Map;
use toolcell_sdk::{Value, json};

/// A member's name and schema.
pub type Property = (&'static str, Value);

/// An object with these members and no others.
pub fn object(properties: impl IntoIterator<Item = Property>, required: &[&str]) -> Value {
    let properties: Map<_, _> = properties.into_iter().map(|(name, it)| (name.to_owned(), it)).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// A record's body: an [`object`] that also takes an `endpoint`.
pub fn body(properties: impl IntoIterator<Item = Property>, required: &[&str]) -> Value {
    let endpoint = text("A base URL in place of the provider's, for an emulator or a private deployment.");
    object(properties.into_iter().chain([("endpoint", endpoint)]), required)
}

/// A string that is not empty.
pub fn text(description: &str) -> Value {
    json!({"type": "string", "minLength": 1, "description": description})
}

/// A string that matches a regular expression.
pub fn matching(pattern: &str, description: &str) -> Value {
    json!({"type": "string", "pattern": pattern, "description": description})
}

/// A secret string, which the host hides from everyone, the connector included.
pub fn credential(description: &str) -> Value {
    json!({"type": "string", "minLength": 1, "writeOnly": true, "description": description})
}

/// A string that is one of `words`.
pub fn choice(words: &[&str], description: &str) -> Value {
    json!({"type": "string", "enum": words, "description": description})
}

/// A whole number from 1 to `maximum`.
pub fn count(maximum: u64, description: &str) -> Value {
    json!({"type": "integer", "minimum": 1, "maximum": maximum, "description": description})
}

/// A list of one or more different items.
pub fn list(items: Value, description: &str) -> Value {
    json!({"type": "array", "items": items, "minItems": 1, "uniqueItems": true, "description": description})
}
