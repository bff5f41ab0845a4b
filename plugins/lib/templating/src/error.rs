//! The errors of parsing and rendering, and their positions in the template.

use std::fmt;

const EXCERPT_CHARS: usize = 80;

/// An error message for the template's author. It quotes little of the data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// An error at a byte offset of the source. `locate` turns the offset into a line and a column.
pub struct OffsetError {
    pub at: usize,
    pub message: String,
}

impl OffsetError {
    /// Returns a function for `map_err` that gives a message this offset.
    pub fn at(at: usize) -> impl Fn(String) -> Self {
        move |message| Self { at, message }
    }

    pub fn locate(self, source: &str) -> Error {
        let before = source.get(..self.at).unwrap_or(source);
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&it| it != '\n').count() + 1;
        Error(format!("line {line}, column {column}: {}", self.message))
    }
}

/// The start of a text, in quotes and on one line.
pub fn excerpt(text: &str) -> String {
    let start: String = text.chars().take(EXCERPT_CHARS).collect();
    let more = if start.len() < text.len() { "..." } else { "" };
    format!("'{}{more}'", start.replace(char::is_control, " "))
}
