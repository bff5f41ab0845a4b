//! Reads the proxy's chunks as a series of blocks, which is how the dialects other than chat completions see an answer.

use serde_json::Value;

use crate::proxy::chunk::Chunk;
use crate::proxy::completion::{MAX_MEMORY, too_large};
use crate::proxy::{ChatError, REASONING_KEYS, finish};

/// Roughly the bytes that a block takes beside its text, once it is written out.
const BLOCK_MEMORY: usize = 2 << 10;

#[derive(Default)]
pub(super) struct Blocks {
    pub all: Vec<Block>,
    shows_reasoning: bool,
    /// Whitespace that is held back until other text starts a block.
    space: String,
    is_last_open: bool,
    memory: usize,
    pub finish_reason: String,
    /// The stop word that ended the answer, from a server that says so.
    pub stop_word: Option<String>,
    /// The guard's stop and hint.
    pub verdict: Option<Value>,
    pub usage: Usage,
}

pub(super) struct Block {
    pub kind: Kind,
    /// The block's text, or a call's arguments.
    pub text: String,
}

#[derive(PartialEq)]
pub(super) enum Kind {
    Reasoning,
    Text,
    Call { id: String, name: String },
}

/// What a chunk has done to the block at an index.
pub(super) enum Change {
    Began(usize),
    Grew(usize, String),
    Ended(usize),
}

/// Token counts. `cached` is a part of `input`, and `reasoning` a part of `output`.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Blocks {
    pub fn new(shows_reasoning: bool) -> Self {
        Self { shows_reasoning, ..Self::default() }
    }

    pub fn was_cut_off(&self) -> bool {
        finish::is_cut_off(&self.finish_reason)
    }

    pub fn add(&mut self, chunk: &Chunk) -> Result<Vec<Change>, ChatError> {
        let mut changes = Vec::new();
        if let Some(usage) = chunk.unknown.get("usage") {
            let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
            self.usage = Usage {
                input: count("/prompt_tokens"),
                cached: count("/prompt_tokens_details/cached_tokens"),
                output: count("/completion_tokens"),
                reasoning: count("/completion_tokens_details/reasoning_tokens"),
            };
        }
        let Some(part) = &chunk.part else { return Ok(changes) };
        if self.shows_reasoning {
            for key in REASONING_KEYS {
                self.add_text(Kind::Reasoning, &part.delta[key], &mut changes);
            }
        }
        self.add_text(Kind::Text, &part.delta["content"], &mut changes);
        for call in part.delta["tool_calls"].as_array().into_iter().flatten() {
            if let Some(name) = call["function"]["name"].as_str() {
                let id = call["id"].as_str().unwrap_or_default().to_owned();
                self.begin(Kind::Call { id, name: name.to_owned() }, &mut changes);
            }
            self.grow(call["function"]["arguments"].as_str().unwrap_or_default(), &mut changes);
        }
        // vLLM reports the stop word as `stop_reason`, and SGLang as `matched_stop`.
        if let Some(word) =
            ["stop_reason", "matched_stop"].iter().find_map(|key| part.rest.get(*key)?.as_str())
        {
            self.stop_word = Some(word.to_owned());
        }
        if let Some(Value::String(reason)) = &part.finish_reason {
            self.finish_reason = reason.clone();
            self.verdict = part.rest.get("toolcell").cloned();
            self.end(&mut changes);
        }
        if self.memory > MAX_MEMORY { Err(too_large()) } else { Ok(changes) }
    }

    fn add_text(&mut self, kind: Kind, text: &Value, changes: &mut Vec<Change>) {
        let Some(text) = text.as_str() else { return };
        if self.all.last().is_some_and(|last| self.is_last_open && last.kind == kind) {
            return self.grow(text, changes);
        }
        // Clients show a block of whitespace as an empty message, and some APIs refuse it when it is sent back.
        self.space.push_str(text);
        if !text.trim().is_empty() {
            let text = std::mem::take(&mut self.space);
            self.begin(kind, changes);
            self.grow(&text, changes);
        }
    }

    fn begin(&mut self, kind: Kind, changes: &mut Vec<Change>) {
        self.end(changes);
        self.space.clear();
        changes.push(Change::Began(self.all.len()));
        self.all.push(Block { kind, text: String::new() });
        self.is_last_open = true;
        self.memory += BLOCK_MEMORY;
    }

    fn grow(&mut self, text: &str, changes: &mut Vec<Change>) {
        let count = self.all.len();
        if !text.is_empty()
            && let Some(last) = self.all.last_mut()
        {
            last.text.push_str(text);
            self.memory += text.len();
            changes.push(Change::Grew(count - 1, text.to_owned()));
        }
    }

    fn end(&mut self, changes: &mut Vec<Change>) {
        if std::mem::take(&mut self.is_last_open) {
            changes.push(Change::Ended(self.all.len() - 1));
        }
    }
}
