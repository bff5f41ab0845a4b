//! The builtins for strings, and those that convert to and from them.

use super::Native::{One, Zero};
use super::Table;
use crate::error::{Result, Stop};
use crate::json;
use crate::number::Number;
use crate::operators::{add, split};
use crate::value::Value;

const NOT_TRIMMABLE: &str = "trim input must be a string";
const NOT_EXPLODABLE: &str = "explode input must be a string";
const NO_PREFIX: &str = "startswith() requires string inputs";
const NO_SUFFIX: &str = "endswith() requires string inputs";

pub const BUILTINS: Table = &[
    ("tostring", Zero(|value| Ok(value.into_text().into()))),
    (
        "tonumber",
        Zero(|value| match value {
            Value::Number(_) => Ok(value),
            _ => value
                .as_str()
                .and_then(Number::parse)
                .map(Value::Number)
                .ok_or_else(|| Stop::bad_value(&value, "cannot be parsed as a number")),
        }),
    ),
    (
        "toboolean",
        Zero(|value| match value {
            Value::Bool(_) => Ok(value),
            _ => value
                .as_str()
                .and_then(|text| text.parse().ok())
                .map(Value::Bool)
                .ok_or_else(|| Stop::bad_value(&value, "cannot be parsed as a boolean")),
        }),
    ),
    ("tojson", Zero(|value| Ok(json::to_string(&value).into()))),
    (
        "fromjson",
        Zero(|value| {
            let text = value.as_str().ok_or_else(|| Stop::bad_value(&value, "only strings can be parsed"))?;
            json::parse(text).map_err(|why| Stop::error(format!("{why} (while parsing '{text}')")))
        }),
    ),
    ("join", One(join)),
    (
        "split",
        One(|text, separator| {
            with_texts(&text, &separator, "split input and separator must be strings", split)
        }),
    ),
    (
        "startswith",
        One(|text, start| with_texts(&text, &start, NO_PREFIX, |text, start| text.starts_with(start).into())),
    ),
    ("endswith", One(|text, end| with_texts(&text, &end, NO_SUFFIX, |text, end| text.ends_with(end).into()))),
    (
        "ltrimstr",
        One(|text, start| {
            with_texts(&text, &start, NO_PREFIX, |text, start| {
                text.strip_prefix(start).unwrap_or(text).into()
            })
        }),
    ),
    (
        "rtrimstr",
        One(|text, end| {
            with_texts(&text, &end, NO_SUFFIX, |text, end| text.strip_suffix(end).unwrap_or(text).into())
        }),
    ),
    ("trim", Zero(|value| Ok(text(&value, NOT_TRIMMABLE)?.trim().into()))),
    ("ltrim", Zero(|value| Ok(text(&value, NOT_TRIMMABLE)?.trim_start().into()))),
    ("rtrim", Zero(|value| Ok(text(&value, NOT_TRIMMABLE)?.trim_end().into()))),
    ("ascii_downcase", Zero(|value| Ok(text(&value, NOT_EXPLODABLE)?.to_ascii_lowercase().into()))),
    ("ascii_upcase", Zero(|value| Ok(text(&value, NOT_EXPLODABLE)?.to_ascii_uppercase().into()))),
    (
        "explode",
        Zero(|value| Ok(text(&value, NOT_EXPLODABLE)?.chars().map(|character| character as usize).collect())),
    ),
    ("implode", Zero(implode)),
    (
        "utf8bytelength",
        Zero(|value| {
            let text = value
                .as_str()
                .ok_or_else(|| Stop::bad_value(&value, "only strings have UTF-8 byte length"))?;
            Ok(text.len().into())
        }),
    ),
];

pub fn text<'a>(value: &'a Value, message: &str) -> Result<&'a str> {
    value.as_str().ok_or_else(|| Stop::error(message))
}

fn with_texts(
    input: &Value,
    argument: &Value,
    message: &str,
    apply: fn(&str, &str) -> Value,
) -> Result<Value> {
    Ok(apply(text(input, message)?, text(argument, message)?))
}

/// Joins with `+`, so that the errors are the same as jq's.
fn join(items: Value, separator: Value) -> Result<Value> {
    let mut joined = Value::from("");
    for (position, item) in items.into_elements()?.into_iter().enumerate() {
        if position > 0 {
            joined = add(joined, separator.clone())?;
        }
        let is_converted = matches!(item, Value::Bool(_) | Value::Number(_));
        joined = add(joined, if is_converted { item.into_text().into() } else { item })?;
    }
    Ok(joined)
}

fn implode(codes: Value) -> Result<Value> {
    let character = |code: &Value| match code.as_f64() {
        Some(code) if !code.is_nan() => Ok(u32::try_from(code as i64)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(char::REPLACEMENT_CHARACTER)),
        _ => Err(Stop::bad_value(code, "can't be imploded, unicode codepoint needs to be numeric")),
    };
    let codes = codes.as_array().ok_or_else(|| Stop::error("implode input must be an array"))?;
    Ok(codes.iter().map(character).collect::<Result<String>>()?.into())
}
