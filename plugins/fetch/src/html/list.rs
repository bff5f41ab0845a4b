//! Gives a list's items the numbers that a browser shows.

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

use super::text::{children, is_any};

/// `<ol>`. The converter can only count up by one, from 1 or more.
pub fn numbered(handlers: &dyn Handlers, list: &Element) -> Option<HandlerResult> {
    let (start, is_reversed) = (number(list.node, "start"), list.node.attr("reversed").is_some());
    let has_values = children(list.node).any(|item| number(&item, "value").is_some());
    if !is_reversed && !has_values && start.is_none_or(|start| start > 0) {
        return handlers.fallback(list);
    }
    let count = children(list.node).filter(|it| is_any(it, &["li"])).count() as i64;
    let (mut next, mut lines) = (start.unwrap_or(if is_reversed { count } else { 1 }), Vec::new());
    for child in children(list.node) {
        let content = handlers.handle(&child, list.context)?.content;
        if is_any(&child, &["li"]) {
            let shown = number(&child, "value").unwrap_or(next);
            next = shown.saturating_add(if is_reversed { -1 } else { 1 });
            let mark = format!("{shown}. ");
            let indented = content.trim().replace('\n', &format!("\n{}", " ".repeat(mark.len())));
            lines.push(mark + &indented);
        } else if !content.trim().is_empty() {
            lines.push(content.trim().to_owned());
        }
    }
    Some(format!("\n\n{}\n\n", lines.join("\n")).into())
}

fn number(node: &Node, attribute: &str) -> Option<i64> {
    let value = node.attr(attribute)?;
    value.trim().parse().ok()
}
