//! JSON whose numbers keep all of their digits.
//!
//! serde_json rounds a number that does not fit 64 bits, such as the id of a SIM card. [`parse`] keeps such a
//! long number in a [`Value`], in the form of an object, and [`to_string`] writes it as a number again.
//!
//! ```
//! use toolcell_sdk::exact;
//!
//! let sim = exact::parse(r#"{"iccid": 89014103211118510720, "slot": 1}"#).unwrap();
//! assert_eq!(exact::digits(&sim["iccid"]), Some("89014103211118510720"));
//! assert_eq!(sim["slot"], 1);
//! assert_eq!(exact::to_string(&sim), r#"{"iccid":89014103211118510720,"slot":1}"#);
//! ```

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// The only key of the object that holds a long number. serde_json uses the same key for that purpose.
const NUMBER_KEY: &str = "$serde_json::private::Number";
/// A float holds any decimal of this many digits.
const FLOAT_DIGITS: usize = 15;

/// Reads JSON, and keeps its long numbers.
pub fn parse(json: &str) -> serde_json::Result<Value> {
    // On an error, the original text is parsed again, so that the line and column are right.
    serde_json::from_str(&wrap_long_numbers(json))
        .map_err(|error| serde_json::from_str::<Value>(json).err().unwrap_or(error))
}

/// Writes compact JSON, with each long number as it was read.
pub fn to_string(value: &Value) -> String {
    serde_json::to_string(&Unwrapped(value)).expect("a value with checked numbers always serialises")
}

/// The text of a long number, or `None` for any other value.
pub fn digits(value: &Value) -> Option<&str> {
    let (key, text) = value.as_object().filter(|members| members.len() == 1)?.iter().next()?;
    text.as_str().filter(|text| key == NUMBER_KEY && is_number(text))
}

/// Wraps each long number in an object. Each reserved key gets one more `$`, so that no object in the text is mistaken
/// for such a wrapper.
fn wrap_long_numbers(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let mut wrapped = String::new();
    let mut copied = 0;
    let mut start = 0;
    while let Some(first) = bytes.get(start) {
        let end = match first {
            b'"' => end_of_string(bytes, start),
            b'-' | b'0'..=b'9' => start + bytes[start..].iter().take_while(|it| is_in_number(**it)).count(),
            _ => {
                start += 1;
                continue;
            }
        };
        let token = &json[start..end];
        if *first != b'"' && is_long(token) {
            wrapped.extend([&json[copied..start], "{\"", NUMBER_KEY, "\":\"", token, "\"}"]);
            copied = end;
        } else if matches!(token.as_bytes(), [b'"', b'$' | b'\\', ..])
            && json[end..].trim_ascii_start().starts_with(':')
            && serde_json::from_str::<String>(token).is_ok_and(|key| is_reserved(&key))
        {
            wrapped.extend([&json[copied..=start], "$"]);
            copied = start + 1;
        }
        start = end;
    }
    if copied == 0 { json.into() } else { (wrapped + &json[copied..]).into() }
}

fn end_of_string(bytes: &[u8], opening_quote: usize) -> usize {
    let mut position = opening_quote + 1;
    while let Some(byte) = bytes.get(position) {
        match byte {
            b'"' => return position + 1,
            b'\\' => position += 2,
            _ => position += 1,
        }
    }
    bytes.len()
}

fn is_in_number(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')
}

fn is_number(text: &str) -> bool {
    text.bytes().all(is_in_number) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Whether serde_json would write the number with other digits, or an integer as a float.
fn is_long(number: &str) -> bool {
    if number.len() <= FLOAT_DIGITS || number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() {
        return false;
    }
    let significant = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let fits_a_float = number.contains(['.', 'e', 'E'])
        && serde_json::from_str::<serde_json::Number>(number)
            .is_ok_and(|float| significant(&float.to_string()) == significant(number));
    !fits_a_float && is_number(number)
}

/// Whether a key is one to which serde_json gives a meaning, or such a key with more `$` before it.
fn is_reserved(key: &str) -> bool {
    key.starts_with('$') && key.trim_start_matches('$').starts_with("serde_json::private::")
}

struct Unwrapped<'a>(&'a Value);

impl Serialize for Unwrapped<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(digits) = digits(self.0) {
            return serde_json::from_str::<&RawValue>(digits).map_err(Error::custom)?.serialize(serializer);
        }
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Object(members) => serializer.collect_map(members.iter().map(|(key, value)| {
                (key.strip_prefix('$').filter(|rest| is_reserved(rest)).unwrap_or(key), Self(value))
            })),
            other => other.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_comes_back_as_it_was() {
        for json in [
            "89014103211118510720",
            "[-9223372036854775809,100000000000000000000,12345678901234567.89,0.1234567890123456789e-5]",
            r#"{"a\"é":"89014103211118510720\\","b":[18446744073709551616]}"#,
            r#"{"$serde_json::private::Number":"1"}"#,
            r#"{"$serde_json::private::RawValue":"[1]","$$serde_json::private::Number":"$serde_json::private::"}"#,
        ] {
            assert_eq!(to_string(&parse(json).unwrap()), json);
        }
    }

    #[test]
    fn a_number_that_fits_is_an_ordinary_one() {
        for json in
            ["18446744073709551615", "-9223372036854775808", "0.30000000000000004", "1.5000000000000000"]
        {
            assert!(parse(json).unwrap().is_number(), "{json}");
        }
    }

    #[test]
    fn no_object_passes_for_a_number() {
        for key in [NUMBER_KEY, r"\u0024serde_json::private::Numbe\u0072"] {
            assert_eq!(digits(&parse(&format!(r#"{{"{key}" : "1"}}"#)).unwrap()), None);
        }
        assert_eq!(digits(&serde_json::json!({NUMBER_KEY: "1,2"})), None);
    }

    #[test]
    fn mistakes_are_found_where_they_are() {
        for json in ["089014103211118510720", "[89014103211118510720,]", "{89014103211118510720:1}", "\"é\\"]
        {
            let expected = serde_json::from_str::<Value>(json).unwrap_err();
            assert_eq!(parse(json).unwrap_err().to_string(), expected.to_string());
        }
    }
}
