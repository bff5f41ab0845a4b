//! Classifies the body of a successful reply as JSON, text or a file.

use toolcell_sdk::http::Response;
use toolcell_sdk::serde::de::IgnoredAny;
use toolcell_sdk::{Context, Error, Result, Value, exact, json, serde_json};

use crate::{Api, Effect};

/// A reply's body.
pub struct Content<'a> {
    reply: &'a Response,
    media_type: String,
    body: Body,
}

enum Body {
    Json(Value),
    Text(String),
    File,
}

/// Why a reply holds nothing for a `response_extractor` to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentProblem {
    /// The body is HTML, such as a sign-in page.
    HtmlPage,
    /// The body was meant as JSON, but is truncated or malformed.
    BrokenJson,
    /// The body is binary.
    File,
}

impl<'a> Content<'a> {
    /// Classifies a reply's body. JSON is recognised under any text type, since many servers mislabel it.
    pub fn of(reply: &'a Response) -> Self {
        let media_type = media_type(reply.header("content-type").unwrap_or_default());
        let body = if is_file(&media_type, reply.bytes()) { Body::File } else { read(reply, &media_type) };
        Self { reply, media_type, body }
    }

    /// Why an extractor cannot read the body, if it cannot. An empty body is fine after a write.
    pub fn problem(&self, effect: Effect) -> Option<ContentProblem> {
        let text = match &self.body {
            Body::Json(_) => return None,
            Body::File => return Some(ContentProblem::File),
            Body::Text(text) => text.trim_start(),
        };
        let is_json = is_json(&self.media_type);
        if text.is_empty() {
            let is_expected = is_json && effect == Effect::Read && self.reply.status() == 200;
            return is_expected.then_some(ContentProblem::BrokenJson);
        }
        let root = after_prolog(text);
        let start = root[..root.floor_char_boundary(16)].to_ascii_lowercase();
        let is_html = self.media_type.contains("html") && !text.starts_with("<?xml") && text.starts_with('<');
        if is_html || start.starts_with("<!doctype html") || start.starts_with("<html") {
            return Some(ContentProblem::HtmlPage);
        }
        let is_cut = || serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof());
        (is_json || (text.starts_with(['{', '[']) && is_cut())).then_some(ContentProblem::BrokenJson)
    }

    /// Returns the JSON or the text, or a file's type and size.
    pub fn into_value(self) -> Value {
        match self.body {
            Body::Json(json) => json,
            Body::Text(text) => text.into(),
            Body::File => json!({"content_type": self.file_type(), "size": self.reply.bytes().len()}),
        }
    }

    /// Like [`into_value`](Self::into_value), but also attaches a file to the call's result.
    pub fn into_result(self, context: &Context) -> Value {
        if let Body::File = self.body {
            context.attach(self.file_type(), self.reply.bytes());
        }
        self.into_value()
    }

    fn file_type(&self) -> &str {
        match self.media_type.as_str() {
            _ if is_pdf(self.reply.bytes()) => "application/pdf",
            declared if declared.contains('/') && !is_text(declared) => declared,
            _ => "application/octet-stream",
        }
    }
}

impl ContentProblem {
    /// The error for a reply with this problem. After a write it is uncertain, since the provider may have acted.
    pub fn error(self, api: Api, effect: Effect, reply: &Response) -> Error {
        let (what, advice) = match self {
            Self::HtmlPage => {
                ("an HTML page", "it may be a sign-in page, so check the tool's address and credentials")
            }
            Self::BrokenJson => ("JSON that is cut or malformed", "the fault may pass"),
            Self::File => ("a file", "take out the tool's response_extractor to get it as an attachment"),
        };
        let message =
            format!("{} answered with status {} but with {what}; {advice}", api.name, reply.status());
        match effect {
            Effect::Read => Error::new(message),
            Effect::Write => {
                Error::new(message + ". It may have acted, so find out before trying again").uncertain()
            }
        }
    }
}

/// Reads a reply as JSON, and keeps its long numbers in the form of [`exact`].
pub fn json(reply: &Response) -> Result<Value> {
    // If the lenient parse fails, the strict one produces the error message.
    lenient_json(&reply.text()).map_or_else(|| reply.json(), Ok)
}

/// A `Content-Type` in lower case, without its parameters.
pub fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Whether a `Content-Type` is JSON, or a format built on it.
pub fn is_json(content_type: &str) -> bool {
    let media_type = media_type(content_type);
    media_type.ends_with("/json") || media_type.ends_with("+json")
}

/// Whether a `Content-Type` names a charset other than UTF-8.
pub fn has_other_charset(content_type: &str) -> bool {
    let parameters = content_type.to_ascii_lowercase().replace(['"', ' ', '-'], "");
    parameters.split(';').filter_map(|it| it.strip_prefix("charset=")).any(|name| name != "utf8")
}

fn read(reply: &Response, media_type: &str) -> Body {
    let text = reply.text();
    // A text such as the version `1.10` is not the number 1.1.
    let is_respelled = |number: String| !media_type.contains("json") && number != text.trim();
    let is_altered = |json: &Value| json.is_number() && is_respelled(json.to_string());
    if let Some(json) = lenient_json(&text).filter(|json| !is_altered(json)) {
        return Body::Json(json);
    }
    let is_garbled = text.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(reply.bytes()).is_err();
    if text.contains('\0') || (is_garbled && !is_text(media_type)) { Body::File } else { Body::Text(text) }
}

/// Markup without the XML declaration and the comments that it starts with.
fn after_prolog(mut markup: &str) -> &str {
    loop {
        let end = if markup.starts_with("<?") { "?>" } else { "-->" };
        match markup.split_once(end) {
            Some((_, rest)) if markup.starts_with("<?") || markup.starts_with("<!--") => {
                markup = rest.trim_start();
            }
            _ => return markup,
        }
    }
}

fn is_text(media_type: &str) -> bool {
    media_type.starts_with("text/") || media_type.ends_with("json") || media_type.ends_with("xml")
}

/// Whether a body is a file, even if its bytes would pass for text.
fn is_file(media_type: &str, bytes: &[u8]) -> bool {
    let kinds = ["application/pdf", "audio/", "font/", "image/", "video/"];
    let is_declared = kinds.iter().any(|kind| media_type.starts_with(kind)) && !is_text(media_type);
    is_pdf(bytes) || (is_declared && !bytes.is_empty())
}

fn is_pdf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"%PDF-")
}

/// Parses JSON, tolerating lone surrogates: half of an emoji must not lose a page of events, or a message's id.
fn lenient_json(text: &str) -> Option<Value> {
    exact::parse(text).or_else(|_| exact::parse(&without_lone_surrogates(text))).ok()
}

fn without_lone_surrogates(mut json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut repaired = String::with_capacity(json.len());
    while let Some(start) = json.find('\\') {
        let (before, rest) = json.split_at(start);
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, None),
            (Some(0xD800..0xE000), _) => (6, Some("\u{fffd}")),
            _ => (if rest.starts_with(r"\\") { 2 } else { 1 }, None),
        };
        repaired.extend([before, replacement.unwrap_or(&rest[..length])]);
        json = &rest[length..];
    }
    repaired + json
}
