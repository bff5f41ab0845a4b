//! Keeps the digits of long numbers in a call's arguments and result, which rmcp holds as floats.

use std::borrow::Cow;
use std::collections::HashMap;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use serde_json::value::RawValue;
use toolcell_catalog::long_numbers;

/// A request's arguments as the client wrote them, attached where parsing may have rounded or respelled a number.
#[derive(Clone)]
pub(crate) struct ExactArguments(pub String);

impl ExactArguments {
    pub fn of(message: &[u8]) -> Option<Self> {
        fn member<'a>(object: &'a [u8], key: &str) -> Option<&'a str> {
            serde_json::from_slice::<HashMap<String, &RawValue>>(object).ok()?.remove(key).map(RawValue::get)
        }
        if !may_have_inexact_number(message) {
            return None;
        }
        Some(Self(member(member(message, "params")?.as_bytes(), "arguments")?.to_owned()))
    }
}

/// Whether a value may be a number other than a short integer, such as `1.10`, `-0` or one of 20 digits.
fn may_have_inexact_number(message: &[u8]) -> bool {
    /// A float holds any integer of this many digits.
    const SAFE_DIGITS: usize = 15;
    message.split(|byte| matches!(byte, b':' | b',' | b'[' | b']' | b'}')).map(<[u8]>::trim_ascii).any(
        |value| {
            let is_short_integer =
                |digits: &[u8]| digits.len() <= SAFE_DIGITS && digits.iter().all(u8::is_ascii_digit);
            let digits = value.strip_prefix(b"-").unwrap_or(value);
            digits.first().is_some_and(u8::is_ascii_digit) && (value == b"-0" || !is_short_integer(digits))
        },
    )
}

/// An HTTP response's body with the long numbers of its results. rmcp writes each message as one frame.
pub(crate) async fn restore_numbers(body: Body) -> Body {
    let restore = |frame: Bytes| match str::from_utf8(&frame).map(long_numbers::restore) {
        Ok(Cow::Owned(restored)) => restored.into(),
        _ => frame,
    };
    if body.size_hint().exact().is_none() {
        return Body::new(body.map_frame(move |frame| frame.map_data(restore)));
    }
    // A body that is in memory already keeps its `Content-Length`.
    body.collect().await.map_or_else(|_| Body::empty(), |whole| restore(whole.to_bytes()).into())
}
