//! Sends requests, alone or side by side, and follows their redirects.

use std::collections::VecDeque;

use super::{Request, Response, Url, resolve};
#[cfg(target_family = "wasm")]
use crate::component::http::InFlight;
#[cfg(not(target_family = "wasm"))]
use crate::testing::http::InFlight;
use crate::{Context, Error, Result};

const MAX_REDIRECTS: usize = 10;
/// As many requests as the host lets an instance have open.
const AT_ONCE: usize = 16;

/// A request on its way to its last reply.
pub(super) struct Exchange {
    request: Request,
    url: Url,
    follow: bool,
    /// The first URL without its query, for messages.
    first: String,
    redirects: usize,
}

impl Exchange {
    pub fn new(request: Request, url: Url, follow: bool) -> Self {
        Self { first: url.without_query(), request, url, follow, redirects: 0 }
    }

    pub fn send(&mut self, context: &Context) -> Result<InFlight> {
        self.request.url = self.url.to_string();
        context.host.send(&self.url, &self.request).map_err(|error| self.explain(error))
    }

    /// Reads the reply. Returns `None` if that is a redirect, and the request must be sent again.
    pub fn finish(&mut self, sent: InFlight) -> Result<Option<Response>> {
        let response =
            sent.finish(&self.url, &self.request, self.follow).map_err(|error| self.explain(error))?;
        let Some(location) = response.redirect().filter(|_| self.follow) else { return Ok(Some(response)) };
        let next = resolve(&self.request.url, location).and_then(|next| Url::parse(&next));
        let next = next.map_err(|error| {
            format!("the redirect from {} cannot be followed: {error}", self.url.without_query())
        })?;
        if self.redirects == MAX_REDIRECTS {
            let first = &self.first;
            return Err(format!(
                "{first} redirects more than {MAX_REDIRECTS} times; it may be in a loop, or need a login"
            )
            .into());
        }
        self.request.redirect(response.status);
        if !next.same_origin(&self.url) {
            self.request.headers.retain(|header| !matches!(header.0.as_str(), "authorization" | "cookie"));
        }
        (self.url, self.redirects) = (next, self.redirects + 1);
        Ok(None)
    }

    fn explain(&self, error: Error) -> Error {
        match self.redirects {
            0 => error,
            _ => Error { message: format!("after a redirect from {}, {error}", self.first), ..error },
        }
    }
}

/// Returns the last reply of each exchange, in their order.
pub(super) fn run_all(
    context: &Context,
    exchanges: impl Iterator<Item = Result<Exchange>>,
) -> Vec<Result<Response>> {
    let mut waiting = VecDeque::from_iter(exchanges.enumerate());
    let (mut open, mut replies) = (Vec::new(), Vec::new());
    while !waiting.is_empty() || !open.is_empty() {
        if let Some((index, exchange)) = waiting.pop_front_if(|_| open.len() < AT_ONCE) {
            match exchange.and_then(|mut exchange| Ok((exchange.send(context)?, exchange))) {
                Ok((sent, exchange)) => open.push((index, exchange, sent)),
                Err(error) => replies.push((index, Err(error))),
            }
            continue;
        }
        let (index, mut exchange, sent) =
            open.remove(InFlight::first_answered(open.iter().map(|(.., sent)| sent)));
        match exchange.finish(sent).transpose() {
            Some(reply) => replies.push((index, reply)),
            None => waiting.push_front((index, Ok(exchange))),
        }
    }
    replies.sort_by_key(|(index, _)| *index);
    replies.into_iter().map(|(_, reply)| reply).collect()
}
