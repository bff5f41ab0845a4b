//! The settings that a request may override under the key `toolcell`. None widens what the operator allows.

use serde::Deserialize;

use super::model::{Input, Model};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Overrides {
    format: Option<String>,
    input: Option<Source>,
    mode: Option<Mode>,
    hints: Option<bool>,
    pub in_reasoning: Option<bool>,
    agent: Option<bool>,
    #[serde(default)]
    guard: GuardLimits,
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

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct GuardLimits {
    repeat_turns: Option<u32>,
    same_name: Option<u32>,
    max_calls: Option<u32>,
    max_call_bytes: Option<std::num::NonZeroU32>,
    max_depth: Option<std::num::NonZeroU32>,
}

impl Overrides {
    pub fn apply_to(self, model: &mut Model) {
        if let Some(format) = self.format {
            model.format = Some(format);
            model.input = Input::Text;
        }
        match self.input {
            Some(Source::Text) => model.input = Input::Text,
            Some(Source::Calls) => model.input = Input::Calls,
            None => {}
        }
        model.streams_calls = self.mode.map_or(model.streams_calls, |it| it == Mode::Stream);
        model.hints = self.hints.unwrap_or(model.hints);
        model.agent &= self.agent != Some(false);
        let GuardLimits { repeat_turns, same_name, max_calls, max_call_bytes, max_depth } = self.guard;
        for (key, asked) in [
            ("repeat_turns", repeat_turns),
            ("same_name", same_name),
            ("max_calls", max_calls),
            ("max_call_bytes", max_call_bytes.map(u32::from)),
            ("max_depth", max_depth.map(u32::from)),
        ] {
            let Some(asked) = asked.map(u64::from) else { continue };
            // For each of these limits a lower number is stricter, and 0 means no limit.
            let allowed = model.guard.get(key).and_then(serde_json::Value::as_u64).unwrap_or(0);
            if allowed == 0 || (1..allowed).contains(&asked) {
                model.guard.insert(key.to_owned(), asked.into());
            }
        }
    }
}
