//! Measures and walks deeply nested HTML without recursion.

use htmd::node::Node;

/// Elements that need no end tag, and so do not add to the depth.
const OPTIONAL_END_TAGS: [&str; 24] = [
    "area", "base", "br", "col", "dd", "dt", "embed", "hr", "img", "input", "li", "link", "meta", "option",
    "p", "param", "source", "td", "th", "tr", "track", "wbr", "a", "tbody",
];

/// Estimates the depth from the tags alone. This runs before parsing, whose time grows with the square of the depth.
pub fn seems_deeper_than(html: &str, limit: usize) -> bool {
    let mut open: Vec<&str> = Vec::new();
    for tag in html.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)) {
        let name = tag.trim_start_matches('/').split([' ', '\t', '\r', '\n', '/']).next().unwrap_or_default();
        let is = |other: &&str| other.eq_ignore_ascii_case(name);
        if tag.starts_with('/') {
            open.truncate(open.iter().rposition(is).unwrap_or(open.len()));
        } else if name.starts_with(|it: char| it.is_ascii_alphabetic()) && !OPTIONAL_END_TAGS.iter().any(is) {
            // `/>` ends an element only in SVG and MathML.
            let is_foreign = || open.iter().rev().any(|it| matches!(*it, "svg" | "math"));
            if !(tag.ends_with('/') && is_foreign()) {
                open.push(name);
            }
        }
        if open.len() > limit {
            return true;
        }
    }
    false
}

/// The nodes in document order with their depths, without recursion. `skip` leaves out a whole subtree.
pub fn walk<'a>(root: Node<'a>, skip: impl Fn(&Node) -> bool) -> impl Iterator<Item = (Node<'a>, usize)> {
    let mut pending = vec![(root, 0)];
    std::iter::from_fn(move || {
        loop {
            let (node, depth) = pending.pop()?;
            pending.extend(node.next_sibling().filter(|_| depth > 0).map(|sibling| (sibling, depth)));
            if !skip(&node) {
                pending.extend(node.first_child().map(|child| (child, depth + 1)));
                return Some((node, depth));
            }
        }
    })
}
