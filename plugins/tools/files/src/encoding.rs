//! The encodings of text files, which a byte order mark tells apart.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding of a file that starts with these bytes.
    pub fn of(head: &[u8]) -> Self {
        let marked = [Self::Utf8WithMark, Self::Utf16Le, Self::Utf16Be];
        marked.into_iter().find(|encoding| head.starts_with(encoding.mark())).unwrap_or_default()
    }

    pub fn mark(self) -> &'static [u8] {
        match self {
            Self::Utf8 => b"",
            Self::Utf8WithMark => b"\xef\xbb\xbf",
            Self::Utf16Le => b"\xff\xfe",
            Self::Utf16Be => b"\xfe\xff",
        }
    }

    /// The bytes in a code unit.
    pub fn unit(self) -> usize {
        if matches!(self, Self::Utf16Le | Self::Utf16Be) { 2 } else { 1 }
    }

    /// Decodes bytes that come after the byte order mark. Also returns whether any were invalid.
    pub fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        let encoding = match self {
            Self::Utf8 | Self::Utf8WithMark => UTF_8,
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        };
        // Half a code unit at the end is dropped, where the decoder would add a replacement character.
        let (units, odd_byte) = bytes.split_at(bytes.len() - bytes.len() % self.unit());
        let (text, is_lossy) = encoding.decode_without_bom_handling(units);
        (text, is_lossy || !odd_byte.is_empty())
    }

    /// Encodes a whole file, starting with its byte order mark.
    pub fn encode(self, text: &str) -> Cow<'_, [u8]> {
        let unmarked = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut bytes = self.mark().to_vec();
        match self {
            Self::Utf8 => return text.as_bytes().into(),
            Self::Utf8WithMark => bytes.extend(unmarked.as_bytes()),
            Self::Utf16Le => bytes.extend(unmarked.encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16Be => bytes.extend(unmarked.encode_utf16().flat_map(u16::to_be_bytes)),
        }
        bytes.into()
    }

    /// The offset after each line feed, in bytes that start at a code unit.
    pub fn line_ends(self, bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
        memchr::memchr_iter(b'\n', bytes).filter_map(move |offset| match self {
            Self::Utf8 | Self::Utf8WithMark => Some(offset + 1),
            Self::Utf16Le => (offset % 2 == 0 && bytes.get(offset + 1) == Some(&0)).then_some(offset + 2),
            Self::Utf16Be => (offset % 2 == 1 && bytes[offset - 1] == 0).then_some(offset + 1),
        })
    }

    /// The offset of the last character, which a size limit may have cut in two.
    pub fn last_character(self, bytes: &[u8]) -> Option<usize> {
        let starts_character = |&offset: &usize| match bytes[offset..] {
            // A low surrogate, 0xDC00 to 0xDFFF, is the second half of a character.
            [_, high, ..] if self == Self::Utf16Le => high & 0xFC != 0xDC,
            [high, _, ..] if self == Self::Utf16Be => high & 0xFC != 0xDC,
            _ => bytes[offset] & 0xC0 != 0x80,
        };
        (bytes.len().saturating_sub(4)..bytes.len()).step_by(self.unit()).rfind(starts_character)
    }
}

/// A whole file's text, its encoding, and whether invalid bytes were replaced.
pub fn decode_file(bytes: &[u8]) -> (Cow<'_, str>, Encoding, bool) {
    let encoding = Encoding::of(bytes);
    let (text, is_lossy) = encoding.decode(&bytes[encoding.mark().len()..]);
    (text, encoding, is_lossy)
}
