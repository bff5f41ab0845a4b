//! Reads, joins and escapes URLs.

use std::fmt;

use fluent_uri::{Uri, UriRef};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode_byte, utf8_percent_encode};

use crate::{Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Escapes a text for use as one segment of a path, so that a `/`, `?` or `#` in it has no meaning.
///
/// No escape hides `.` or `..` from a server, so a request with such a segment is refused.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Makes a link absolute, given the URL of the page or reply that it is in.
pub fn resolve(base: &str, link: &str) -> Result<String> {
    let base = escape_forbidden(base);
    let link = escape_forbidden(link);
    let base = Uri::parse(without_fragment(&base)).map_err(|error| malformed(&base, error))?;
    let reference = UriRef::parse(link.as_str()).map_err(|error| malformed(&link, error))?;
    Ok(reference.resolve_against(&base).map_err(|error| malformed(&link, error))?.into_string())
}

/// An HTTP or HTTPS URL, with one spelling for each origin and no fragment.
pub(crate) struct Url {
    scheme: &'static str,
    authority: String,
    path_with_query: String,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let escaped = escape_forbidden(text);
        let (scheme, default_port) = match escaped.split_once("://") {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("http") => ("http", 80),
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("https") => ("https", 443),
            _ => return Err(malformed(text, "it must start with https:// or http://")),
        };
        let uri = Uri::parse(escaped.as_str()).map_err(|error| malformed(text, error))?;
        let Some(server) = uri.authority().filter(|server| !server.host().is_empty()) else {
            return Err(malformed(text, "it names no host"));
        };
        if server.has_userinfo() {
            // The message leaves the URL out, since it has a password in it.
            return Err(Error::new(
                "a URL may not hold a user or password; the operator can set them as a secret",
            ));
        }
        let mut authority = server.host().to_ascii_lowercase();
        if authority.contains('%') {
            return Err(malformed(text, "write its host in ASCII, an international name in its xn-- form"));
        }
        let port = server.port_to_u16().map_err(|_| malformed(text, "its port is over 65535"))?;
        if let Some(port) = port.filter(|&port| port != default_port) {
            authority += &format!(":{port}");
        }
        let mut path_with_query = if uri.path().is_empty() { "/" } else { uri.path().as_str() }.to_owned();
        if path_with_query.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(malformed(text, "write its path without '.' and '..'"));
        }
        if let Some(query) = uri.query() {
            path_with_query += &format!("?{query}");
        }
        Ok(Self { scheme, authority, path_with_query })
    }

    pub fn add_query(&mut self, pairs: &str) {
        if !pairs.is_empty() {
            self.path_with_query.push(if self.path_with_query.contains('?') { '&' } else { '?' });
            self.path_with_query.push_str(pairs);
        }
    }

    pub fn same_origin(&self, other: &Self) -> bool {
        self.is_https() == other.is_https() && self.authority() == other.authority()
    }

    pub fn is_https(&self) -> bool {
        self.scheme == "https"
    }

    pub fn authority(&self) -> &str {
        &self.authority
    }

    pub fn path_with_query(&self) -> &str {
        &self.path_with_query
    }

    pub fn without_query(&self) -> String {
        without_query(&self.to_string()).to_owned()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme, self.authority(), self.path_with_query())
    }
}

/// Drops the query from a URL for a message, since a query may be long or hold a token.
pub(super) fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or(url)
}

fn without_fragment(url: &str) -> &str {
    url.split('#').next().unwrap_or(url)
}

fn malformed(url: &str, cause: impl fmt::Display) -> Error {
    Error::new(format!("'{:.200}' is not a usable URL: {cause}", without_query(url)))
}

/// Escapes what people and servers write in URLs but RFC 3986 forbids, such as a space.
fn escape_forbidden(url: &str) -> String {
    let url = url.trim();
    // Brackets are allowed around an IPv6 address alone.
    let start = url.find('/').filter(|&slash| url[slash..].starts_with("//")).map(|slash| slash + 2);
    let path =
        start.map_or(0, |start| url[start..].find(['/', '?', '#']).map_or(url.len(), |end| start + end));
    let bytes = url.as_bytes();
    let fragment = url.find('#');
    let mut escaped = String::with_capacity(url.len());
    for (position, &byte) in bytes.iter().enumerate() {
        let allowed = match byte {
            b'%' => {
                bytes.get(position + 1..position + 3).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit))
            }
            b'[' | b']' => position < path,
            b'#' => Some(position) == fragment,
            _ => byte.is_ascii_alphanumeric() || b"-._~:/?@!$&'()*+,;=".contains(&byte),
        };
        if allowed { escaped.push(byte.into()) } else { escaped.push_str(percent_encode_byte(byte)) }
    }
    escaped
}
