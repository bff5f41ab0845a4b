//! One answer of the model to one choice, on its way through a guard stream.

use serde_json::{Value, json};
use toolcell::{GuardStream, Input, Model, StreamEvent};

use super::agent::{Agent, OwnCall};
use super::parsed_calls::ParsedCalls;
use super::{ChatError, Object, take, take_text};

const REJECTED: &str = "Tool call rejected:";
const REASONING_KEYS: [&str; 2] = ["reasoning_content", "reasoning"];

pub(super) struct Turn<'a> {
    guard: GuardStream,
    model: &'a Model,
    agent: &'a Agent,
    parsed_calls: ParsedCalls,
    /// The client gets the reasoning under the key that the server uses.
    reasoning_key: &'static str,
    /// By the guard's index.
    open_calls: Vec<(u32, Bound)>,
    sent_calls: usize,
    is_last_call_own: bool,
    pub may_retry: bool,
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
    pub client_calls: usize,
    pub own_calls: Vec<OwnCall>,
    pub hint: Option<String>,
    /// The guard's reason, and the server's.
    pub stop: Option<String>,
    pub finish_reason: Option<String>,
    /// Why a call was rejected, where the model is to hear it in place of the client.
    pub rejection: Option<String>,
}

impl Outcome {
    pub fn has_ended(&self) -> bool {
        self.stop.is_some() || self.finish_reason.is_some()
    }

    pub fn was_cut_off(&self) -> bool {
        matches!(self.finish_reason.as_deref(), Some("length" | "content_filter" | "abort" | "error"))
    }
}

impl<'a> Turn<'a> {
    pub fn new(guard: GuardStream, model: &'a Model, agent: &'a Agent, may_retry: bool) -> Self {
        let (parsed_calls, open_calls, outcome) = Default::default();
        let reasoning_key = REASONING_KEYS[0];
        Self {
            guard,
            model,
            agent,
            parsed_calls,
            reasoning_key,
            open_calls,
            sent_calls: 0,
            is_last_call_own: false,
            may_retry,
            outcome,
        }
    }

    /// Takes what a chunk has for this choice, and leaves in it what the proxy does not know. Gives deltas.
    pub async fn take(&mut self, choice: &mut Object) -> Result<Vec<Value>, ChatError> {
        let mut delta = match take(choice, "delta").or_else(|| take(choice, "message")) {
            Some(Value::Object(delta)) => delta,
            Some(_) => {
                return Err(ChatError::upstream("sent a broken event, whose `delta` is not an object"));
            }
            None => Object::new(),
        };
        let (events, finish_reason) = (self.events_in(&mut delta)?, take_text(choice, "finish_reason"));
        let released = match events.as_slice() {
            [] => Vec::new(),
            [StreamEvent::Text(text)] => self.guard.feed_text(text).await?,
            _ => self.guard.feed(events).await?,
        };
        let mut deltas = self.deltas_of(released);
        delta.retain(|key, value| !value.is_null() && !["role", "function_call"].contains(&key.as_str()));
        deltas.extend((!delta.is_empty()).then_some(delta.into()));
        if let Some(reason) = finish_reason {
            deltas.extend(self.finish(reason).await?);
        }
        Ok(deltas)
    }

    pub async fn finish(&mut self, reason: String) -> Result<Vec<Value>, ChatError> {
        self.outcome.finish_reason = Some(reason);
        self.may_retry &= !self.outcome.was_cut_off();
        let mut ends = Vec::new();
        self.parsed_calls.finish(self.outcome.was_cut_off(), &mut ends);
        let mut released = if ends.is_empty() { ends } else { self.guard.feed(ends).await? };
        released.extend(self.guard.finish().await?);
        Ok(self.deltas_of(released))
    }

    fn events_in(&mut self, delta: &mut Object) -> Result<Vec<StreamEvent>, ChatError> {
        let mut events = Vec::new();
        // A server may send the same text under both keys.
        let reasoning = REASONING_KEYS.map(|key| take_text(delta, key).map(|text| (key, text)));
        if let Some((key, text)) = reasoning.into_iter().flatten().next() {
            self.reasoning_key = key;
            events.push(StreamEvent::Reasoning(text));
        }
        match take(delta, "content") {
            Some(Value::String(text)) if self.model.input == Input::Text => {
                events.push(StreamEvent::Text(text))
            }
            Some(Value::String(text)) => events.push(StreamEvent::Content(text)),
            Some(_) => return Err(ChatError::upstream("sent a broken event, whose `content` is not text")),
            None => {}
        }
        match take(delta, "tool_calls") {
            Some(Value::Array(calls)) => {
                calls.iter().for_each(|call| self.parsed_calls.take(call, &mut events))
            }
            Some(_) => {
                return Err(ChatError::upstream("sent a broken event, whose `tool_calls` is not a list"));
            }
            None => {}
        }
        Ok(events)
    }

    fn deltas_of(&mut self, events: Vec<StreamEvent>) -> Vec<Value> {
        let is_rejected = matches!(events.last(), Some(StreamEvent::Stop(reason)) if reason == "rejected");
        let verdict =
            events.iter().rposition(|it| matches!(it, StreamEvent::Content(_))).filter(|_| is_rejected);
        let deltas = events.into_iter().enumerate().filter_map(|(position, event)| match event {
            StreamEvent::Content(text) if Some(position) == verdict => self.withhold_rejection(text),
            event => self.delta_of(event),
        });
        deltas.collect()
    }

    fn withhold_rejection(&mut self, mut text: String) -> Option<Value> {
        if let Some(at) = text.rfind(REJECTED).filter(|_| self.may_retry && self.sent_calls == 0) {
            self.outcome.rejection = Some(text.split_off(at));
            text.truncate(text.strip_suffix("\n\n").unwrap_or(&text).len());
        }
        self.delta_of(StreamEvent::Content(text))
    }

    fn delta_of(&mut self, event: StreamEvent) -> Option<Value> {
        match event {
            StreamEvent::Content(text) if !text.is_empty() => {
                self.outcome.content.push_str(&text);
                return Some(json!({"content": text}));
            }
            StreamEvent::Reasoning(text) => return Some(json!({self.reasoning_key: text})),
            StreamEvent::CallStart { index, id, name } if self.agent.owns(&name) => {
                self.open_calls.push((index, Bound::Own(OwnCall { id, name, arguments: String::new() })));
            }
            StreamEvent::CallStart { index, id, name } => {
                self.open_calls.push((index, Bound::Client(self.sent_calls)));
                self.sent_calls += 1;
                let function = json!({"name": name, "arguments": ""});
                return Some(
                    json!({"tool_calls": [{"index": self.sent_calls - 1, "id": id, "type": "function", "function": function}]}),
                );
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
            StreamEvent::Stop(reason) => {
                if reason == "truncated" && self.may_retry && self.sent_calls == 0 {
                    self.outcome.rejection = Some(format!("{REJECTED} it ends before its arguments do"));
                }
                self.outcome.stop = Some(reason);
            }
            _ => {}
        }
        None
    }

    /// Whether the client has seen any part of a call.
    pub fn has_sent_calls(&self) -> bool {
        self.sent_calls > 0
    }
}
