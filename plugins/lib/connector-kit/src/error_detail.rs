//! Extracts the provider's error code and message from a failed reply.

use std::fmt;

use toolcell_sdk::Value;
use toolcell_sdk::http::Response;

const MAX_CODE_CHARS: usize = 80;
const MAX_MESSAGE_CHARS: usize = 400;

/// A provider's reason for a failure. Either part may be empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ErrorDetail {
    /// The provider's error code, such as `21211` or `InvalidParameter`.
    pub code: String,
    /// The human-readable message.
    pub message: String,
}

impl ErrorDetail {
    /// Reads the usual members of a JSON error, or else takes the body as the message.
    pub fn read(response: &Response) -> Self {
        let json: Value = response.json().unwrap_or_default();
        let first = |pointers: &[&str]| {
            pointers.iter().find_map(|pointer| match json.pointer(pointer)? {
                Value::String(text) => Some(text.clone()),
                Value::Number(number) => Some(number.to_string()),
                _ => None,
            })
        };
        // An HTML or XML body is ignored, since its first characters explain nothing.
        let plain_body = || Some(response.text()).filter(|text| !text.trim_start().starts_with('<'));
        let message = first(&["/message", "/Message", "/error/message", "/error"]).or_else(plain_body);
        let code = first(&["/code", "/error/code", "/__type"]);
        Self { code: code.unwrap_or_default(), message: message.unwrap_or_default() }
    }
}

/// Writes ` (code): message`, of bounded length, to follow a status in an error message.
impl fmt::Display for ErrorDetail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.code.is_empty() {
            write!(f, " ({})", shorten(&self.code, MAX_CODE_CHARS))?;
        }
        match excerpt(self.message.trim_end().trim_end_matches('.')).as_str() {
            "" => Ok(()),
            message => write!(f, ": {message}"),
        }
    }
}

/// A provider's text on one line, and short enough for an error.
pub fn excerpt(text: &str) -> String {
    shorten(text, MAX_MESSAGE_CHARS)
}

fn shorten(text: &str, max_chars: usize) -> String {
    let words = text.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let start: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() { start + "..." } else { start }
}
