//! Fetches a URL, and reads the reply in the way that suits its kind.

use std::borrow::Cow;

use toolcell_sdk::http::Response;
use toolcell_sdk::{Context, Result};

use crate::{compression, decode, html};

const ACCEPT: &str = "text/markdown, text/html;q=0.9, application/json;q=0.8, text/*;q=0.8, */*;q=0.1";
const MAX_REFRESHES: usize = 5;
/// In base64, an image of this size still fits the default output limit.
const MAX_IMAGE: usize = 3_000_000;

/// The whole content of a URL, before it is cut into parts.
pub struct Document {
    pub url: String,
    pub title: Option<String>,
    pub media_type: String,
    pub text: String,
}

enum Reply {
    Document(Document),
    /// The page only redirects to this URL.
    Refresh(String),
}

/// Fetches a URL. An image is attached to the call, and has no text. With `raw`, HTML is not converted, and a refresh
/// is not followed.
pub fn load(context: &Context, url: &str, raw: bool) -> Result<Document> {
    let mut next = url.to_owned();
    for _ in 0..=MAX_REFRESHES {
        // Compression is not asked for, since the host can limit and scrub only the bytes that it sees.
        let request = context.http().get(next).header("accept-encoding", "identity");
        let response =
            request.header("accept", if raw { "*/*" } else { ACCEPT }).send()?.error_for_status()?;
        match read(context, &response, raw)? {
            Reply::Document(document) => return Ok(document),
            Reply::Refresh(target) => next = target,
        }
    }
    Err(format!(
        "{url} redirects by refresh more than {MAX_REFRESHES} times; it may be in a loop, or need a login"
    )
    .into())
}

fn read(context: &Context, response: &Response, raw: bool) -> Result<Reply> {
    let url = response.url();
    let body = compression::decompressed_body(response)?;
    let document = |media_type: &str, title, text| {
        Ok(Reply::Document(Document { url: url.to_owned(), title, media_type: media_type.to_owned(), text }))
    };
    let mut content_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
    if content_type.contains("gzip") {
        // The type describes only the compression, so the content's type must be detected from its bytes.
        content_type.clear();
    }

    if let Some(media_type) = image_type(&body) {
        if body.len() > MAX_IMAGE {
            let size = body.len();
            return Err(format!(
                "{url} has {size} bytes, and an image may have {MAX_IMAGE}; look for a smaller version"
            )
            .into());
        }
        context.attach(media_type, body);
        return document(media_type, None, String::new());
    }
    if is_pdf(&content_type, &body) {
        let (title, text) = read_pdf(body).map_err(|why| format!("the PDF at {url} {why}"))?;
        return document("application/pdf", title, text);
    }
    let (media_type, text) = decode::text(url, &content_type, &body)?;
    if raw || !decode::is_html(&media_type) {
        return document(&media_type, None, text);
    }
    match html::convert(&text, url, response.header("refresh"))? {
        html::Converted::Content { title, markdown } => document(&media_type, title, markdown),
        html::Converted::Refresh(target) => Ok(Reply::Refresh(target)),
    }
}

/// Detects an image format that models accept. The bytes decide, since a model's API refuses a mislabelled image.
fn image_type(body: &[u8]) -> Option<&'static str> {
    match body {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if body.contains(&0) => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Whether a body is labelled as a PDF or looks like one. A mislabelled sign-in page is then refused as damaged.
fn is_pdf(content_type: &str, body: &[u8]) -> bool {
    content_type.starts_with("application/pdf") || body.trim_ascii_start().starts_with(b"%PDF-")
}

#[cfg(target_family = "wasm")]
fn read_pdf(body: Cow<[u8]>) -> Result<(Option<String>, String), String> {
    crate::pdf::read(body.into_owned())
}

/// A native build is only for unit tests, and Cargo.toml says why it lacks the libraries. tests/e2e tests PDFs.
#[cfg(not(target_family = "wasm"))]
fn read_pdf(_: Cow<[u8]>) -> Result<(Option<String>, String), String> {
    Err("can be read only by the WebAssembly build".to_owned())
}
