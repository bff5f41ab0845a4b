//! The second stage: every call is repaired, judged and only then released, however it arrived.

mod assess;
mod ids;
mod live;
mod loops;
mod outbox;

use std::rc::Rc;

use serde::Serialize;

pub(crate) use self::ids::IdShape;
use self::ids::Ids;
use self::live::Live;
use self::loops::Loops;
use self::outbox::Outbox;
use crate::json::{self, Fault, Json};
use crate::options::{Mode, Options, Tools};
use crate::schema::{Repair, Shape, Types};
use crate::{CallStart, CallText, Event, WholeCall};

/// A server may interleave calls, but not without bound.
const MAX_OPEN_CALLS: usize = 256;

/// Tells open calls apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// The one that is being parsed.
    Text,
    /// One that arrives as events with this index.
    Events(u32),
}

pub(crate) struct Vetter {
    options: Options,
    tools: Tools,
    chosen_tools: Option<Vec<String>>,
    open: Vec<Call>,
    ids: Ids,
    loops: Loops,
    outbox: Outbox,
    has_hinted: bool,
    pub counters: Counters,
}

#[derive(Default, Serialize)]
pub(crate) struct Counters {
    released_calls: u32,
    /// Arguments for a call that never started.
    dropped_fragments: u64,
    pub orphaned_markup: u64,
}

struct Call {
    source: Source,
    name: String,
    id: Option<String>,
    arguments: String,
    /// What the client has of it already, in `stream` mode.
    live: Option<Box<Live>>,
}

/// Why the response ends.
enum Stop {
    Rejected(String),
    Truncated,
    Looping(&'static str),
}

impl Vetter {
    pub fn new(mut options: Options, ids: IdShape) -> Result<Self, String> {
        Ok(Self {
            tools: options.take_tools()?,
            chosen_tools: options.chosen_tools()?,
            open: Vec::new(),
            ids: Ids::new(ids, &options),
            loops: Loops::new(&options),
            outbox: Outbox::default(),
            has_hinted: false,
            counters: Counters::default(),
            options,
        })
    }

    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    pub fn has_stopped(&self) -> bool {
        self.outbox.has_stopped()
    }

    pub fn holds_a_call(&self) -> bool {
        matches!(self.open.as_slice(), [Call { source: Source::Text, live: None, .. }])
    }

    pub fn released(&mut self) -> Vec<Event> {
        self.outbox.take()
    }

    pub fn content(&mut self, text: &str) {
        self.outbox.content(text);
    }

    pub fn reasoning(&mut self, text: &str) {
        self.outbox.reasoning(text);
    }

    /// Takes an event that another parser has made.
    pub fn take(&mut self, event: Event) {
        match event {
            Event::Text(text) | Event::Content(text) => self.content(&text),
            Event::Reasoning(text) => self.reasoning(&text),
            Event::Call(WholeCall { start, arguments }) => {
                let index = start.index;
                [
                    Event::CallStart(start),
                    Event::CallArgs(CallText { index, text: arguments }),
                    Event::CallEnd(index),
                ]
                .into_iter()
                .for_each(|event| self.take(event));
            }
            Event::CallStart(CallStart { index, id, name }) => self.start(Source::Events(index), &name, id),
            Event::CallArgs(CallText { index, text }) => self.arguments(Source::Events(index), &text),
            Event::CallFullArgs(CallText { index, text }) => {
                self.replace_arguments(Source::Events(index), text)
            }
            Event::CallEnd(index) => self.end(Source::Events(index)),
            other => self.outbox.push(other),
        }
    }

    pub fn start(&mut self, source: Source, name: &str, id: Option<String>) {
        // Some servers give every call the index 0.
        self.end(source);
        if self.has_stopped() {
            return;
        }
        if self.open.len() == MAX_OPEN_CALLS {
            return self.stop(Stop::Looping("call_cap"));
        }
        let mut call = Call { source, name: name.to_owned(), id, arguments: String::new(), live: None };
        // While an earlier call is open, this one must neither stop the response nor overtake it.
        if self.open.is_empty() {
            match self.admit(name) {
                Ok(schema) if self.options.mode == Mode::Stream => {
                    call.live = Some(Box::new(Live::new(self.announce(&mut call), schema)));
                }
                Ok(_) => {}
                Err(stop) => return self.stop(stop),
            }
        }
        self.open.push(call);
    }

    pub fn arguments(&mut self, source: Source, fragment: &str) {
        let Some(call) = self.open.iter_mut().rfind(|call| call.source == source) else {
            self.counters.dropped_fragments += u64::from(!self.outbox.has_stopped());
            return;
        };
        if call.arguments.len() + fragment.len() > self.options.max_call_bytes {
            return self.reject_for_size();
        }
        call.arguments.push_str(fragment);
        if let Some(live) = &mut call.live {
            live.advance(&call.arguments, &Repair::new(&self.options), &mut self.outbox);
        }
    }

    fn replace_arguments(&mut self, source: Source, text: String) {
        let Some(call) = self.open.iter_mut().rfind(|call| call.source == source) else {
            return self.arguments(source, &text);
        };
        let parsed = |text: &str| json::parse(text, json::MAX_DEPTH).ok();
        if let Some(rest) = text.strip_prefix(&call.arguments) {
            self.arguments(source, rest);
        } else if call.live.as_mut().is_none_or(|live| live.restart()) {
            call.arguments.clear();
            self.arguments(source, &text);
        } else if parsed(&text).is_none_or(|full| Some(full) != parsed(&call.arguments)) {
            self.reject("its arguments changed after a part of them had been passed on");
        }
    }

