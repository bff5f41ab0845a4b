//! A call's arguments, kept as JSON text.

use serde_json::Value;

/// A call's arguments: a JSON value, or JSON text as a model wrote it.
///
/// Text reaches the tool unchanged, so numbers keep their digits. Blank text means `{}`.
#[derive(Clone, Debug)]
pub struct Arguments(pub(crate) String);

impl Arguments {
    /// The maximum size of a call's arguments, in bytes.
    pub const MAX_SIZE: usize = 8 << 20;

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Arguments {
    fn from(mut text: String) -> Self {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Self(if text.trim_ascii_start().is_empty() { "{}".to_owned() } else { text })
    }
}

impl From<&str> for Arguments {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Value> for Arguments {
    fn from(value: &Value) -> Self {
        Self(serde_json::to_string(value).expect("a `Value` always serialises"))
    }
}

impl From<Value> for Arguments {
    fn from(value: Value) -> Self {
        (&value).into()
    }
}
