//! Tools, results and errors as MCP spells them.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ResourceContents, ToolAnnotations};
use serde_json::{Value, json};
use toolcell::{Attachment, Catalog, Error, Output, Schema, Tool};

pub(super) fn tools(catalog: &Catalog) -> Vec<rmcp::model::Tool> {
    catalog.tools().iter().map(tool).collect()
}

fn tool(tool: &Tool) -> rmcp::model::Tool {
    let hints = tool.hints();
    let mut annotations = ToolAnnotations::new().read_only(hints.read_only).idempotent(hints.idempotent);
    // Where the author said nothing, clients should keep assuming the worst.
    if hints.destructive || hints.read_only {
        annotations = annotations.destructive(hints.destructive);
    }
    let parameters = object_schema(tool.parameters().for_clients());
    let mut listed =
        rmcp::model::Tool::new(tool.name().to_owned(), tool.description().to_owned(), parameters);
    listed.output_schema = tool.result().and_then(output_schema).map(object_schema);
    listed.with_annotations(annotations)
}

/// As much of a tool as the check of a call's headers reads.
pub(super) fn parameters_only(tool: &Tool) -> rmcp::model::Tool {
    rmcp::model::Tool::new("", "", object_schema(tool.parameters().as_json().clone()))
}

/// A result that is no object is wrapped. A schema that allows both kinds fits neither form, and is left out.
fn output_schema(schema: &Schema) -> Option<Value> {
    let never_an_object = match &schema.as_json()["type"] {
        Value::String(only) if only == "object" => return Some(schema.as_json().clone()),
        Value::String(_) => true,
        Value::Array(types) => !types.contains(&json!("object")),
        _ => false,
    };
    never_an_object.then(|| {
        let result = schema.nested_at("/properties/result");
        json!({"type": "object", "properties": {"result": result}, "required": ["result"]})
    })
}

/// MCP wants an object for each property's schema, and a client may refuse the whole list over one `true`.
fn object_schema(mut schema: Value) -> Arc<JsonObject> {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
        if let Value::Bool(allowed) = *property {
            *property = if allowed { json!({}) } else { json!({"not": {}}) };
        }
    }
    Arc::new(schema.as_object_mut().map(std::mem::take).unwrap_or_default())
}

pub(super) fn success(output: &Output) -> CallToolResult {
    // The text is the tool's own, so that long numbers keep their digits.
    let (text, structured) = match output.value() {
        object @ Value::Object(_) => (output.json().to_owned(), object),
        other => (format!(r#"{{"result":{output}}}"#), json!({"result": other})),
    };
    let attachments = output.attachments().iter().enumerate().map(attachment);
    let mut result =
        CallToolResult::success([ContentBlock::text(text)].into_iter().chain(attachments).collect());
    result.structured_content = Some(structured);
    result
}

/// It has no structured content, which clients would check against the tool's result schema.
pub(super) fn failure(error: &Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())])
}

fn attachment((index, Attachment { media_type, data, .. }): (usize, &Attachment)) -> ContentBlock {
    let uri = format!("toolcell://attachment/{index}");
    let family = media_type.split('/').next().unwrap_or_default().to_ascii_lowercase();
    let contents = match (family.as_str(), str::from_utf8(data)) {
        ("image", _) => return ContentBlock::image(STANDARD.encode(data), media_type),
        ("audio", _) => return ContentBlock::audio(STANDARD.encode(data), media_type),
        // A model can read a text, but not a blob.
        ("text", Ok(text)) => ResourceContents::text(text, uri),
        _ => ResourceContents::blob(STANDARD.encode(data), uri),
    };
    ContentBlock::resource(contents.with_mime_type(media_type))
}
