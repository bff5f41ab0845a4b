//! Writes an answer in the shape of Anthropic's Messages API.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::error_body;
use crate::proxy::chunk::Chunk;
use crate::proxy::dialect::blocks::{Block, Blocks, Change, Kind, Usage};
use crate::proxy::dialect::{Writer, new_id, to_body, write_event};
use crate::proxy::{ChatError, Object};

/// The signature that clients expect on each thinking block. Nothing checks it when the block comes back.
const SIGNATURE: &str = "unsigned";

pub(super) struct Answer {
    id: String,
    model: Value,
    stop_sequences: Value,
    blocks: Blocks,
    has_started: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    #[serde(flatten)]
    head: Value,
    #[serde(flatten)]
    end: Value,
    content: Vec<Content<'a>>,
}

/// A call's input goes out as text, so that its numbers keep their digits.
#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Call { r#type: &'a str, id: &'a str, name: &'a str, input: Option<&'a RawValue> },
    Other(Value),
}

impl Answer {
    pub fn new(request: &Object) -> Self {
        let field = |key| request.get(key).cloned().unwrap_or_default();
        let blocks = Blocks::new(field("thinking")["type"] != "disabled");
        Self {
            id: new_id("msg"),
            model: field("model"),
            stop_sequences: field("stop_sequences"),
            blocks,
            has_started: false,
        }
    }

    fn head(&self) -> Value {
        let Usage { input, cached, output, .. } = self.blocks.usage;
        let usage = json!({
            "input_tokens": input.saturating_sub(cached),
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": output,
        });
        json!({"id": self.id, "type": "message", "role": "assistant", "model": self.model, "usage": usage})
    }

    fn end(&self) -> Value {
        let asked_for =
            |word: &&String| self.stop_sequences.as_array().is_some_and(|it| it.contains(&json!(word)));
        let word =
            self.blocks.stop_word.as_ref().filter(asked_for).filter(|_| self.blocks.finish_reason == "stop");
        let reason = match &*self.blocks.finish_reason {
            "tool_calls" => "tool_use",
            "content_filter" => "refusal",
            _ if self.blocks.was_cut_off() => "max_tokens",
            _ if word.is_some() => "stop_sequence",
            _ => "end_turn",
        };
        let mut end = json!({"stop_reason": reason, "stop_sequence": word});
        if let Some(verdict) = &self.blocks.verdict {
            end["toolcell"] = verdict.clone();
        }
        end
    }

    fn start(&mut self) -> Vec<u8> {
        let mut out = Vec::new();
        if !std::mem::replace(&mut self.has_started, true) {
            let mut message = self.head();
            message["content"] = json!([]);
            message["stop_reason"] = Value::Null;
            message["stop_sequence"] = Value::Null;
            write_event(&mut out, &json!({"type": "message_start", "message": message}));
        }
        out
    }
}

impl Writer for Answer {
    fn events(&mut self, chunk: &Chunk) -> Result<Vec<u8>, ChatError> {
        let mut out = self.start();
        let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        for change in self.blocks.add(chunk)? {
            let event = match change {
                Change::Began(index) => {
                    let block = empty_block(&self.blocks.all[index].kind);
                    json!({"type": "content_block_start", "index": index, "content_block": block})
                }
                Change::Grew(index, text) => match self.blocks.all[index].kind {
                    Kind::Reasoning => delta(index, json!({"type": "thinking_delta", "thinking": text})),
                    Kind::Text => delta(index, json!({"type": "text_delta", "text": text})),
                    Kind::Call { .. } => {
                        delta(index, json!({"type": "input_json_delta", "partial_json": text}))
                    }
                },
                Change::Ended(index) => {
                    if self.blocks.all[index].kind == Kind::Reasoning {
                        write_event(
                            &mut out,
                            &delta(index, json!({"type": "signature_delta", "signature": SIGNATURE})),
                        );
                    }
                    json!({"type": "content_block_stop", "index": index})
                }
            };
            write_event(&mut out, &event);
        }
        Ok(out)
    }

    fn last_events(&mut self, failure: Option<&ChatError>) -> Vec<u8> {
        let mut out = self.start();
        if let Some(error) = failure {
            write_event(&mut out, &error_body(error));
        } else {
            write_event(
                &mut out,
                &json!({"type": "message_delta", "delta": self.end(), "usage": self.head()["usage"]}),
            );
            write_event(&mut out, &json!({"type": "message_stop"}));
        }
        out
    }

    fn keep_alive(&mut self) -> Vec<u8> {
        let mut out = self.start();
        write_event(&mut out, &json!({"type": "ping"}));
        out
    }

    fn gather(&mut self, chunk: &Chunk) -> Result<(), ChatError> {
        self.blocks.add(chunk).map(drop)
    }

    fn into_body(self: Box<Self>) -> Vec<u8> {
        to_body(&Message {
            head: self.head(),
            end: self.end(),
            content: self.blocks.all.iter().map(content).collect(),
        })
    }
}

fn empty_block(kind: &Kind) -> Value {
    match kind {
        Kind::Reasoning => json!({"type": "thinking", "thinking": "", "signature": ""}),
        Kind::Text => json!({"type": "text", "text": ""}),
        Kind::Call { id, name } => json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
    }
}

fn content(Block { kind, text }: &Block) -> Content<'_> {
    match kind {
        Kind::Reasoning => {
            Content::Other(json!({"type": "thinking", "thinking": text, "signature": SIGNATURE}))
        }
        Kind::Text => Content::Other(json!({"type": "text", "text": text})),
        Kind::Call { id, name } => {
            Content::Call { r#type: "tool_use", id, name, input: serde_json::from_str(text).ok() }
        }
    }
}
