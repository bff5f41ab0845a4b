//! Decodes a document, and shortens its texts.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// How many bytes of a name or a reference an error quotes.
const MAX_QUOTED: usize = 200;

/// The text without its byte order mark. UTF-16 without a mark is told by the zero byte of its first character.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [0, 1..=255, ..] => (UTF_16BE, 0),
        [1..=255, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let bytes = &bytes[mark..];
    encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
        let mut place = String::new();
        if encoding == UTF_8 {
            let valid = &bytes[..Encoding::utf8_valid_up_to(bytes)];
            place = format!(" at line {}", valid.iter().filter(|&&byte| byte == b'\n').count() + 1);
        }
        format!("the document is not {} text{place}; save it as UTF-8", encoding.name())
    })
}

/// Whether the text starts as a JSON object does. YAML may start with a brace too, but rarely with a quoted key.
pub fn is_json(text: &str) -> bool {
    text.trim_ascii_start().strip_prefix('{').is_some_and(|rest| rest.trim_ascii_start().starts_with('"'))
}

/// At most about `limit` bytes of the text, which end with a paragraph, a sentence or a word if one ends near there.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.trim().to_owned();
    }
    let start = &text[..text.floor_char_boundary(limit)];
    let end_at = |mark: &str| start.rfind(mark).filter(|&end| end > limit / 2).map(|end| end + 1);
    let end = ["\n\n", ". ", " "].into_iter().find_map(end_at).unwrap_or(start.len());
    format!("{} …", start[..end].trim())
}

/// A part of the document for an error: in quotes, short and on one line.
pub fn quote(text: &str) -> String {
    format!("'{}'", clip(text, MAX_QUOTED).replace(char::is_control, " "))
}

/// Whether the text can be the name of a header or a cookie.
pub fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&it))
}
