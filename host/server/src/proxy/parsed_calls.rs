//! Turns the `tool_calls` of a server's deltas into events. The protocol has no event for a call's end, and servers
//! differ in what they repeat or leave out.

use serde_json::Value;
use toolcell::StreamEvent;

use super::{ChatError, Object, object, take, take_text};
use crate::brackets::Brackets;

const MAX_CALLS: usize = 1024;
/// The most bytes kept for names, ids, unknown fields, and arguments that came before their call's name.
const MAX_KEPT: usize = 32 << 20;
/// The most calls that an upstream which interleaves them may name before it sends their arguments.
const MAX_NAMED_AHEAD: usize = 16;

#[derive(Default)]
pub(super) struct ParsedCalls {
    calls: Vec<Call>,
    /// How many calls have ended. Calls end in order.
    ended: usize,
    kept_bytes: usize,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: Option<String>,
    name: String,
    /// Fields that the proxy does not know, until they are claimed.
    unknown: Option<Object>,
    unsent: String,
    /// Finds where the arguments end. Whether they are valid is left to the guard.
    brackets: Brackets,
    has_started: bool,
    /// Whether the name was repeated after the call was complete. Arguments that follow belong to another call.
    is_named_again: bool,
}

/// One entry of `tool_calls`.
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    name: Option<String>,
    fragment: String,
    unknown: Object,
}

impl ParsedCalls {
    pub fn take(&mut self, entry: Value, events: &mut Vec<StreamEvent>) -> Result<(), ChatError> {
        let mut delta = CallDelta::of(entry);
        let latest = self.calls.iter().rposition(|call| delta.index.is_none() || call.index == delta.index);
        if let Some(call) = latest.map(|at| &self.calls[at]).filter(|call| call.is_named_again) {
            delta.name.get_or_insert_with(|| call.name.clone());
        }
        let position = latest.filter(|&at| self.calls[at].is_continued_by(&delta)).unwrap_or_else(|| {
            self.end_earlier(events);
            self.calls.push(Call { index: delta.index, unknown: Some(Object::new()), ..Call::default() });
            self.calls.len() - 1
        });
        self.kept_bytes += self.calls[position].add(delta);
        if self.calls.len() > MAX_CALLS || self.kept_bytes > MAX_KEPT {
            return Err(ChatError::upstream("sent more calls, or more beside their arguments, than it may"));
        }
        // A call starts with its first arguments, since its name is only then known to be whole.
        let call = &mut self.calls[position];
        if call.brackets.has_begun() && !call.name.is_empty() {
            call.send(position, events);
        }
        Ok(())
    }

    /// An answer that was cut off leaves its calls open, for the guard to tell whether they are whole.
    pub fn finish(&mut self, was_cut_off: bool, events: &mut Vec<StreamEvent>) {
        if was_cut_off {
            self.end_earlier(events);
            for (position, call) in self.calls.iter_mut().enumerate().skip(self.ended) {
                call.send(position, events);
            }
        } else {
            self.end_up_to(self.calls.len(), events);
        }
    }

    /// Takes the unknown fields of the next call with this name, such as a signature that the upstream wants back. A
    /// part of the name matches too, since the guard may have stripped markup from it.
    pub fn claim_unknown(&mut self, name: &str) -> Object {
        let mut matching = self.calls.iter_mut().filter(|call| call.name.contains(name));
        matching.find_map(|call| call.unknown.take()).unwrap_or_default()
    }

    /// Ends the calls that are whole, and those without arguments that the server has moved on from.
    fn end_earlier(&mut self, events: &mut Vec<StreamEvent>) {
        let open = &self.calls[self.ended..];
        let settled =
            open.iter().take_while(|call| call.brackets.are_closed() || !call.brackets.has_begun()).count();
        let whole =
            open[..settled].iter().rposition(|call| call.brackets.are_closed()).map_or(0, |last| last + 1);
        self.end_up_to(self.ended + whole.max(settled.saturating_sub(MAX_NAMED_AHEAD)), events);
    }

    fn end_up_to(&mut self, count: usize, events: &mut Vec<StreamEvent>) {
        for position in self.ended..count {
            self.calls[position].send(position, events);
            events.push(StreamEvent::CallEnd { index: position as u32 });
        }
        self.ended = count;
    }
}

impl Call {
    fn is_continued_by(&self, delta: &CallDelta) -> bool {
        let Some(name) = &delta.name else { return true };
        if self.name.is_empty() {
            return true;
        }
        let has_same_id = delta.id.as_ref().zip(self.id.as_ref()).map(|(id, known)| id == known);
        let is_repeated = *name == self.name;
        let has_other_id = has_same_id == Some(false);
        let has_ended_empty = self.has_started && !self.brackets.has_begun();
        if self.brackets.are_closed() || has_ended_empty {
            return is_repeated && !has_other_id && delta.fragment.trim().is_empty();
        }
        if self.brackets.has_begun() {
            return is_repeated || !has_other_id;
        }
        if has_other_id {
            // Some servers make up an id for each fragment.
            let mut alone = Brackets::default();
            alone.scan(&delta.fragment);
            return is_repeated && alone.has_begun() && !alone.are_closed();
        }
        // The name may come in pieces, if something says that they belong together.
        is_repeated || delta.index.is_some() || has_same_id.is_some()
    }

    /// Adds an entry to the call, and returns how many more bytes are now kept.
    fn add(&mut self, CallDelta { id, name, fragment, unknown, .. }: CallDelta) -> usize {
        let mut kept = 0;
        self.is_named_again |= name.is_some() && self.brackets.are_closed() && self.has_started;
        if self.id.is_none()
            && let Some(id) = id
        {
            kept += self.id.insert(id).len();
        }
        if let Some(name) = name.filter(|name| !self.has_started && *name != self.name) {
            self.name.push_str(&name);
            kept += name.len();
        }
        if let Some(known) = &mut self.unknown {
            for (key, value) in unknown {
                kept += if known.contains_key(&key) { 0 } else { key.len() + value.to_string().len() };
                known.entry(key).or_insert(value);
            }
        }
        self.brackets.scan(&fragment);
        self.unsent.push_str(&fragment);
        kept + if self.name.is_empty() || !self.brackets.has_begun() { fragment.len() } else { 0 }
    }

    /// Emits the events not yet sent. A call without a name never starts, and the guard drops and counts its arguments.
    fn send(&mut self, position: usize, events: &mut Vec<StreamEvent>) {
        let index = position as u32;
        if !self.name.is_empty() && !std::mem::replace(&mut self.has_started, true) {
            events.push(StreamEvent::CallStart { index, id: self.id.clone(), name: self.name.clone() });
        }
        if !self.unsent.is_empty() {
            events.push(StreamEvent::CallArgs { index, fragment: std::mem::take(&mut self.unsent) });
        }
    }
}

impl CallDelta {
    fn of(entry: Value) -> Self {
        let mut unknown = object(entry);
        let mut function = take(&mut unknown, "function").map(object).unwrap_or_default();
        let fragment = match take(&mut function, "arguments") {
            Some(Value::String(fragment)) => fragment,
            parsed => parsed.map(|it| it.to_string()).unwrap_or_default(),
        };
        let index = take(&mut unknown, "index").and_then(|it| it.as_u64());
        let id = take_text(&mut unknown, "id");
        // A client might read any of these fields as another call, which the guard has not checked.
        unknown.retain(|key, value| {
            !value.is_null() && !["type", "custom", "name", "arguments"].contains(&&**key)
        });
        Self { index, id, name: take_text(&mut function, "name"), fragment, unknown }
    }
}
