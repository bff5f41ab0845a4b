//! Reads, writes and deletes one object.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use connector_kit::content::has_other_charset;
use connector_kit::{Effect, Members};
use toolcell_sdk::http::Response;
use toolcell_sdk::{Context, Result, Value, json};

use crate::API;
use crate::bucket::Bucket;

pub fn get(context: &Context, bucket: &Bucket, arguments: Members) -> Result<Value> {
    // A redirect would lead to another origin, and S3's own error explains more than the host's refusal would.
    let request = API.request(context, "GET", &bucket.object_url(arguments)?).follow_redirects(false);
    let response = API.exchange(Effect::Read, request)?;
    let (encoding, content) = match text_of(&response) {
        Some(text) if !text.contains('\0') => ("text", text),
        _ => ("base64", STANDARD.encode(response.bytes())),
    };
    Ok(json!({
        "key": arguments.get("key"),
        "size": response.bytes().len(),
        "content_type": response.header("content-type"),
        "etag": response.header("etag").map(bare_etag),
        "encoding": encoding,
        "content": content,
    }))
}

/// The object as text, unless decoding would lose some of its bytes.
fn text_of(response: &Response) -> Option<String> {
    if response.header("content-type").is_some_and(has_other_charset) {
        return Some(response.text()).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
    }
    String::from_utf8(response.bytes().to_vec()).ok()
}

pub fn put(context: &Context, bucket: &Bucket, arguments: Members) -> Result<Value> {
    let url = bucket.object_url(arguments)?;
    // An empty string is valid content.
    let text =
        arguments.get("content").as_str().ok_or_else(|| arguments.invalid("content", "is required"))?;
    let (content, default_type) = match arguments.text("encoding") {
        None | Some("text") => (text.into(), "text/plain; charset=utf-8"),
        Some("base64") => {
            let not_base64 = |error| arguments.invalid("content", format!("must be padded base64: {error}"));
            (STANDARD.decode(text).map_err(not_base64)?, "application/octet-stream")
        }
        Some(_) => return Err(arguments.invalid("encoding", "must be text or base64")),
    };
    let content_type = arguments.text("content_type").unwrap_or(default_type);
    if !content_type.bytes().all(|it| it.is_ascii_graphic() || it == b' ') {
        return Err(arguments.invalid("content_type", "must be a media type, such as text/csv"));
    }
    if has_other_charset(content_type) && !text.is_ascii() {
        return Err(
            arguments.invalid("content_type", "must name the charset UTF-8 or none, since text is stored so")
        );
    }
    let size = content.len();
    let request = API.request(context, "PUT", &url).header("content-type", content_type).body(content);
    let response = API.exchange(Effect::Write, request)?;
    Ok(json!({"key": arguments.get("key"), "size": size, "etag": response.header("etag").map(bare_etag)}))
}

pub fn delete(context: &Context, bucket: &Bucket, arguments: Members) -> Result<Value> {
    API.exchange(Effect::Write, API.request(context, "DELETE", &bucket.object_url(arguments)?))?;
    Ok(json!({"key": arguments.get("key"), "deleted": true}))
}

pub fn bare_etag(etag: &str) -> &str {
    etag.trim_matches('"')
}
