//! Writes a multipart body.

use std::hash::{BuildHasher, RandomState};

use connector_kit::content::is_json;
use toolcell_sdk::{Result, Value, exact};

use crate::body::{self, Encoded, File};
use crate::operation::Body;
use crate::request::invalid;
use crate::style::{self, Escape};

struct Writer {
    boundary: String,
    bytes: Vec<u8>,
}

/// A list gives a part for each item, and an object is JSON, unless the field has a style or a media type of its own.
pub fn encode(body: &Body, value: &Value) -> Result<Encoded> {
    // No content can hold the boundary, since no caller can foresee it.
    let random = RandomState::new();
    let boundary = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
    let mut writer = Writer { boundary, bytes: Vec::new() };
    for (name, value) in body::fields(value)? {
        let field = body.field(name);
        let declared = field.media_type.filter(|media_type| !media_type.contains('*'));
        let refused = |why| invalid(&["body", name], why);
        if field.is_file {
            for item in body::items(value) {
                let file = File::read(item).map_err(refused)?;
                let media_type =
                    file.media_type.as_deref().or(declared).unwrap_or("application/octet-stream");
                writer.part(name, Some(file.name.unwrap_or(name)), Some(media_type), &file.bytes);
            }
        } else if let Some(styling) = field.styling {
            for (name, text) in style::pairs(name, value, styling, Escape::Nothing).map_err(refused)? {
                writer.part(&name, None, None, text.as_bytes());
            }
        } else if declared.is_some_and(is_json) {
            writer.part(name, None, declared, exact::to_string(value).as_bytes());
        } else {
            for item in body::items(value) {
                let is_compound = item.is_array() || style::fields(item).is_some();
                let media_type = if is_compound { Some("application/json") } else { declared };
                writer.part(name, None, media_type, style::text(item).as_bytes());
            }
        }
    }
    let Writer { boundary, mut bytes } = writer;
    bytes.extend(format!("--{boundary}--\r\n").as_bytes());
    Ok(Encoded { media_type: format!("{}; boundary={boundary}", body.media_type), bytes })
}

impl Writer {
    fn part(&mut self, name: &str, filename: Option<&str>, media_type: Option<&str>, content: &[u8]) {
        let mut head =
            format!("--{}\r\nContent-Disposition: form-data; name={}", self.boundary, quoted(name));
        if let Some(filename) = filename {
            head.extend(["; filename=", &quoted(filename)]);
        }
        if let Some(media_type) = media_type {
            head.extend(["\r\nContent-Type: ", media_type]);
        }
        for bytes in [head.as_bytes(), b"\r\n\r\n", content, b"\r\n"] {
            self.bytes.extend_from_slice(bytes);
        }
    }
}

/// Escapes a name as browsers do, and also a backslash, with which some servers would read past the closing quote.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A"))
}
