//! Text files in UTF-8, or in UTF-16 with a byte order mark.

use std::borrow::Cow;

use encoding_rs::{UTF_16BE, UTF_16LE};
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
        match encoding_rs::Encoding::for_bom(head) {
            Some((found, _)) if found == UTF_16LE => Self::Utf16Le,
            Some((found, _)) if found == UTF_16BE => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// A whole file's text, with any byte order mark. The error completes a sentence about the file.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
        let utf16 = match self {
            Self::Utf8 => return utf8_text(bytes, false).map(Cow::from),
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        };
        let text = utf16.decode_without_bom_handling_and_without_replacement(bytes);
        text.filter(|text| !text.contains('\0')).ok_or(BINARY)
    }

    /// The inverse of [`decode`](Self::decode). `encoding_rs` has no encoder for UTF-16.
    pub fn encode(self, text: String) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into_bytes(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Checks that bytes are UTF-8 text. If they were cut, a partial last character is dropped. The error completes a
/// sentence about the file.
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
