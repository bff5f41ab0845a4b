//! Puts together a page that React has streamed, as the page's scripts would.
//!
//! React first sends a shell, in which `<template id="B:0">` and a fallback such as "Loading..." stand for a
//! segment. The segment comes later as `<div hidden id="S:0">`, and a script moves it into place.

use std::collections::{HashMap, HashSet};

use htmd::node::Node;

use super::nesting::walk;
use super::text::{children, has_tag};

enum Step<'a> {
    Write(Node<'a>),
    Close(String),
}

/// Returns the page's HTML with each segment moved into place, or `None` if it has no segments.
pub fn assemble(root: Node, html: &str) -> Option<String> {
    if !html.contains("S:") {
        return None;
    }
    let with_ids = walk(root.clone(), |_| false).filter_map(|(node, _)| Some((id(&node)?, node)));
    let mut waiting: HashMap<_, _> = with_ids.filter(|(id, _)| id.contains("S:")).collect();
    if waiting.is_empty() {
        return None;
    }
    let moves = scripted_moves(html);
    let mut placed = HashSet::new();

    let mut assembled = String::new();
    let mut steps = vec![Step::Write(root)];
    while let Some(step) = steps.pop() {
        let node = match step {
            Step::Write(node) => node,
            Step::Close(tag) => {
                assembled += &tag;
                continue;
            }
        };
        if let Some(id) = id(&node) {
            if placed.contains(&id) {
                continue;
            }
            waiting.remove(&id);
        }
        if node.text().is_some() {
            assembled += &node.html();
            continue;
        }
        assembled += &node.opening_tag().unwrap_or_default();
        steps.extend(node.closing_tag().map(Step::Close));

        // A segment's own children are scanned too, since they can be placeholders for further segments.
        let mut remaining: Vec<_> = children(&node).collect();
        remaining.reverse();
        let mut content = Vec::new();
        while let Some(child) = remaining.pop() {
            let Some((id, segment)) = segment_id(&child, &moves).and_then(|id| waiting.remove_entry(&id))
            else {
                content.push(child);
                continue;
            };
            if child.prev_sibling().is_some_and(|it| it.comment() == Some("$?")) {
                drop_fallback(&mut remaining);
            }
            remaining.extend(std::iter::successors(segment.last_child(), Node::prev_sibling));
            placed.insert(id);
        }
        steps.extend(content.into_iter().rev().map(Step::Write));
    }
    Some(assembled)
}

fn id(node: &Node) -> Option<String> {
    node.attr("id").map(|id| id.to_string())
}

/// The id of the segment that a placeholder stands for. The two share a number, unless a script says otherwise.
fn segment_id(placeholder: &Node, moves: &HashMap<&str, &str>) -> Option<String> {
    let id = id(placeholder).filter(|_| has_tag(placeholder, &["template"]))?;
    Some(match moves.get(id.as_str()) {
        Some(segment) => segment.to_string(),
        None => id.replace("B:", "S:").replace("P:", "S:"),
    })
}

/// Maps each placeholder's id to its segment's id, from calls such as `$RC("B:0","S:1")`.
fn scripted_moves(html: &str) -> HashMap<&str, &str> {
    let calls = ["$RC(\"", "$RR(\""].into_iter().flat_map(|call| html.split(call).skip(1));
    let pairs = calls.filter_map(|arguments| {
        let mut quoted = arguments.split('"').step_by(2);
        quoted.next().zip(quoted.next())
    });
    pairs.collect()
}

/// Drops the siblings up to the comment that ends this Suspense boundary. `remaining` has the next sibling last.
fn drop_fallback(remaining: &mut Vec<Node>) {
    let mut depth = 1;
    while let Some(node) = remaining.pop() {
        match node.comment() {
            Some("/$") if depth == 1 => return,
            Some("/$") => depth -= 1,
            Some("$" | "$?" | "$!") => depth += 1,
            _ => {}
        }
    }
}
