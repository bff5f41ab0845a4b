//! One answer of the model to one choice, on its way through a guard stream.

use crate::proxy::model::{Input, Model};
use serde_json::{Value, json};
use toolcell::{GuardStream, Rejection, StreamEvent};

use super::agent::{Agent, OwnCall};
use super::parsed_calls::ParsedCalls;
use super::{ChatError, Object, REASONING_KEYS, finish, keep_passable, object, take, take_text};

pub(super) struct Turn<'a> {
    guard: GuardStream,
    model: &'a Model,
    agent: &'a Agent,
    parsed_calls: ParsedCalls,
    /// By the guard's index.
    open_calls: Vec<(u32, Bound)>,
    sent_calls: usize,
    is_last_call_own: bool,
    is_finished: bool,
    has_retries: bool,
    /// The rejection whose stop comes next.
    rejection: Option<Box<Rejection>>,
    pub outcome: Outcome,
}

/// Where a call goes.
enum Bound {
    /// With the index that the client knows it by.
    Client(usize),
    Own(OwnCall),
}

#[derive(Default)]
pub(super) struct Outcome {
    pub content: String,
    pub reasoning: String,
    /// Reasoning is passed on under the key that the server uses.
    reasoning_key: Option<&'static str>,
    pub client_calls: usize,
    pub own_calls: Vec<OwnCall>,
    pub hint: Option<String>,
    /// The guard's reason, and the server's.
    pub stop: Option<String>,
    pub finish_reason: Option<String>,
    /// Why a call was rejected, where the model is to hear it in place of the client.
    pub rejection: Option<Box<Rejection>>,
}

impl Outcome {
    pub fn reasoning_key(&self) -> &'static str {
        self.reasoning_key.unwrap_or(REASONING_KEYS[0])
    }

    /// Text of the proxy's own, set off from the model's.
    pub fn paragraph(&self, text: &str) -> String {
        let is_in_line = !self.content.is_empty() && !self.content.ends_with('\n');
        format!("{}{text}", if is_in_line { "\n\n" } else { "" })
    }

    pub fn has_ended(&self) -> bool {
        self.stop.is_some() || self.finish_reason.is_some()
    }

    pub fn was_cut_off(&self) -> bool {
        self.finish_reason.as_deref().is_some_and(finish::is_cut_off)
    }
}

impl<'a> Turn<'a> {
    pub fn new(guard: GuardStream, model: &'a Model, agent: &'a Agent, has_retries: bool) -> Self {
        let (parsed_calls, open_calls, outcome) = Default::default();
        Self {
            guard,
            model,
            agent,
            parsed_calls,
            open_calls,
            sent_calls: 0,
            is_last_call_own: false,
            is_finished: false,
            has_retries,
            rejection: None,
            outcome,
        }
    }

    /// Whether it takes no more.
    pub fn is_over(&self) -> bool {
        self.is_finished || self.outcome.stop.is_some()
    }

    /// Takes what a chunk has for this choice, and leaves in it what the proxy does not know. Gives deltas.
    pub async fn take(&mut self, choice: &mut Object) -> Result<Vec<Value>, ChatError> {
        // Beside a delta, a message repeats the whole answer, and must not pass for an unknown field.
        let mut delta = match take(choice, "delta").or(take(choice, "message")) {
            Some(Value::Object(delta)) => delta,
            Some(_) => return Err(ChatError::broken("whose `delta` is not an object")),
            None => Object::new(),
        };
        // A reason that came after an earlier call says nothing of what follows it.
        let has_text = delta.get("content").and_then(Value::as_str).is_some_and(|it| !it.trim().is_empty());
        if has_text || delta.get("tool_calls").is_some_and(|calls| calls.get(0).is_some()) {
            self.outcome.finish_reason = None;
        }
        let (mut events, finish_reason) = (self.events_in(&mut delta)?, take_text(choice, "finish_reason"));
        // Some servers say this after each call.
        let may_go_on = finish_reason.as_deref().is_none_or(|it| it == "tool_calls");
        if finish_reason.is_some() {
            self.outcome.finish_reason = finish_reason;
            self.parsed_calls.finish(self.outcome.was_cut_off(), &mut events);
        }
        let released = match events.as_slice() {
            [] => Vec::new(),
            [StreamEvent::Text(text)] => self.guard.feed_text(text).await?,
            _ => self.guard.feed(events).await?,
        };
        let mut deltas = self.deltas_of(released);
        keep_passable(&mut delta, self.model);
        deltas.extend((!delta.is_empty()).then_some(delta.into()));
        if !may_go_on {
            deltas.extend(self.finish().await?);
        }
        Ok(deltas)
    }

    pub async fn finish(&mut self) -> Result<Vec<Value>, ChatError> {
        self.is_finished = true;
        let mut ends = Vec::new();
        // Without a reason, nothing says that the model has ended its answer itself.
        let may_be_cut_off = self.outcome.was_cut_off() || self.outcome.finish_reason.is_none();
        self.parsed_calls.finish(may_be_cut_off, &mut ends);
        ends.extend(may_be_cut_off.then_some(StreamEvent::CutOff));
        let mut released = if ends.is_empty() { ends } else { self.guard.feed(ends).await? };
        released.extend(self.guard.finish().await?);
        Ok(self.deltas_of(released))
    }

