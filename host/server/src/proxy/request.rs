//! A client's request: what the proxy must know of it, and what it passes on.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcell::GuardOptions;

use super::families::quirks_of;
use super::fields::Fields;
use super::model::Model;
use super::overrides::Overrides;
use super::upstream::Upstream;
use super::{ChatError, Object, take, thinking};

const MAX_CHOICES: u64 = 16;

pub(crate) struct Request {
    pub upstream: Arc<Upstream>,
    /// The model's settings, with the request's overrides applied.
    pub model: Model,
    pub is_streamed: bool,
    /// Whether the client speaks another API than chat completions.
    pub is_translated: bool,
    pub wants_usage: bool,
    pub choices: usize,
    pub messages: Vec<Value>,
    /// Whether the last of `messages` is a prefill: an assistant message that the model continues.
    has_prefill: bool,
    pub tools: Vec<Value>,
    pub tool_choice: Option<Value>,
    /// The request's own `in_reasoning`, which overrides what the proxy would infer.
    in_reasoning: Option<bool>,
    /// The request's other fields, which are passed on unchanged.
    rest: Object,
}

/// What varies between the upstream requests that serve one client's request.
pub(super) struct TurnRequest<'a> {
    /// The messages that the proxy has added. The last is never the assistant's.
    pub later_messages: &'a [Value],
    pub tool_choice: Option<Value>,
    pub choices: usize,
}

impl Request {
    pub fn new(upstream: Arc<Upstream>, body: Object, is_translated: bool) -> Result<Self, ChatError> {
        let mut fields = Fields::of(body);
        let overrides: Overrides = fields.optional("toolcell")?.unwrap_or_default();
        let mut messages: Vec<Value> = fields.required("messages")?;
        let is_streamed = fields.optional("stream")?.unwrap_or(false);
        let tools: Vec<Value> = fields.optional("tools")?.unwrap_or_default();
        let mut rest = fields.rest;
        if take(&mut rest, "functions").is_some() {
            return Err(ChatError::invalid(
                "`functions` is obsolete, and its calls could not be vetted. Use `tools`.",
            ));
        }
        if tools.iter().any(|tool| tool["type"] == "custom") {
            return Err(ChatError::invalid(
                "a `custom` tool has no schema to vet its calls by. Make it a `function`.",
            ));
        }
        let choices = rest.get("n").filter(|it| !it.is_null()).map_or(Some(1), Value::as_u64);
        let choices = choices.filter(|it| (1..=MAX_CHOICES).contains(it));
        let choices = choices
            .ok_or_else(|| ChatError::invalid(format!("`n` must be from 1 to {MAX_CHOICES}")))?
            as usize;

        let mut model = upstream.model.clone();
        let in_reasoning = overrides.in_reasoning;
        overrides.apply_to(&mut model);
        // A partial call cannot be withdrawn from an answer that is not streamed, and clients of the translated APIs
        // would run it.
        model.streams_calls &= is_streamed && !is_translated;
        model
            .choose_format(rest.get("model").and_then(Value::as_str).unwrap_or_default())
            .map_err(ChatError::invalid)?;
        let has_prefill = messages.last().is_some_and(|last| thinking::is_prefill(last, &model, &rest));
        // Unless told, llama.cpp continues a prefill, and vLLM starts a new message. Where that decides whether the
        // output starts in reasoning, the upstream is told what the guard expects.
        if has_prefill && thinking::new_message_opens_reasoning(&model, &rest, messages.last()) {
            thinking::set_prefill(&mut rest, true);
        }
        if is_translated && quirks_of(model.format.as_deref()).needs_alternating_roles {
            messages = with_alternating_roles(messages);
        }
        Ok(Self {
            wants_usage: rest.get("stream_options").is_some_and(|it| it["include_usage"] == true),
            in_reasoning,
            tools,
            tool_choice: take(&mut rest, "tool_choice"),
            upstream,
            model,
            is_streamed,
            is_translated,
            choices,
            messages,
            has_prefill,
            rest,
        })
    }

