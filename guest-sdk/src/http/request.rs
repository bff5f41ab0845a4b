//! Builds a request.

use std::fmt::Display;

use serde::Serialize;

use super::exchange::Exchange;
use super::{Response, Url, escape, find_header};
use crate::{Context, Error, Result};

/// Some APIs refuse a request without a user agent.
const USER_AGENT: &str = concat!("toolcell/", env!("CARGO_PKG_VERSION"));

/// A request as it went to the host. A native test reads these from `Context::requests`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The method, in capitals.
    pub method: String,
    /// The URL, with its query.
    pub url: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body, which is empty if the request has none.
    pub body: Vec<u8>,
}

impl Request {
    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    fn set_header(&mut self, name: &str, value: String) {
        self.headers.retain(|header| !header.0.eq_ignore_ascii_case(name));
        self.headers.push((name.to_ascii_lowercase(), value));
    }

    /// Checks the method and headers as the host does, so that a native test gets the same errors.
    fn check(&self) -> Result<()> {
        let is_token = |text: &str| {
            !text.is_empty()
                && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&it))
        };
        if !is_token(&self.method) {
            return Err(format!("'{:.40}' is not an HTTP method; use one such as GET", self.method).into());
        }
        for (name, value) in &self.headers {
            if !is_token(name) {
                return Err(
                    format!("'{name:.80}' is not a header's name; use letters, digits and '-'").into()
                );
            }
            if value.bytes().any(|it| it.is_ascii_control() && it != b'\t') {
                return Err(
                    format!("the header '{name}' has a line break or control character; remove it").into()
                );
            }
        }
        Ok(())
    }

    /// Changes the method and body for the next hop, as browsers do.
    pub(super) fn redirect(&mut self, status: u16) {
        let becomes_get = match status {
            301 | 302 => self.method == "POST",
            303 => self.method != "HEAD",
            _ => false,
        };
        if becomes_get {
            self.method = "GET".to_owned();
            self.body = Vec::new();
            self.headers.retain(|header| !header.0.starts_with("content-"));
        }
    }
}

/// A request that is being built. Any error in it is reported by [`send`](Self::send).
#[must_use = "nothing is sent until `send`"]
pub struct RequestBuilder<'a> {
    context: &'a Context<'a>,
    request: Request,
    query: Vec<String>,
    follow: bool,
    body_error: Option<Error>,
}

impl<'a> RequestBuilder<'a> {
    pub(super) fn new(context: &'a Context<'a>, method: &str, url: &str) -> Self {
        let headers = vec![("user-agent".to_owned(), USER_AGENT.to_owned())];
        let request =
            Request { method: method.to_ascii_uppercase(), url: url.to_owned(), headers, body: Vec::new() };
        Self { context, request, query: Vec::new(), follow: true, body_error: None }
    }

    /// Sets a header, in place of any of that name.
    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        self.request.set_header(name, value.to_string());
        self
    }

    /// Adds a parameter to the URL's query, and escapes it.
    pub fn query(mut self, name: &str, value: impl Display) -> Self {
        self.query.push(pair(name, value));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.request.body = body.into();
        self
    }

    /// Sets a JSON body, and its content type unless there is one.
    pub fn json(mut self, body: &(impl Serialize + ?Sized)) -> Self {
        match serde_json::to_vec(body) {
            Ok(json) => return self.typed_body("application/json", json),
            Err(error) => self.body_error = Some(format!("the request's body is not JSON: {error}").into()),
        }
        self
    }

    /// Sets a body of form fields, and its content type unless there is one.
    pub fn form(self, fields: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>) -> Self {
        let pairs: Vec<_> = fields.into_iter().map(|(name, value)| pair(name.as_ref(), value)).collect();
        self.typed_body("application/x-www-form-urlencoded", pairs.join("&").into())
    }

    /// With `false`, a redirect is returned as the reply. Otherwise up to 10 are followed, and `Authorization` and
    /// `Cookie` are dropped once the origin changes.
    pub fn follow_redirects(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    /// Sends the request, and reads the whole reply. A reply of any status is `Ok`.
    pub fn send(self) -> Result<Response> {
        let context = self.context;
        let mut exchange = self.into_exchange()?;
        loop {
            let sent = exchange.send(context)?;
            if let Some(response) = exchange.finish(sent)? {
                return Ok(response);
            }
        }
    }

    pub(super) fn into_exchange(self) -> Result<Exchange> {
        let Self { mut request, query, follow, body_error, .. } = self;
        if let Some(error) = body_error {
            return Err(error);
        }
        request.check()?;
        let mut url = Url::parse(&request.url)?;
        url.add_query(&query.join("&"));
        // Without a length the body would go in chunks, which some servers refuse.
        request.headers.retain(|header| header.0 != "content-length");
        if !request.body.is_empty() || matches!(request.method.as_str(), "POST" | "PUT" | "PATCH") {
            request.set_header("content-length", request.body.len().to_string());
        }
        Ok(Exchange::new(request, url, follow))
    }

    fn typed_body(self, media_type: &str, body: Vec<u8>) -> Self {
        match self.request.header("content-type") {
            Some(_) => self.body(body),
            None => self.header("content-type", media_type).body(body),
        }
    }
}

fn pair(name: &str, value: impl Display) -> String {
    format!("{}={}", escape(name), escape(&value.to_string()))
}
