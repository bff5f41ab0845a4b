//! The text of a page without its markup.

use htmd::node::Node;

use super::nesting::walk;

/// Elements whose text is not for a reader.
pub const UNREAD: [&str; 8] = ["head", "title", "script", "style", "template", "svg", "canvas", "iframe"];

pub fn is_unread(node: &Node) -> bool {
    is_any(node, &UNREAD)
}

pub fn is_any(node: &Node, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}

pub fn has_role(node: &Node, roles: &[&str]) -> bool {
    node.attr("role").is_some_and(|role| roles.contains(&&*role))
}

/// The children of a node, text and comments included.
pub fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.first_child(), Node::next_sibling)
}

/// `skip` leaves out a whole subtree.
pub fn plain_text(root: Node, skip: impl Fn(&Node) -> bool) -> String {
    let texts = walk(root, skip).filter_map(|(node, _)| Some(one_line(&node.text()?)));
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
