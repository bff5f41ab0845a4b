//! The kinds of value that settings have. Each checks its range, and its error says what to write instead.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toolcell_catalog::Limits;
use toolcell_catalog::internal::text::{parse_duration, parse_size, size};

/// A value with its line and key, for an error that is found only by comparing it with other settings.
#[derive(Deserialize)]
pub struct Located<T> {
    position: String,
    /// The value itself.
    pub value: T,
}

impl<T> Located<T> {
    /// A message about the value. `problem` completes a sentence about its key.
    pub fn error(&self, problem: impl Display) -> String {
        format!("{} {problem}.", self.position)
    }
}

/// A string or a number, as text. Any other value is empty, which no parser accepts.
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // For a value such as `inf`, the setting's own message says more than that JSON cannot hold it.
        Ok(Value::deserialize(deserializer).unwrap_or_default().into())
    }
}

impl From<Value> for Scalar {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::String(text) => text,
            Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
            _ => String::new(),
        })
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Scalar")]
pub struct Integer<const MIN: u64 = 1, const MAX: u64 = { u64::MAX }>(pub u64);

impl<const MIN: u64, const MAX: u64> TryFrom<Scalar> for Integer<MIN, MAX> {
    type Error = String;

    fn try_from(Scalar(text): Scalar) -> Result<Self, String> {
        match text.parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ if (MIN, MAX) == (1, u64::MAX) => Err("must be a whole number above 0".to_owned()),
            _ => Err(format!("must be a whole number from {MIN} to {MAX}")),
        }
    }
}

/// A number of bytes, such as `"16MiB"`. A size below `MIN` most likely lacks its unit.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Scalar")]
pub struct Size<const MAX: u64 = { 1 << 50 }, const MIN: u64 = 1>(pub u64);

impl<const MAX: u64, const MIN: u64> TryFrom<Scalar> for Size<MAX, MIN> {
    type Error = String;

    fn try_from(Scalar(text): Scalar) -> Result<Self, String> {
        match parse_size(&text, MAX)? {
            bytes if bytes >= MIN => Ok(Self(bytes)),
            _ => Err(format!(r#"must be at least {}. Give it a unit, as in "512MiB""#, size(MIN))),
        }
    }
}

/// A length of time, such as `"1m 30s"`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Scalar")]
pub struct Time<const MAX_SECONDS: u64 = { Limits::MAX.timeout.as_secs() }>(pub Duration);

impl<const MAX_SECONDS: u64> TryFrom<Scalar> for Time<MAX_SECONDS> {
    type Error = String;

    fn try_from(Scalar(text): Scalar) -> Result<Self, String> {
        parse_duration(&text, Duration::from_secs(MAX_SECONDS)).map(Self)
    }
}

/// Text that is parsed as a `T`, whose error completes a sentence about the key.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

/// Merges `nearer` into `table` key by key, at every depth. `nearer` wins.
pub fn merge(table: &mut Map<String, Value>, nearer: &Map<String, Value>) {
    for (key, value) in nearer {
        match (table.entry(key).or_insert(Value::Null), value) {
            (Value::Object(table), Value::Object(nearer)) => merge(table, nearer),
            (setting, value) => setting.clone_from(value),
        }
    }
}
