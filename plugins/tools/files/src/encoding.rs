//! The encodings of text files, which a byte order mark tells apart.

use std::borrow::Cow;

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

    /// The text of bytes that come after the mark, and whether any were invalid and replaced.
    pub fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        if self.unit() == 1 {
            let text = String::from_utf8_lossy(bytes);
            let is_lossy = matches!(text, Cow::Owned(_));
            return (text, is_lossy);
        }
        let (pairs, rest) = bytes.as_chunks();
        let units = Vec::from_iter(pairs.iter().map(|&pair| self.utf16_unit(pair)));
        match String::from_utf16(&units) {
            Ok(text) => (text.into(), !rest.is_empty()),
            Err(_) => (String::from_utf16_lossy(&units).into(), true),
        }
    }

    /// A whole file's bytes, with the mark.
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

    /// The place after each line feed, in bytes that start at a code unit.
    pub fn line_ends(self, bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
        memchr::memchr_iter(b'\n', bytes).filter_map(move |place| match self {
            Self::Utf8 | Self::Utf8WithMark => Some(place + 1),
            Self::Utf16Le => (place % 2 == 0 && bytes.get(place + 1) == Some(&0)).then_some(place + 2),
            Self::Utf16Be => (place % 2 == 1 && bytes[place - 1] == 0).then_some(place + 1),
        })
    }

    /// Where the last character starts, which a limit may have cut in two.
    pub fn last_character(self, bytes: &[u8]) -> Option<usize> {
        let starts_one = |&place: &usize| match bytes[place..] {
            [first, second, ..] if self.unit() == 2 => {
                !(0xDC00..0xE000).contains(&self.utf16_unit([first, second]))
            }
            _ => bytes[place] & 0xC0 != 0x80,
        };
        (bytes.len().saturating_sub(4)..bytes.len()).step_by(self.unit()).rfind(starts_one)
    }

    fn utf16_unit(self, pair: [u8; 2]) -> u16 {
        if self == Self::Utf16Be { u16::from_be_bytes(pair) } else { u16::from_le_bytes(pair) }
    }
}

/// A whole file's text, its encoding, and whether invalid bytes were replaced.
pub fn decode_file(bytes: &[u8]) -> (Cow<'_, str>, Encoding, bool) {
    let encoding = Encoding::of(bytes);
    let (text, is_lossy) = encoding.decode(&bytes[encoding.mark().len()..]);
    (text, encoding, is_lossy)
}
