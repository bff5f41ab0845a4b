//! Writes an answer in the shape of OpenAI's Responses API.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::error_json;
use super::tools::{INPUT, ToolKind, Tools};
use crate::proxy::chunk::Chunk;
use crate::proxy::dialect::blocks::{Block, Blocks, Change, Kind, Usage};
use crate::proxy::dialect::{Writer, new_id, to_body, write_event};
use crate::proxy::{ChatError, Object, object};

/// The fields of a request that its response repeats.
const REPEATED: [&str; 11] = [
    "model",
    "instructions",
    "max_output_tokens",
    "metadata",
    "parallel_tool_calls",
    "reasoning",
    "temperature",
    "text",
    "tool_choice",
    "tools",
    "top_p",
];

pub(super) struct Answer {
    head: Value,
    tools: Tools,
    blocks: Blocks,
    /// The random part of each item's id.
    id_stem: String,
    sent_events: u64,
}

/// Builds the response object as it is before its first item.
pub(super) fn head(request: &Object) -> Value {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut head = json!({
        "id": new_id("resp"), "object": "response", "created_at": now, "status": "in_progress", "output": [],
        "error": null, "incomplete_details": null, "usage": null, "store": false, "previous_response_id": null,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    for key in REPEATED {
        if let Some(value) = request.get(key).filter(|it| !it.is_null()) {
            head[key] = value.clone();
        }
    }
    head
}

impl Answer {
    pub fn new(head: Value, tools: Tools) -> Self {
        Self { head, tools, blocks: Blocks::new(true), id_stem: new_id(""), sent_events: 0 }
    }

    /// The kind of tool that the block at `index` calls.
    fn tool_kind(&self, index: usize) -> ToolKind {
        let Kind::Call { name, .. } = &self.blocks.all[index].kind else { return ToolKind::Function };
        self.tools.get(name).map_or(ToolKind::Function, |tool| tool.kind)
    }

    fn item_id(&self, index: usize) -> String {
        let prefix = match self.blocks.all[index].kind {
            Kind::Reasoning => "rs",
            Kind::Text => "msg",
            Kind::Call { .. } => match self.tool_kind(index) {
                ToolKind::Function => "fc",
                ToolKind::Custom => "ctc",
                ToolKind::Search => "tsc",
            },
        };
        format!("{prefix}{}{index}", self.id_stem)
    }

    /// Builds the output item for a block. An item that is not done has no text yet.
    fn item(&self, index: usize, is_done: bool) -> Value {
        let Block { kind, text } = &self.blocks.all[index];
        let text = if is_done { text } else { "" };
        let content = || Value::from_iter(is_done.then(|| part(kind, text)));
        let mut item = match kind {
            Kind::Reasoning => json!({"type": "reasoning", "summary": [], "content": content()}),
            Kind::Text => json!({"type": "message", "role": "assistant", "content": content()}),
            Kind::Call { id, name } => {
                let arguments = || serde_json::from_str::<Value>(text).unwrap_or_else(|_| json!({}));
                let mut call = match self.tool_kind(index) {
                    ToolKind::Function => json!({"type": "function_call", "arguments": text}),
                    ToolKind::Custom => {
                        json!({"type": "custom_tool_call", "input": arguments()[INPUT].as_str().unwrap_or_default()})
                    }
                    ToolKind::Search => {
                        json!({"type": "tool_search_call", "execution": "client", "arguments": arguments()})
                    }
                };
                call["call_id"] = id.as_str().into();
                let tool = self.tools.get(name);
                call["name"] = tool.map_or(name, |it| &it.name).as_str().into();
                if let Some(namespace) = tool.and_then(|it| it.namespace.as_deref()) {
                    call["namespace"] = namespace.into();
                }
                call
            }
        };
        item["id"] = self.item_id(index).into();
        item["status"] = if is_done { "completed" } else { "in_progress" }.into();
        item
    }

    fn whole(&self) -> Value {
        let mut response = self.head.clone();
        let Usage { input, cached, output, reasoning } = self.blocks.usage;
        response["output"] = (0..self.blocks.all.len()).map(|index| self.item(index, true)).collect();
        response["usage"] = json!({
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": reasoning},
            "total_tokens": input.saturating_add(output),
        });
        response["status"] = if self.blocks.was_cut_off() { "incomplete" } else { "completed" }.into();
        if self.blocks.was_cut_off() {
            let is_filtered = self.blocks.finish_reason == "content_filter";
            response["incomplete_details"] =
                json!({"reason": if is_filtered { "content_filter" } else { "max_output_tokens" }});
        }
        if let Some(verdict) = &self.blocks.verdict {
            response["toolcell"] = verdict.clone();
        }
        response
    }

    /// Returns the events for a change: each one's type, without the prefix `response.`, and its own fields.
    fn events_for(&self, change: Change) -> Vec<(&'static str, Value)> {
        match change {
            Change::Began(index) => {
                let added = ("output_item.added", json!({"item": self.item(index, false)}));
                match &self.blocks.all[index].kind {
                    Kind::Call { .. } => vec![added],
                    kind => vec![
                        added,
                        ("content_part.added", json!({"content_index": 0, "part": part(kind, "")})),
                    ],
                }
            }
            Change::Grew(index, delta) => match self.blocks.all[index].kind {
                Kind::Reasoning => {
                    vec![("reasoning_text.delta", json!({"content_index": 0, "delta": delta}))]
                }
                Kind::Text => {
                    vec![("output_text.delta", json!({"content_index": 0, "delta": delta, "logprobs": []}))]
                }
                // The input of a custom tool or a search is known only once the call's arguments are complete.
                Kind::Call { .. } if self.tool_kind(index) != ToolKind::Function => Vec::new(),
                Kind::Call { .. } => vec![("function_call_arguments.delta", json!({"delta": delta}))],
            },
            Change::Ended(index) => {
                let Block { kind, text } = &self.blocks.all[index];
                let item = self.item(index, true);
                let part_done =
                    || ("content_part.done", json!({"content_index": 0, "part": part(kind, text)}));
                let mut events = match kind {
                    Kind::Reasoning => {
                        vec![("reasoning_text.done", json!({"content_index": 0, "text": text})), part_done()]
                    }
                    Kind::Text => {
                        vec![
                            ("output_text.done", json!({"content_index": 0, "text": text, "logprobs": []})),
                            part_done(),
                        ]
                    }
                    Kind::Call { .. } if self.tool_kind(index) == ToolKind::Search => Vec::new(),
                    Kind::Call { .. } if self.tool_kind(index) == ToolKind::Custom => vec![
                        ("custom_tool_call_input.delta", json!({"delta": item["input"]})),
                        ("custom_tool_call_input.done", json!({"input": item["input"]})),
                    ],
                    Kind::Call { .. } => {
                        vec![(
                            "function_call_arguments.done",
                            json!({"name": item["name"], "arguments": text}),
                        )]
                    }
                };
                events.push(("output_item.done", json!({"item": item})));
                events
            }
        }
    }

    fn write(&mut self, out: &mut Vec<u8>, kind: &str, fields: Value) {
        let mut event = object(json!({"type": kind, "sequence_number": self.sent_events}));
        event.extend(object(fields));
        write_event(out, &event.into());
        self.sent_events += 1;
    }

    fn start(&mut self) -> Vec<u8> {
        let mut out = Vec::new();
        if self.sent_events == 0 {
            self.write(&mut out, "response.created", json!({"response": self.head}));
            self.write(&mut out, "response.in_progress", json!({"response": self.head}));
        }
        out
    }
}

impl Writer for Answer {
    fn events(&mut self, chunk: &Chunk) -> Result<Vec<u8>, ChatError> {
        let mut out = self.start();
        for change in self.blocks.add(chunk)? {
            let (Change::Began(index) | Change::Grew(index, _) | Change::Ended(index)) = change;
            for (kind, mut fields) in self.events_for(change) {
                fields["output_index"] = index.into();
                if !kind.starts_with("output_item") {
                    fields["item_id"] = self.item_id(index).into();
                }
                self.write(&mut out, &format!("response.{kind}"), fields);
            }
        }
        Ok(out)
    }

    fn last_events(&mut self, failure: Option<&ChatError>) -> Vec<u8> {
        let mut out = self.start();
        let Some(error) = failure.map(error_json) else {
            let kind = if self.blocks.was_cut_off() { "response.incomplete" } else { "response.completed" };
            self.write(&mut out, kind, json!({"response": self.whole()}));
            return out;
        };
        // The SDKs raise for the first of these events, and Codex reads the second.
        let code = error["code"].as_str().unwrap_or("invalid_prompt");
        let message = &error["message"];
        self.write(
            &mut out,
            "error",
            json!({"code": code, "message": message, "param": error["param"], "error": error}),
        );
        let mut response = self.head.clone();
        response["status"] = "failed".into();
        response["error"] = json!({"code": code, "message": message});
        self.write(&mut out, "response.failed", json!({"response": response}));
        out
    }

    /// Codex shortens its conversation only when the overflow error comes in an event.
    fn sends_as_stream(&self, failure: &ChatError) -> bool {
        failure.is_context_overflow()
    }

    /// Sends a real event, since Codex treats a stream of comments as idle.
    fn keep_alive(&mut self) -> Vec<u8> {
        let mut out = self.start();
        self.write(&mut out, "keepalive", json!({}));
        out
    }

    fn gather(&mut self, chunk: &Chunk) -> Result<(), ChatError> {
        self.blocks.add(chunk).map(drop)
    }

    fn into_body(self: Box<Self>) -> Vec<u8> {
        to_body(&self.whole())
    }
}

fn part(kind: &Kind, text: &str) -> Value {
    match kind {
        Kind::Reasoning => json!({"type": "reasoning_text", "text": text}),
        _ => json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []}),
    }
}
