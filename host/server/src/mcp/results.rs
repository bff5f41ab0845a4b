//! A call's result in MCP's format.
//!
//! Some clients, such as Codex, drop a result's content when it has structured content, and an image with it.
//! Others refuse a result that has none from a tool with a result schema.

use std::sync::Arc;

use axum::body::Bytes;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, MetaObject, RequestId};
use serde_json::json;
use toolcell::{Attachment, Error, Output, Tool};
use toolcell_catalog::internal::OutputExt;
use toolcell_catalog::internal::json::for_each_item;

use super::{Context, shapes};
use crate::brackets::Brackets;
use crate::caller::CallerScope;
use crate::reply::{CHUNK, Encoding, Reply, part_of};

const CALL_ID: &str = "toolcell/call_id";

/// The result for rmcp, and the text that takes the place of its empty `content`.
pub(super) async fn success(
    output: Output,
    tool: Option<&Tool>,
    context: &Context,
    view: &CallerScope,
) -> Result<(CallToolResult, Reply), Error> {
    let mut result = CallToolResult::success(Vec::new());
    result.meta = call_id_meta(output.call_id());
    let keeps_structure = keeps_structure(&output, tool, context);
    let output = Arc::new(output);
    let (json, content) = match output.upstream_content() {
        Some(upstream) => {
            let view = view.clone();
            let is_long = upstream.blocks.len() > CHUNK;
            view.clone().work(is_long, move || upstream_content(&output, keeps_structure, &view)).await?
        }
        None => {
            let json = part_of(&output, None);
            let attachments = (0..output.attachments().len()).map(|index| attachment(&output, index));
            (json.clone(), attachments.fold(text_block(json), |blocks, next| blocks.text(",").then(next)))
        }
    };
    let content = Reply::default().text("[").then(content).text("]");
    Ok((result, if keeps_structure { with_structure(content, json) } else { content }))
}

/// The whole message that answers a call with a result of JSON alone, as rmcp would write it in a session.
pub(super) fn whole_answer(id: &RequestId, output: Output) -> Reply {
    let start = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{"content":["#, json!(id));
    let end = format!(r#","isError":false,"_meta":{{"{CALL_ID}":{}}}}}}}"#, json!(output.call_id()));
    let json = part_of(&Arc::new(output), None);
    with_structure(Reply::default().text(start).then(text_block(json.clone())).text("]"), json).text(end)
}

fn with_structure(content: Reply, json: Bytes) -> Reply {
    content.text(r#","structuredContent":"#).then(as_object(json, Encoding::Compact(Brackets::default())))
}

/// A failure has no structured content, which clients would check against the tool's result schema.
pub(super) fn failure(error: &Error) -> CallToolResult {
    let mut result = CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())]);
    result.meta = call_id_meta(error.call_id());
    result
}

fn call_id_meta(call_id: Option<&str>) -> Option<MetaObject> {
    Some(MetaObject(JsonObject::from_iter([(CALL_ID.to_owned(), call_id?.into())])))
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

/// A result that is no object is wrapped in one.
fn as_object(json: Bytes, encoding: Encoding) -> Reply {
    match json.trim_ascii_start().starts_with(b"{") {
        true => Reply::default().with(encoding, json),
        false => Reply::default().with(encoding, r#"{"result":"#).with(encoding, json).text("}"),
    }
}

fn text_block(json: Bytes) -> Reply {
    Reply::default().text(r#"{"type":"text","text":""#).then(as_object(json, Encoding::Escaped)).text(r#""}"#)
}

/// Copies the result's text and the upstream server's blocks, so that the output and its attachments can be dropped.
fn upstream_content(output: &Output, keeps_structure: bool, view: &CallerScope) -> (Bytes, Reply) {
    let mut blocks = Vec::new();
    let mut has_text = false;
    let upstream = output.upstream_content();
    let _ = for_each_item(upstream.map_or("[]", |it| &it.blocks), |raw| {
        // A block of an unknown kind would make a client refuse the result, so it becomes text.
        let block = serde_json::from_str(raw).unwrap_or_else(|_| ContentBlock::text(raw));
        has_text |= block.as_text().is_some();
        if !blocks.is_empty() {
            blocks.push(b',');
        }
        let _ = serde_json::to_writer(&mut blocks, &block);
    });
    let json = view.counted(output.json().into());
    let has_blocks = !blocks.is_empty();
    let blocks = Reply::default().text(view.counted(blocks));
    let lacks_result = upstream.is_some_and(|it| it.is_structured) && !(keeps_structure && has_text);
    let content = match (has_blocks, lacks_result) {
        (false, _) => text_block(json.clone()),
        (true, true) => blocks.text(",").then(text_block(json.clone())),
        (true, false) => blocks,
    };
    (json, content)
}

fn family(media_type: &str) -> String {
    media_type.split('/').next().unwrap_or_default().to_ascii_lowercase()
}

fn attachment(output: &Arc<Output>, index: usize) -> Reply {
    let Attachment { media_type, data, .. } = &output.attachments()[index];
    let family = family(media_type);
    let media_type = json!(media_type);
    let resource = |member| {
        let uri = format!("toolcell://attachment/{index}");
        format!(r#"{{"type":"resource","resource":{{"uri":"{uri}","mimeType":{media_type},"{member}":""#)
    };
    let (start, encoding, end) = match &*family {
        "image" | "audio" => {
            (format!(r#"{{"type":"{family}","mimeType":{media_type},"data":""#), Encoding::Base64, r#""}"#)
        }
        // A model can read a text, but not a blob.
        "text" if str::from_utf8(data).is_ok() => (resource("text"), Encoding::Escaped, r#""}}"#),
        _ => (resource("blob"), Encoding::Base64, r#""}}"#),
    };
    Reply::default().text(start).with(encoding, part_of(output, Some(index))).text(end)
}
