//! The text of a page without its markup.

use htmd::node::Node;

use super::nesting::walk;

/// Elements whose text is not part of the page's readable content.
pub const NON_CONTENT_TAGS: [&str; 8] =
    ["head", "title", "script", "style", "template", "svg", "canvas", "iframe"];

pub fn is_non_content(node: &Node) -> bool {
    has_tag(node, &NON_CONTENT_TAGS)
}

pub fn has_tag(node: &Node, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}

pub fn has_role(node: &Node, roles: &[&str]) -> bool {
    node.attr("role").is_some_and(|role| roles.contains(&&*role))
}

/// The children of a node, text and comments included.
pub fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.first_child(), Node::next_sibling)
}

/// The text under a node, on one line. `skip` leaves out a whole subtree.
pub fn plain_text(root: Node, skip: impl Fn(&Node) -> bool) -> String {
    let texts = walk(root, skip).filter_map(|(node, _)| Some(one_line(&node.text()?)));
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
