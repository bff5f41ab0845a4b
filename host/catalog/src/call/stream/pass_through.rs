//! Releases text that the guard has said it would release unchanged, without entering the sandbox for each chunk.
//!
//! The guard still sees all of the text, a little later. What it then returns for that text is dropped.

use serde::Deserialize;

use super::StreamEvent;

const TYPE: &str = "pass-through";

#[derive(Default)]
pub(super) struct PassThrough {
    advice: Option<Advice>,
    /// The last advice with its JSON, cached because the same event often comes again after a pause.
    latest: Option<(String, Advice)>,
    /// The bytes that were passed through and that the guard has yet to see.
    passed: usize,
    /// The bytes that were released for them, which is more if they were escaped.
    released: usize,
}

/// The guard's statement of which text may pass through, and as what kind of event.
#[derive(Clone, Copy)]
struct Advice {
    kind: Kind,
    index: u32,
    /// A bit for each ASCII character that must go to the guard.
    until: u128,
    /// A bit for each ASCII character that must go to the guard if it ends a chunk.
    not_last: u128,
    escape: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Content,
    Reasoning,
    CallArgs,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    r#as: Option<Kind>,
    #[serde(default)]
    index: u32,
    #[serde(default)]
    until: String,
    #[serde(default)]
    not_last: String,
    #[serde(default)]
    escape: bool,
}

impl PassThrough {
    /// Returns the event for a chunk, if the advice covers it. `unseen` counts the earlier bytes that the guard has
    /// yet to see.
    pub fn pass(&mut self, text: &str, unseen: usize) -> Option<StreamEvent> {
        let Advice { kind, index, until, not_last, escape } =
            self.advice.filter(|_| unseen == self.passed)?;
        let has = |set: u128, byte: u8| byte.is_ascii() && set >> byte & 1 == 1;
        if has(not_last, text.bytes().next_back()?) || text.bytes().any(|byte| has(until, byte)) {
            return None;
        }
        let released = if escape { escaped(text) } else { text.to_owned() };
        self.passed += text.len();
        self.released += released.len();
        Some(match kind {
            Kind::Content => StreamEvent::Content(released),
            Kind::Reasoning => StreamEvent::Reasoning(released),
            Kind::CallArgs => StreamEvent::CallArgs { index, fragment: released },
        })
    }

    /// Removes from a detector's events the text that has gone out already.
    pub fn drop_passed(&mut self, events: &mut Vec<StreamEvent>) {
        self.passed = 0;
        let released = std::mem::take(&mut self.released);
        let text = match (self.advice.map(|it| it.kind), events.first_mut()) {
            (Some(Kind::Content), Some(StreamEvent::Content(text)))
            | (Some(Kind::Reasoning), Some(StreamEvent::Reasoning(text)))
            | (Some(Kind::CallArgs), Some(StreamEvent::CallArgs { fragment: text, .. })) => text,
            _ => return,
        };
        text.drain(..text.floor_char_boundary(released));
        if text.is_empty() {
            events.remove(0);
        }
    }

    /// Takes the advice out of a detector's events, since it is for the host alone.
    pub fn take_advice(&mut self, events: &mut Vec<StreamEvent>) {
        events.retain(|event| !matches!(event, StreamEvent::Other(json) if self.take(json)));
    }

    fn take(&mut self, json: &str) -> bool {
        if let Some((_, advice)) = self.latest.as_ref().filter(|(known, _)| known == json) {
            self.advice = Some(*advice);
            return true;
        }
        let Some(event) = serde_json::from_str::<Event>(json).ok().filter(|it| it.r#type == TYPE) else {
            return false;
        };
        let [until, not_last] = [event.until, event.not_last]
            .map(|it| it.bytes().filter(u8::is_ascii).fold(0, |all, byte| all | 1 << byte));
        self.advice =
            event.r#as.map(|kind| Advice { kind, index: event.index, until, not_last, escape: event.escape });
        if let Some(advice) = self.advice.filter(|_| json.len() < 1024) {
            self.latest = Some((json.to_owned(), advice));
        }
        true
    }
}

/// Escapes text for use inside a JSON string.
fn escaped(text: &str) -> String {
    if !text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        return text.to_owned();
    }
    let mut quoted = serde_json::Value::from(text).to_string();
    quoted.pop();
    quoted.remove(0);
    quoted
}
