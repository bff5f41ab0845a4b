//! A response that is one call with one long argument.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

pub const TOOL: &str = "write_file";
pub const CHUNK: usize = 4;

pub struct Format {
    pub name: &'static str,
    /// The format's name in `tool-parser`. The next field has its name in Dynamo.
    pub tool_parser: &'static str,
    pub dynamo: Option<&'static str>,
    pub write: fn(&str) -> String,
}

pub const FORMATS: [Format; 4] = [
    Format {
        name: "hermes",
        tool_parser: "qwen",
        dynamo: None,
        write: |text| {
            format!("<tool_call>\n{}\n</tool_call>", json!({"name": TOOL, "arguments": {"text": text}}))
        },
    },
    Format {
        name: "qwen3-xml",
        tool_parser: "qwen_xml",
        dynamo: Some("qwen3_coder"),
        write: |text| {
            let parameter = format!("<parameter=text>\n{text}\n</parameter>");
            format!("<tool_call>\n<function={TOOL}>\n{parameter}\n</function>\n</tool_call>")
        },
    },
    Format {
        name: "glm",
        tool_parser: "glm47_moe",
        dynamo: Some("glm47"),
        write: |text| {
            format!("<tool_call>{TOOL}<arg_key>text</arg_key><arg_value>{text}</arg_value></tool_call>")
        },
    },
    Format {
        name: "kimi-k2",
        tool_parser: "kimik2",
        dynamo: Some("kimi_k2"),
        write: |text| {
            let arguments = format!("<|tool_call_argument_begin|>{}", json!({"text": text}));
            let call = format!("<|tool_call_begin|>functions.{TOOL}:0{arguments}<|tool_call_end|>");
            format!("<|tool_calls_section_begin|>{call}<|tool_calls_section_end|>")
        },
    },
];

pub struct Work {
    pub format: &'static Format,
    argument: String,
    /// The response in chunks. A server's tokenizer has cut them already, so cutting is not timed.
    pub chunks: Vec<String>,
}

pub fn schema() -> Value {
    json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})
}

/// The text of an argument.
pub fn code(bytes: usize) -> String {
    let lines = "if count < limit {\n    names.push(\"the quick brown fox\");\n}\n";
    lines.chars().cycle().take(bytes - 1).chain([';']).collect()
}

/// Cuts text into chunks. A tag stays whole, as a special token does, or `tool-parser` misreads GLM and Kimi.
pub fn chunks_of(text: &str) -> Vec<String> {
    let chunks = text.split_inclusive('>').flat_map(|piece| {
        let tag_start = piece.rfind('<').filter(|_| piece.ends_with('>'));
        let (before, tag) = piece.split_at(tag_start.unwrap_or(piece.len()));
        before.as_bytes().chunks(CHUNK).chain([tag.as_bytes()])
    });
    chunks.filter(|it| !it.is_empty()).map(|it| String::from_utf8_lossy(it).into_owned()).collect()
}

impl Work {
    pub fn new(format: &'static Format, bytes: usize) -> Self {
        let argument = code(bytes);
        Self { format, chunks: chunks_of(&(format.write)(&argument)), argument }
    }

    pub fn check(&self, side: &str, arguments: &str) -> Result<()> {
        let read: Value = serde_json::from_str(arguments).unwrap_or_default();
        ensure!(read["text"] == *self.argument, "{side} misread {}: {arguments:.200}", self.format.name);
        Ok(())
    }
}
