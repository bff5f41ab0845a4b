//! The guard's second stage: every call is repaired, checked and only then released, however it arrived.

mod argument_stream;
mod checks;
mod ids;
mod loops;
mod outbox;
mod stop;

use std::rc::Rc;

use serde::Serialize;
use serde_json::json;

use self::argument_stream::ArgumentStream;
use self::ids::CallIds;
pub(crate) use self::ids::IdShape;
use self::loops::LoopDetector;
use self::outbox::Outbox;
use self::stop::Stop;
use crate::json::{self, Json, ParseError};
use crate::options::{Mode, Options, Tools};
use crate::schema::{self, RawValue, Repair, Shape, Types};
use crate::{CallStart, CallText, Event, WholeCall};

/// The most calls that a server may interleave.
const MAX_OPEN_CALLS: usize = 256;
/// The most raw values of a call that are tried both as a string and as another type, in every combination.
const MAX_AMBIGUOUS: usize = 4;

/// Where an open call comes from, which also identifies it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// The call that is being parsed from text.
    Text,
    /// A call that arrives as events with this index.
    Events(u32),
}

/// Collects the calls of one response, and releases each one that passes its checks.
pub(crate) struct Validator {
    options: Options,
    tools: Tools,
    chosen_tools: Option<Vec<String>>,
    open: Vec<Call>,
    ids: CallIds,
    loops: LoopDetector,
    outbox: Outbox,
    has_hinted: bool,
    /// Whether the server has said that the model did not end the output itself.
    pub was_cut_off: bool,
    pub counters: Counters,
}

#[derive(Default, Serialize)]
pub(crate) struct Counters {
    released_calls: u32,
    /// Fragments of arguments for a call that never started.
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
    /// A key that is repeated inside a raw value, which `arguments` cannot show.
    repeated_key: Option<String>,
    /// In `stream` mode, tracks which arguments the client already has.
    stream: Option<Box<ArgumentStream>>,
}

