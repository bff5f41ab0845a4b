//! Numbers a list's items as a browser does.

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

use super::text::{children, has_tag};

/// Converts `<ol>`. The default handler can only count up by one, in digits, from 1 or more.
pub fn numbered(handlers: &dyn Handlers, list: &Element) -> Option<HandlerResult> {
    let start = number(list.node, "start");
    let is_reversed = list.node.attr("reversed").is_some();
    let has_values = children(list.node).any(|item| number(&item, "value").is_some());
    let style = list.node.attr("type");
    let style = style.as_deref().filter(|it| matches!(*it, "a" | "A" | "i" | "I"));
    if style.is_none() && !is_reversed && !has_values && start.is_none_or(|start| start > 0) {
        return handlers.fallback(list);
    }
    let count = children(list.node).filter(|it| has_tag(it, &["li"])).count() as i64;
    let mut next = start.unwrap_or(if is_reversed { count } else { 1 });
    let mut lines = Vec::new();
    for child in children(list.node) {
        let content = handlers.handle(&child, list.context)?.content;
        if has_tag(&child, &["li"]) {
            let shown = number(&child, "value").unwrap_or(next);
            next = shown.saturating_add(if is_reversed { -1 } else { 1 });
            let mark = format!("{}. ", numeral(shown, style));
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

/// Writes a number in the list's `type`, or in digits if that style cannot write it, as a browser does.
fn numeral(number: i64, style: Option<&str>) -> String {
    match (style, number) {
        (Some("a"), 1..) => letters(number),
        (Some("A"), 1..) => letters(number).to_ascii_uppercase(),
        (Some("i"), 1..4000) => roman(number),
        (Some("I"), 1..4000) => roman(number).to_ascii_uppercase(),
        _ => number.to_string(),
    }
}

/// Writes a number in letters. After `z` comes `aa`.
fn letters(mut number: i64) -> String {
    let mut text = String::new();
    while number > 0 {
        text.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
        number = (number - 1) / 26;
    }
    text
}

fn roman(mut number: i64) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let signs = ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"];
    let mut text = String::new();
    for (value, sign) in values.into_iter().zip(signs) {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}
