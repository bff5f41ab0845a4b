//! What the tools that offer files share: their arguments, and reading a file as text. Both follow the `s3` connector.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde_json::{Value, json};
use toolcell::Result;

use crate::errors::invalid_argument;

pub(super) const READ_OPERATIONS: [&str; 2] = ["get", "list"];
/// The bytes of a page that a call leaves open.
pub(super) const DEFAULT_PAGE: u64 = 64 << 10;
/// A page holds at least a byte order mark and a character.
const MIN_PAGE: u64 = 16;
/// JSON may take six bytes for one, and a page must still fit a call's result.
const MAX_PAGE: u64 = 512 << 10;
const DEFAULT_LIMIT: u64 = 100;
const MAX_LIMIT: u64 = 1000;

/// A call's arguments. They are checked here too, since a record's own `parameters` may let anything through.
#[derive(Clone, Copy)]
pub(super) struct FileArguments<'a>(pub &'a Value);

impl<'a> FileArguments<'a> {
    /// The schema, which has only the arguments of the allowed operations.
    pub fn schema(allowed: &[&str]) -> Value {
        let text = |description: &str| json!({"type": "string", "description": description});
        let number = |least: u64, most: u64, description: &str| json!({"type": "integer", "minimum": least, "maximum": most, "description": description});
        let mut properties =
            json!({"operation": {"type": "string", "enum": allowed, "description": "What to do."}});
        if allowed != ["list"] {
            properties["key"] = text("The file's key, as list gives it. Not for list.");
        }
        if allowed.contains(&"get") {
            properties["offset"] = json!({"type": "integer", "minimum": 0, "description": "For get, the byte to start at: 0, or the last page's next_offset."});
            properties["length"] =
                number(MIN_PAGE, MAX_PAGE, "For get, the most bytes in the page. The default is 65536.");
        }
        if allowed.contains(&"put") {
            properties["content"] = text("For put, what to store.");
            properties["encoding"] = json!({"type": "string", "enum": ["text", "base64"], "description": "For put, how content is written. The default is text."});
        }
        if allowed.contains(&"list") {
            properties["prefix"] =
                text("For list, only keys that start so. To list a folder, give one of a list's prefixes.");
            properties["limit"] =
                number(1, MAX_LIMIT, "For list, the most keys to give. The default is 100.");
            properties["continuation_token"] = text("For list, the token that the last page gave.");
        }
        json!({"type": "object", "properties": properties, "required": ["operation"], "additionalProperties": false})
    }

    pub fn operation(self, allowed: &[&str]) -> Result<&'a str> {
        let operation = self.text("operation")?.filter(|it| allowed.contains(it));
        operation.ok_or_else(|| {
            invalid_argument("operation", format!("it must be one of: {}", allowed.join(", ")))
        })
    }

    pub fn text(self, name: &str) -> Result<Option<&'a str>> {
        match &self.0[name] {
            Value::Null => Ok(None),
            given => given.as_str().map(Some).ok_or_else(|| invalid_argument(name, "it must be text")),
        }
    }

    pub fn required(self, name: &str) -> Result<&'a str> {
        self.text(name)?.ok_or_else(|| invalid_argument(name, "this operation needs it"))
    }

    /// The offset and the length of the page that the call asks for, if it gives either.
    pub fn page(self) -> Result<Option<(u64, u64)>> {
        let (offset, length) =
            (self.number("offset", 0, 1 << 53)?, self.number("length", MIN_PAGE, MAX_PAGE)?);
        Ok(offset.or(length).map(|_| (offset.unwrap_or(0), length.unwrap_or(DEFAULT_PAGE))))
    }

    /// The key that a list continues after, and the list's length.
    pub fn list_bounds(self) -> Result<(String, usize)> {
        let after = read_token(self.text("continuation_token")?.unwrap_or_default())
            .ok_or_else(|| invalid_argument("continuation_token", "it must be one that a list gave"))?;
        Ok((after, self.number("limit", 1, MAX_LIMIT)?.unwrap_or(DEFAULT_LIMIT) as usize))
    }

    fn number(self, name: &str, least: u64, most: u64) -> Result<Option<u64>> {
        match self.0[name].as_f64() {
            None if self.0[name].is_null() => Ok(None),
            Some(it) if it.fract() == 0.0 && (least as f64..=most as f64).contains(&it) => {
                Ok(Some(it as u64))
            }
            _ => Err(invalid_argument(name, format!("it must be a whole number from {least} to {most}"))),
        }
    }
}

/// The token with which a list continues after this key.
pub(crate) fn token_of(key: &str) -> String {
    URL_SAFE_NO_PAD.encode(key)
}

pub(crate) fn read_token(token: &str) -> Option<String> {
    String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()
}

/// The media type that a file's name suggests.
pub(crate) fn media_type(name: &str, is_text: bool) -> &'static str {
    let unknown = if is_text { "text/plain" } else { "application/octet-stream" };
    mime_guess::from_path(name).first_raw().unwrap_or(unknown)
}

/// The encoding that a byte order mark names, or else UTF-8.
pub(super) fn marked_encoding(start: &[u8]) -> &'static Encoding {
    Encoding::for_bom(start).map_or(UTF_8, |(encoding, _)| encoding)
}

/// The encoding of a whole file, if it is text.
pub(crate) fn encoding_of(content: &[u8], content_type: &str) -> Option<&'static Encoding> {
    let parsed = content_type.parse::<mime_guess::Mime>().ok();
    let declared =
        parsed.as_ref().and_then(|it| Encoding::for_label(it.get_param("charset")?.as_str().as_bytes()));
    // In any other encoding, a page could not tell where a character ends.
    let declared = declared.filter(|it| it.is_single_byte() || [UTF_16LE, UTF_16BE].contains(it));
    let encoding =
        declared.filter(|_| Encoding::for_bom(content).is_none()).unwrap_or(marked_encoding(content));
    (!content.starts_with(b"%PDF-") && decode(content, encoding, true, true).is_some()).then_some(encoding)
}

/// Decodes a page of a file, without a byte order mark. Returns the text and how many of the bytes it stands for, which
/// leaves out a character that the page's end has cut. Returns `None` if the bytes are no text.
pub(super) fn decode(
    bytes: &[u8],
    encoding: &'static Encoding,
    is_first: bool,
    is_last: bool,
) -> Option<(String, usize)> {
    let mark =
        Encoding::for_bom(bytes).filter(|(marked, _)| is_first && *marked == encoding).map_or(0, |it| it.1);
    let mut ends = (mark..=bytes.len()).rev().take(if is_last { 1 } else { 4 });
    let (text, end) = ends.find_map(|end| {
        Some((encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..end])?, end))
    })?;
    (!text.contains('\0')).then(|| (text.into_owned(), end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_of_any_length_add_up_to_the_text() {
        let text = "aé€😀\r\n\u{feff}".repeat(9);
        let marked = format!("\u{feff}{text}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for file in [
            text.clone().into_bytes(),
            marked.clone().into_bytes(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            let encoding = encoding_of(&file, "text/plain").unwrap();
            for length in MIN_PAGE as usize..40 {
                let (mut read, mut offset) = (String::new(), 0);
                while offset < file.len() {
                    let end = file.len().min(offset + length);
                    let (page, used) =
                        decode(&file[offset..end], encoding, offset == 0, end == file.len()).unwrap();
                    read += &page;
                    offset += used;
                }
                assert_eq!(read, text);
            }
        }
    }
}
