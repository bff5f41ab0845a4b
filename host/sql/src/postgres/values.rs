//! Converts between JSON and the text form of PostgreSQL's values.

use serde_json::value::RawValue;

use super::types::Type;
use crate::cursor::utf8;
use crate::error::{Error, Result};
use crate::parameter::Parameter;
use crate::rows::{Column, Json, Kind};

/// PostgreSQL's own limit.
const MAX_DIMENSIONS: usize = 6;

/// Writes a parameter as the type that the statement expects. `None` is NULL.
pub(super) fn encode(value: &RawValue, expected: &Type) -> Result<Option<String>> {
    if expected.is_array && value.get().starts_with('[') {
        let mut literal = String::new();
        encode_array(value.get(), expected.kind, 1, &mut literal)?;
        return Ok(Some(literal));
    }
    scalar(value, if expected.is_array { Kind::Text } else { expected.kind })
}

fn scalar(value: &RawValue, kind: Kind) -> Result<Option<String>> {
    Ok(Some(match Parameter::read(value)? {
        Parameter::Null => return Ok(None),
        Parameter::Boolean(flag) => flag.to_string(),
        // JSON has one type of number, and some writers give a whole one a fraction.
        Parameter::Number(digits) if kind == Kind::Integer => digits.trim_end_matches(".0").to_owned(),
        Parameter::Text(text) if kind == Kind::Bytes => hex(text.as_bytes()),
        Parameter::Number(text) | Parameter::Text(text) => text,
        Parameter::Bytes(bytes) if kind == Kind::Bytes => hex(&bytes),
        Parameter::Bytes(_) => {
            return Err(Error::statement(
                "bytes were given where the SQL takes another type. Cast it to bytea",
            ));
        }
        Parameter::Instant(instant) => format!("{instant:.6}"),
        Parameter::Json(json) => json.to_owned(),
    }))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    "\\x".chars().chain(digits.filter_map(|digit| char::from_digit(digit.into(), 16))).collect()
}

fn encode_array(json: &str, kind: Kind, dimension: usize, literal: &mut String) -> Result<()> {
    let items: Option<Vec<&RawValue>> =
        serde_json::from_str(json).ok().filter(|_| dimension <= MAX_DIMENSIONS);
    let too_deep = || Error::statement(format!("an array may have {MAX_DIMENSIONS} dimensions at most"));
    literal.push('{');
    for (index, item) in items.ok_or_else(too_deep)?.into_iter().enumerate() {
        literal.push_str(if index == 0 { "" } else { "," });
        if item.get().starts_with('[') && kind != Kind::Json {
            encode_array(item.get(), kind, dimension + 1, literal)?;
        } else if let Some(text) = scalar(item, kind)? {
            literal.extend(["\"", &text.replace('\\', r"\\").replace('"', "\\\""), "\""]);
        } else {
            literal.push_str("NULL");
        }
    }
    literal.push('}');
    Ok(())
}

pub(super) fn decode(value: Option<&[u8]>, column: &Column, json: &mut Json) -> Result<()> {
    match value.map(utf8).transpose()? {
        Some(literal) if column.is_array => return decode_array(literal, column.kind, json),
        Some(text) => return decode_scalar(text, column.kind, json),
        None => json.raw("null"),
    }
    Ok(())
}

fn decode_scalar(text: &str, kind: Kind, json: &mut Json) -> Result<()> {
    match kind {
        Kind::Boolean => json.value(&(text == "t")),
        Kind::Integer | Kind::Float | Kind::Json => json.verbatim(text),
        Kind::Bytes => {
            let digit = |byte: u8| char::from(byte).to_digit(16).map(|it| it as u8);
            let pairs = text.strip_prefix("\\x").ok_or_else(Error::malformed)?.as_bytes().as_chunks().0;
            let bytes = pairs.iter().map(|[high, low]| Some(digit(*high)? << 4 | digit(*low)?));
            json.bytes(&bytes.collect::<Option<Vec<u8>>>().ok_or_else(Error::malformed)?);
        }
        // RFC 3339 has no form for a year before the first, which stays as the database wrote it.
        Kind::Time | Kind::Timestamp if !text.ends_with("BC") => {
            let lacks_minutes = matches!(text.as_bytes(), [.., b'+' | b'-', _, _]);
            json.value(&(text.replacen(' ', "T", 1) + if lacks_minutes { ":00" } else { "" }));
        }
        _ => json.value(text),
    }
    Ok(())
}

/// Reads a literal such as `{{1,NULL},{"a b",c}}`. The bounds that may come before it are left out.
fn decode_array(literal: &str, kind: Kind, json: &mut Json) -> Result<()> {
    let mut rest = &literal[literal.find('{').ok_or_else(Error::malformed)?..];
    while let Some(first) = rest.chars().next() {
        let mut length = 1;
        match first {
            '{' => json.raw("["),
            '}' => json.raw("]"),
            ',' => json.raw(","),
            '"' => {
                let (mut item, mut chars) = (String::new(), rest[1..].chars());
                loop {
                    match chars.next().ok_or_else(Error::malformed)? {
                        '"' => break,
                        '\\' => item.extend(chars.next()),
                        other => item.push(other),
                    }
                }
                length = rest.len() - chars.as_str().len();
                decode_scalar(&item, kind, json)?;
            }
            _ => {
                length = rest.find([',', '}']).ok_or_else(Error::malformed)?;
                match &rest[..length] {
                    "NULL" => json.raw("null"),
                    item => decode_scalar(item, kind, json)?,
                }
            }
        }
        rest = &rest[length..];
    }
    Ok(())
}
