//! Turns the `tool_calls` of a server's deltas into events. The protocol has no event for a call's end, and servers
//! differ in what they repeat or leave out.

use serde::de::IgnoredAny;
use serde_json::Value;
use toolcell::StreamEvent;

#[derive(Default)]
pub(super) struct ParsedCalls {
    calls: Vec<Call>,
    /// How many have ended. They end in order.
    ended: usize,
    /// How many have started.
    started: usize,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: Option<String>,
    name: String,
    arguments: String,
}

impl ParsedCalls {
    pub fn take(&mut self, delta: &Value, events: &mut Vec<StreamEvent>) {
        let text = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let (index, id, name) =
            (delta["index"].as_u64(), text(&delta["id"]), text(&delta["function"]["name"]));
        let fragment = match &delta["function"]["arguments"] {
            Value::String(fragment) => fragment.clone(),
            Value::Null => String::new(),
            parsed => parsed.to_string(),
        };
        let same = self.calls.iter().rposition(|call| index.is_none() || call.index == index).filter(|&at| {
            let call = &self.calls[at];
            match id.as_ref().zip(call.id.as_ref()) {
                Some((id, known)) => id == known || name.is_none(),
                None => name.is_none() || at >= self.started || !call.is_whole(),
            }
        });
        let position = same.unwrap_or_else(|| {
            self.start_up_to(self.calls.len(), events);
            self.end_while(Call::is_whole, events);
            self.calls.push(Call { index, ..Call::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        call.id = call.id.take().or(id);
        if let Some(name) = name.filter(|name| position >= self.started && *name != call.name) {
            call.name.push_str(&name);
        }
        if !fragment.is_empty() {
            call.arguments.push_str(&fragment);
            self.start_up_to(position + 1, events);
            events.push(StreamEvent::CallArgs { index: position as u32, fragment });
        }
    }

    /// An answer that was cut off leaves its calls open, for the guard to tell whether they are whole.
    pub fn finish(&mut self, was_cut_off: bool, events: &mut Vec<StreamEvent>) {
        self.start_up_to(self.calls.len(), events);
        self.end_while(|_| !was_cut_off, events);
    }

    /// A call starts with its first arguments, since its name is only then known to be whole.
    fn start_up_to(&mut self, count: usize, events: &mut Vec<StreamEvent>) {
        for (index, call) in self.calls.iter().enumerate().take(count).skip(self.started) {
            let start = || StreamEvent::CallStart {
                index: index as u32,
                id: call.id.clone(),
                name: call.name.clone(),
            };
            events.extend((!call.name.is_empty()).then(start));
        }
        self.started = self.started.max(count);
    }

    fn end_while(&mut self, has_ended: impl Fn(&Call) -> bool, events: &mut Vec<StreamEvent>) {
        while self.calls.get(self.ended).is_some_and(&has_ended) {
            events.push(StreamEvent::CallEnd { index: self.ended as u32 });
            self.ended += 1;
        }
    }
}

impl Call {
    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }
}
