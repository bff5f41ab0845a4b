//! Folds the proxy's own chunks into one completion, for a client that does not stream.

use serde_json::{Value, json};

use super::chunk::Chunk;
use super::{ChatError, Object, object, take};

pub(super) const MAX_MEMORY: usize = 256 << 20;

#[derive(Default)]
pub(super) struct Completion {
    head: Object,
    choices: Vec<Choice>,
    memory: usize,
}

#[derive(Default)]
struct Choice {
    message: Object,
    calls: Vec<Value>,
    rest: Object,
}

impl Completion {
    pub fn add(&mut self, chunk: &Chunk) -> Result<(), ChatError> {
        let mut chunk = object(json!(chunk));
        if let Some(Value::Array(choices)) = take(&mut chunk, "choices") {
            for mut choice in choices.into_iter().map(object) {
                let index = choice.get("index").and_then(Value::as_u64).unwrap_or(0) as usize;
                self.choices.resize_with(self.choices.len().max(index + 1), Choice::default);
                let delta = take(&mut choice, "delta").map(object).unwrap_or_default();
                self.memory += self.choices[index].add(delta, choice);
            }
        }
        self.memory += chunk
            .iter()
            .filter(|(key, _)| !self.head.contains_key(*key))
            .map(memory_of_member)
            .sum::<usize>();
        self.head.extend(chunk);
        if self.memory > MAX_MEMORY { Err(too_large()) } else { Ok(()) }
    }

    pub fn into_json(mut self) -> Value {
        let choices = self.choices.into_iter().map(|Choice { mut message, calls, mut rest }| {
            message.entry("content").or_insert(if calls.is_empty() { "".into() } else { Value::Null });
            if !calls.is_empty() {
                message.insert("tool_calls".to_owned(), calls.into());
            }
            rest.insert("message".to_owned(), message.into());
            Value::Object(rest)
        });
        self.head.extend([
            ("object".to_owned(), json!("chat.completion")),
            ("choices".to_owned(), choices.collect()),
        ]);
        self.head.into()
    }
}

pub(super) fn too_large() -> ChatError {
    ChatError::upstream(
        "sent an answer that takes more than 256 MiB to gather. Ask for a stream of chat completions.",
    )
}

impl Choice {
    /// Merges a delta into the choice. Like `join` and `join_members`, it returns roughly how many bytes that added.
    fn add(&mut self, mut delta: Object, rest: Object) -> usize {
        let mut added = 0;
        if let Some(Value::Array(calls)) = take(&mut delta, "tool_calls") {
            for mut call in calls.into_iter().map(object) {
                let index = take(&mut call, "index").and_then(|it| it.as_u64()).unwrap_or(0) as usize;
                self.calls.resize(self.calls.len().max(index + 1), Value::Null);
                added += join(&mut self.calls[index], call.into(), true);
            }
        }
        added + join_members(&mut self.message, delta, true) + join_members(&mut self.rest, rest, false)
    }
}

fn join_members(so_far: &mut Object, more: Object, joins_text: bool) -> usize {
    more.into_iter()
        .map(|(key, value)| join(so_far.entry(key).or_insert(Value::Null), value, joins_text))
        .sum()
}

fn join(so_far: &mut Value, more: Value, joins_text: bool) -> usize {
    match (so_far, more) {
        (Value::String(so_far), Value::String(more)) if joins_text => {
            so_far.push_str(&more);
            more.len()
        }
        (Value::Array(so_far), Value::Array(more)) => {
            let added = more.iter().map(memory_of).sum();
            so_far.extend(more);
            added
        }
        (Value::Object(so_far), Value::Object(more)) => join_members(so_far, more, joins_text),
        (_, Value::Null) => 0,
        (so_far, more) => memory_of(&more).saturating_sub(memory_of(&std::mem::replace(so_far, more))),
    }
}

fn memory_of(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(memory_of).sum(),
            Value::Object(members) => members.iter().map(memory_of_member).sum(),
            _ => 0,
        }
}

fn memory_of_member((key, value): (&String, &Value)) -> usize {
    size_of::<String>() + key.len() + memory_of(value)
}
