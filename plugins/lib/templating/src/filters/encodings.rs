//! Filters that encode and decode text, for HTML, URLs and base64.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE, URL_SAFE_NO_PAD};
use percent_encoding::percent_decode_str;
use toolcell_sdk::http::escape;

use super::{Call, Outcome};
use crate::output::escape_markup;

/// Escapes markup, but leaves an entity such as `&amp;` or `&#39;` as it is.
pub fn escape_once(call: &Call) -> Outcome {
    let is_entity = |name: &str| match name.strip_prefix('#') {
        Some(digits) => !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit()),
        None => !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphabetic()),
    };
    let mut escaped = String::new();
    for (index, part) in call.text().split('&').enumerate() {
        if index > 0 {
            escaped +=
                if part.split_once(';').is_some_and(|(name, _)| is_entity(name)) { "&" } else { "&amp;" };
        }
        escaped += &escape_markup(part);
    }
    Ok(escaped.into())
}

/// Replaces `escape_once` where the output is escaped anyway, since that escaping restores these entities.
pub fn unescape(call: &Call) -> Outcome {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&amp;", "&")];
    let text = call.text().into_owned();
    Ok(entities.iter().fold(text, |text, (entity, character)| text.replace(*entity, character)).into())
}

/// Percent-encodes as a form does, so a space becomes `+`.
pub fn url_encode(call: &Call) -> Outcome {
    Ok(escape(&call.text()).replace("%20", "+").into())
}

pub fn url_decode(call: &Call) -> Outcome {
    utf8(percent_decode_str(&call.text().replace('+', " ")).collect())
}

pub fn base64_encode(call: &Call) -> Outcome {
    Ok(STANDARD.encode(&*call.text()).into())
}

pub fn base64_url_safe_encode(call: &Call) -> Outcome {
    Ok(URL_SAFE.encode(&*call.text()).into())
}

pub fn base64_decode(call: &Call) -> Outcome {
    decode(&STANDARD, &call.text())
}

/// Decodes URL-safe base64, with or without padding.
pub fn base64_url_safe_decode(call: &Call) -> Outcome {
    decode(&URL_SAFE_NO_PAD, call.text().trim_end_matches('='))
}

fn decode(alphabet: &impl Engine, text: &str) -> Outcome {
    utf8(alphabet.decode(text).map_err(|_| "its input is not base64")?)
}

fn utf8(bytes: Vec<u8>) -> Outcome {
    Ok(String::from_utf8(bytes).map_err(|_| "what it decodes is not UTF-8 text")?.into())
}
