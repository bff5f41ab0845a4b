//! Asks after each unfinished message, since Twilio cannot list messages by when they changed.

use connector_kit::{Effect, Members, Page, Poll, retry_hint};
use toolcell_sdk::http::{Response, escape};
use toolcell_sdk::{Context, Result, Value, json};

use crate::{API, messages_url};

/// The requests go one after another, and a page must fit in the time of one call.
const IDS_PER_PAGE: usize = 10;

/// The cursor is the index of the first id that is still to ask after.
///
/// A message that cannot be had is a malformed event, or it would keep all later ones waiting. The next run asks again.
pub fn page(context: &Context, body: Members, request: Poll) -> Result<Page> {
    let start = request.read_cursor::<usize>()?;
    let ids = request.external_ids.unwrap_or_default();
    let (mut page, mut failures) = (Page::default(), Vec::new());
    for (index, id) in ids.iter().enumerate().skip(start) {
        if index - start == IDS_PER_PAGE {
            page.cursor = index.into();
            break;
        }
        let response = fetch(context, &messages_url(body, &format!("/{}", escape(id)))?)?;
        match (response.status(), retry_hint(&response)) {
            // It was deleted, or another account sent it.
            (404, _) => *page.not_found.get_or_insert(0) += 1,
            // Without progress the cursor would repeat, which ends the run.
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
    failures.pop().filter(|_| all_failed).map_or(Ok(page), Err)
}

/// A server's error gets a second try.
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
