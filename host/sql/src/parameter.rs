//! A parameter's value, read from JSON without rounding it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result};

pub(crate) enum Parameter<'a> {
    Null,
    Boolean(bool),
    /// The digits as they were written.
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    Instant(Timestamp),
    /// An array or an object, as JSON.
    Json(&'a str),
}

/// The objects that stand for what JSON has no type for.
#[derive(Deserialize)]
enum Tagged {
    #[serde(rename = "$bytes")]
    Bytes(String),
    #[serde(rename = "$decimal")]
    Decimal(String),
    #[serde(rename = "$timestamp")]
    Timestamp(String),
}

impl<'a> Parameter<'a> {
    pub fn read(value: &'a RawValue) -> Result<Self> {
        let json = value.get();
        let wrong = |what: &str| Error::statement(format!("a parameter has {what}"));
        Ok(match json.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b't' | b'f') => Self::Boolean(json == "true"),
            Some(b'"') => Self::Text(serde_json::from_str(json).map_err(|_| wrong("half a surrogate pair"))?),
            Some(b'[' | b'{') => {
                match serde_json::from_str(json) {
                    Ok(Tagged::Bytes(text)) => Self::Bytes(
                        STANDARD_PAD_INDIFFERENT
                            .decode(text)
                            .map_err(|_| wrong("`$bytes` that are not base64"))?,
                    ),
                    Ok(Tagged::Decimal(digits)) if is_decimal(&digits) => Self::Number(digits),
                    Ok(Tagged::Decimal(_)) => {
                        return Err(wrong("a `$decimal` that is not a number such as -12.50"));
                    }
                    Ok(Tagged::Timestamp(text)) => Self::Instant(text.parse().map_err(|_| {
                        wrong("a `$timestamp` that is not a time such as 2030-01-31T12:00:00Z")
                    })?),
                    Err(_) => Self::Json(json),
                }
            }
            _ => Self::Number(json.to_owned()),
        })
    }
}

fn is_decimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) && text.parse::<f64>().is_ok()
}
