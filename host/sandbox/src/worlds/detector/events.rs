//! Converts between the `detector` world's events and the catalog's.

use toolcell_catalog::StreamEvent;

use super::bindings::exports::toolcell::plugin::detection::{CallStart, CallText, Event, WholeCall};

/// Converts a guest's event. A `wait-for` event only sets `awaited`, to a bit for each ASCII character that it names.
pub(super) fn lift(event: Event, awaited: &mut u128) -> Option<StreamEvent> {
    Some(match event {
        Event::WaitFor(characters) => {
            *awaited = characters.bytes().filter(u8::is_ascii).fold(0, |all, byte| all | 1 << byte);
            return None;
        }
        Event::Text(text) => StreamEvent::Text(text),
        Event::Content(text) => StreamEvent::Content(text),
        Event::Reasoning(text) => StreamEvent::Reasoning(text),
        Event::Call(WholeCall { start: CallStart { index, id, name }, arguments }) => {
            StreamEvent::Call { index, id, name, arguments }
        }
        Event::CallStart(CallStart { index, id, name }) => StreamEvent::CallStart { index, id, name },
        Event::CallArgs(CallText { index, text }) => StreamEvent::CallArgs { index, fragment: text },
        Event::CallFullArgs(CallText { index, text }) => StreamEvent::CallFullArgs { index, arguments: text },
        Event::CallEnd(index) => StreamEvent::CallEnd { index },
        Event::Tokens(ids) => StreamEvent::Tokens(ids),
        Event::Hint(text) => StreamEvent::Hint(text),
        Event::Stop(reason) => StreamEvent::Stop(reason),
        Event::Other(json) => StreamEvent::Other(json),
    })
}

pub(super) fn lower(event: StreamEvent) -> Event {
    match event {
        StreamEvent::Text(text) => Event::Text(text),
        StreamEvent::Content(text) => Event::Content(text),
        StreamEvent::Reasoning(text) => Event::Reasoning(text),
        StreamEvent::Call { index, id, name, arguments } => {
            Event::Call(WholeCall { start: CallStart { index, id, name }, arguments })
        }
        StreamEvent::CallStart { index, id, name } => Event::CallStart(CallStart { index, id, name }),
        StreamEvent::CallArgs { index, fragment } => Event::CallArgs(CallText { index, text: fragment }),
        StreamEvent::CallFullArgs { index, arguments } => {
            Event::CallFullArgs(CallText { index, text: arguments })
        }
        StreamEvent::CallEnd { index } => Event::CallEnd(index),
        StreamEvent::Tokens(ids) => Event::Tokens(ids),
        StreamEvent::Hint(text) => Event::Hint(text),
        StreamEvent::Stop(reason) => Event::Stop(reason),
        StreamEvent::Other(json) => Event::Other(json),
        later => Event::Other(later.to_json().to_string()),
    }
}
