//! Sends requests to a provider, and classifies each reply as accepted, refused or uncertain.

use std::time::Duration;

use toolcell_sdk::http::{RequestBuilder, Response};
use toolcell_sdk::{Context, Error, Result, Value};

use crate::{ErrorDetail, Sent};

const DEFAULT_WAIT: Duration = Duration::from_secs(1);
/// The error codes with which AWS throttles, under status 400.
const THROTTLING_CODES: [&str; 7] = [
    "RequestLimitExceeded",
    "SlowDown",
    "Throttled",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
];

/// Whether a request changes something at the provider, which decides how a server error is classified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The request sends or changes something. After a 303, 502 or 504, it is unknown whether that happened.
    Write,
    /// The request is safe to repeat, as a poll is. Every 5xx is uncertain, so that the host retries.
    Read,
}

/// A provider's HTTP interface.
#[derive(Clone, Copy, Debug)]
pub struct Api<'a> {
    pub(crate) name: &'a str,
    pub(crate) read_error_detail: fn(&Response) -> ErrorDetail,
}

impl<'a> Api<'a> {
    /// An API whose errors are JSON or plain text. Error messages call it by `name`.
    pub const fn new(name: &'a str) -> Self {
        Self { name, read_error_detail: ErrorDetail::read }
    }

    /// Starts a request. Only a `GET` follows redirects, since any other might act twice, or not at all.
    pub fn request<'c>(self, context: &'c Context, method: &str, url: &str) -> RequestBuilder<'c> {
        context.http().request(method, url).follow_redirects(method.eq_ignore_ascii_case("GET"))
    }

    /// Sends a request once, and returns the reply if it is a success.
    pub fn exchange(self, effect: Effect, request: RequestBuilder) -> Result<Response> {
        self.accept(effect, self.send(effect, request)?)
    }

    /// Sends a request once. A read that got no reply is uncertain, so that the host retries.
    pub fn send(self, effect: Effect, request: RequestBuilder) -> Result<Response> {
        let is_transient = |error: &Error| effect == Effect::Read && error.kind().is_none();
        request.send().map_err(|error| if is_transient(&error) { error.uncertain() } else { error })
    }

    /// Turns a status of 300 or more into an error that quotes the provider's message.
    pub fn accept(self, effect: Effect, response: Response) -> Result<Response> {
        let status = response.status();
        if status < 300 {
            return Ok(response);
        }
        let detail = (self.read_error_detail)(&response);
        let is_throttled = THROTTLING_CODES.contains(&detail.code.as_str());
        let wait = retry_hint(&response).or(is_throttled.then(|| requested_wait(&response)));
        let advice = match status {
            303 | 502 | 504 if effect == Effect::Write => {
                "; it may have acted, so find out before trying again"
            }
            _ if wait.is_some() || status >= 500 => "; try again later",
            300..=399 => "; that is a redirect, so check the tool's address",
            401 | 403 => "; check the tool's credentials, and what they are allowed",
            _ => "",
        };
        let mut error = Error::new(format!("{} answered with status {status}{detail}{advice}", self.name));
        if let Some(wait) = wait {
            error = error.with_retry_after(wait);
        }
        let is_uncertain =
            if effect == Effect::Read { status >= 500 } else { matches!(status, 303 | 502 | 504) };
        Err(if is_uncertain { error.uncertain() } else { error })
    }

    /// The uncertain error for a successful reply that lacks what is `expected`, such as "a message id".
    pub fn unreadable(self, response: &Response, expected: &str) -> Error {
        Error::new(format!(
            "{} answered with status {} but without {expected}, so the outcome is unknown; \
             check the tool's address",
            self.name,
            response.status()
        ))
        .uncertain()
    }

    /// Reads a JSON reply that has the message's id in `member`. Without it, the send is uncertain.
    pub fn sent(self, response: &Response, member: &str) -> Result<Sent> {
        let reply: Value = response.json().unwrap_or_default();
        let id = reply[member].as_str().filter(|id| !id.is_empty());
        let sent = Sent::new(id.ok_or_else(|| self.unreadable(response, "a message id"))?, None);
        Ok(Sent { response: Some(reply), ..sent })
    }

    /// The provider's reason for a failed reply.
    pub fn error_detail(self, response: &Response) -> ErrorDetail {
        (self.read_error_detail)(response)
    }
}

/// How long to wait before a retry, if the status is 429 or 503.
pub fn retry_hint(response: &Response) -> Option<Duration> {
    matches!(response.status(), 429 | 503).then(|| requested_wait(response))
}

fn requested_wait(response: &Response) -> Duration {
    response.retry_after().unwrap_or(DEFAULT_WAIT)
}
