//! One answer of the model to one choice, on its way through a guard stream.

use serde_json::{Value, json};
use toolcell::{GuardStream, Rejection, StreamEvent};

use super::agent::{Agent, AgentCall};
use super::model::{Input, Model};
use super::parsed_calls::ParsedCalls;
use super::{ChatError, Object, REASONING_KEYS, finish, object, retain_forwardable, take, take_text};

pub(super) struct Turn<'a> {
    guard: GuardStream,
    model: &'a Model,
    agent: &'a Agent,
    parsed_calls: ParsedCalls,
    /// The calls that have started and not ended, each with the guard's index for it.
    open_calls: Vec<(u32, CallTarget)>,
    sent_calls: usize,
    is_last_call_for_agent: bool,
    is_finished: bool,
    has_retries: bool,
    /// The guard's last rejection, kept for the stop event that follows it.
    rejection: Option<Box<Rejection>>,
    pub outcome: Outcome,
}

/// Who runs a call.
enum CallTarget {
    /// The client, which knows the call by this index.
    Client(usize),
    Agent(AgentCall),
}

#[derive(Default)]
pub(super) struct Outcome {
    pub content: String,
    pub reasoning: String,
    /// Reasoning is passed on under the key that the server uses.
    reasoning_key: Option<&'static str>,
    pub client_calls: usize,
    pub agent_calls: Vec<AgentCall>,
    pub hint: Option<String>,
    /// Why the guard stopped the answer.
    pub stop: Option<String>,
    /// Why the upstream ended the answer.
    pub finish_reason: Option<String>,
    /// Why a call was rejected, if the model is to be told instead of the client.
    pub rejection: Option<Box<Rejection>>,
}

impl Outcome {
    pub fn reasoning_key(&self) -> &'static str {
        self.reasoning_key.unwrap_or(REASONING_KEYS[0])
    }

    /// Sets the proxy's own text off from the model's content, as a new paragraph.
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
        Self {
            guard,
            model,
            agent,
            parsed_calls: ParsedCalls::default(),
            open_calls: Vec::new(),
            sent_calls: 0,
            is_last_call_for_agent: false,
            is_finished: false,
            has_retries,
            rejection: None,
            outcome: Outcome::default(),
        }
    }

    /// Whether the turn accepts no more chunks.
    pub fn is_over(&self) -> bool {
        self.is_finished || self.outcome.stop.is_some()
    }

    /// Feeds a chunk's entry for this choice to the guard, and returns the deltas for the client. Unknown fields are
    /// left in `choice`.
    pub async fn take(&mut self, choice: &mut Object) -> Result<Vec<Value>, ChatError> {
        // A `message` beside a delta repeats the whole answer. It is always removed, so as not to pass as unknown.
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
        let mut events = self.events_in(&mut delta)?;
        let finish_reason = take_text(choice, "finish_reason");
        // Some upstreams send the reason `tool_calls` after each call, and then go on.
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
        retain_forwardable(&mut delta, self.model);
        if !delta.is_empty() {
            deltas.push(delta.into());
        }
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
        if may_be_cut_off {
            ends.push(StreamEvent::CutOff);
        }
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

    /// Whether the model is told of a bad call and asked again. Otherwise the client is told.
    fn may_ask_again(&self, stop: &str) -> bool {
        // Nothing of a call to the proxy's own tools is streamed, whatever the mode.
        let is_held = !self.model.streams_calls || !self.open_calls.is_empty();
        let is_retryable = matches!(stop, "rejected" | "truncated");
        let goes_on = (self.has_retries && is_held && is_retryable) || !self.outcome.agent_calls.is_empty();
        goes_on && self.sent_calls == 0 && !self.outcome.was_cut_off()
    }

    /// Records the guard's stop. Returns the delta that tells the client of a dropped call, unless the model is told.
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
                self.open_calls.push((
                    index,
                    CallTarget::Agent(AgentCall { id, name, arguments: String::new(), unknown }),
                ));
            }
            StreamEvent::CallStart { index, id, name } => {
                self.open_calls.push((index, CallTarget::Client(self.sent_calls)));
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
                    (_, CallTarget::Client(index)) => {
                        return Some(
                            json!({"tool_calls": [{"index": index, "function": {"arguments": fragment}}]}),
                        );
                    }
                    (_, CallTarget::Agent(call)) => call.arguments.push_str(&fragment),
                }
            }
            StreamEvent::CallEnd { index } => {
                let (_, call) =
                    self.open_calls.remove(self.open_calls.iter().rposition(|(open, _)| *open == index)?);
                self.is_last_call_for_agent = matches!(call, CallTarget::Agent(_));
                match call {
                    CallTarget::Client(_) => self.outcome.client_calls += 1,
                    CallTarget::Agent(call) => self.outcome.agent_calls.push(call),
                }
            }
            // A hint about one of the agent's calls is dropped, since the model gets the tool's own result.
            StreamEvent::Hint(hint) if !self.is_last_call_for_agent => self.outcome.hint = Some(hint),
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

/// Builds a delta of one field. `json!` would copy the text.
fn delta_with(key: &str, text: String) -> Value {
    Value::from_iter([(key, text)])
}

/// Turns `content` into events, or returns `None` if it is not text. Mistral's server sends a list of parts, with the
/// reasoning among them.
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
