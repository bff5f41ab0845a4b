//! Folds the proxy's own chunks into one completion, for a client that does not stream.

use serde_json::{Value, json};

use super::{Object, object, take};

#[derive(Default)]
pub(crate) struct Completion {
    head: Object,
    choices: Vec<Choice>,
}

#[derive(Default)]
struct Choice {
    message: Object,
    calls: Vec<Value>,
    rest: Object,
}

impl Completion {
    pub fn add(&mut self, mut chunk: Object) {
        if let Some(Value::Array(choices)) = take(&mut chunk, "choices") {
            for mut choice in choices.into_iter().map(object) {
                let index = choice.get("index").and_then(Value::as_u64).unwrap_or(0) as usize;
                self.choices.resize_with(self.choices.len().max(index + 1), Choice::default);
                let delta = take(&mut choice, "delta").map(object).unwrap_or_default();
                self.choices[index].add(delta, choice);
            }
        }
        self.head.extend(chunk);
    }

    pub fn into_json(mut self) -> Value {
        let choices = self.choices.into_iter().map(|Choice { mut message, calls, mut rest }| {
            message.entry("content").or_insert(if calls.is_empty() { "".into() } else { Value::Null });
            message.extend((!calls.is_empty()).then(|| ("tool_calls".to_owned(), calls.into())));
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

impl Choice {
    fn add(&mut self, mut delta: Object, rest: Object) {
        if let Some(Value::Array(calls)) = take(&mut delta, "tool_calls") {
            for mut call in calls.into_iter().map(object) {
                let index = take(&mut call, "index").and_then(|it| it.as_u64()).unwrap_or(0) as usize;
                self.calls.resize(self.calls.len().max(index + 1), Value::Null);
                join(&mut self.calls[index], call.into(), true);
            }
        }
        join_members(&mut self.message, delta, true);
        join_members(&mut self.rest, rest, false);
    }
}

fn join_members(so_far: &mut Object, more: Object, joins_text: bool) {
    more.into_iter()
        .for_each(|(key, value)| join(so_far.entry(key).or_insert(Value::Null), value, joins_text));
}

fn join(so_far: &mut Value, more: Value, joins_text: bool) {
    match (so_far, more) {
        (Value::String(so_far), Value::String(more)) if joins_text => so_far.push_str(&more),
        (Value::Array(so_far), Value::Array(more)) => so_far.extend(more),
        (Value::Object(so_far), Value::Object(more)) => join_members(so_far, more, joins_text),
        (_, Value::Null) => {}
        (so_far, more) => *so_far = more,
    }
}