    /// Builds the upstream request's body. It always asks for a stream, since only a stream can be cancelled.
    pub(super) fn body_for(&self, turn_request: &TurnRequest) -> Object {
        let mut body = self.rest.clone();
        body.insert("messages".into(), self.messages_with(turn_request.later_messages).into());
        if !self.tools.is_empty() {
            body.insert("tools".into(), self.tools.clone().into());
        }
        if let Some(choice) = &turn_request.tool_choice {
            body.insert("tool_choice".into(), choice.clone());
        }
        // Upstreams refuse these fields without tools, and Codex sends them all the same.
        if self.tools.is_empty() {
            body.retain(|key, _| key != "tool_choice" && key != "parallel_tool_calls");
        }
        // The proxy's own messages end with one that the model is to answer.
        if !turn_request.later_messages.is_empty() {
            body.retain(|key, _| key != "continue_final_message" && key != "add_generation_prompt");
        }
        body.entry("n").and_modify(|n| *n = turn_request.choices.into());
        if !self.is_streamed {
            body.insert("stream_options".into(), json!({"include_usage": true}));
        }
        self.model.apply_request_fields(&mut body);
        body.insert("stream".into(), true.into());
        body
    }

    /// Appends the later messages. The first of them is the model's answer, which is joined to a prefill it continued.
    fn messages_with(&self, later: &[Value]) -> Vec<Value> {
        let mut messages = [&self.messages, later].concat();
        if let Some(prefill) = self.prefill()
            && let Some(begun) = prefill["content"].as_str()
            && let Some(Value::String(answer)) =
                messages.get_mut(self.messages.len()).map(|it| &mut it["content"])
        {
            answer.insert_str(0, begun);
            messages.remove(self.messages.len() - 1);
        }
        messages
    }

    fn prefill(&self) -> Option<&Value> {
        if self.has_prefill { self.messages.last() } else { None }
    }

    /// Whether the model's output starts inside the reasoning block.
    fn starts_in_reasoning(&self, later: &[Value]) -> bool {
        match (self.in_reasoning, self.prefill()) {
            (Some(stated), _) => stated,
            (None, Some(prefill)) if later.is_empty() => thinking::is_inside_reasoning(prefill),
            _ => thinking::new_message_opens_reasoning(
                &self.model,
                &self.rest,
                later.last().or(self.messages.last()),
            ),
        }
    }

    pub(super) fn guard_options(&self, turn_request: &TurnRequest) -> GuardOptions {
        let Self { model, .. } = self;
        let answers =
            self.messages.iter().chain(turn_request.later_messages).filter(|it| it["role"] == "assistant");
        let turns =
            Vec::from_iter(answers.map(|it| it["tool_calls"].as_array().map_or(&[][..], Vec::as_slice)));
        let compared = model.guard.get("repeat_turns").and_then(Value::as_u64).unwrap_or(0) as usize;
        let earlier = turns[turns.len().saturating_sub(compared)..].iter().map(|calls| {
            let functions = calls.iter().map(|call| &call["function"]).filter(|it| it["name"].is_string());
            Value::from_iter(functions.map(|it| json!({"name": it["name"], "arguments": it["arguments"]})))
        });
        let response_format = model.request.get("response_format").or(self.rest.get("response_format"));
        // Claude Code takes a call with an earlier one's id for that call.
        let ids = turns
            .iter()
            .copied()
            .flatten()
            .filter_map(|call| call["id"].as_str())
            .filter(|_| self.is_translated);
        model
            .guard_options()
            .tools(Value::from(self.tools.clone()))
            .set("tool_choice", turn_request.tool_choice.clone())
            .set("parallel_tool_calls", self.rest.get("parallel_tool_calls").cloned())
            .set("earlier_calls", Value::from_iter(earlier))
            .set("calls_before", turns.iter().map(|calls| calls.len()).sum::<usize>())
            .set("earlier_ids", Value::from_iter(ids))
            .set("in_reasoning", self.starts_in_reasoning(turn_request.later_messages))
            .set("response_format", json!({"type": response_format.map(|it| &it["type"])}))
            .set("rejection_events", true)
            .set("mode", if model.streams_calls { "stream" } else { "hold" })
    }
}

/// Inserts an assistant message wherever a user message directly follows a tool's result.
fn with_alternating_roles(messages: Vec<Value>) -> Vec<Value> {
    let mut alternating: Vec<Value> = Vec::new();
    for message in messages {
        if message["role"] == "user" && alternating.last().is_some_and(|it| it["role"] == "tool") {
            alternating.push(json!({"role": "assistant", "content": "Noted."}));
        }
        alternating.push(message);
    }
    alternating
}
