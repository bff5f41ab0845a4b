//! Says why a patch was refused.

use std::fmt;

const MAX_QUOTE: usize = 200;

/// Why a patch cannot be read or applied. A refusal displays as the cause and the fix, without a final full stop.
#[derive(Debug)]
pub struct Refusal {
    /// A stable code, such as `not_found`.
    pub reason: &'static str,
    /// The number of the refused hunk in its section, counted from 1.
    pub hunk: Option<usize>,
    message: String,
}

impl Refusal {
    /// Creates a refusal that concerns no particular hunk.
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, hunk: None, message: message.into() }
    }

    pub(crate) fn malformed(line: &str, problem: &str) -> Self {
        Self::new("malformed", format!("the line `{}` {problem}", quote(line)))
    }

    pub(crate) fn unprefixed(line: &str) -> Self {
        Self::malformed(line, "has no prefix. Start each line of a hunk with a space, `-` or `+`")
    }

    pub(crate) fn unsupported(line: &str) -> Self {
        let why = "is not supported. A patch can add, change, move and delete regular text files";
        Self { reason: "unsupported", ..Self::malformed(line, why) }
    }
}

pub(crate) fn quote(line: &str) -> String {
    let kept = &line[..line.floor_char_boundary(MAX_QUOTE)];
    format!("{kept}{}", if kept.len() < line.len() { "…" } else { "" })
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
