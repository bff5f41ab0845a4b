//! The formats, such as `@csv`.

use base64::Engine;
use base64::alphabet;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Native::One;
use super::Table;
use crate::error::{Result, Stop};
use crate::json;
use crate::value::Value;

const URI_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

pub const BUILTINS: Table = &[("format", One(format))];

pub fn format(value: Value, name: Value) -> Result<Value> {
    let formatted = match name.as_str().ok_or_else(|| Stop::bad_value(&name, "is not a valid format"))? {
        "text" => return Ok(value.into_text().into()),
        "json" => json::to_string(&value),
        "csv" => row(&value, "csv", ",", |text| format!("\"{}\"", escape(text, &[('"', "\"\"")])))?,
        "tsv" => row(&value, "tsv", "\t", |text| {
            escape(text, &[('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")])
        })?,
        "html" => escape(
            &value.into_text(),
            &[('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;")],
        ),
        "sh" => shell_words(&value)?,
        "uri" => utf8_percent_encode(&value.into_text(), URI_RESERVED).to_string(),
        "urid" => decode_uri(&value.into_text())?,
        "base64" => STANDARD.encode(&*value.into_text()),
        "base64d" => decode_base64(&value.into_text())?,
        unknown => return Err(Stop::error(format!("{unknown} is not a valid format"))),
    };
    Ok(formatted.into())
}

fn escape(text: &str, escapes: &[(char, &str)]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match escapes.iter().find(|(special, _)| *special == character) {
            Some((_, replacement)) => escaped.push_str(replacement),
            None if character == '\0' => escaped.push_str("\\0"),
            None => escaped.push(character),
        }
    }
    escaped
}

fn row(value: &Value, name: &str, separator: &str, quote: fn(&str) -> String) -> Result<String> {
    let cells = value
        .as_array()
        .ok_or_else(|| Stop::bad_value(value, &format!("cannot be {name}-formatted, only array")))?;
    let cell = |cell: &Value| match cell {
        Value::Null => Ok(String::new()),
        Value::Number(number) if number.to_f64().is_nan() => Ok(String::new()),
        Value::Bool(_) | Value::Number(_) => Ok(json::to_string(cell)),
        Value::String(text) => Ok(quote(text)),
        Value::Array(_) | Value::Object(_) => Err(Stop::bad_value(cell, "is not valid in a csv row")),
    };
    Ok(cells.iter().map(cell).collect::<Result<Vec<_>>>()?.join(separator))
}

fn shell_words(value: &Value) -> Result<String> {
    let word = |word: &Value| match word {
        Value::String(text) => Ok(format!("'{}'", escape(text, &[('\'', r"'\''")]))),
        Value::Array(_) | Value::Object(_) => Err(Stop::bad_value(word, "can not be escaped for shell")),
        _ => Ok(json::to_string(word)),
    };
    let words = value.as_array().unwrap_or(std::slice::from_ref(value));
    Ok(words.iter().map(word).collect::<Result<Vec<_>>>()?.join(" "))
}

fn decode_uri(text: &str) -> Result<String> {
    let starts_with_byte = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if text.split('%').skip(1).all(starts_with_byte) => Ok(decoded.into_owned()),
        _ => Err(Stop::bad_value(&text.into(), "is not a valid uri encoding")),
    }
}

/// jq reads up to the first `=`, and needs no padding.
fn decode_base64(text: &str) -> Result<String> {
    let digits = text.split_once('=').map_or(text, |(digits, _)| digits);
    match LENIENT_BASE64.decode(digits) {
        Ok(bytes) => Ok(replace_invalid_utf8(&bytes)),
        Err(_)
            if digits.bytes().all(|digit| digit.is_ascii_alphanumeric() || matches!(digit, b'+' | b'/')) =>
        {
            Err(Stop::bad_value(&text.into(), "trailing base64 byte found"))
        }
        Err(_) => Err(Stop::bad_value(&text.into(), "is not valid base64 data")),
    }
}

/// `String::from_utf8_lossy` would differ from jq in how many bytes one U+FFFD stands for.
fn replace_invalid_utf8(mut bytes: &[u8]) -> String {
    let mut text = String::new();
    while let [lead, rest @ ..] = bytes {
        let expected = if (0xc2..=0xf4).contains(lead) { lead.leading_ones() as usize - 1 } else { 0 };
        let continued = |tail: &[u8]| tail.iter().take_while(|byte| byte.leading_ones() == 1).count();
        let (sequence, after) = bytes.split_at(1 + rest.get(..expected).map_or(rest.len(), continued));
        text.push_str(str::from_utf8(sequence).unwrap_or("\u{fffd}"));
        bytes = after;
    }
    text
}
