//! Moves the start of a poll's time window to the oldest logs that Mailgun still has. Mailgun answers 400 to a start
//! that is older than the plan's log retention, and no request tells how long that is.

use connector_kit::{Effect, Page, Poll};
use toolcell_sdk::http::Response;
use toolcell_sdk::{Result, json};

use crate::request::API;

pub const BAD_REQUEST: u16 = 400;
/// The key in a cursor that counts how often the run has begun again.
pub const RESTARTS: &str = "restarts";
const MINUTE_MSEC: i64 = 60_000;
const MAX_RESTARTS: i64 = 6;

/// Handles a 400: returns a page that restarts the run within a minute of the earliest start that Mailgun accepts, or
/// `None` if a later start does not help. `first_page` requests the first page for a given start.
pub fn restart(poll: &Poll, first_page: impl Fn(i64) -> Result<Response>) -> Result<Option<Page>> {
    let is_refused = |start: i64| -> Result<bool> {
        let reply = first_page(start)?;
        Ok(reply.status() == BAD_REQUEST || API.accept(Effect::Read, reply).map(|_| false)?)
    };
    let restarts = poll.cursor[RESTARTS].as_i64().unwrap_or(0);
    let (mut refused, mut accepted) = (poll.from_msec, poll.now_msec - MINUTE_MSEC);
    // The old start is tried once more, since a 400 with another cause must not make the run skip events.
    if restarts >= MAX_RESTARTS || refused >= accepted || is_refused(accepted)? || !is_refused(refused)? {
        return Ok(None);
    }
    while accepted - refused > MINUTE_MSEC {
        let middle = refused.midpoint(accepted);
        if is_refused(middle)? {
            refused = middle;
        } else {
            accepted = middle;
        }
    }
    // Logs keep expiring while pages are read, so the margin doubles with each restart.
    let margin = ((1 << restarts) - 1) * MINUTE_MSEC;
    let from_msec = Some((accepted + margin).min(poll.now_msec));
    Ok(Some(Page { cursor: json!({RESTARTS: restarts + 1}), from_msec, ..Page::default() }))
}
