//! Carries long numbers through a library that holds JSON as a [`Value`], which would round them.
//!
//! On the way in, such a number becomes a string that starts with a mark. When the library has written its
//! message, the string becomes the number again. The mark is random, so no string of a user's has it.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::{Number, Value};

use crate::model::json::value_of;

/// An `f64` holds any number of at most this many characters without losing digits.
const SAFE_LENGTH: usize = 15;

/// The start of a string that stands for a number, with its opening quote.
static MARK: LazyLock<String> = LazyLock::new(|| {
    let random = || RandomState::new().hash_one(());
    format!("\"number-{:016x}{:016x}:", random(), random())
});

/// Parses valid JSON, with long numbers as marked strings. Pass any text written from the value through [`restore`].
pub fn marked_value(json: &str) -> Value {
    let (bytes, mut marked, mut copied, mut at) = (json.as_bytes(), String::new(), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        if byte == b'"' {
            while let Some(&inner) = bytes.get(at) {
                at += if inner == b'\\' { 2 } else { 1 };
                if inner == b'"' {
                    break;
                }
            }
        } else if byte == b'-' || byte.is_ascii_digit() {
            at += bytes[at..].iter().take_while(|it| it.is_ascii_digit() || b"+-.eE".contains(it)).count();
            if would_change(&json[start..at]) {
                marked.extend([&json[copied..start], MARK.as_str(), &json[start..at], "\""]);
                copied = at;
            }
        }
    }
    if marked.is_empty() {
        return value_of(json);
    }
    value_of(&(marked + &json[copied..]))
}

fn would_change(number: &str) -> bool {
    number.len() > SAFE_LENGTH && !number.parse::<Number>().is_ok_and(|parsed| parsed.to_string() == number)
}

/// Turns the marked strings from [`marked_value`] in a serialised message back into the original numbers.
pub fn restore(message: &str) -> Cow<'_, str> {
    if !message.contains(MARK.as_str()) {
        return message.into();
    }
    let mut pieces = message.split(MARK.as_str());
    let mut restored = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (number, rest) = piece.split_once('"').unwrap_or((piece, ""));
        restored.extend([number, rest]);
    }
    restored.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits_and_strings_stay_strings() {
        for json in [
            "89014103211118510720",
            r#"{"a":[-89014103211118510720,0.12345678901234567890123,1.2345678901234567890E+30],"b":7}"#,
            r#"["89014103211118510720","\"89014103211118510720\\",89014103211118510721,"é"]"#,
            r#"{"89014103211118510720":true,"max":18446744073709551615}"#,
        ] {
            assert_eq!(restore(&marked_value(json).to_string()), json);
        }
        assert!(marked_value("18446744073709551615").is_u64());
    }
}
