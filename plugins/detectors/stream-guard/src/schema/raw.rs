//! Converts a value that was written without a type to the type that its schema asks for.

use super::{Shape, Types};
use crate::json::{self, Json, Members, ParseError};

/// A value as a format without JSON has written it.
pub(crate) enum RawValue {
    /// Text that only the schema can type.
    Text(String),
    /// Text that the model has said is JSON.
    Json(String),
    /// An element with nothing in it, which may be an empty string, array or object.
    Empty,
    /// Nested elements with their tags, which make an object or an array.
    Elements(Vec<(String, RawValue)>),
}

impl RawValue {
    /// Sets `repeated_key` if an object in the value has a key with two different values.
    pub fn into_json(self, shape: &Shape, repeated_key: &mut Option<String>) -> Json {
        match self {
            Self::Text(text) => from_text(shape, text, repeated_key),
            Self::Json(text) => match json::parse_arguments(&text, json::MAX_DEPTH) {
                Err(ParseError::TooDeep(_)) => too_deep(),
                Err(ParseError::RepeatedKey(key)) => {
                    *repeated_key = Some(key);
                    Json::String(text)
                }
                parsed => parsed.unwrap_or(Json::String(text)),
            },
            Self::Empty => match Types::of(shape) {
                types if types.has("array") && !types.has_string() => Json::Array(Vec::new()),
                types if types.has("object") && !types.has_string() => Json::Object(Box::default()),
                _ => Json::String(String::new()),
            },
            Self::Elements(elements) => from_elements(shape, elements, repeated_key),
        }
    }
}

/// The value that the text spells, unless only the text itself passes the schema.
fn from_text(shape: &Shape, text: String, repeated_key: &mut Option<String>) -> Json {
    let types = Types::of(shape);
    let bytes = text.len();
    let parsed = types.value_of(&text, json::MAX_DEPTH);
    let text = Json::String(text);
    match parsed {
        Ok(value) if !types.has_string() || shape.accepts(&value, bytes) || !shape.accepts(&text, bytes) => {
            value
        }
        Err(Some(ParseError::TooDeep(_))) if types.has("array") || types.has("object") => too_deep(),
        Err(Some(ParseError::RepeatedKey(key))) if !types.has_string() && !types.is_text() => {
            *repeated_key = Some(key);
            text
        }
        _ => text,
    }
}

/// A value that is past any limit on nesting, so that the validator reports that error.
fn too_deep() -> Json {
    (0..=json::MAX_DEPTH).fold(Json::Null, |inner, _| Json::Array(vec![inner]))
}

fn from_elements(
    shape: &Shape,
    elements: Vec<(String, RawValue)>,
    repeated_key: &mut Option<String>,
) -> Json {
    let types = Types::of(shape);
    let is_list = elements.iter().all(|(tag, _)| tag == "item")
        && (types.has("array") || !types.has("object"))
        && !(elements.len() == 1 && shape.declares("item"));
    if is_list {
        let items = elements.into_iter().enumerate();
        return Json::Array(
            items.map(|(at, (_, item))| item.into_json(&shape.item(at), repeated_key)).collect(),
        );
    }
    let mut members = Members::default();
    for (key, value) in elements {
        let value = value.into_json(&shape.member(&key), repeated_key);
        if members.get(&key).is_some_and(|earlier| *earlier != value) {
            *repeated_key = Some(key.clone());
        }
        members.insert(key, value);
    }
    Json::Object(Box::new(members))
}
