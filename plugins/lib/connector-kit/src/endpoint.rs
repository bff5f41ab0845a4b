//! A provider's base URL: its usual address, or the record's `endpoint`.

use fluent_uri::Uri;
use toolcell_sdk::Result;

use crate::Members;

const EXAMPLE: &str = "must be a URL such as https://api.example.com";

/// An origin, and a path that every request starts with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    origin: String,
    prefix: String,
}

impl Endpoint {
    /// The body's `endpoint`, if it has one.
    pub fn given(body: Members) -> Result<Option<Self>> {
        let parse = |url| Self::parse(url).map_err(|message| body.invalid("endpoint", message));
        body.text("endpoint").map(parse).transpose()
    }

    /// The body's `endpoint`, or else this host over HTTPS.
    pub fn given_or(body: Members, host: &str) -> Result<Self> {
        let usual = || Self { origin: format!("https://{host}"), prefix: String::new() };
        Ok(Self::given(body)?.unwrap_or_else(usual))
    }

    /// Parses a base URL. The error continues a sentence that starts with the member's name.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let origin = origin_of(url)?;
        if url.contains(['?', '#']) {
            return Err("must end with its path; take out the '?' or '#' and what follows");
        }
        let uri = Uri::parse(url).map_err(|_| "has a character in its path that must be percent-encoded")?;
        let path = uri.path().as_str();
        if path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err("must have a path without '.' and '..'");
        }
        Ok(Self { origin, prefix: path.trim_end_matches('/').to_owned() })
    }

    /// The origin, such as `https://api.example.com`.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The URL of a path that starts with `/`, and is escaped already.
    pub fn url(&self, path: &str) -> String {
        format!("{}{}{path}", self.origin, self.prefix)
    }
}

/// The origin of a URL, in lower case and without a default port. The rest of the URL is not parsed. The error
/// continues a sentence that starts with the member's name.
pub fn origin_of(url: &str) -> Result<String, &'static str> {
    let (scheme, rest) = url.split_once("://").ok_or(EXAMPLE)?;
    let scheme = scheme.to_ascii_lowercase();
    let default_port = match scheme.as_str() {
        "http" => 80,
        "https" => 443,
        _ => return Err("must start with https:// or http://"),
    };
    let start = format!("{scheme}://{}", rest.split(['/', '?', '#']).next().unwrap_or_default());
    if start.contains('@') {
        return Err("must not hold a user or password; give those as credentials");
    }
    let uri = Uri::parse(start.as_str()).map_err(|_| EXAMPLE)?;
    let server = uri.authority().ok_or(EXAMPLE)?;
    let host = server.host().to_ascii_lowercase();
    if host.is_empty() || !host.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._[]:".contains(&it)) {
        return Err(EXAMPLE);
    }
    Ok(match server.port_to_u16().map_err(|_| "must have a port of at most 65535")? {
        Some(port) if port != default_port => format!("{scheme}://{host}:{port}"),
        _ => format!("{scheme}://{host}"),
    })
}
