//! Tracks the nesting of a JSON text that arrives in pieces, without validating it.

#[derive(Clone, Copy, Default)]
pub(crate) struct Brackets {
    has_begun: bool,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Brackets {
    pub fn greatest_depth(text: &[u8]) -> usize {
        let mut brackets = Self::default();
        text.iter().fold(0, |greatest, &byte| {
            brackets.push(byte);
            greatest.max(brackets.depth)
        })
    }

    pub fn scan(&mut self, piece: &str) {
        piece.bytes().for_each(|byte| self.push(byte));
    }

    pub fn push(&mut self, byte: u8) {
        self.has_begun |= !byte.is_ascii_whitespace();
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.is_escaped = byte == b'\\',
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    pub fn is_in_string(&self) -> bool {
        self.in_string
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Whether anything but white space has been scanned.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn are_closed(&self) -> bool {
        self.has_begun && self.depth == 0 && !self.in_string
    }
}
