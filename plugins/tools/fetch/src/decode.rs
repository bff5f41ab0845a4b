//! Decides whether a reply is text, and in which encoding.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use toolcell_sdk::Result;

/// How many bytes are searched for a charset, or for signs of binary data.
const HEAD_BYTES: usize = 4096;
/// How many bytes the encoding detector reads. It is slow, and more would not change its guess.
const SAMPLE_BYTES: usize = 256 << 10;
const ESCAPE: u8 = 0x1b;

pub fn is_html(media_type: &str) -> bool {
    matches!(media_type, "text/html" | "application/xhtml+xml")
}

/// Returns a body's media type and its decoded text. `content_type` is the header's value, in lower case.
pub fn text(url: &str, content_type: &str, body: &[u8]) -> Result<(String, String)> {
    let head = String::from_utf8_lossy(body.get(..HEAD_BYTES).unwrap_or(body)).to_ascii_lowercase();
    let markup = head.trim_start_matches('\u{feff}').trim_start();
    let media_type = match content_type.split(';').next().unwrap_or_default().trim() {
        "" if ["<!doctype html", "<html"].iter().any(|start| markup.starts_with(start)) => "text/html",
        "" => "application/octet-stream",
        declared => declared,
    };
    // Many servers and page templates say UTF-8 whatever the page is in.
    let is_plausible = |encoding: &&Encoding| *encoding != UTF_8 || !is_mostly_not_utf8(body);
    let declared = Encoding::for_bom(body)
        .map(|(encoding, _)| encoding)
        .or_else(|| label_after("charset", content_type).filter(is_plausible))
        .or_else(|| declared_in_document(media_type, &head).filter(is_plausible));

    let has_wide_characters = declared == Some(UTF_16LE) || declared == Some(UTF_16BE);
    if is_binary(media_type, if has_wide_characters { "" } else { &head }) {
        return Err(format!(
            "{url} is binary ({media_type}, {} bytes); only text, PDF, PNG, JPEG, GIF and WebP can be read",
            body.len()
        )
        .into());
    }
    let encoding = declared.unwrap_or_else(|| detect(body));
    Ok((media_type.to_owned(), encoding.decode(body).0.into_owned()))
}

fn detect(body: &[u8]) -> &'static Encoding {
    if is_utf8_but_for_stray_bytes(body) {
        return UTF_8;
    }
    // A page can start with more ASCII than the sample holds.
    let first_non_ascii = body.iter().position(|&byte| !byte.is_ascii() || byte == ESCAPE).unwrap_or(0);
    let end = body.len().min(first_non_ascii + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(&body[..end], end == body.len());
    detector.guess(None, Utf8Detection::Allow)
}

/// Whether the body is nearly all UTF-8. The detector would rule UTF-8 out at the first invalid byte, such as where a
/// summary was cut within a character.
fn is_utf8_but_for_stray_bytes(body: &[u8]) -> bool {
    let (good, bad) = count_utf8_sequences(body);
    good > 4 * bad
}

fn is_mostly_not_utf8(body: &[u8]) -> bool {
    if str::from_utf8(body).is_ok() {
        return false;
    }
    let (good, bad) = count_utf8_sequences(body);
    bad > good
}

/// Counts the valid and the invalid non-ASCII sequences.
fn count_utf8_sequences(body: &[u8]) -> (usize, usize) {
    let (mut good, mut bad) = (0, 0);
    for chunk in body.utf8_chunks() {
        good += chunk.valid().chars().filter(|it| !it.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    (good, bad)
}

/// Servers send text under all sorts of types, so the bytes decide where the type does not.
fn is_binary(media_type: &str, head: &str) -> bool {
    let is_media = ["image/", "audio/", "video/", "font/"].iter().any(|kind| media_type.starts_with(kind));
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 14..=26 | 28..=31);
    (is_media && !media_type.ends_with("+xml"))
        || (head.contains('\0') && !is_html(media_type))
        || head.bytes().filter(is_control).count() > head.len() / 20
}

/// The encoding that a document declares in a `<meta>` tag or its XML declaration.
fn declared_in_document(media_type: &str, head: &str) -> Option<&'static Encoding> {
    let in_tags =
        |opening, key| head.split(opening).skip(1).find_map(|tag| label_after(key, tag.split('>').next()?));
    let mut declared = if is_html(media_type) { in_tags("<meta", "charset") } else { None };
    if declared.is_none() && head.starts_with("<?xml") {
        declared = in_tags("<?xml", "encoding");
    }
    // A label that could be read as ASCII is not in UTF-16, whatever it says.
    declared.map(Encoding::output_encoding)
}

fn label_after(key: &str, text: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([' ', '"', '\'', ';', '/']).next()?.as_bytes())
}
