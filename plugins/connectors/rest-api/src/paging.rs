//! Finds the events in a reply, and the link or token for the next page.

use connector_kit::{FieldErrors, Members, Page, excerpt, next_link, without_deep_values};
use toolcell_sdk::http::{Response, resolve};
use toolcell_sdk::{Result, Value, exact, json};

use crate::field;

const DEFAULT_EVENT_POINTERS: [&str; 6] = ["", "/items", "/events", "/data", "/messages", "/results"];
/// Where replies usually say that they are not the last page.
const HAS_MORE_POINTERS: [&str; 2] = ["/has_more", "/hasMore"];
/// Where replies usually name their next page.
const COMMON_NEXT_POINTERS: [&str; 12] = [
    "/next",
    "/next_cursor",
    "/next_page",
    "/next_page_token",
    "/next_token",
    "/nextCursor",
    "/nextPageToken",
    "/nextToken",
    "/links/next",
    "/pagination/next",
    "/paging/next",
    "/@odata.nextLink",
];
const DEFAULT_MAX_EMPTY_PAGES: u64 = 100;

pub struct Paging {
    events: Option<String>,
    next: Next,
    max_empty_pages: u64,
}

enum Next {
    LinkHeader,
    Link(String),
    Token(String),
}

impl Paging {
    pub fn read(members: Members, errors: &mut FieldErrors) -> Self {
        let [events, link, token] = ["events", "next_link", "next_token"]
            .map(|name| errors.note(field::pointer(members, name)).flatten().map(str::to_owned));
        if link.is_some() && token.is_some() {
            errors.push(members.invalid("next_token", "cannot go with `next_link`; keep one of them"));
        }
        let next = link.map(Next::Link).or(token.map(Next::Token)).unwrap_or(Next::LinkHeader);
        let max_empty_pages = members.get("max_empty_pages").as_u64().unwrap_or(DEFAULT_MAX_EMPTY_PAGES);
        Self { events, next, max_empty_pages }
    }

    pub fn page(&self, reply: &Response, empty_pages_before: u64) -> Result<Page> {
        let mut body = read_body(reply)?;
        let events = self.take_events(&mut body)?;
        if events.is_empty() && self.max_empty_pages == 1 {
            return Ok(Page::default());
        }
        let cursor = self.cursor(reply, &body)?;
        if cursor.is_null() {
            self.check_is_last(&body)?;
        } else if events.is_empty() && empty_pages_before.saturating_add(1) >= self.max_empty_pages {
            return Err(format!(
                "{} pages in a row were empty, and the provider names yet another. Raise `max_empty_pages`, \
                 or set it to 1 if this provider marks the end with an empty page",
                self.max_empty_pages
            )
            .into());
        }
        Ok(Page { events, cursor, ..Page::default() })
    }

    /// Refuses a reply that names a page which the updater cannot fetch, so that the time window does not move past it.
    fn check_is_last(&self, body: &Value) -> Result<()> {
        let flag =
            HAS_MORE_POINTERS.iter().find(|pointer| body.pointer(pointer).is_some_and(|it| *it == true));
        // A configured pointer that matches nothing may be mistyped.
        let looks_elsewhere = match &self.next {
            Next::LinkHeader => true,
            Next::Link(pointer) | Next::Token(pointer) => body.pointer(pointer).is_none(),
        };
        let names_next = |pointer: &&&str| looks_elsewhere && non_empty(body, pointer).is_some();
        match COMMON_NEXT_POINTERS.iter().find(names_next).or(flag) {
            Some(pointer) => Err(format!(
                "the reply tells of a further page at '{pointer}'; set `next_link` or `next_token` to the JSON pointer \
                 of its link or token"
            )
            .into()),
            None => Ok(()),
        }
    }

    /// Takes the list of events out of a reply. A missing list is an error, since treating it as empty would move the
    /// time window past its events.
    fn take_events(&self, body: &mut Value) -> Result<Vec<Value>> {
        let given = self.events.as_deref().map(|pointer| [pointer]);
        let pointers = given.as_ref().map_or(&DEFAULT_EVENT_POINTERS[..], |it| it);
        for pointer in pointers {
            if let Some(Value::Array(events)) = body.pointer_mut(pointer)
                && !events.is_empty()
            {
                return Ok(std::mem::take(events));
            }
        }
        if let Some(error) = ["/error", "/errors"].iter().find_map(|pointer| non_empty(body, pointer)) {
            let error = excerpt(&error.to_string());
            return Err(format!("the reply has no list of events, but the error {error}").into());
        }
        // Some APIs write an empty list as null, or leave out all that is empty.
        let is_empty_list = |it: &Value| it.is_null() || it.is_array();
        if *body == json!({})
            || pointers.iter().any(|pointer| body.pointer(pointer).is_some_and(is_empty_list))
        {
            return Ok(Vec::new());
        }
        let at =
            self.events.as_ref().map_or("in a usual place".to_owned(), |pointer| format!("at '{pointer}'"));
        Err(format!("the reply has no list of events {at}; set `events` to the JSON pointer of that list")
            .into())
    }

    fn cursor(&self, reply: &Response, body: &Value) -> Result<Value> {
        let found = |pointer| body.pointer(pointer).filter(|it| !it.is_null() && **it != "" && **it != false);
        let link = match &self.next {
            Next::Token(pointer) => return Ok(found(pointer).map(|token| json!({"token": token})).into()),
            Next::Link(pointer) => found(pointer)
                .map(|link| {
                    link.as_str().ok_or(format!("the reply has no text at '{pointer}'; check `next_link`"))
                })
                .transpose()?,
            Next::LinkHeader => next_link(reply),
        };
        Ok(link.map(|link| resolve(reply.url(), link)).transpose()?.map(|link| json!({"link": link})).into())
    }
}

fn read_body(reply: &Response) -> Result<Value> {
    if reply.bytes().trim_ascii().is_empty() {
        return Ok(json!({}));
    }
    let shallow = without_deep_values(&reply.text()).and_then(|json| exact::parse(&json).ok());
    shallow.map_or_else(|| crate::reply::json(reply), Ok)
}

/// The value at a pointer, unless it is null, false, zero or empty.
fn non_empty<'a>(body: &'a Value, pointer: &str) -> Option<&'a Value> {
    let blanks = [Value::Null, json!(false), json!(0), json!(""), json!([]), json!({})];
    body.pointer(pointer).filter(|it| !blanks.contains(it))
}
