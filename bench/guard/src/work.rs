//! A response that is one call with one long argument.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

pub const TOOL: &str = "write_file";
pub const CHUNK: usize = 4;

pub struct Format {
    pub name: &'static str,
    /// The peers' names for it.
    pub tool_parser: &'static str,
    pub dynamo: Option<&'static str>,
    write: fn(&str) -> String,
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
    /// A server's tokenizer has cut them already, so that is not timed.
    pub chunks: Vec<String>,
}

pub fn schema() -> Value {
    json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})
}

impl Work {
    pub fn new(format: &'static Format, bytes: usize) -> Self {
        let code = "if count < limit {\n    names.push(\"the quick brown fox\");\n}\n";
        let argument: String = code.chars().cycle().take(bytes - 1).chain([';']).collect();
        let text = (format.write)(&argument);
        // A tag stays whole, as a special token does. `tool-parser` misreads GLM and Kimi otherwise.
        let chunks = text.split_inclusive('>').flat_map(|piece| {
            let (before, tag) = piece.split_at(piece.rfind('<').unwrap_or(piece.len()));
            before.as_bytes().chunks(CHUNK).chain([tag.as_bytes()])
        });
        let chunks = chunks.map(|it| String::from_utf8_lossy(it).into_owned()).collect();
        Self { format, argument, chunks }
    }

    pub fn check(&self, side: &str, arguments: &str) -> Result<()> {
        let read: Value = serde_json::from_str(arguments).unwrap_or_default();
        ensure!(read["text"] == *self.argument, "{side} misread {}: {arguments:.200}", self.format.name);
        Ok(())
    }
}
