//! A guard stream's options and input, as JSON.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolcell::{Catalog, Error, ErrorKind, GuardOptions, GuardStream, Result, StreamEvent};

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
