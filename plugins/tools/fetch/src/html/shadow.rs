//! Shows what is in `<template shadowrootmode>` as a browser does, with the host's children in its slots.

use std::collections::HashMap;

use htmd::node::Node;

use super::text::{children, has_tag};

/// The parser hides a template's content, so a shadow root is renamed to this tag. Like a template, this obsolete
/// element may stand in a paragraph, and its end tag closes all that is open in it.
const ROOT_TAG: &str = "applet";

enum Step<'a> {
    /// A node, and the index of the host whose shadow root it is in.
    Write(Node<'a>, Option<usize>),
    Close(String),
}

/// An element that has a shadow root.
struct Host<'a> {
    /// The host's own children, by the name of their slot.
    slotted: HashMap<String, Vec<Node<'a>>>,
    outer_host: Option<usize>,
}

/// Returns the HTML with its shadow roots renamed for `flatten`, or `None` if it has none.
pub fn expose_roots(html: &str) -> Option<String> {
    if !html.contains("shadowroot") {
        return None;
    }
    let mut pieces = html.split('<');
    let mut exposed = pieces.next()?.to_owned();
    let mut open_templates = Vec::new();
    for piece in pieces {
        let tag = piece.split('>').next().unwrap_or_default();
        let name = tag.split_ascii_whitespace().next().filter(|it| tag.starts_with(it)).unwrap_or_default();
        let is_root = if name.eq_ignore_ascii_case("template") {
            open_templates.push(tag.contains("shadowroot"));
            open_templates.last() == Some(&true)
        } else {
            name.eq_ignore_ascii_case("/template") && open_templates.pop() == Some(true)
        };
        exposed.push('<');
        if is_root {
            exposed.extend([if name.starts_with('/') { "/" } else { "" }, ROOT_TAG, &piece[name.len()..]]);
        } else {
            exposed += piece;
        }
    }
    (exposed != html).then_some(exposed)
}

/// The page's HTML with each shadow root in place of its host's children.
pub fn flatten(root: Node) -> String {
    let mut html = String::new();
    let mut hosts = Vec::<Host>::new();
    let mut steps = vec![Step::Write(root, None)];
    while let Some(step) = steps.pop() {
        let (node, mut host) = match step {
            Step::Write(node, host) => (node, host),
            Step::Close(tag) => {
                html += &tag;
                continue;
            }
        };
        if node.text().is_some() {
            html += &node.html();
            continue;
        }
        let mut content: Vec<_> = children(&node).collect();
        if let Some(index) = host
            && has_tag(&node, &["slot"])
        {
            // A slot's own children are shown only if it gets no others.
            if let Some(slotted) = hosts[index].slotted.remove(&slot_name(&node, "name")) {
                (content, host) = (slotted, hosts[index].outer_host);
            }
        } else {
            html += &node.opening_tag().unwrap_or_default();
            steps.extend(node.closing_tag().map(Step::Close));
            if let Some(position) = content.iter().position(is_root) {
                let (shadow_root, mut slotted) = (content.remove(position), HashMap::<_, Vec<_>>::new());
                for child in content.into_iter().filter(|it| it.comment().is_none()) {
                    slotted.entry(slot_name(&child, "slot")).or_default().push(child);
                }
                hosts.push(Host { slotted, outer_host: host });
                (content, host) = (children(&shadow_root).collect(), Some(hosts.len() - 1));
            }
        }
        steps.extend(content.into_iter().rev().map(|child| Step::Write(child, host)));
    }
    html
}

/// Whether a node is a renamed shadow root. `shadowroot` is the earlier name of `shadowrootmode`.
fn is_root(node: &Node) -> bool {
    has_tag(node, &[ROOT_TAG]) && ["shadowrootmode", "shadowroot"].iter().any(|it| node.attr(it).is_some())
}

fn slot_name(node: &Node, attribute: &str) -> String {
    node.attr(attribute).map(|name| name.to_string()).unwrap_or_default()
}
