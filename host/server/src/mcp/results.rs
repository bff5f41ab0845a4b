//! A call's result as MCP spells it.
//!
//! Some clients, such as Codex, drop a result's content when it has structured content, and an image with it.
//! Others refuse a result that has none from a tool with a result schema.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, MetaObject, ResourceContents};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolcell::{Attachment, Error, Output, Tool};
use toolcell_catalog::long_numbers;

use super::{Context, shapes};

pub(super) fn success(output: &Output, tool: Option<&Tool>, context: &Context) -> CallToolResult {
    let (text, structured) = match long_numbers::marked_value(output.json()) {
        object @ Value::Object(_) => (output.json().to_owned(), object),
        other => (format!(r#"{{"result":{output}}}"#), json!({"result": other})),
    };
    let keeps_structure = keeps_structure(output, tool, context);
    let content = match output.upstream_content() {
        Some(upstream) => {
            let mut blocks = upstream_blocks(&upstream.blocks);
            let has_text = blocks.iter().any(|block| block.as_text().is_some());
            if blocks.is_empty() || (upstream.is_structured && !(keeps_structure && has_text)) {
                blocks.push(ContentBlock::text(text));
            }
            blocks
        }
        None => {
            let attachments = output.attachments().iter().enumerate().map(attachment);
            [ContentBlock::text(text)].into_iter().chain(attachments).collect()
        }
    };
    let mut result = CallToolResult::success(content);
    result.structured_content = keeps_structure.then_some(structured);
    result.meta = naming(output.call_id());
    result
}

/// A failure has no structured content, which clients would check against the tool's result schema.
pub(super) fn failure(error: &Error) -> CallToolResult {
    let mut result = CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())]);
    result.meta = naming(error.call_id());
    result
}

fn naming(call_id: Option<&str>) -> Option<MetaObject> {
    Some(MetaObject(JsonObject::from_iter([("toolcell/call_id".to_owned(), call_id?.into())])))
}

fn keeps_structure(output: &Output, tool: Option<&Tool>, context: &Context) -> bool {
    if output.attachments().is_empty() {
        return true;
    }
    // Codex does not check a result against its schema.
    if context.client_info().is_some_and(|client| client.name.to_ascii_lowercase().contains("codex")) {
        return false;
    }
    let is_media = |it: &Attachment| matches!(&*family(&it.media_type), "image" | "audio");
    !output.attachments().iter().any(is_media)
        || output.upstream_content().is_some_and(|upstream| upstream.is_structured)
        || tool.is_some_and(shapes::promises_structure)
}

/// A block of an unknown kind would make a client refuse the result, so it becomes text.
fn upstream_blocks(blocks: &str) -> Vec<ContentBlock> {
    let block =
        |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or_else(|_| ContentBlock::text(raw.get()));
    serde_json::from_str::<Vec<&RawValue>>(blocks).unwrap_or_default().into_iter().map(block).collect()
}

fn family(media_type: &str) -> String {
    media_type.split('/').next().unwrap_or_default().to_ascii_lowercase()
}

fn attachment((index, Attachment { media_type, data, .. }): (usize, &Attachment)) -> ContentBlock {
    let uri = format!("toolcell://attachment/{index}");
    let contents = match (family(media_type).as_str(), str::from_utf8(data)) {
        ("image", _) => return ContentBlock::image(STANDARD.encode(data), media_type),
        ("audio", _) => return ContentBlock::audio(STANDARD.encode(data), media_type),
        // A model can read a text, but not a blob.
        ("text", Ok(text)) => ResourceContents::text(text, uri),
        _ => ResourceContents::blob(STANDARD.encode(data), uri),
    };
    ContentBlock::resource(contents.with_mime_type(media_type))
}
