//! JSON whose numbers keep their digits and whose keys keep their order.
//!
//! serde_json keeps digits only with `arbitrary_precision`, which Cargo would turn on for every plugin of the
//! workspace. That feature breaks numbers in `#[serde(flatten)]` and `#[serde(untagged)]` types.

mod balance;
mod decimal;
mod parse;
mod string;

use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::IndexMap;

pub(crate) use self::balance::{Balance, Progress};
pub(crate) use self::decimal::Decimal;
pub(crate) use self::parse::{ParseError, parse, parse_arguments};
pub(crate) use self::string::repair_string;

/// The deepest nesting that serde_json, and so the host, can read.
pub(crate) const MAX_DEPTH: usize = 127;

pub(crate) type Members = IndexMap<String, Json, foldhash::fast::RandomState>;

#[derive(Clone)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    Number(Box<str>),
    String(String),
    Array(Vec<Self>),
    Object(Box<Members>),
}

impl Json {
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members()?.get(key)
    }

    pub fn members(&self) -> Option<&Members> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_decimal(&self) -> Option<Decimal> {
        if let Self::Number(text) = self { Some(Decimal::of(text)) } else { None }
    }

    /// The items of an array, or none for any other value.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Self::Number(digits) => out.push_str(digits),
            Self::String(text) => quote(text, out),
            Self::Array(items) => {
                out.push('[');
                for (position, item) in items.iter().enumerate() {
                    out.push_str(if position > 0 { "," } else { "" });
                    item.write(out);
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (position, (key, value)) in members.iter().enumerate() {
                    write_key(key, position == 0, out);
                    value.write(out);
                }
                out.push('}');
            }
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }

    /// A hash that is the same for equal values.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(self).hash(&mut hasher);
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(&mut hasher),
            Self::Number(digits) => Decimal::of(digits).hash(&mut hasher),
            Self::String(text) => text.hash(&mut hasher),
            Self::Array(items) => items.iter().for_each(|item| item.fingerprint().hash(&mut hasher)),
            Self::Object(members) => {
                let mut members = Vec::from_iter(members.iter().map(|(key, it)| (key, it.fingerprint())));
                members.sort_unstable();
                members.hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

/// Equality ignores the order of keys and the spelling of numbers.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => Decimal::of(a) == Decimal::of(b),
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => a == b,
            _ => false,
        }
    }
}

pub(crate) fn write_key(key: &str, is_first: bool, out: &mut String) {
    out.push_str(if is_first { "" } else { "," });
    quote(key, out);
    out.push(':');
}

pub(crate) fn quote(text: &str, out: &mut String) {
    out.push('"');
    escape(text, |piece| out.push_str(piece));
    out.push('"');
}

/// Escapes `text` for the inside of a JSON string, and hands the result to `out` in pieces.
pub(crate) fn escape(mut text: &str, mut out: impl FnMut(&str)) {
    while let Some(at) = text.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        out(&text[..at]);
        match text.as_bytes()[at] {
            b'"' => out("\\\""),
            b'\\' => out("\\\\"),
            b'\n' => out("\\n"),
            b'\r' => out("\\r"),
            b'\t' => out("\\t"),
            control => out(&format!("\\u{control:04x}")),
        }
        text = &text[at + 1..];
    }
    out(text);
}

pub(crate) fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\n' | '\r' | '\t')
}
