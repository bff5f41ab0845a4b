//! Turns a page into the Markdown that is worth a model's tokens.

use htmd::element_handler::{Context, ContextKind, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use toolcell_sdk::Result;
use toolcell_sdk::http::resolve;

use crate::nesting::{seems_deeper_than, walk};

/// The converter recurses, so a deeper page comes as plain text.
const MAX_CONVERTED_DEPTH: usize = 200;
const MAX_PARSED_DEPTH: usize = 2000;
const UNREAD: [&str; 9] =
    ["head", "title", "script", "style", "template", "svg", "canvas", "iframe", "select"];

/// The title and the content.
pub fn convert(html: &str, url: &str) -> Result<(Option<String>, String)> {
    if seems_deeper_than(html, MAX_PARSED_DEPTH) {
        return Err(format!("{url} is nested too deeply to convert; pass raw = true for its HTML").into());
    }
    // No script runs here, so what is in <noscript> counts.
    let tree = HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(html)?;
    let first = |tag| {
        walk(tree.root(), |node| node.tag_name() == Some("svg")).find(|it| it.0.tag_name() == Some(tag))
    };
    let title =
        first("title").map(|(title, _)| plain_text(title, |_| false)).filter(|title| !title.is_empty());
    if walk(tree.root(), |_| false).any(|(_, depth)| depth > MAX_CONVERTED_DEPTH) {
        return Ok((title, plain_text(tree.root(), is_unread)));
    }

    let base = first("base").and_then(|(base, _)| resolve(url, &base.attr("href")?).ok());
    let converter = converter(base.unwrap_or_else(|| url.to_owned()));
    let is_main =
        |node: &Node| node.tag_name() == Some("main") || node.attr("role").is_some_and(|it| &*it == "main");
    let shown = walk(tree.root(), |node| is_unread(node) || node.attr("hidden").is_some());
    let main = shown.map(|(node, _)| node).find(is_main).map(|main| converter.convert(main)).transpose()?;
    let content = match main.filter(|main| !main.trim().is_empty()) {
        Some(main) => main,
        None => converter.convert(&tree)?,
    };
    Ok((title, content))
}

fn is_unread(node: &Node) -> bool {
    node.tag_name().is_some_and(|tag| UNREAD.contains(&tag))
}

fn plain_text(root: Node, skip: fn(&Node) -> bool) -> String {
    let texts = walk(root, skip).filter_map(|(node, _)| Some(one_line(&node.text()?)));
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn converter(base: String) -> HtmlToMarkdown {
    let for_images = base.clone();
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(UNREAD.to_vec())
        .add_handler(vec!["a"], move |handlers: &dyn Handlers, element: &Element| {
            link(handlers, element, &base)
        })
        .add_handler(vec!["img"], move |_: &dyn Handlers, element: &Element| image(element, &for_images))
        .add_handler(vec!["table"], table)
        .build()
}

fn link(handlers: &dyn Handlers, element: &Element, base: &str) -> Option<HandlerResult> {
    let Some(target) = target(element, "href", base) else {
        return Some(handlers.walk_children(element.node, element.context));
    };
    let inline = Context { kind: ContextKind::Inline, ..element.context };
    let content = handlers.walk_children_content(element.node, inline);
    let text = one_line(&content);
    if text.is_empty() {
        return Some(content.into());
    }
    let space = |edge: Option<char>| if edge.is_some_and(char::is_whitespace) { " " } else { "" };
    Some(
        format!("{}[{text}]({target}){}", space(content.chars().next()), space(content.chars().last()))
            .into(),
    )
}

/// An image without a description tells a model nothing.
fn image(element: &Element, base: &str) -> Option<HandlerResult> {
    let text =
        Some(one_line(&element.node.attr("alt")?.replace(['[', ']'], " "))).filter(|it| !it.is_empty())?;
    Some(
        target(element, "src", base)
            .map_or_else(|| text.clone(), |target| format!("![{text}]({target})"))
            .into(),
    )
}

/// `None` for what cannot be followed, such as a script, and inside code.
fn target(element: &Element, attribute: &str, base: &str) -> Option<String> {
    let target = resolve(base, &element.node.attr(attribute)?).ok()?;
    let scheme = target.split(':').next()?.to_ascii_lowercase();
    let is_useful =
        matches!(scheme.as_str(), "http" | "https" | "mailto" | "tel" | "ftp") && !element.context.literal;
    is_useful.then(|| target.replace('(', "%28").replace(')', "%29"))
}

/// Takes out the padding that lines the columns up.
fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let table = handlers.fallback(element)?;
    let rows = table.content.split('\n').map(|row| match row.starts_with("| ") && row.ends_with('|') {
        true if row.contains('-') && row.chars().all(|it| matches!(it, '|' | '-' | ' ')) => {
            format!("|{}", " --- |".repeat(row.matches('|').count() - 1))
        }
        true => one_line(row),
        false => row.to_owned(),
    });
    Some(HandlerResult { content: rows.collect::<Vec<_>>().join("\n"), ..table })
}
