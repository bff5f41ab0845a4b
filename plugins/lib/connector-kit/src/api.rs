//! Decides what a reply means: taken, refused, or uncertain.

use std::time::Duration;

use toolcell_sdk::http::{RequestBuilder, Response};
use toolcell_sdk::{Context, Error, Result, Value};

use crate::{Complaint, Sent};

const DEFAULT_WAIT: Duration = Duration::from_secs(1);
/// AWS throttles with status 400 and one of these.
const THROTTLING_CODES: [&str; 7] = [
    "RequestLimitExceeded",
    "SlowDown",
    "Throttled",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
];

/// What a request does at the provider, which decides what a server's error says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It sends or changes something. A 303, or a gateway's 502 or 504, leaves open whether that happened.
    Write,
    /// It may be repeated, as a poll may. Every 5xx is uncertain, so that the host asks again.
    Read,
}

/// A provider's HTTP interface.
#[derive(Clone, Copy, Debug)]
pub struct Api<'a> {
    pub(crate) name: &'a str,
    pub(crate) read_complaint: fn(&Response) -> Complaint,
}

impl<'a> Api<'a> {
    /// One whose errors are JSON or plain text. Messages call it by `name`.
    pub const fn new(name: &'a str) -> Self {
        Self { name, read_complaint: Complaint::read }
    }

    /// Starts a request. Only a `GET` follows redirects, since any other might act twice, or not at all.
    pub fn request<'c>(self, context: &'c Context, method: &str, url: &str) -> RequestBuilder<'c> {
        context.http().request(method, url).follow_redirects(method.eq_ignore_ascii_case("GET"))
    }

    /// Sends a request once, and gives its reply if that is a success.
    pub fn exchange(self, effect: Effect, request: RequestBuilder) -> Result<Response> {
        self.accept(effect, self.send(effect, request)?)
    }

    /// Sends a request once. A read that got no reply is uncertain, so that the host asks again.
    pub fn send(self, effect: Effect, request: RequestBuilder) -> Result<Response> {
        let may_pass = |error: &Error| effect == Effect::Read && error.kind().is_none();
        request.send().map_err(|error| if may_pass(&error) { error.uncertain() } else { error })
    }

    /// Turns a status of 300 or more into an error with the provider's own words.
    pub fn accept(self, effect: Effect, response: Response) -> Result<Response> {
        let status = response.status();
        if status < 300 {
            return Ok(response);
        }
        let complaint = (self.read_complaint)(&response);
        let is_throttled = THROTTLING_CODES.contains(&complaint.code.as_str());
        let wait = retry_hint(&response).or(is_throttled.then(|| wait_asked(&response)));
        let advice = match status {
            303 | 502 | 504 if effect == Effect::Write => {
                "; it may have acted, so find out before trying again"
            }
            _ if wait.is_some() || status >= 500 => "; try again later",
            300..=399 => "; that is a redirect, so check the tool's address",
            401 | 403 => "; check the tool's credentials, and what they are allowed",
            _ => "",
        };
        let mut error = Error::new(format!("{} answered with status {status}{complaint}{advice}", self.name));
        if let Some(wait) = wait {
            error = error.with_retry_after(wait);
        }
        let is_uncertain =
            if effect == Effect::Read { status >= 500 } else { matches!(status, 303 | 502 | 504) };
        Err(if is_uncertain { error.uncertain() } else { error })
    }

    /// The uncertain error for a success that lacks what it should have, such as "a message id".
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
    pub fn complaint(self, response: &Response) -> Complaint {
        (self.read_complaint)(response)
    }
}

/// How long to wait, if the status asks for that.
pub fn retry_hint(response: &Response) -> Option<Duration> {
    matches!(response.status(), 429 | 503).then(|| wait_asked(response))
}

fn wait_asked(response: &Response) -> Duration {
    response.retry_after().unwrap_or(DEFAULT_WAIT)
}
