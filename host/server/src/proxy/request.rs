//! A client's request: what the proxy must know of it, and what it passes on.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use toolcell::{GuardOptions, Input, Model, Thinking};
use toolcell_catalog::text::clip;

use super::upstream::Upstream;
use super::{ChatError, Object, take};

const MAX_CHOICES: u64 = 16;

pub(crate) struct Request {
    pub upstream: Arc<Upstream>,
    /// The model's settings, with the request's own over them.
    pub model: Model,
    pub is_streamed: bool,
    pub wants_usage: bool,
    pub choices: usize,
    pub messages: Vec<Value>,
    pub tools: Vec<Value>,
    pub tool_choice: Option<Value>,
    starts_in_reasoning: bool,
    /// All else, which is passed on as it is.
    rest: Object,
}

/// What a request may say under the key `toolcell`. None of it widens what the operator allows.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Overrides {
    format: Option<String>,
    input: Option<Source>,
    mode: Option<Mode>,
    hints: Option<bool>,
    in_reasoning: Option<bool>,
    agent: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Text,
    Calls,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Hold,
    Stream,
}

/// One question to the model.
pub(super) struct Question<'a> {
    /// What the proxy has added to the conversation.
    pub later_messages: &'a [Value],
    pub tool_choice: Option<Value>,
    pub choices: usize,
}

impl Request {
    pub fn new(upstream: Arc<Upstream>, mut rest: Object) -> Result<Self, ChatError> {
        let overrides: Overrides = field(&mut rest, "toolcell")?.unwrap_or_default();
        let messages =
            field(&mut rest, "messages")?.ok_or_else(|| ChatError::invalid("`messages` is missing"))?;
        if take(&mut rest, "functions").is_some() {
            return Err(ChatError::invalid(
                "`functions` is obsolete, and its calls could not be vetted. Use `tools`.",
            ));
        }
        let tools: Vec<Value> = field(&mut rest, "tools")?.unwrap_or_default();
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
        let is_streamed = field(&mut rest, "stream")?.unwrap_or(false);

        let mut model = upstream.model.clone();
        if let Some(format) = overrides.format {
            (model.format, model.input) = (Some(format), Input::Text);
        }
        model.input = overrides
            .input
            .map_or(model.input, |it| if matches!(it, Source::Text) { Input::Text } else { Input::Calls });
        // Half of a call cannot be taken back from an answer that goes out in one piece.
        model.streams_calls =
            is_streamed && overrides.mode.map_or(model.streams_calls, |it| it == Mode::Stream);
        model.hints = overrides.hints.unwrap_or(model.hints);
        model.agent &= overrides.agent != Some(false);
        Ok(Self {
            wants_usage: rest.get("stream_options").is_some_and(|it| it["include_usage"] == true),
            starts_in_reasoning: overrides.in_reasoning.unwrap_or_else(|| opens_reasoning(&model, &rest)),
            tools,
            tool_choice: take(&mut rest, "tool_choice"),
            upstream,
            model,
            is_streamed,
            choices,
            messages,
            rest,
        })
    }

    /// The answer is always streamed, since only then can a stop cancel it.
    pub(super) fn body_for(&self, question: &Question) -> Object {
        let mut body = self.rest.clone();
        body.insert(
            "messages".into(),
            self.messages.iter().chain(question.later_messages).cloned().collect(),
        );
        body.extend((!self.tools.is_empty()).then(|| ("tools".into(), self.tools.clone().into())));
        body.extend(question.tool_choice.clone().map(|choice| ("tool_choice".into(), choice)));
        body.entry("n").and_modify(|n| *n = question.choices.into());
        if !self.is_streamed {
            body.insert("stream_options".into(), json!({"include_usage": true}));
        }
        self.model.lay_request_over(&mut body);
        body.insert("stream".into(), true.into());
        body
    }

    pub(super) fn guard_options(&self, question: &Question) -> GuardOptions {
        let Self { model, .. } = self;
        let answers =
            self.messages.iter().chain(question.later_messages).filter(|it| it["role"] == "assistant");
        let turns =
            Vec::from_iter(answers.map(|it| it["tool_calls"].as_array().map_or(&[][..], Vec::as_slice)));
        let compared = model.guard.get("repeat_turns").and_then(Value::as_u64).unwrap_or(0) as usize;
        let earlier = turns[turns.len().saturating_sub(compared)..].iter().map(|calls| {
            let functions = calls.iter().map(|call| &call["function"]).filter(|it| it["name"].is_string());
            Value::from_iter(functions.map(|it| json!({"name": it["name"], "arguments": it["arguments"]})))
        });
        model
            .guard_options()
            .tools(Value::from(self.tools.clone()))
            .set("tool_choice", question.tool_choice.clone())
            .set("parallel_tool_calls", self.rest.get("parallel_tool_calls").cloned())
            .set("earlier_calls", Value::from_iter(earlier))
            .set("calls_before", turns.iter().map(|calls| calls.len()).sum::<usize>())
            .set("in_reasoning", self.starts_in_reasoning)
            .set("mode", if model.streams_calls { "stream" } else { "hold" })
    }
}

fn field<T: for<'a> Deserialize<'a>>(body: &mut Object, key: &str) -> Result<Option<T>, ChatError> {
    let parsed = take(body, key).map(serde_json::from_value).transpose();
    parsed.map_err(|error| {
        ChatError::invalid(format!("`{key}` is not valid: {}", clip(&error.to_string(), 200)))
    })
}

/// Each server and template has its own spelling of the thinking switch.
fn opens_reasoning(model: &Model, body: &Object) -> bool {
    let switch = |body: &Object| {
        let of = |it: &Object| {
            it.get("enable_thinking")
                .or(it.get("thinking"))
                .and_then(|it| it.as_bool().or(it["type"].as_str().map(|it| it != "disabled")))
        };
        let in_template = body.get("chat_template_kwargs").and_then(Value::as_object).and_then(of);
        in_template
            .or_else(|| of(body))
            .or(body.get("reasoning_effort").filter(|it| *it == "none").map(|_| false))
    };
    match model.thinking {
        Thinking::Never => false,
        Thinking::Always => true,
        default => switch(&model.request).or_else(|| switch(body)).unwrap_or(default == Thinking::On),
    }
}
