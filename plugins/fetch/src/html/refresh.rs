//! Tells whether a page is a redirect by `<meta http-equiv="refresh">`, or by the `Refresh` header.

use htmd::node::Node;
use toolcell_sdk::http::resolve;

use super::nesting::walk;
use super::text::{is_any, is_unread, plain_text};

/// A page with fewer bytes of text can be a mere notice, such as "This page has moved".
const NOTICE_SIZE: usize = 500;
/// A longer delay is for something else, such as the end of a session.
const NOTICE_SECONDS: f64 = 15.0;

/// Where the page at `url` sends its reader, unless the page is itself worth reading.
pub fn redirect(root: &Node, header: Option<&str>, url: &str, base: &str) -> Option<String> {
    let is_refresh = |node: &Node| {
        is_any(node, &["meta"])
            && node.attr("http-equiv").is_some_and(|it| it.eq_ignore_ascii_case("refresh"))
    };
    let meta = walk(root.clone(), |_| false).map(|(node, _)| node).find(is_refresh);
    let content = meta.as_ref().and_then(|meta| meta.attr("content"));
    let (seconds, link) = parse(content.as_deref().or(header)?)?;
    let target = resolve(base, link).ok()?;
    let is_web = ["http:", "https:"].iter().any(|scheme| target.to_ascii_lowercase().starts_with(scheme));
    if !is_web || target.split('#').next() == Some(url) {
        return None;
    }

    // A refresh in <noscript> mostly leads to a page that asks for JavaScript.
    let is_in_noscript = meta.as_ref().and_then(Node::parent).is_some_and(|it| is_any(&it, &["noscript"]));
    let size = plain_text(root.clone(), is_unread).len();
    let is_redirect = seconds < 1.0 || (seconds <= NOTICE_SECONDS && size < NOTICE_SIZE);
    (size == 0 || (is_redirect && !is_in_noscript)).then_some(target)
}

/// Reads a value such as `0; URL='next.html'`. Browsers take it without `URL=` too.
fn parse(value: &str) -> Option<(f64, &str)> {
    let is_separator = |it: char| matches!(it, ';' | ',') || it.is_whitespace();
    let (seconds, rest) = value.trim().split_once(is_separator)?;
    let rest = rest.trim_start_matches(is_separator);
    let link = match rest.split_once('=') {
        Some((key, link)) if key.trim_end().eq_ignore_ascii_case("url") => link.trim_start(),
        _ => rest,
    };
    let link = match link.chars().next()? {
        quote @ ('\'' | '"') => link[1..].split(quote).next()?,
        _ => link,
    };
    Some((seconds.parse().ok()?, link))
}
