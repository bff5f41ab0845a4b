//! Keeps the digits of long numbers in a call's arguments, which rmcp parses into floats.

use std::collections::HashMap;

use serde_json::value::RawValue;

/// A request's arguments as the client wrote them, attached where parsing may have rounded a number.
#[derive(Clone)]
pub(crate) struct ExactArguments(pub String);

impl ExactArguments {
    pub fn of(message: &[u8]) -> Option<Self> {
        /// A float holds any number of this many digits.
        const SAFE_DIGITS: usize = 15;
        fn member<'a>(object: &'a [u8], key: &str) -> Option<&'a str> {
            serde_json::from_slice::<HashMap<String, &RawValue>>(object).ok()?.remove(key).map(RawValue::get)
        }
        message
            .split(|byte| !matches!(byte, b'0'..=b'9' | b'.'))
            .find(|digits| digits.len() > SAFE_DIGITS)?;
        Some(Self(member(member(message, "params")?.as_bytes(), "arguments")?.to_owned()))
    }
}