    fn events_in(&mut self, delta: &mut Object) -> Result<Vec<StreamEvent>, ChatError> {
        let mut events = Vec::new();
        // A server may send the same text under both keys.
        let reasoning = REASONING_KEYS.map(|key| take_text(delta, key).map(|text| (key, text)));
        if let Some((key, text)) = reasoning.into_iter().flatten().next() {
            self.outcome.reasoning_key = Some(key);
            events.push(StreamEvent::Reasoning(text));
        }
        let text_event =
            if self.model.input == Input::Text { StreamEvent::Text } else { StreamEvent::Content };
        if let Some(content) = take(delta, "content") {
            read_content(content, text_event, &mut events)
                .ok_or_else(|| ChatError::broken("whose `content` is not text"))?;
        }
        let calls = match take(delta, "tool_calls") {
            Some(Value::Array(calls)) => calls,
            Some(_) => return Err(ChatError::broken("whose `tool_calls` is not a list")),
            None => Vec::new(),
        };
        let obsolete = take(delta, "function_call").filter(|_| calls.is_empty());
        for call in calls.into_iter().chain(obsolete.map(|it| json!({"function": it}))) {
            self.parsed_calls.take(call, &mut events)?;
        }
        delta.shift_remove("role");
        Ok(events)
    }

    fn deltas_of(&mut self, events: Vec<StreamEvent>) -> Vec<Value> {
        events.into_iter().filter_map(|event| self.delta_of(event)).collect()
    }

    /// Whether the model, and not the client, is to hear of a bad call.
    fn may_ask_again(&self, stop: &str) -> bool {
        // Nothing of a call to the proxy's own tools is streamed, whatever the mode.
        let is_held = !self.model.streams_calls || !self.open_calls.is_empty();
        let is_mendable = matches!(stop, "rejected" | "truncated");
        let goes_on = (self.has_retries && is_held && is_mendable) || !self.outcome.own_calls.is_empty();
        goes_on && self.sent_calls == 0 && !self.outcome.was_cut_off()
    }

    /// Gives the content that tells the client of a dropped call, unless the model is to hear of it.
    fn stop(&mut self, reason: String) -> Option<Value> {
        let may_ask_again = self.may_ask_again(&reason);
        self.outcome.stop = Some(reason);
        let rejection = self.rejection.take()?;
        if may_ask_again {
            self.outcome.rejection = Some(rejection);
            return None;
        }
        self.delta_of(StreamEvent::Content(self.outcome.paragraph(&rejection.message)))
    }

    fn delta_of(&mut self, event: StreamEvent) -> Option<Value> {
        match event {
            StreamEvent::Content(text) if !text.is_empty() => {
                self.outcome.content.push_str(&text);
                return Some(delta_with("content", text));
            }
            StreamEvent::Reasoning(text) => {
                self.outcome.reasoning.push_str(&text);
                return Some(delta_with(self.outcome.reasoning_key(), text));
            }
            StreamEvent::CallStart { index, id, name } if self.agent.owns(&name) => {
                let unknown = self.parsed_calls.claim_unknown(&name);
                self.open_calls
                    .push((index, Bound::Own(OwnCall { id, name, arguments: String::new(), unknown })));
            }
            StreamEvent::CallStart { index, id, name } => {
                self.open_calls.push((index, Bound::Client(self.sent_calls)));
                let function = json!({"name": name, "arguments": ""});
                let mut call = object(
                    json!({"index": self.sent_calls, "id": id, "type": "function", "function": function}),
                );
                call.extend(self.parsed_calls.claim_unknown(&name));
                self.sent_calls += 1;
                return Some(json!({"tool_calls": [call]}));
            }
            StreamEvent::CallArgs { index, fragment } => {
                match self.open_calls.iter_mut().rfind(|(open, _)| *open == index)? {
                    (_, Bound::Client(index)) => {
                        return Some(
                            json!({"tool_calls": [{"index": index, "function": {"arguments": fragment}}]}),
                        );
                    }
                    (_, Bound::Own(call)) => call.arguments.push_str(&fragment),
                }
            }
            StreamEvent::CallEnd { index } => {
                let (_, call) =
                    self.open_calls.remove(self.open_calls.iter().rposition(|(open, _)| *open == index)?);
                self.is_last_call_own = matches!(call, Bound::Own(_));
                match call {
                    Bound::Client(_) => self.outcome.client_calls += 1,
                    Bound::Own(call) => self.outcome.own_calls.push(call),
                }
            }
            // Of a tool that the proxy runs, the model hears from the tool.
            StreamEvent::Hint(hint) if !self.is_last_call_own => self.outcome.hint = Some(hint),
            StreamEvent::Rejection(rejection) => self.rejection = Some(rejection),
            StreamEvent::Stop(reason) => return self.stop(reason),
            _ => {}
        }
        None
    }

    /// Whether the client has seen any part of a call.
    pub fn has_sent_calls(&self) -> bool {
        self.sent_calls > 0
    }
}

/// `json!` would copy the text.
fn delta_with(key: &str, text: String) -> Value {
    Value::from_iter([(key, text)])
}

/// Mistral's server sends a list of parts, with the reasoning among them.
fn read_content(
    content: Value,
    event: fn(String) -> StreamEvent,
    events: &mut Vec<StreamEvent>,
) -> Option<()> {
    match content {
        Value::String(text) => events.push(event(text)),
        Value::Array(parts) => {
            for mut part in parts.into_iter().map(object) {
                match take(&mut part, "thinking") {
                    Some(thinking) => read_content(thinking, StreamEvent::Reasoning, events)?,
                    None => read_content(take(&mut part, "text")?, event, events)?,
                }
            }
        }
        _ => return None,
    }
    Some(())
}
