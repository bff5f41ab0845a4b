//! Writes the markup without which a text would say something else, such as an exponent or a struck-out price.

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

use super::nesting::walk;
use super::text::{has_tag, one_line};
use crate::scripts::has_plain_end;

/// Converts `<sup>` and `<sub>`.
pub fn script(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    Some(scripted(if element.tag == "sup" { '^' } else { '_' }, &content, element.node).into())
}

/// Converts `<del>`, `<s>` and `<strike>`.
pub fn deletion(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    Some(struck_out(&handlers.walk_children_content(element.node, element.context)).into())
}

/// Puts `<q>` in quotes and a ruby's `<rt>` in parentheses. `<rp>` is dropped, since it would repeat those.
pub fn enclosed(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    match element.tag {
        "q" => Some(format!("\"{content}\"").into()),
        "rt" => Some(format!("({content})").into()),
        _ => None,
    }
}

/// Converts a checkbox in a task list or a table. Checkboxes elsewhere mostly operate a menu, and are dropped.
pub fn checkbox(_: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let node = element.node;
    let is_content = node.attr("disabled").is_some() || has_tag(&node.parent()?, &["td"]);
    let mark = if node.attr("checked").is_some() { "[x] " } else { "[ ] " };
    (is_content && node.attr("type")?.eq_ignore_ascii_case("checkbox")).then(|| mark.into())
}

/// Converts `<select>`, with its options on one line.
pub fn options(handlers: &dyn Handlers, select: &Element) -> Option<HandlerResult> {
    let describe = |option: Node| {
        let mut text = one_line(&handlers.walk_children_content(&option, select.context));
        if text.is_empty() {
            text = one_line(&option.attr("label")?);
        }
        let group = option.parent().and_then(|it| Some(one_line(&it.attr("label")?) + ": "));
        let state = if option.attr("selected").is_some() { " (selected)" } else { "" };
        Some(format!("{}{text}{state}", group.unwrap_or_default()))
    };
    let nodes = walk(select.node.clone(), |_| false).map(|(node, _)| node);
    let options: Vec<_> = nodes.filter(|it| has_tag(it, &["option"])).filter_map(describe).collect();
    (!options.is_empty()).then(|| format!("(options: {})", options.join("; ")).into())
}

/// Converts an element whose style or class hides it, strikes it out, or makes it a superscript or subscript.
pub fn styled(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let node = element.node;
    let style = style_of(node);
    // A hidden sort key would run into the number beside it, and KaTeX repeats each formula as loose characters.
    let is_hidden = style.contains("display:none") || node.attr("hidden").is_some();
    let is_in_cell = || node.parent().is_some_and(|parent| has_tag(&parent, &["td", "th"]));
    if element.tag == "span" && ((is_hidden && is_in_cell()) || has_class(node, "katex-html")) {
        return None;
    }
    let mut result = handlers.fallback(element)?;
    if is_struck_out(node) {
        result.content = struck_out(&result.content);
    }
    for (sign, declaration) in [('^', "vertical-align:super"), ('_', "vertical-align:sub")] {
        if element.tag == "span" && style.contains(declaration) {
            result.content = scripted(sign, &result.content, node);
        }
    }
    Some(result)
}

/// Whether an element's own style or class strikes it out.
pub fn is_struck_out(node: &Node) -> bool {
    style_of(node).contains("line-through") || has_class(node, "line-through")
}

/// An element's own style, in lower case and without white space.
pub fn style_of(node: &Node) -> String {
    node.attr("style").map(|it| it.to_ascii_lowercase().replace(char::is_whitespace, "")).unwrap_or_default()
}

fn has_class(node: &Node, name: &str) -> bool {
    node.attr("class").is_some_and(|it| it.split_ascii_whitespace().any(|class| class == name))
}

/// Writes `2^32` and `H_2O`, with parentheses wherever the script's end would be ambiguous: `x^(n+1)`.
fn scripted(sign: char, content: &str, node: &Node) -> String {
    wrap(content, |text| {
        let next = if content.ends_with(char::is_whitespace) { None } else { next_character(node) };
        if has_plain_end(text, next) {
            format!("{sign}{text}")
        } else {
            format!("{sign}({})", one_line(text))
        }
    })
}

/// The first character after a node in the same run of text.
fn next_character(node: &Node) -> Option<char> {
    let is_inline = |it: &Node| has_tag(it, &["a", "b", "code", "em", "i", "span", "strong", "var"]);
    let mut enclosing = std::iter::successors(Some(node.clone()), |it| it.parent().filter(is_inline));
    let next =
        enclosing.find_map(|it| it.next_sibling()).filter(|it| it.text().is_some() || is_inline(it))?;
    walk(next, |_| false).find_map(|(node, _)| node.text()?.chars().next())
}

/// Strikes out each line separately, since Markdown's `~~` does not span lines.
pub fn struck_out(content: &str) -> String {
    // A nested `~~` would end the outer one.
    let content = content.replace("~~", "");
    let strike = |text: &str| match text.split_once(' ') {
        // The marker of a list item or a heading works only at the start of the line.
        Some((mark, rest)) if mark == "-" || mark.bytes().all(|it| it == b'#') => {
            format!("{mark} ~~{rest}~~")
        }
        _ => format!("~~{text}~~"),
    };
    content.split('\n').map(|line| wrap(line, strike)).collect::<Vec<_>>().join("\n")
}

/// Marks up a text, and leaves the white space around it outside the marks.
fn wrap(content: &str, mark_up: impl FnOnce(&str) -> String) -> String {
    let text = content.trim();
    if text.is_empty() {
        return content.to_owned();
    }
    let start = content.len() - content.trim_start().len();
    format!("{}{}{}", &content[..start], mark_up(text), &content[start + text.len()..])
}
