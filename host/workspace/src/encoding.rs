//! Text files in UTF-8, or in UTF-16 with a byte order mark.

use std::borrow::Cow;

use memchr::memchr;

pub(crate) const BINARY: &str = "is binary, and only UTF-8 or UTF-16 text can be read or patched";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding of a file that starts with these bytes.
    pub fn of(head: &[u8]) -> Self {
        match head {
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// A whole file's text, with any byte order mark. The error completes a sentence about the file.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
        let unit = match self {
            Self::Utf8 => return utf8_text(bytes, false).map(Cow::from),
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
        };
        let (pairs, rest) = bytes.as_chunks();
        let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
        text.ok().filter(|text| rest.is_empty() && !text.contains('\0')).map(Cow::from).ok_or(BINARY)
    }

    pub fn encode(self, text: String) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into_bytes(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Bytes that were cut may end inside a character. The error completes a sentence about the file.
pub(crate) fn utf8_text(bytes: &[u8], were_cut: bool) -> Result<&str, &'static str> {
    if memchr(0, bytes).is_some() {
        return Err(BINARY);
    }
    match str::from_utf8(bytes) {
        Err(error) if were_cut && error.error_len().is_none() => {
            utf8_text(&bytes[..error.valid_up_to()], false)
        }
        text => text.map_err(|_| "is not UTF-8 text, but binary or in another encoding. Convert it to UTF-8"),
    }
}
