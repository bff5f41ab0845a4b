//! A reply, read whole.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use encoding_rs::{Encoding, UTF_8};
use serde::de::DeserializeOwned;

use super::find_header;
use super::url::without_query;
use crate::{Error, Result};

/// How many bytes of a body an error quotes. APIs give their reason there.
const EXCERPT_BYTES: usize = 400;
/// HTML must declare its charset within so many bytes.
const CHARSET_SCAN_BYTES: usize = 1024;

/// A server's reply, with all of its body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    pub(crate) status: u16,
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Response {
    /// The status, such as 200.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Where the reply came from, after any redirects.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    /// All headers, with their names in lower case.
    pub fn headers(&self) -> &[(String, String)] {
        &self.headers
    }

    /// The body.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// The body in the charset that it declares, or else as UTF-8. Bytes that do not fit it become U+FFFD.
    pub fn text(&self) -> String {
        self.decoded().into_owned()
    }

    /// The body, read as JSON from its [`text`](Self::text).
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.decoded()).map_err(|error| {
            let url = without_query(&self.url);
            Error::new(format!("{url} did not give the expected JSON ({error}){}", self.excerpt()))
        })
    }

    /// Turns a status of 400 or more into an error, with the start of the body and any `Retry-After`.
    pub fn error_for_status(self) -> Result<Self> {
        if self.status < 400 {
            return Ok(self);
        }
        let message =
            format!("{} answered with status {}{}", without_query(&self.url), self.status, self.excerpt());
        Err(Error { retry_after: self.retry_after(), ..Error::new(message) })
    }

    /// The `Location` header, if the reply is a redirect.
    pub(crate) fn redirect(&self) -> Option<&str> {
        self.header("location").filter(|_| matches!(self.status, 301..=303 | 307 | 308))
    }

    /// How long the reply's `Retry-After` header asks to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        let wait = self.header("retry-after")?.trim();
        wait.parse().map(Duration::from_secs).ok().or_else(|| {
            let date = |text| httpdate::parse_http_date(text).ok();
            // Use the server's clock, since ours may differ from it.
            let now = self.header("date").and_then(date).unwrap_or_else(SystemTime::now);
            Some(date(wait)?.duration_since(now).unwrap_or_default())
        })
    }

    /// A byte order mark counts before any other declaration, and is dropped.
    fn decoded(&self) -> Cow<'_, str> {
        self.encoding().decode(&self.body).0
    }

    /// XML and HTML may declare their charset in their own first bytes.
    fn encoding(&self) -> &'static Encoding {
        let content_type = self.header("content-type").unwrap_or_default();
        let in_markup = || {
            let start = self.body.get(..CHARSET_SCAN_BYTES).unwrap_or(&self.body).trim_ascii_start();
            let start = start.starts_with(b"<").then(|| String::from_utf8_lossy(start))?;
            match start.strip_prefix("<?xml") {
                Some(declaration) => encoding_after(declaration.split('>').next()?, "encoding="),
                None if content_type.contains("html") => encoding_after(&start, "charset="),
                None => None,
            }
        };
        // Markup that could be read as ASCII is not UTF-16, whatever it declares.
        let declared =
            encoding_after(content_type, "charset=").or_else(|| Some(in_markup()?.output_encoding()));
        declared.unwrap_or(UTF_8)
    }

    fn excerpt(&self) -> String {
        let start = self.encoding().decode(self.body.get(..EXCERPT_BYTES).unwrap_or(&self.body)).0;
        let words: Vec<_> = start.split_whitespace().collect();
        // The start of a page is markup, and tells nothing.
        if words.is_empty() || self.header("content-type").is_some_and(|it| it.starts_with("text/html")) {
            return String::new();
        }
        format!(": {}{}", words.join(" "), if self.body.len() > EXCERPT_BYTES { "..." } else { "" })
    }
}

/// The encoding whose label follows `key`, with or without quotes.
fn encoding_after(text: &str, key: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let rest = text.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']);
    Encoding::for_label_no_replacement(rest.split(['"', '\'', ';', ',', ' ', '/', '>']).next()?.as_bytes())
}
