//! The events that wait to be handed to the host. Neighbours of one kind are joined, and a stop is the last.

use crate::{CallStart, CallText, Event};

#[derive(Default)]
pub(super) struct Outbox {
    events: Vec<Event>,
    calls: u32,
    is_mid_line: bool,
    has_stopped: bool,
}

impl Outbox {
    pub fn take(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped
    }

    /// Token ids pass even after a stop, since the model did spend them.
    pub fn push(&mut self, event: Event) {
        if !self.has_stopped || matches!(event, Event::Tokens(_)) {
            self.has_stopped |= matches!(event, Event::Stop(_));
            self.events.push(event);
        }
    }

    pub fn content(&mut self, text: &str) {
        self.is_mid_line = text.bytes().last().map_or(self.is_mid_line, |last| last != b'\n');
        match self.events.last_mut() {
            Some(Event::Content(so_far)) => so_far.push_str(text),
            _ if text.is_empty() => {}
            _ => self.push(Event::Content(text.to_owned())),
        }
    }

    /// Adds the guard's own text to the content, as a new paragraph.
    pub fn paragraph(&mut self, text: &str) {
        self.content(&format!("{}{text}", if self.is_mid_line { "\n\n" } else { "" }));
    }

    pub fn reasoning(&mut self, text: &str) {
        match self.events.last_mut() {
            Some(Event::Reasoning(so_far)) => so_far.push_str(text),
            _ if text.is_empty() => {}
            _ => self.push(Event::Reasoning(text.to_owned())),
        }
    }

    /// Adds the start of a call, and returns the call's index.
    pub fn start_call(&mut self, id: String, name: String) -> u32 {
        self.push(Event::CallStart(CallStart { index: self.calls, id: Some(id), name }));
        self.calls += 1;
        self.calls - 1
    }

    pub fn arguments(&mut self, index: u32, text: String) {
        match self.events.last_mut() {
            Some(Event::CallArgs(so_far)) if so_far.index == index => so_far.text.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.push(Event::CallArgs(CallText { index, text })),
        }
    }
}
