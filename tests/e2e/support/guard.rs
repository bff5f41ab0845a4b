//! Runs text through a guard stream, and gathers what comes out as a client would.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolcell::{GuardOptions, Scope, StreamEvent};

#[derive(Debug, Default, PartialEq)]
pub struct Guarded {
    pub content: String,
    pub reasoning: String,
    pub calls: Vec<GuardedCall>,
    /// Calls that were begun and never ended.
    pub unfinished: BTreeMap<u32, GuardedCall>,
    pub hints: Vec<String>,
    pub stop: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct GuardedCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// Two tools: `tide` has a required `harbour`, and `any` takes whatever it gets.
pub fn tools() -> Value {
    let properties = json!({"harbour": {"type": "string"}, "days": {"type": "integer"}});
    let tide = json!({"type": "object", "properties": properties, "required": ["harbour"]});
    let function =
        |name, schema| json!({"type": "function", "function": {"name": name, "parameters": schema}});
    json!([function("tide", tide), function("any", json!({"type": "object"}))])
}

pub fn options(format: &str) -> GuardOptions {
    GuardOptions::new().format(format).tools(tools()).set("seed", 1)
}

/// A call as Hermes writes it.
pub fn hermes(name: &str, arguments: impl std::fmt::Display) -> String {
    format!("<tool_call>\n{{\"name\": \"{name}\", \"arguments\": {arguments}}}\n</tool_call>")
}

/// Cuts text into pieces of as many characters as `length` returns each time.
pub fn cut(mut text: &str, mut length: impl FnMut() -> usize) -> Vec<&str> {
    let mut chunks = Vec::new();
    while !text.is_empty() {
        let (chunk, rest) = text.split_at(text.char_indices().nth(length()).map_or(text.len(), |(at, _)| at));
        chunks.push(chunk);
        text = rest;
    }
    chunks
}

impl Guarded {
    pub async fn run(scope: &Scope, options: &GuardOptions, chunks: &[&str]) -> Self {
        let (mut stream, mut events) = (scope.guard(options.clone()).await.unwrap(), Vec::new());
        for chunk in chunks {
            events.extend(stream.feed_text(chunk).await.unwrap());
        }
        events.extend(stream.finish().await.unwrap());
        Self::from_iter(events)
    }

    /// Guards a text that was cut off before the model ended it.
    pub async fn cut_off(scope: &Scope, options: &GuardOptions, text: &str) -> Self {
        let mut stream = scope.guard(options.clone()).await.unwrap();
        let mut events =
            stream.feed(vec![StreamEvent::Text(text.into()), StreamEvent::CutOff]).await.unwrap();
        events.extend(stream.finish().await.unwrap());
        Self::from_iter(events)
    }

    /// Runs the text whole and a character at a time, which must make no difference. Nor must the mode, but for
    /// the calls that it leaves unfinished.
    pub async fn of(scope: &Scope, options: &GuardOptions, text: &str) -> Self {
        let held = Self::run(scope, options, &[text]).await;
        assert_eq!(Self::run(scope, options, &cut(text, || 1)).await, held, "{text:?}");
        assert_eq!(held.unfinished, BTreeMap::new(), "{text:?}");
        let streamed = Self::run(scope, &options.clone().set("mode", "stream"), &cut(text, || 3)).await;
        let gist = |it: &Self| (it.content.clone(), it.values(), it.hints.clone(), it.stop.clone());
        assert_eq!(gist(&streamed), gist(&held), "{text:?}");
        held
    }

    pub fn values(&self) -> Value {
        let value = |it: &GuardedCall| serde_json::from_str::<Value>(&it.arguments).unwrap();
        self.calls.iter().map(|it| json!({"name": it.name, "arguments": value(it)})).collect()
    }

    /// The arguments of the one call, as they were released.
    #[track_caller]
    pub fn arguments(&self) -> &str {
        assert!(self.calls.len() == 1 && self.stop.is_none(), "{self:?}");
        &self.calls[0].arguments
    }

    #[track_caller]
    pub fn assert_rejects(&self, words: &str) {
        assert!(self.calls.is_empty() && self.stop.as_deref() == Some("rejected"), "{words}: {self:?}");
        super::assert_has(&self.content, "Tool call rejected: ");
        super::assert_has(&self.content, words);
    }
}

/// Collecting the events also checks them against the guarantees that a client is given.
impl FromIterator<StreamEvent> for Guarded {
    fn from_iter<T: IntoIterator<Item = StreamEvent>>(events: T) -> Self {
        let mut all = Self::default();
        for event in events {
            assert_eq!(all.stop, None, "{event:?} came after the stop");
            match event {
                StreamEvent::Content(text) => all.content += &text,
                StreamEvent::Reasoning(text) => all.reasoning += &text,
                StreamEvent::CallStart { index, id, name } => {
                    assert_eq!(index as usize, all.calls.len() + all.unfinished.len());
                    all.unfinished
                        .insert(index, GuardedCall { id: id.unwrap(), name, arguments: String::new() });
                }
                StreamEvent::CallArgs { index, fragment } => {
                    all.unfinished.get_mut(&index).unwrap().arguments += &fragment;
                }
                StreamEvent::CallEnd { index } => all.calls.push(all.unfinished.remove(&index).unwrap()),
                StreamEvent::Hint(hint) => all.hints.push(hint),
                StreamEvent::Stop(reason) => all.stop = Some(reason),
                other => panic!("{other:?} is no delta"),
            }
        }
        let is_json =
            |it: &GuardedCall| serde_json::from_str::<&serde_json::value::RawValue>(&it.arguments).is_ok();
        assert!(all.calls.iter().all(is_json) && !all.unfinished.values().any(is_json), "{all:?}");
        all
    }
}
