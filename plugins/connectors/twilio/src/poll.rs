//! Fetches each unfinished message or call by its id, since Twilio cannot list messages by when they changed.

use connector_kit::{Effect, Members, Page, Poll, retry_hint};
use toolcell_sdk::http::{Response, escape};
use toolcell_sdk::{Context, Result, Value, json};

use crate::{API, account_url};

/// The requests go one after another, and a page must fit in the time of one call.
const IDS_PER_PAGE: usize = 10;

/// Fetches the next messages. The cursor is the index of the first id that has not been fetched.
///
/// A message that cannot be fetched becomes a malformed event, so that it blocks no later one. The next run retries it.
pub fn page(context: &Context, body: Members, request: Poll) -> Result<Page> {
    let start = request.read_cursor::<usize>()?;
    let ids = request.external_ids.unwrap_or_default();
    let mut page = Page::default();
    let mut failures = Vec::new();
    for (index, id) in ids.iter().enumerate().skip(start) {
        if index - start == IDS_PER_PAGE {
            page.cursor = index.into();
            break;
        }
        let resource = if id.starts_with("CA") { "Calls" } else { "Messages" };
        let response = fetch(context, &account_url(body, &format!("{resource}/{}", escape(id)))?)?;
        match (response.status(), retry_hint(&response)) {
            // The message was deleted, or another account sent it.
            (404, _) => *page.not_found.get_or_insert(0) += 1,
            // A page pauses only after some progress, since a repeated cursor ends the run.
            (_, Some(wait)) if index > start => {
                page.cursor = index.into();
                page.retry_after_ms = Some(wait.as_millis().try_into().unwrap_or(u64::MAX));
                break;
            }
            (401 | 403, _) | (_, Some(_)) => page.events.push(message(response)?),
            _ => page.events.push(message(response).unwrap_or_else(|failure| {
                let event = json!({"error": failure.message()});
                failures.push(failure);
                event
            })),
        }
    }
    let all_failed = failures.len() == page.events.len();
    match failures.pop() {
        Some(failure) if all_failed => Err(failure),
        _ => Ok(page),
    }
}

/// Sends a GET, and retries once after a server error that asks for no wait.
fn fetch(context: &Context, url: &str) -> Result<Response> {
    let get = || API.send(Effect::Read, API.request(context, "GET", url));
    let response = get()?;
    if response.status() >= 500 && retry_hint(&response).is_none() { get() } else { Ok(response) }
}

fn message(response: Response) -> Result<Value> {
    let response = API.accept(Effect::Read, response)?;
    let message = response.json().ok().filter(|message: &Value| message["sid"].is_string());
    message.ok_or_else(|| API.unreadable(&response, "a message"))
}
