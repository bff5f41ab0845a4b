//! Reads web pages for a model: as Markdown, and a part at a time.

mod decode;
mod markdown;
mod nesting;
#[cfg(test)]
mod tests;

use serde::Serialize;
use toolcell_sdk::{Context, Error, JsonSchema, Result, plugin};

const DEFAULT_CHARS: usize = 20_000;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, application/json;q=0.8, text/*;q=0.8, */*;q=0.1";

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Page {
    /// Where the page is, after any redirects.
    url: String,
    /// The title of an HTML page.
    title: Option<String>,
    /// What the server sent, such as `text/html`.
    media_type: String,
    /// The part that was asked for.
    content: String,
    /// The length of the whole content.
    total_chars: usize,
    /// If there is more, the `start` that gives it.
    next_start: Option<usize>,
}

#[plugin(hosts = ["*"])]
mod fetch {
    /// Fetches a URL. The main content of an HTML page comes as Markdown with absolute links; JSON and other
    /// text come unchanged. Scripts are not run. Long content comes in parts: pass `next_start` as `start`.
    #[tool(read_only, idempotent)]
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
        let raw = raw.unwrap_or(false);
        let request = context.http().get(with_scheme(url.trim())).header("accept-encoding", "identity");
        let response =
            request.header("accept", if raw { "*/*" } else { ACCEPT }).send()?.error_for_status()?;
        let (media_type, text) = decode::text(&response)?;
        let (title, text) = if decode::is_html(&media_type) && !raw {
            markdown::convert(&text, response.url())?
        } else {
            (None, text)
        };

        let (start, total_chars) = (start.unwrap_or(0), text.chars().count());
        if start > total_chars {
            let message = format!("the content has only {total_chars} characters; it may have changed");
            return Err(Error::new(message).field("/start", format!("must be {total_chars} or less")));
        }
        let content = part(&text, start, max_chars.unwrap_or(DEFAULT_CHARS)).to_owned();
        let next_start = Some(start + content.chars().count()).filter(|&end| end < total_chars);
        Ok(Page { url: response.url().to_owned(), title, media_type, content, total_chars, next_start })
    }
}

fn with_scheme(url: &str) -> String {
    let has_scheme = url.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '#']));
    if has_scheme { url.to_owned() } else { format!("https://{}", url.trim_start_matches("//")) }
}

/// Ends at a line's end if one is near, so that links and sentences stay whole.
fn part(text: &str, start: usize, max_chars: usize) -> &str {
    let place = |text: &str, chars| text.char_indices().nth(chars).map(|(place, _)| place);
    let rest = place(text, start).map_or("", |start| &text[start..]);
    let Some(end) = place(rest, max_chars) else { return rest };
    &rest[..rest[..end].rfind('\n').filter(|&line_end| line_end >= end - end / 5).map_or(end, |it| it + 1)]
}
