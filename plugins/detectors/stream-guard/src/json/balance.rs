//! Finds the end of one JSON value in text that arrives in pieces. It checks nothing else.

#[derive(Default)]
pub(crate) struct Balance {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    /// Whether the scan is inside a top-level number, `true`, `false` or `null`.
    in_word: bool,
}

pub(crate) enum Progress {
    Open,
    /// The value ends after this many bytes of the piece.
    Ended(usize),
    /// After this many bytes comes something that JSON cannot have there, such as a marker.
    Broken(usize),
}

impl Balance {
    /// Scans the next piece of text. The first piece must start with the value.
    pub fn scan(&mut self, piece: &str) -> Progress {
        for (at, byte) in piece.bytes().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' if self.in_string && self.depth == 0 => return Progress::Ended(at + 1),
                b'"' if !self.in_word => self.in_string = !self.in_string,
                _ if self.in_string => self.is_escaped = byte == b'\\',
                _ if self.depth == 0 && is_in_word(byte) => self.in_word = true,
                _ if self.in_word => return Progress::Ended(at),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth == 1 => return Progress::Ended(at + 1),
                b'}' | b']' if self.depth > 1 => self.depth -= 1,
                _ if self.depth == 0 || matches!(byte, b'<' | b'`') => return Progress::Broken(at),
                _ => {}
            }
        }
        Progress::Open
    }
}

pub(super) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.')
}
