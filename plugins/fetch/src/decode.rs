//! Decides whether a reply is text, and in which encoding.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use toolcell_sdk::Result;
use toolcell_sdk::http::Response;

/// How many bytes are searched for a charset, or for signs of binary data.
const HEAD: usize = 4096;

pub fn is_html(media_type: &str) -> bool {
    matches!(media_type, "text/html" | "application/xhtml+xml")
}

/// The media type and the text.
pub fn text(response: &Response) -> Result<(String, String)> {
    let (url, body) = (response.url(), response.bytes());
    let is_packed = |coding: &&str| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity");
    if let Some(coding) = response.header("content-encoding").filter(is_packed) {
        return Err(format!(
            "{url} came compressed as {coding}, which cannot be read here; try another source"
        )
        .into());
    }
    let content_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
    let head = String::from_utf8_lossy(body.get(..HEAD).unwrap_or(body)).to_ascii_lowercase();
    let media_type = match content_type.split(';').next().unwrap_or_default().trim() {
        "" if ["<!doctype html", "<html"].iter().any(|start| head.trim_start().starts_with(start)) => {
            "text/html"
        }
        "" => "application/octet-stream",
        declared => declared,
    };
    let encoding = Encoding::for_bom(body)
        .map(|(encoding, _)| encoding)
        .or_else(|| label_after("charset", &content_type))
        .or_else(|| own_encoding(media_type, &head))
        .unwrap_or_else(|| if str::from_utf8(body).is_ok() { UTF_8 } else { WINDOWS_1252 });

    let has_wide_characters = encoding == UTF_16LE || encoding == UTF_16BE;
    if is_binary(media_type, if has_wide_characters { "" } else { &head }) {
        let size = body.len();
        return Err(format!(
            "{url} is binary ({media_type}, {size} bytes); look for an HTML or text version"
        )
        .into());
    }
    Ok((media_type.to_owned(), encoding.decode(body).0.into_owned()))
}

/// Servers send text under all sorts of types, so the bytes decide where the type does not.
fn is_binary(media_type: &str, head: &str) -> bool {
    let is_media = ["image/", "audio/", "video/", "font/"].iter().any(|kind| media_type.starts_with(kind));
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 14..=26 | 28..=31);
    (is_media && !media_type.ends_with("+xml"))
        || head.starts_with("%pdf-")
        || (head.contains('\0') && !is_html(media_type))
        || head.bytes().filter(is_control).count() > head.len() / 20
}

/// What a document says of itself.
fn own_encoding(media_type: &str, head: &str) -> Option<&'static Encoding> {
    let in_tags =
        |opening, key| head.split(opening).skip(1).find_map(|tag| label_after(key, tag.split('>').next()?));
    let in_meta = is_html(media_type).then(|| in_tags("<meta", "charset")).flatten();
    let declared = in_meta.or_else(|| head.starts_with("<?xml").then(|| in_tags("<?xml", "encoding"))?);
    // A label that could be read as ASCII is not in UTF-16, whatever it says.
    declared.map(Encoding::output_encoding)
}

fn label_after(key: &str, text: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}
