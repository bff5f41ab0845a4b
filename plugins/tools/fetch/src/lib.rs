//! Reads web pages, PDFs and images for a model. Text comes a part at a time.

#[cfg(any(test, target_family = "wasm"))]
mod columns;
mod compression;
mod decode;
mod document;
mod html;
#[cfg(target_family = "wasm")]
mod pdf;
mod scripts;
#[cfg(test)]
mod tests;

use serde::Serialize;
use toolcell_sdk::{Context, Error, JsonSchema, Result, plugin};

use crate::document::Document;

const DEFAULT_CHARS: usize = 20_000;

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Page {
    /// Where the page is, after any redirects.
    url: String,
    /// The title of an HTML page or a PDF.
    title: Option<String>,
    /// What the server sent, such as `text/html`.
    media_type: String,
    /// The part that was asked for. It is empty for an image, which is attached.
    content: String,
    /// The length of the whole content.
    total_chars: usize,
    /// If there is more, the `start` that gives it.
    next_start: Option<usize>,
}

#[plugin(hosts = ["*"])]
mod fetch {
    /// Reads a web page, or fetches any other URL.
    ///
    /// The main content of an HTML page comes as Markdown with absolute links, a PDF as its
    /// text, and an image as an attachment; JSON and other text come unchanged. Scripts are not run.
    /// Long content comes in parts: pass `next_start` as `start`.
    #[tool(read_only, idempotent, attaches)]
    fn get(
        context: &Context,
        /// The address. Without a scheme, https:// is assumed.
        url: &str,
        /// How many characters to skip.
        start: Option<usize>,
        /// The most characters to give. The default is 20000.
        #[schemars(range(min = 1, max = 500_000))]
        max_chars: Option<usize>,
        /// Give HTML as it is, with all that the Markdown leaves out.
        raw: Option<bool>,
    ) -> Result<Page> {
        let Document { url, title, media_type, text } =
            document::load(context, &with_scheme(url.trim()), raw.unwrap_or(false))?;
        let start = start.unwrap_or(0);
        let total_chars = text.chars().count();
        if start > total_chars {
            let message = format!("the content has only {total_chars} characters; it may have changed");
            return Err(Error::new(message).field("/start", format!("must be {total_chars} or less")));
        }
        let content = part(&text, start, max_chars.unwrap_or(DEFAULT_CHARS)).to_owned();
        let next_start = Some(start + content.chars().count()).filter(|&end| end < total_chars);
        Ok(Page { url, title, media_type, content, total_chars, next_start })
    }
}

fn with_scheme(url: &str) -> String {
    let has_scheme = url.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '#']));
    if has_scheme { url.to_owned() } else { format!("https://{}", url.trim_start_matches("//")) }
}

/// Up to `max_chars` characters from `start`. The part ends at a nearby line break, so links and sentences stay whole.
fn part(text: &str, start: usize, max_chars: usize) -> &str {
    let byte_offset = |text: &str, chars| text.char_indices().nth(chars).map(|(offset, _)| offset);
    let rest = byte_offset(text, start).map_or("", |start| &text[start..]);
    let Some(end) = byte_offset(rest, max_chars) else { return rest };
    match rest[..end].rfind('\n') {
        Some(line_end) if line_end >= end - end / 5 => &rest[..=line_end],
        _ => &rest[..end],
    }
}
