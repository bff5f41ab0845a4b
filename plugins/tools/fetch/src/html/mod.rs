//! Converts the main content of an HTML page to Markdown.

mod aria;
mod hidden;
mod inline;
mod list;
mod main_content;
mod markdown;
mod math;
mod nesting;
mod refresh;
mod shadow;
mod streaming;
mod table;
mod text;

use htmd::HtmlToMarkdown;
use htmd::node::Node;
use toolcell_sdk::Result;
use toolcell_sdk::http::resolve;

use self::nesting::{seems_deeper_than, walk};
use self::refresh::Refresh;
use self::table::Tables;
use self::text::{is_non_content, plain_text};

/// The converter recurses, so a deeper page is returned as plain text.
const MAX_CONVERTED_DEPTH: usize = 200;
const MAX_PARSED_DEPTH: usize = 2000;
/// The most bytes in a loading notice, such as "Loading your orders...".
const MAX_NOTICE: usize = 40;

pub enum Converted {
    Content {
        title: Option<String>,
        markdown: String,
    },
    /// The page only redirects to this URL.
    Refresh(String),
}

pub fn convert(html: &str, url: &str, refresh_header: Option<&str>) -> Result<Converted> {
    let refusal = |why: &str| format!("{url} {why}; pass raw = true for its HTML");
    // No script runs here, so what is in <noscript> counts.
    let parser = HtmlToMarkdown::builder().scripting_enabled(false).build();
    let parse = |html: &str| -> Result<_> {
        if seems_deeper_than(html, MAX_PARSED_DEPTH) {
            return Err(refusal("is nested too deeply to convert").into());
        }
        Ok(parser.html_to_tree(html)?)
    };
    let exposed = shadow::expose_roots(html);
    let mut tree = parse(exposed.as_deref().unwrap_or(html))?;
    if let Some(assembled) = streaming::assemble(tree.root(), html) {
        tree = parse(&assembled)?;
    }
    if exposed.is_some() {
        tree = parse(&shadow::flatten(tree.root()))?;
    }
    let root = tree.root();

    let first = |tag| {
        let outside_svg = walk(root.clone(), |node| node.tag_name() == Some("svg"));
        outside_svg.map(|(node, _)| node).find(|node| node.tag_name() == Some(tag))
    };
    let title = first("title").map(|title| plain_text(title, |_| false)).filter(|title| !title.is_empty());
    let base = first("base").and_then(|base| resolve(url, &base.attr("href")?).ok());
    let base = base.unwrap_or_else(|| url.to_owned());
    let refresh = Refresh::find(&root, refresh_header, url, &base);
    if let Some(target) = refresh.as_ref().and_then(|it| it.redirect(&root)) {
        return Ok(Converted::Refresh(target.to_owned()));
    }

    let tables = Tables::default();
    let markdown = to_markdown(&root, &markdown::converter(&root, base, tables.clone()))?;
    if tables.are_too_large() {
        return Err(refusal("has tables that are too large to convert").into());
    }
    let words = markdown.trim_matches(|it: char| it.is_whitespace() || matches!(it, '.' | '…'));
    if words.is_empty()
        && let Some(refresh) = refresh
    {
        return Err(refusal(&format!("has no text, and only refreshes to {}", refresh.target)).into());
    }
    let is_notice = words.len() <= MAX_NOTICE
        && words.to_ascii_lowercase().starts_with("loading ")
        && markdown.trim_end().ends_with(['.', '…'])
        && !words.contains(['.', '\n']);
    let is_placeholder = words.is_empty() || words.eq_ignore_ascii_case("loading") || is_notice;
    if is_placeholder && ["script", "iframe"].into_iter().any(|tag| first(tag).is_some()) {
        return Err(refusal("has no text of its own, and its scripts and frames are not run here").into());
    }
    Ok(Converted::Content { title, markdown })
}

fn to_markdown(root: &Node, converter: &HtmlToMarkdown) -> Result<String> {
    if walk(root.clone(), |_| false).any(|(_, depth)| depth > MAX_CONVERTED_DEPTH) {
        return Ok(plain_text(root.clone(), is_non_content));
    }
    let mut parts = Vec::new();
    for part in main_content::find(root) {
        parts.push(converter.convert(part)?);
    }
    Ok(parts.join("\n\n").trim_matches('\n').to_owned())
}
