//! Chooses the parts of a page that hold its content.

use htmd::node::Node;

use super::nesting::walk;
use super::text::{has_role, has_tag, is_non_content, plain_text};

/// A `<main>` with fewer bytes of text may be a placeholder, such as a heading and "Loading...".
const PLACEHOLDER_BYTES: usize = 500;

/// What the page marks as its main content, or else the whole page.
pub fn find<'a>(root: &Node<'a>) -> Vec<Node<'a>> {
    let is_left_out = |node: &Node| {
        is_non_content(node) || node.attr("hidden").is_some() || node.parent().is_some_and(|it| is_main(&it))
    };
    let mains: Vec<_> = walk(root.clone(), is_left_out).map(|(node, _)| node).filter(is_main).collect();
    let text: String = mains.iter().map(|main| plain_text(main.clone(), is_non_content)).collect();
    let may_be_placeholder = text.len() < PLACEHOLDER_BYTES
        || ["Loading...", "Loading…"].iter().any(|notice| text.contains(notice))
        || mains.iter().any(|main| main.attr("aria-busy").is_some_and(|it| &*it == "true"));
    if text.is_empty() || (may_be_placeholder && text.len() < content_outside(root)) {
        vec![root.clone()]
    } else {
        mains
    }
}

fn is_main(node: &Node) -> bool {
    node.tag_name() == Some("main") || has_role(node, &["main"])
}

/// The bytes of text that are neither in a `<main>` nor navigation. Hidden text counts, as a script may show it.
fn content_outside(root: &Node) -> usize {
    let is_left_out = |node: &Node| {
        is_non_content(node)
            || is_main(node)
            || has_tag(node, &["nav", "header", "footer", "aside", "dialog"])
            || has_role(node, &["navigation", "banner", "contentinfo", "complementary", "dialog"])
    };
    plain_text(root.clone(), is_left_out).len()
}
