//! Writes MathML on one line. Its text alone would turn a half into 12.

use htmd::node::Node;

use super::nesting::walk;
use super::text::{children, one_line, plain_text};

/// The formula's TeX source if the page has it, and otherwise a linear form such as `(a+b)/2`.
pub fn formula(math: &Node) -> String {
    let is_tex = |node: &Node| node.attr("encoding").is_some_and(|it| &*it == "application/x-tex");
    let annotation = walk(math.clone(), |_| false).map(|(node, _)| node).find(is_tex);
    let source = annotation.map(|it| plain_text(it, |_| false));
    match source.or_else(|| math.attr("alttext").map(|it| one_line(&it))) {
        Some(tex) => format!("${tex}$"),
        None => linear(math),
    }
}

fn linear(node: &Node) -> String {
    let Some(tag) = node.tag_name() else {
        return node.text().map(|text| one_line(&text)).unwrap_or_default();
    };
    let parts: Vec<_> = children(node).map(|it| (linear(&it), it)).collect();
    let parts: Vec<_> = parts
        .into_iter()
        .filter(|(text, it)| it.tag_name().is_some() || !text.is_empty())
        .map(|it| it.0)
        .collect();
    match (tag, &parts[..]) {
        ("annotation" | "annotation-xml" | "mphantom", _) => String::new(),
        ("msup" | "mover", [base, upper]) => format!("{}^{} ", grouped(base), grouped(upper)),
        ("msub" | "munder", [base, lower]) => format!("{}_{} ", grouped(base), grouped(lower)),
        ("msubsup" | "munderover", [base, lower, upper]) => {
            format!("{}_{}^{} ", grouped(base), grouped(lower), grouped(upper))
        }
        ("mfrac", [upper, lower]) => format!("({}/{})", grouped(upper), grouped(lower)),
        ("mroot", [base, index]) => format!("{}^(1/{})", grouped(base), grouped(index)),
        ("msqrt", _) => format!("sqrt({})", parts.concat().trim()),
        ("mfenced" | "mtr", _) => format!("({})", parts.join(", ")),
        ("mtable", _) => format!("[{}]", parts.join(", ")),
        ("mtext", _) => format!(" {} ", parts.concat()),
        ("math", _) => one_line(&parts.concat()),
        _ => parts.concat(),
    }
}

fn grouped(part: &str) -> String {
    let part = part.trim();
    let is_atom = part.chars().count() == 1 || part.chars().all(|it| it.is_ascii_digit());
    if is_atom { part.to_owned() } else { format!("({part})") }
}
