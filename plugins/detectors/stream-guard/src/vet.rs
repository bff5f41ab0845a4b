//! The second stage: every call is repaired, judged and only then released, however it arrived.

mod assess;
mod ids;
mod live;
mod loops;
mod outbox;
mod stop;

use std::rc::Rc;

use serde::Serialize;
use serde_json::json;

pub(crate) use self::ids::IdShape;
use self::ids::Ids;
use self::live::Live;
use self::loops::Loops;
use self::outbox::Outbox;
use self::stop::Stop;
use crate::json::{self, Fault, Json};
use crate::options::{Mode, Options, Tools};
use crate::schema::{self, RawValue, Repair, Shape, Types};
use crate::{CallStart, CallText, Event, WholeCall};

/// A server may interleave calls, but not without bound.
const MAX_OPEN_CALLS: usize = 256;
/// The most raw values of a call whose two readings are tried in every combination.
const MAX_AMBIGUOUS: usize = 4;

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
    /// Whether the server has said that the model did not end the output itself.
    pub was_cut_off: bool,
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
    /// The key and the text of raw values that were read as another type, but may be meant as strings.
    ambiguous: Vec<(String, String)>,
    /// What the client has of it already, in `stream` mode.
    live: Option<Box<Live>>,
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
            was_cut_off: false,
            counters: Counters::default(),
            options,
        })
    }

    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    pub fn has_parameter(&self, tool: &str, key: &str) -> bool {
        self.tools.get(tool).is_some_and(|schema| Shape::of(schema).declares(key))
    }

    pub fn max_call_bytes(&self) -> usize {
        self.options.max_call_bytes
    }

    pub fn has_stopped(&self) -> bool {
        self.outbox.has_stopped()
    }

    pub fn holds_a_call(&self) -> bool {
        matches!(self.open.as_slice(), [Call { source: Source::Text, live: None, .. }])
    }

    /// The index of the call being parsed, while one of its strings goes out as it is written.
    pub fn passing_call(&self) -> Option<u32> {
        let [Call { source: Source::Text, live: Some(live), arguments, .. }] = self.open.as_slice() else {
            return None;
        };
        live.passing(arguments)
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
            return self.stop(Stop::CallCap(MAX_OPEN_CALLS), None, None);
        }
        let name = assess::declared_name(name, &self.tools).to_owned();
        let (arguments, ambiguous, live) = Default::default();
        let mut call = Call { source, name, id, arguments, ambiguous, live };
        // While an earlier call is open, this one must neither stop the response nor overtake it.
        if self.open.is_empty() {
            match self.admit(&call.name) {
                Ok(schema) if self.options.mode == Mode::Stream => {
                    call.live = Some(Box::new(Live::new(self.announce(&mut call), schema)));
                }
                Ok(_) => {}
                // The event is to have the whole call, so the verdict waits for its end.
                Err(Stop::Rejected(_)) if self.options.rejection_events => {}
                Err(stop) => return self.stop(stop, Some(call), None),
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
            live.advance(&call.arguments, &Repair::new(&self.options, &call.name), &mut self.outbox);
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
            let why = "its arguments changed after a part of them had been passed on";
            self.stop_open_call(Stop::Rejected(why.to_owned()), None);
        }
    }

    /// Whether a raw value of the call being parsed can only be a string.
    pub fn is_text_parameter(&self, key: &str) -> bool {
        let schema = self.open.last().and_then(|call| self.tools.get(&call.name));
        schema.is_none_or(|schema| Types::of(&Shape::of(schema).member(key)).is_text())
    }

    /// Adds a raw value to the call being parsed.
    pub fn raw_value(&mut self, key: &str, raw: RawValue) {
        let Some(call) = self.open.last_mut() else { return };
        let schema = self.tools.get(&call.name).map_or(&Json::Bool(true), Rc::as_ref);
        let shape = Shape::of(schema).member(key);
        let text = match &raw {
            RawValue::Text(text) if Types::of(&shape).has_string() => Some(text.clone()),
            _ => None,
        };
        let value = raw.into_json(&shape);
        call.ambiguous.retain(|(earlier, _)| earlier != key);
        if let Some(text) = text.filter(|_| value.as_str().is_none() && call.ambiguous.len() < MAX_AMBIGUOUS)
        {
            call.ambiguous.push((key.to_owned(), text));
            call.live.iter_mut().for_each(|live| live.is_paused = true);
        }
        self.arguments(Source::Text, &value.text());
    }

    /// Rejects the call if it has grown too large.
    pub fn check_size(&mut self, bytes: usize) {
        if bytes > self.options.max_call_bytes {
            self.reject_for_size();
        }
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

    /// `written` is what the model wrote, from the call's opener on.
    pub fn reject_malformed(&mut self, example: &str, written: String) {
        self.stop_open_call(Stop::Rejected(format!("it is malformed. Write it as {example}")), Some(written));
    }

    pub fn truncate(&mut self, written: String) {
        self.stop_open_call(Stop::Truncated, Some(written));
    }

    fn reject_for_size(&mut self) {
        let limit = match self.options.max_call_bytes {
            bytes if bytes % (1 << 20) == 0 => format!("{} MiB", bytes >> 20),
            bytes => format!("{bytes} bytes"),
        };
        let why = format!("its arguments are larger than the size limit of {limit}. Send less at once");
        self.stop_open_call(Stop::Rejected(why), None);
    }

    /// What can be judged by the name alone. It gives the tool's schema.
    fn admit(&self, name: &str) -> Result<Rc<Json>, Stop> {
        let earlier = self.counters.released_calls as usize;
        if (1..=earlier).contains(&self.options.max_calls) {
            return Err(Stop::CallCap(self.options.max_calls));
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
            let mut call = self.open.remove(position);
            if let Err(stop) = self.release(&mut call, is_closed) {
                self.stop(stop, Some(call), None);
            }
        }
    }

    fn release(&mut self, call: &mut Call, is_closed: bool) -> Result<(), Stop> {
        let schema = self.admit(&call.name)?;
        if !is_closed && (self.was_cut_off || call.arguments.trim().is_empty()) {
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
        Repair::new(&self.options, &call.name).object(&shape, &mut members, 1);
        if !is_closed && (has_yet_to_begin || shape.required().any(|key| !members.contains_key(key))) {
            return Err(Stop::Truncated);
        }
        let hint = if self.has_hinted { None } else { assess::hint(&call.name, &shape, &members) };
        let mut arguments = Json::Object(members);
        if let Err(why) = schema::check(&schema, &arguments, call.arguments.len()) {
            arguments = other_reading(call, &schema, &arguments).ok_or_else(|| refused(why))?;
        }
        let run = self.loops.note(&call.name, &arguments).ok_or(Stop::Duplicate)?;

        let (index, rest) = match call.live.take() {
            Some(live) => live.rest_of(&arguments),
            None => (self.announce(call), arguments.text()),
        };
        self.outbox.arguments(index, rest);
        self.outbox.push(Event::CallEnd(index));
        self.counters.released_calls += 1;
        if let Some(hint) = hint {
            self.has_hinted = true;
            self.outbox.push(Event::Hint(hint));
        }
        if run == self.options.same_name { Err(Stop::SameName(run)) } else { Ok(()) }
    }

    /// A fault in the call's name comes before any that was found later.
    fn stop_open_call(&mut self, stop: Stop, written: Option<String>) {
        let call = self.open.pop();
        let earlier_fault = call.as_ref().and_then(|call| self.admit(&call.name).err());
        self.stop(earlier_fault.unwrap_or(stop), call, written);
    }

    fn stop(&mut self, stop: Stop, call: Option<Call>, written: Option<String>) {
        self.open.clear();
        let message = stop.message(call.as_ref().map(|call| call.name.as_str()));
        if self.options.rejection_events {
            let mut event = json!({"type": "rejection", "message": message, "text": written});
            if let Some(Call { id, name, arguments, .. }) = call {
                event["id"] = self.ids.settle(id, &name).into();
                (event["name"], event["arguments"]) = (name.into(), arguments.into());
            }
            self.outbox.push(Event::Other(event.to_string()));
        } else {
            self.outbox.paragraph(&message);
        }
        self.outbox.push(Event::Stop(stop.reason().to_owned()));
    }
}

/// The arguments with some of the call's ambiguous values as strings, if they pass that way.
fn other_reading(call: &Call, schema: &Json, arguments: &Json) -> Option<Json> {
    (1..1_usize << call.ambiguous.len()).find_map(|choice| {
        let mut members = arguments.members()?.clone();
        for (_, (key, text)) in call.ambiguous.iter().enumerate().filter(|(at, _)| choice >> at & 1 == 1) {
            members.insert(key.clone(), Json::String(text.clone()));
        }
        let reading = Json::Object(Box::new(members));
        schema::check(schema, &reading, call.arguments.len()).is_ok().then_some(reading)
    })
}

/// Keeps a stranger's text in a message short.
pub(crate) fn clip(text: &str) -> String {
    const MAX: usize = 300;
    if text.len() <= MAX { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(MAX)]) }
}
