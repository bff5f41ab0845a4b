//! A guard stream's options and input, as JSON.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolcell::{Catalog, Error, ErrorKind, GuardOptions, GuardStream, Result, StreamEvent};

use crate::Misuse;

/// The guard ignores any other option, since that may be meant for a further detector.
const GUARD_OPTIONS: [&str; 18] = [
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "mode",
    "in_reasoning",
    "rejection_events",
    "coerce",
    "cwd",
    "path_parameters",
    "earlier_calls",
    "repeat_turns",
    "same_name",
    "max_calls",
    "max_call_bytes",
    "max_depth",
    "seed",
    "calls_before",
    "earlier_ids",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GuardRequest {
    format: Option<String>,
    /// The catalog's own if there are none.
    tools: Option<Box<RawValue>>,
    user: Option<String>,
    #[serde(default)]
    detectors: Vec<String>,
    #[serde(default)]
    options: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StreamRequest {
    Text(String),
    Events(Vec<Input>),
    Finish { cut_off: bool },
    Counters,
}

/// The events that a stream takes, in the shapes of [`StreamEvent::to_json`].
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(crate) enum Input {
    Text { text: String },
    Content { text: String },
    Reasoning { text: String },
    Call { index: u32, id: Option<String>, name: String, arguments: String },
    CallStart { index: u32, id: Option<String>, name: String },
    CallArgs { index: u32, fragment: String },
    CallFullArgs { index: u32, arguments: String },
    CallEnd { index: u32 },
    Tokens { ids: Vec<u32> },
    CutOff,
}

impl GuardRequest {
    /// Refuses an option that nothing would read, such as a misspelt limit.
    pub fn check(&self) -> Result<(), Misuse> {
        for key in self.options.keys().map(String::as_str) {
            if ["tools", "format", "user"].contains(&key) {
                return Err(Misuse(format!("`{key}` goes beside `options`, and not in them")));
            }
            if self.detectors.is_empty() && !GUARD_OPTIONS.contains(&key) {
                return Err(Misuse(format!(
                    "the guard has no option `{key}`. It has {}.",
                    GUARD_OPTIONS.join(", ")
                )));
            }
        }
        Ok(())
    }

    pub async fn run(self, catalog: &Catalog) -> Result<GuardStream> {
        let tools = self.tools.map_or_else(|| catalog.openai_tools().to_string(), |it| it.get().to_owned());
        let mut options = GuardOptions::new().tools(tools);
        for (key, value) in self.options {
            options = options.set(&key, value);
        }
        if let Some(format) = &self.format {
            options = options.format(format);
        }
        if let Some(user) = self.user {
            options = options.user(user);
        }
        catalog.guard(self.detectors.iter().fold(options, |options, name| options.then(name))).await
    }
}

impl StreamRequest {
    pub async fn run(self, stream: &mut Option<GuardStream>) -> Result<Value> {
        let stream =
            stream.as_mut().ok_or_else(|| Error::new(ErrorKind::Cancelled, "the stream is closed"))?;
        let events = match self {
            Self::Text(text) => stream.feed_text(&text).await?,
            Self::Events(events) => stream.feed(events.into_iter().map(Into::into).collect()).await?,
            Self::Finish { cut_off: false } => stream.finish().await?,
            Self::Finish { cut_off: true } => {
                [stream.feed(vec![StreamEvent::CutOff]).await?, stream.finish().await?].concat()
            }
            Self::Counters => return Ok(json!(stream.counters())),
        };
        Ok(events.iter().map(StreamEvent::to_json).collect())
    }
}

impl From<Input> for StreamEvent {
    fn from(input: Input) -> Self {
        match input {
            Input::Text { text } => Self::Text(text),
            Input::Content { text } => Self::Content(text),
            Input::Reasoning { text } => Self::Reasoning(text),
            Input::Call { index, id, name, arguments } => Self::Call { index, id, name, arguments },
            Input::CallStart { index, id, name } => Self::CallStart { index, id, name },
            Input::CallArgs { index, fragment } => Self::CallArgs { index, fragment },
            Input::CallFullArgs { index, arguments } => Self::CallFullArgs { index, arguments },
            Input::CallEnd { index } => Self::CallEnd { index },
            Input::Tokens { ids } => Self::Tokens(ids),
            Input::CutOff => Self::CutOff,
        }
    }
}
