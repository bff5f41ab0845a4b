//! Which types a schema allows, and which of them a text is.

use super::{Shape, listed};
use crate::json::{self, Json, ParseError};
use crate::python;

const NAMES: [&str; 7] = ["null", "boolean", "integer", "number", "array", "object", "string"];
/// Schemas that were made from Python often have its names for types.
const PYTHON_NAMES: [&str; 7] = ["null", "bool", "int", "float", "list", "dict", "str"];

/// A bit set of JSON types, which is empty if the schema says nothing about types.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Types(u8);

impl Types {
    const INTEGER: Self = Self(1 << 2);
    const STRING: Self = Self(1 << 6);

    pub fn of(shape: &Shape) -> Self {
        let allowed = shape.schemas.iter().map(|(schema, _)| {
            let values = || listed(schema, "enum").iter().chain(schema.get("const"));
            Self::declared(schema).unwrap_or_else(|| Self::named(values().map(name_of)))
        });
        allowed.fold(Self(0), |all, more| Self(all.0 | more.0))
    }

    /// The types that the keyword `type` names, plus null for OpenAPI's `nullable`. Unknown names are ignored.
    pub(super) fn declared(schema: &Json) -> Option<Self> {
        let written = schema.get("type")?;
        let types = Self::named(written.items().iter().chain([written]).filter_map(Json::as_str));
        let is_nullable = schema.get("nullable") == Some(&Json::Bool(true));
        (types.0 != 0).then_some(Self(types.0 | u8::from(is_nullable)))
    }

    fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let position =
            |known: [&str; 7], name: &str| known.iter().position(|it| it.eq_ignore_ascii_case(name));
        let bit =
            |name| position(NAMES, name).or_else(|| position(PYTHON_NAMES, name)).map_or(0, |at| 1 << at);
        Self(names.into_iter().fold(0, |all, name| all | bit(name)))
    }

    pub(super) fn has(self, name: &str) -> bool {
        self.0 & Self::named([name]).0 != 0
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().filter(move |name| self.has(name))
    }

    pub(super) fn admits(self, value: &Json) -> bool {
        (matches!(value, Json::Number(_)) && self.has("number")) || self.has(name_of(value))
    }

    pub fn has_string(self) -> bool {
        self.0 & Self::STRING.0 != 0
    }

    /// Whether the set has no type but string, so that a text needs no conversion.
    pub fn is_text(self) -> bool {
        self.0 & !Self::STRING.0 == 0
    }

    /// Parses a text as a value other than a string, if the set has that value's type.
    pub(super) fn value_of(self, text: &str, max_depth: usize) -> Result<Json, Option<ParseError>> {
        let value = match parse_literal(text, max_depth)? {
            Json::String(quoted) if !self.has_string() => parse_literal(&quoted, max_depth)?,
            value => value,
        };
        // Where a string is allowed too, `2.0` is unlikely to be meant as an integer.
        let is_unlikely_integer =
            matches!(&value, Json::Number(it) if it.contains(['.', 'e', 'E'])) && self.has_string();
        let fitting = Self(self.0 & !Self::STRING.0 & !if is_unlikely_integer { Self::INTEGER.0 } else { 0 });
        if fitting.admits(&value) { Ok(value) } else { Err(None) }
    }
}

/// Parses a text as JSON or as a Python literal.
fn parse_literal(text: &str, max_depth: usize) -> Result<Json, ParseError> {
    let text = text.trim();
    let is_python = matches!(text, "None" | "True" | "False") || text.starts_with(['[', '{', '(', '\'']);
    match json::parse_arguments(text, max_depth) {
        Err(error @ (ParseError::Invalid(_) | ParseError::Unfinished)) if is_python => {
            json::parse_arguments(&python::to_json(text).ok_or(error)?, max_depth)
        }
        parsed => parsed,
    }
}

pub(super) fn name_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(digits) if !digits.contains(['.', 'e', 'E']) => "integer",
        Json::Number(_) if value.as_decimal().is_some_and(|it| it.is_integer()) => "integer",
        Json::Number(_) => "number",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
        Json::String(_) => "string",
    }
}