impl Validator {
    pub fn new(mut options: Options, ids: IdShape) -> Result<Self, String> {
        Ok(Self {
            tools: options.take_tools()?,
            chosen_tools: options.chosen_tools()?,
            open: Vec::new(),
            ids: CallIds::new(ids, &options),
            loops: LoopDetector::new(&options),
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
        matches!(self.open.as_slice(), [Call { source: Source::Text, stream: None, .. }])
    }

    /// The index of the call being parsed, while one of its strings goes out as it is written.
    pub fn pass_through_call(&self) -> Option<u32> {
        let [Call { source: Source::Text, stream: Some(stream), arguments, .. }] = self.open.as_slice()
        else {
            return None;
        };
        stream.pass_through(arguments)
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
                self.take(Event::CallStart(start));
                self.take(Event::CallArgs(CallText { index, text: arguments }));
                self.take(Event::CallEnd(index));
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
        let name = checks::declared_name(name, &self.tools).to_owned();
        let mut call = Call {
            source,
            name,
            id,
            arguments: String::new(),
            ambiguous: Vec::new(),
            repeated_key: None,
            stream: None,
        };
        // While an earlier call is open, this one must neither stop the response nor overtake it.
        if self.open.is_empty() {
            match self.admit(&call.name) {
                Ok(schema) if self.options.mode == Mode::Stream => {
                    call.stream = Some(Box::new(ArgumentStream::new(self.announce(&mut call), schema)));
                }
                Ok(_) => {}
                // The `rejection` event must carry the whole call, so the rejection waits for the call's end.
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
        if let Some(stream) = &mut call.stream {
            stream.advance(&call.arguments, &Repair::new(&self.options, &call.name), &mut self.outbox);
        }
    }

    fn replace_arguments(&mut self, source: Source, text: String) {
        let Some(call) = self.open.iter_mut().rfind(|call| call.source == source) else {
            return self.arguments(source, &text);
        };
        let parsed = |text: &str| json::parse(text, json::MAX_DEPTH).ok();
        if let Some(rest) = text.strip_prefix(&call.arguments) {
            self.arguments(source, rest);
        } else if call.stream.as_mut().is_none_or(|stream| stream.restart()) {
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
        let value = raw.into_json(&shape, &mut call.repeated_key);
        call.ambiguous.retain(|(earlier, _)| earlier != key);
        if let Some(text) = text
            && value.as_str().is_none()
            && call.ambiguous.len() < MAX_AMBIGUOUS
        {
            call.ambiguous.push((key.to_owned(), text));
            if let Some(stream) = &mut call.stream {
                stream.is_paused = true;
            }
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
        self.close_call(source, true);
    }

    /// Ends a call that has no closing marker. The call is released only if its arguments look complete.
    pub fn end_unclosed(&mut self, source: Source) {
        self.close_call(source, false);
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

    /// Runs the checks that need only the tool's name, and returns the tool's schema.
    fn admit(&self, name: &str) -> Result<Rc<Json>, Stop> {
        let earlier = self.counters.released_calls as usize;
        if (1..=earlier).contains(&self.options.max_calls) {
            return Err(Stop::CallCap(self.options.max_calls));
        }
        let is_one_too_many = earlier > 0 && self.options.parallel_tool_calls == Some(false);
        checks::name(name, &self.tools, self.chosen_tools.as_deref(), is_one_too_many).map_err(Stop::Rejected)
    }

    fn announce(&mut self, call: &mut Call) -> u32 {
        let id = self.ids.assign(call.id.take(), &call.name);
        self.outbox.start_call(id, call.name.clone())
    }

    fn close_call(&mut self, source: Source, is_closed: bool) {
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
        let mut members = match checks::object(&call.arguments, &self.options) {
            Ok(members) => members,
            Err(Some(ParseError::Unfinished)) if !is_closed => return Err(Stop::Truncated),
            Err(Some(error)) => return Err(refused(format!("its arguments are {error}"))),
            Err(None) => return Err(refused("its arguments are not a JSON object".to_owned())),
        };
        if let Some(key) = call.repeated_key.clone().or_else(|| call.stream.as_ref()?.repeated_key.clone()) {
            return Err(refused(format!("its arguments are {}", ParseError::RepeatedKey(key))));
        }
        let shape = Shape::of(&schema);
        let has_no_arguments_yet = members.is_empty() && shape.has_parameters();
        let repaired = Repair::new(&self.options, &call.name).object(&shape, &mut members, 1);
        if !is_closed && (has_no_arguments_yet || shape.required().any(|key| !members.contains_key(key))) {
            return Err(Stop::Truncated);
        }
        repaired.map_err(refused)?;
        let hint = if self.has_hinted { None } else { checks::hint(&call.name, &shape, &members) };
        let mut arguments = Json::Object(members);
        if let Err(why) = schema::check(&schema, &arguments, call.arguments.len()) {
            arguments = other_reading(call, &schema, &arguments).ok_or_else(|| refused(why))?;
        }
        let run = self.loops.note(&call.name, &arguments).ok_or(Stop::Duplicate)?;

        let (index, rest) = match call.stream.take() {
            Some(stream) => stream.rest_of(&arguments),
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

    /// Stops the response at the open call. An error in the call's name takes precedence over `stop`.
    fn stop_open_call(&mut self, stop: Stop, written: Option<String>) {
        let call = self.open.pop();
        let earlier_error = call.as_ref().and_then(|call| self.admit(&call.name).err());
        self.stop(earlier_error.unwrap_or(stop), call, written);
    }

    fn stop(&mut self, stop: Stop, call: Option<Call>, written: Option<String>) {
        self.open.clear();
        let message = stop.message(call.as_ref().map(|call| call.name.as_str()));
        if self.options.rejection_events {
            let mut event = json!({"type": "rejection", "message": message, "text": written});
            if let Some(Call { id, name, arguments, .. }) = call {
                event["id"] = self.ids.assign(id, &name).into();
                event["name"] = name.into();
                event["arguments"] = arguments.into();
            }
            self.outbox.push(Event::Other(event.to_string()));
        } else {
            self.outbox.paragraph(&message);
        }
        self.outbox.push(Event::Stop(stop.reason().to_owned()));
    }
}

/// Returns the arguments with some of the call's ambiguous values as strings, if that passes the schema.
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

/// Shortens untrusted text for use in a message.
pub(crate) fn clip(text: &str) -> String {
    const MAX: usize = 300;
    if text.len() <= MAX { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(MAX)]) }
}
