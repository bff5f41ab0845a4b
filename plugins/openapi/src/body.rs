//! Writes the argument `body` as JSON, a form, a multipart body, text or bytes.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use connector_kit::content::is_json;
use toolcell_sdk::{Result, Value, exact};

use crate::multipart;
use crate::operation::{Body, BodyKind};
use crate::request::{header_value, invalid};
use crate::style::{self, Escape};

pub struct Encoded {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

/// A file, which a caller gives as its text, or as an object with `base64` or `text`.
pub struct File<'v> {
    pub name: Option<&'v str>,
    pub media_type: Option<String>,
    pub bytes: Vec<u8>,
}

pub fn encode(body: &Body, value: &Value) -> Result<Encoded> {
    let bytes = match body.kind {
        BodyKind::Json => exact::to_string(value).into(),
        BodyKind::Form => form(body, value)?.into(),
        BodyKind::Multipart => return multipart::encode(body, value),
        BodyKind::Raw => {
            let file = File::read(value).map_err(|why| invalid(&["body"], why))?;
            let media_type = file.media_type.unwrap_or_else(|| body.media_type.to_owned());
            return Ok(Encoded { media_type, bytes: file.bytes });
        }
    };
    Ok(Encoded { media_type: body.media_type.to_owned(), bytes })
}

/// Without a style of its own, a field is repeated for each item of a list, and an object is JSON.
fn form(body: &Body, value: &Value) -> Result<String> {
    if let Value::String(encoded) = value {
        return Ok(encoded.clone());
    }
    let mut pairs = Vec::new();
    for (name, value) in fields(value)? {
        let field = body.field(name);
        let pair = |text: &str| (Escape::Url.name(name), Escape::Url.value(text));
        match field.styling {
            Some(styling) => {
                let styled = style::pairs(name, value, styling, Escape::for_query(styling));
                pairs.extend(styled.map_err(|why| invalid(&["body", name], why))?);
            }
            None if field.media_type.is_some_and(is_json) => pairs.push(pair(&exact::to_string(value))),
            None => pairs.extend(items(value).map(|item| pair(&style::text(item)))),
        }
    }
    Ok(style::join(&pairs, "&"))
}

pub fn fields(body: &Value) -> Result<impl Iterator<Item = (&str, &Value)>> {
    style::fields(body)
        .ok_or_else(|| invalid(&["body"], "it is sent as a form, so it must be an object of fields"))
}

/// The items of a list that are not null, or else the value itself.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

impl<'v> File<'v> {
    pub fn read(value: &'v Value) -> Result<Self, String> {
        if style::fields(value).is_none() {
            return Ok(Self { name: None, media_type: None, bytes: style::text(value).into_owned().into() });
        }
        let bytes = match (value["base64"].as_str(), value["text"].as_str()) {
            (Some(encoded), None) => decode(encoded)?,
            (None, Some(text)) => text.into(),
            _ => return Err("a file needs either `base64` or `text`".to_owned()),
        };
        let media_type = value["content_type"].as_str().map(|it| header_value(it.to_owned())).transpose()?;
        Ok(Self { name: value["filename"].as_str(), media_type, bytes })
    }
}

/// Reads base64 in either alphabet, with or without padding and line breaks.
fn decode(encoded: &str) -> Result<Vec<u8>, String> {
    let digits = String::from_iter(encoded.split_ascii_whitespace());
    let engine = if digits.contains(['-', '_']) { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD };
    engine
        .decode(digits.trim_end_matches('='))
        .map_err(|_| "its `base64` is not base64; give text as `text`".to_owned())
}
