//! The fake HTTP server of a native test: canned replies, and a record of requests.

use super::Host;
use crate::http::{Request, Response, Url};
use crate::{Context, Error, Result};

#[derive(Default)]
pub struct FakeServer {
    /// The method, the URL and the reply of each canned exchange.
    replies: Vec<(String, String, Response)>,
    requests: Vec<Request>,
}

impl Context<'_> {
    /// In a native test, sets the reply to a request. A request without a reply fails as `denied`.
    ///
    /// A `url` without a query also stands for that URL with any query. Several replies for one request are
    /// given in turn, and the last is repeated.
    pub fn with_reply(mut self, method: &str, url: &str, reply: Response) -> Self {
        let url = Url::parse(url).map_or_else(|_| url.to_owned(), |url| url.to_string());
        self.host.server.get_mut().replies.push((method.to_ascii_uppercase(), url, reply));
        self
    }

    /// In a native test, the requests that were made. Each hop of a redirect is one.
    pub fn requests(&self) -> Vec<Request> {
        self.host.server.borrow().requests.clone()
    }
}

impl Response {
    /// An empty reply, for [`Context::with_reply`] in a native test.
    pub fn new(status: u16) -> Self {
        Self { status, url: String::new(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header to a canned reply.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    /// Sets the body of a canned reply.
    pub fn with_body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body, and its content type.
    pub fn with_json(self, body: serde_json::Value) -> Self {
        self.with_header("content-type", "application/json").with_body(body.to_string())
    }
}

/// A request that has been sent. Here its reply is known at once.
pub struct InFlight(Response);

impl InFlight {
    pub fn first_answered<'a>(_: impl Iterator<Item = &'a Self>) -> usize {
        0
    }

    pub fn finish(self, _: &Url, _: &Request, _follow: bool) -> Result<Response> {
        Ok(self.0)
    }
}

impl Host<'_> {
    pub fn send(&self, url: &Url, request: &Request) -> Result<InFlight> {
        let FakeServer { replies, requests } = &mut *self.server.borrow_mut();
        requests.push(request.clone());
        for wanted in [request.url.clone(), url.without_query()] {
            let mut fitting =
                (0..replies.len()).filter(|&i| replies[i].0 == request.method && replies[i].1 == wanted);
            let reply = match (fitting.next(), fitting.next()) {
                (Some(first), Some(_)) => replies.remove(first).2,
                (Some(last), None) => replies[last].2.clone(),
                (None, _) => continue,
            };
            return Ok(InFlight(Response { url: request.url.clone(), ..reply }));
        }
        Err(Error::denied(format!(
            "{} {url} has no reply; add one with `Context::with_reply`",
            request.method
        )))
    }
}