    /// The types that a raw value of the call being parsed may have.
    pub fn types_of(&self, key: &str) -> Types {
        let schema = self.open.last().and_then(|call| self.tools.get(&call.name));
        schema.map(|schema| Types::of(&Shape::of(schema).member(key))).unwrap_or_default()
    }

    /// Rejects the call if it has grown too large.
    pub fn has_room_for(&mut self, bytes: usize) -> bool {
        if bytes > self.options.max_call_bytes {
            self.reject_for_size();
        }
        !self.has_stopped()
    }

    pub fn end(&mut self, source: Source) {
        self.conclude(source, true);
    }

    /// Ends a call of which nothing says that it is whole. It must then look so.
    pub fn end_unclosed(&mut self, source: Source) {
        self.conclude(source, false);
    }

    pub fn finish(&mut self) {
        while let Some(call) = self.open.first() {
            match json::parse(&call.arguments, self.options.max_depth) {
                Ok(_) => self.end(call.source),
                Err(_) => self.end_unclosed(call.source),
            }
        }
    }

    pub fn reject(&mut self, why: &str) {
        self.stop(Stop::Rejected(why.to_owned()));
    }

    pub fn truncate(&mut self) {
        self.stop(Stop::Truncated);
    }

    fn reject_for_size(&mut self) {
        let limit = match self.options.max_call_bytes {
            bytes if bytes % (1 << 20) == 0 => format!("{} MiB", bytes >> 20),
            bytes => format!("{bytes} bytes"),
        };
        self.reject(&format!("its arguments are larger than the size limit of {limit}. Send less at once"));
    }

    /// What can be judged by the name alone. It gives the tool's schema.
    fn admit(&self, name: &str) -> Result<Rc<Json>, Stop> {
        let earlier = self.counters.released_calls as usize;
        if (1..=earlier).contains(&self.options.max_calls) {
            return Err(Stop::Looping("call_cap"));
        }
        let is_one_too_many = earlier > 0 && self.options.parallel_tool_calls == Some(false);
        assess::name(name, &self.tools, self.chosen_tools.as_deref(), is_one_too_many).map_err(Stop::Rejected)
    }

    fn announce(&mut self, call: &mut Call) -> u32 {
        let id = self.ids.settle(call.id.take(), &call.name);
        self.outbox.start_call(id, call.name.clone())
    }

    fn conclude(&mut self, source: Source, is_closed: bool) {
        if let Some(position) = self.open.iter().position(|call| call.source == source) {
            let call = self.open.remove(position);
            self.release(call, is_closed).unwrap_or_else(|stop| self.stop(stop));
        }
    }

    fn release(&mut self, mut call: Call, is_closed: bool) -> Result<(), Stop> {
        let schema = self.admit(&call.name)?;
        if !is_closed && call.arguments.trim().is_empty() {
            return Err(Stop::Truncated);
        }
        let refused = |why| Stop::Rejected(format!("in the call to '{}', {why}", call.name));
        let mut members = match assess::object(&call.arguments, &self.options) {
            Ok(members) => members,
            Err(Some(Fault::Unfinished)) if !is_closed => return Err(Stop::Truncated),
            Err(Some(fault)) => return Err(refused(format!("its arguments are {fault}"))),
            Err(None) => return Err(refused("its arguments are not a JSON object".to_owned())),
        };
        if let Some(key) = call.live.as_ref().and_then(|live| live.repeated_key.as_ref()) {
            return Err(refused(format!("its parameter `{}` is given twice", clip(key))));
        }
        let shape = Shape::of(&schema);
        let has_yet_to_begin = members.is_empty() && shape.has_parameters();
        Repair::new(&self.options).object(&shape, &mut members, 1);
        if !is_closed && (has_yet_to_begin || shape.required().any(|key| !members.contains_key(key))) {
            return Err(Stop::Truncated);
        }
        let hint = if self.has_hinted { None } else { assess::hint(&call.name, &shape, &members) };
        let arguments = Json::Object(members);
        crate::schema::check(&schema, &arguments, call.arguments.len()).map_err(refused)?;
        let is_last = self.loops.note(&call.name, &arguments).map_err(Stop::Looping)?;

        let (index, rest) = match call.live.take() {
            Some(live) => live.rest_of(&arguments),
            None => (self.announce(&mut call), arguments.text()),
        };
        self.outbox.arguments(index, rest);
        self.outbox.push(Event::CallEnd(index));
        self.counters.released_calls += 1;
        if let Some(hint) = hint {
            self.has_hinted = true;
            self.outbox.push(Event::Hint(hint));
        }
        is_last.map_or(Ok(()), |reason| Err(Stop::Looping(reason)))
    }

    fn stop(&mut self, stop: Stop) {
        self.open.clear();
        let reason = match stop {
            Stop::Rejected(why) => {
                self.outbox.paragraph(&format!("Tool call rejected: {why}"));
                "rejected"
            }
            Stop::Truncated => "truncated",
            Stop::Looping(reason) => reason,
        };
        self.outbox.push(Event::Stop(reason.to_owned()));
    }
}

/// Keeps a stranger's text in a message short.
pub(crate) fn clip(text: &str) -> String {
    const MAX: usize = 300;
    if text.len() <= MAX { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(MAX)]) }
}
