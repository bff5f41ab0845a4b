//! Sets up the converter, and writes links and images.

use htmd::element_handler::{Context, ContextKind, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use toolcell_sdk::http::resolve;

use super::table::Tables;
use super::text::{NON_CONTENT_TAGS, one_line};
use super::{aria, hidden, inline, list, math};

/// The elements whose own style is read. The table handler reads the styles of rows and cells itself.
const STYLED: &[&str] = &[
    "a", "b", "bdi", "code", "data", "dd", "div", "dt", "em", "font", "h1", "h2", "h3", "h4", "h5", "h6",
    "i", "label", "li", "p", "small", "span", "strong", "time",
];

/// Builds the converter for one page. Relative links are resolved against `base`.
pub fn converter(root: &Node, base: String, tables: Tables) -> HtmlToMarkdown {
    let (for_images, for_frames) = (base.clone(), base.clone());
    let mut table_tags = aria::table_tags(root);
    table_tags.insert("table".to_owned());
    let mut hidden_tags = hidden::tags(root);
    // The converter panics at a handler without tags.
    hidden_tags.insert("span".to_owned());
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(NON_CONTENT_TAGS.to_vec())
        .add_handler(vec!["a"], move |handlers: &dyn Handlers, element: &Element| {
            link(handlers, element, &base)
        })
        .add_handler(vec!["img"], move |_: &dyn Handlers, element: &Element| image(element, &for_images))
        .add_handler(vec!["frame"], move |_: &dyn Handlers, element: &Element| {
            Some(format!("\n\n[Frame]({})\n\n", target(element, "src", &for_frames)?).into())
        })
        .add_handler(vec!["ol"], list::numbered)
        .add_handler(vec!["sup", "sub"], inline::script)
        .add_handler(vec!["del", "s", "strike"], inline::deletion)
        .add_handler(vec!["q", "rt", "rp"], inline::enclosed)
        .add_handler(vec!["input"], inline::checkbox)
        .add_handler(vec!["select"], inline::options)
        .add_handler(STYLED.to_vec(), inline::styled)
        .add_handler(vec!["math"], |_: &dyn Handlers, element: &Element| {
            Some(math::formula(element.node).into())
        })
        .add_handler(table_tags.iter().map(String::as_str).collect(), tables)
        .add_handler(hidden_tags.iter().map(String::as_str).collect(), hidden::convert)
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

/// Converts an image. An image without `alt` text tells a model nothing, and is dropped.
fn image(element: &Element, base: &str) -> Option<HandlerResult> {
    let text = one_line(&element.node.attr("alt")?.replace(['[', ']'], " "));
    if text.is_empty() {
        return None;
    }
    match target(element, "src", base) {
        Some(target) => Some(format!("![{text}]({target})").into()),
        None => Some(text.into()),
    }
}

/// The absolute URL in an attribute. Returns `None` inside code, and for a scheme such as `javascript:`.
fn target(element: &Element, attribute: &str, base: &str) -> Option<String> {
    let target = resolve(base, &element.node.attr(attribute)?).ok()?;
    let scheme = target.split(':').next()?.to_ascii_lowercase();
    let is_useful =
        matches!(scheme.as_str(), "http" | "https" | "mailto" | "tel" | "ftp") && !element.context.literal;
    is_useful.then(|| target.replace('(', "%28").replace(')', "%29"))
}
