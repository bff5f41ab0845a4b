//! Sets hidden inline text apart, since it would read as part of the text beside it. It is kept, since a click on a tab
//! or on "Read more" may show it.

use std::collections::BTreeSet;

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

use super::inline::style_of;
use super::nesting::walk;
use super::text::{has_tag, is_non_content};

const INLINE_TAGS: &[&str] = &[
    "a", "abbr", "b", "bdi", "bdo", "big", "button", "cite", "code", "data", "del", "dfn", "em", "font", "i",
    "ins", "kbd", "label", "mark", "nobr", "output", "q", "s", "samp", "small", "span", "strike", "strong",
    "sub", "sup", "time", "tt", "u", "var",
];

/// The tag names of the elements that [`convert`] must see. They can be custom.
pub fn tags(root: &Node) -> BTreeSet<String> {
    let hidden = walk(root.clone(), is_non_content).filter(|(node, _)| is_hidden_in_line(node));
    hidden.filter_map(|(node, _)| node.tag_name().map(str::to_owned)).collect()
}

/// Writes `(hidden: 99)`. A formula is hidden only in favour of its picture, and a mark would spoil a listing.
pub fn convert(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let (node, mut result) = (element.node, handlers.fallback(element)?);
    let text = result.content.trim();
    if is_hidden_in_line(node)
        && !text.is_empty()
        && !walk(node.clone(), is_non_content).any(|(it, _)| has_tag(&it, &["math"]))
        && !std::iter::successors(node.parent(), Node::parent).any(|it| has_tag(&it, &["pre"]))
    {
        // Parentheses cannot hold blocks.
        result.content =
            if text.contains('\n') { format!("\n\n{text}\n\n") } else { format!(" (hidden: {text}) ") };
    }
    Some(result)
}

fn is_hidden_in_line(node: &Node) -> bool {
    is_hidden(node) && (has_tag(node, INLINE_TAGS) || node.tag_name().is_some_and(|tag| tag.contains('-')))
}

pub fn is_hidden(node: &Node) -> bool {
    let hides = |rule: &str| ["display:none", "visibility:hidden"].iter().any(|it| rule.starts_with(it));
    node.attr("hidden").is_some_and(|it| !it.eq_ignore_ascii_case("until-found"))
        || style_of(node).split(';').any(hides)
}
