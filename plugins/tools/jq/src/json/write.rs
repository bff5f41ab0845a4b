//! Writes compact JSON.

use std::fmt::Write;

use crate::value::Value;

pub fn to_string(value: &Value) -> String {
    to_prefix(value, usize::MAX)
}

/// Writes JSON whose first `wanted` bytes are right, and skips most of the rest.
pub fn to_prefix(value: &Value, wanted: usize) -> String {
    let mut json = String::new();
    write_value(&mut json, value, wanted);
    json
}

fn write_value(json: &mut String, value: &Value, wanted: usize) {
    match value {
        Value::Null => json.push_str("null"),
        Value::Bool(truth) => json.push_str(if *truth { "true" } else { "false" }),
        Value::Number(number) => _ = write!(json, "{number}"),
        Value::String(text) => write_string(json, &text[..text.ceil_char_boundary(wanted)]),
        _ if json.len() >= wanted => {}
        Value::Array(items) => {
            json.push('[');
            for (position, item) in items.iter().take(wanted).enumerate() {
                if position > 0 {
                    json.push(',');
                }
                write_value(json, item, wanted);
            }
            json.push(']');
        }
        Value::Object(members) => {
            json.push('{');
            for (position, (key, member)) in members.iter().take(wanted).enumerate() {
                if position > 0 {
                    json.push(',');
                }
                write_string(json, key);
                json.push(':');
                write_value(json, member, wanted);
            }
            json.push('}');
        }
    }
}

fn write_string(json: &mut String, mut text: &str) {
    json.push('"');
    while let Some(end) = text.bytes().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f)) {
        json.push_str(&text[..end]);
        match text.as_bytes()[end] {
            b'"' => json.push_str("\\\""),
            b'\\' => json.push_str("\\\\"),
            b'\n' => json.push_str("\\n"),
            b'\r' => json.push_str("\\r"),
            b'\t' => json.push_str("\\t"),
            0x08 => json.push_str("\\b"),
            0x0c => json.push_str("\\f"),
            byte => _ = write!(json, "\\u{byte:04x}"),
        }
        text = &text[end + 1..];
    }
    json.push_str(text);
    json.push('"');
}
