//! Leaves out hidden words, such as a sort key or a decoy price, which would read as part of the text beside them.
//! Hidden blocks and longer passages are kept, since a click on a tab or on "Read more" would show them.

use std::collections::BTreeSet;

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

use super::inline::style_of;
use super::nesting::walk;
use super::text::{has_role, has_tag, is_non_content};

/// A hidden element with more bytes of text than this holds a passage.
const PASSAGE_SIZE: usize = 100;
const INLINE_TAGS: &[&str] = &[
    "a", "abbr", "b", "bdi", "bdo", "big", "button", "cite", "code", "data", "del", "dfn", "em", "font", "i",
    "img", "ins", "kbd", "label", "mark", "nobr", "output", "q", "s", "samp", "small", "span", "strike",
    "strong", "sub", "sup", "svg", "time", "tt", "u", "var",
];

/// The tag names of the elements that [`convert`] must see. They can be custom.
pub fn tags(root: &Node) -> BTreeSet<String> {
    let hidden = walk(root.clone(), is_non_content).filter(|(node, _)| is_hidden_in_line(node));
    hidden.filter_map(|(node, _)| node.tag_name().map(str::to_owned)).collect()
}

/// Drops hidden words, and puts spaces around a hidden passage.
pub fn convert(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    if is_left_out(element.node) {
        return None;
    }
    let mut result = handlers.fallback(element)?;
    if is_hidden_in_line(element.node) {
        result.content = format!(" {} ", result.content);
    }
    Some(result)
}

pub fn is_left_out(node: &Node) -> bool {
    is_hidden_in_line(node) && !is_passage(node)
}

fn is_hidden_in_line(node: &Node) -> bool {
    let is_cell = |it: Node| has_tag(&it, &["td", "th"]) || has_role(&it, &["cell", "gridcell"]);
    is_hidden(node)
        && (has_tag(node, INLINE_TAGS)
            || node.tag_name().is_some_and(|tag| tag.contains('-'))
            || (has_tag(node, &["div", "p"]) && node.parent().is_some_and(is_cell)))
}

fn is_hidden(node: &Node) -> bool {
    let hides = |rule: &str| ["display:none", "visibility:hidden"].iter().any(|it| rule.starts_with(it));
    node.attr("hidden").is_some_and(|it| !it.eq_ignore_ascii_case("until-found"))
        || style_of(node).split(';').any(hides)
}

fn is_passage(node: &Node) -> bool {
    // Each node counts as a byte, so that the walk is short even where there is no text.
    let mut size = 0;
    walk(node.clone(), is_non_content).any(|(node, _)| {
        size += 1 + node.text().map_or(0, |text| text.trim().len());
        size > PASSAGE_SIZE
    })
}
