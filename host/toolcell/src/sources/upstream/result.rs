//! Converts a server's result to an output. The result is read as text, so that long numbers keep their digits.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolcell_catalog::internal::text::clip;
use toolcell_catalog::internal::{OutputExt, UpstreamContent};
use toolcell_catalog::{Error, ErrorKind, Output, Result};

use super::target::Target;

const MAX_ERROR_TEXT: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    result_type: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
}

/// A content block, or the resource that one embeds.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    mime_type: Option<String>,
    resource: Option<Box<Block>>,
}

/// The output is the structured content, or else the text. Images, sounds and other bytes are attached, and so is a
/// text that says more than the structured content.
pub(super) fn output(result: &str, target: &Target) -> Result<Output> {
    let malformed =
        |what: &str| Error::new(ErrorKind::Output, format!("the MCP server '{}' {what}", target.name));
    let unreadable = |_| malformed("gave a result that does not have MCP's form");
    let repaired = without_lone_surrogates(result);
    let result: ToolResult = serde_json::from_str(&repaired).map_err(unreadable)?;
    if result.result_type.is_some_and(|it| it != "complete") {
        return Err(Error::tool(format!(
            "the MCP server '{}' asked for input, which cannot be given here",
            target.name
        )));
    }
    let blocks = result.content.map_or("[]", RawValue::get);
    let (mut texts, mut attached) = (Vec::new(), Vec::new());
    for raw in serde_json::from_str::<Vec<&RawValue>>(blocks).map_err(unreadable)? {
        let mut block: Block = serde_json::from_str(raw.get()).unwrap_or_default();
        match block.resource.take().map_or(block, |resource| *resource) {
            Block { text: Some(text), .. } => texts.push(text),
            Block { data: Some(data), mime_type, .. } => attached.push((mime_type, data)),
            _ => texts.push(raw.get().to_owned()),
        }
    }
    let text = texts.join("\n");
    let structured = result.structured_content.map(RawValue::get);
    let is_repeated = || structured.is_some_and(|structured| repeats(&text, structured));
    if result.is_error == Some(true) {
        let details = structured.filter(|_| !is_repeated()).unwrap_or_default();
        return Err(refusal(format!("{text}\n{details}"), target));
    }

    let mut output = match structured {
        Some(structured) if text.is_empty() || is_repeated() => Output::from_json(structured.to_owned()),
        Some(structured) => {
            Output::from_json(structured.to_owned()).with_attachment("text/plain", text.into())
        }
        None => Output::from(Value::String(text)),
    };
    for (media_type, data) in attached {
        // Some encoders break lines, and some do not pad.
        let data = data.replace(|c: char| c.is_ascii_whitespace() || c == '=', "");
        let data = STANDARD_NO_PAD.decode(data).map_err(|_| malformed("attached data that is not base64"))?;
        output = output.with_attachment(media_type.as_deref().unwrap_or("application/octet-stream"), data);
    }
    Ok(output.with_upstream_content(UpstreamContent {
        blocks: blocks.to_owned(),
        is_structured: structured.is_some(),
    }))
}

/// A JavaScript server that cuts a text within an emoji writes half of it, which no Rust string can hold.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| -> Option<u16> {
        u16::from_str_radix(json.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok()
    };
    let mut repaired = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(skipped) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += skipped;
        let length = match (unit(at), unit(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
            (Some(0xD800..=0xDFFF), _) => {
                repaired.to_mut().replace_range(at..at + 6, r"\ufffd");
                6
            }
            _ => 2,
        };
        at += length;
    }
    repaired
}

/// A tool's failure, in the server's own words.
pub(super) fn refusal(text: String, target: &Target) -> Error {
    match target.without_credentials(text).trim() {
        "" => Error::tool("the tool failed and gave no reason"),
        text => Error::tool(clip(text, MAX_ERROR_TEXT)),
    }
}

/// Whether the text is the structured content written out, as MCP advises, or the one value that it wraps.
fn repeats(text: &str, structured: &str) -> bool {
    if text == structured {
        return true;
    }
    let Ok(whole) = serde_json::from_str::<Value>(structured) else { return false };
    let wrapped = whole.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
    wrapped.is_some_and(|it| it == text)
        || serde_json::from_str::<Value>(text).is_ok_and(|it| it == whole || Some(&it) == wrapped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_of_a_character_is_replaced() {
        let repaired = without_lone_surrogates(r#"["\ud83d", "\ude00é", "\ud83d\ude00", "\\ud83d"]"#);
        assert_eq!(repaired, r#"["\ufffd", "\ufffdé", "\ud83d\ude00", "\\ud83d"]"#);
    }
}
