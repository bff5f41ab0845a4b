//! The tools and resources that the MCP conformance suite asks for by name.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]

use serde_json::{Value, json};

use self::exports::toolcell::plugin::operations::{self, Context, Failure, Output};
use self::exports::toolcell::plugin::providers;
use self::toolcell::plugin::host::Level;
use self::toolcell::plugin::types::Attachment;

wit_bindgen::generate!({
    path: "../../wit",
    inline: "
        package toolcell:tests;
        world conformance {
            include toolcell:plugin/tool@0.1.0;
            export toolcell:plugin/providers@0.1.0;
        }",
    world: "toolcell:tests/conformance",
    generate_all,
});

/// Nothing decodes the test media, so each format's signature will do.
const PNG: (&str, &[u8]) = ("image/png", b"\x89PNG\r\n\x1a\n");
const PNG_IN_BASE64: &str = "iVBORw0KGgo=";
const WAV: (&str, &[u8]) = ("audio/wav", b"RIFF\x04\0\0\0WAVE");
const NOTE: (&str, &[u8]) = ("text/plain", b"An attached note.");

const WITHOUT_PARAMETERS: [(&str, &str); 12] = [
    ("test_simple_text", "Gives a text."),
    ("test_image_content", "Attaches an image."),
    ("test_audio_content", "Attaches a sound."),
    ("test_embedded_resource", "Attaches a note."),
    ("test_multiple_content_types", "Attaches an image and a note."),
    ("test_error_handling", "Always fails."),
    ("test_tool_with_progress", "Reports three steps."),
    ("test_tool_with_logging", "Logs three lines."),
    ("test_logging_tool", "Logs three lines."),
    ("test_streaming_elicitation", "Answers without asking the client for anything."),
    ("test_reconnection", "Answers on the stream of its request."),
    ("test_trigger_tool_change", "Asks whoever reads the log to change the plugin folder."),
];

struct Conformance;

impl operations::Guest for Conformance {
    fn describe() -> String {
        let plain =
            WITHOUT_PARAMETERS.map(|(name, description)| (name, description, json!({"type": "object"})));
        let routed = json!({
            "type": "object",
            "properties": {"region": {"type": "string", "x-mcp-header": "Region"}},
            "required": ["region"],
        });
        let others = [
            ("test_custom_headers", "Has a parameter that is repeated in a header.", routed),
            (
                "json_schema_2020_12_tool",
                "Has a schema with keywords that must not be lost.",
                contact_schema(),
            ),
        ];
        let operation = |(name, description, schema)| json!({"name": name, "description": description, "parameters": schema});
        json!({"operations": plain.into_iter().chain(others).map(operation).collect::<Value>()}).to_string()
    }

    fn invoke(context: &Context, operation: String, _: String) -> Result<Output, Failure> {
        let mut attached = Vec::new();
        match operation.as_str() {
            "test_image_content" => attached.push(PNG),
            "test_audio_content" => attached.push(WAV),
            "test_embedded_resource" => attached.push(NOTE),
            "test_multiple_content_types" => attached.extend([PNG, NOTE]),
            "test_error_handling" => return Err(refusal("this tool always fails")),
            "test_tool_with_progress" => {
                [0.0, 50.0, 100.0].into_iter().for_each(|done| context.progress(done, Some(100.0), None));
            }
            "test_tool_with_logging" | "test_logging_tool" => {
                ["started", "working", "done"].into_iter().for_each(|line| context.log(Level::Info, line));
            }
            // No plugin may write to the plugin folder.
            "test_trigger_tool_change" => context.log(Level::Warn, "please change the tools"),
            _ => {}
        }
        let attachment = |(media_type, data): (&str, &[u8])| Attachment {
            media_type: media_type.to_owned(),
            data: data.to_vec(),
        };
        Ok(Output {
            value: json!({"ran": operation}).to_string(),
            attachments: attached.into_iter().map(attachment).collect(),
        })
    }
}

impl providers::Guest for Conformance {
    fn describe() -> String {
        let providers = json!([
            {"name": "text", "description": "A text.", "uri": "test://static-text", "media_type": "text/plain"},
            {"name": "watched", "description": "A text to subscribe to.", "uri": "test://watched-resource"},
            {
                "name": "binary", "description": "An image.",
                "uri": "test://static-binary", "media_type": PNG.0, "binary": true,
            },
            {
                "name": "record", "description": "The request for one id.",
                "uri": "test://template/{id}/data", "media_type": "application/json",
            },
        ]);
        json!({"providers": providers}).to_string()
    }

    fn provide(_: &Context, name: String, request: String) -> Result<String, Failure> {
        Ok(match name.as_str() {
            "binary" => PNG_IN_BASE64.to_owned(),
            "record" => request,
            _ => "A text that never changes.".to_owned(),
        })
    }
}

fn contact_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "address", "type": "object", "properties": {"city": text}}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "by": text, "phone": text, "email": text},
        "if": {"properties": {"by": {"const": "phone"}}, "required": ["by"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    })
}

fn refusal(message: &str) -> Failure {
    Failure { message: message.to_owned(), fields: Vec::new(), retry_after_ms: None }
}

export!(Conformance);
