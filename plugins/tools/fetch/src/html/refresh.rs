//! Tells whether a page is a redirect by `<meta http-equiv="refresh">`, or by the `Refresh` header.

use std::fmt;

use htmd::node::Node;
use toolcell_sdk::http::resolve;

use super::nesting::walk;
use super::text::{has_tag, is_non_content, plain_text};

/// A page with fewer bytes of text can be a mere notice, such as "This page has moved".
const NOTICE_SIZE: usize = 500;
/// A refresh with a longer delay is no redirect, but something else, such as a session's timeout.
const NOTICE_SECONDS: f64 = 15.0;

pub struct Refresh {
    pub target: Target,
    seconds: f64,
    is_in_noscript: bool,
}

pub enum Target {
    SamePage,
    OtherPage(String),
    /// A link that is not HTTP, such as an app's `myapp://open`.
    NotWeb(String),
}

impl Refresh {
    /// The refresh that the page at `url` asks for.
    pub fn find(root: &Node, header: Option<&str>, url: &str, base: &str) -> Option<Self> {
        let is_refresh = |node: &Node| {
            has_tag(node, &["meta"])
                && node.attr("http-equiv").is_some_and(|it| it.eq_ignore_ascii_case("refresh"))
        };
        let meta = walk(root.clone(), |_| false).map(|(node, _)| node).find(is_refresh);
        let content = meta.as_ref().and_then(|meta| meta.attr("content"));
        let (seconds, link) = parse(content.as_deref().or(header)?)?;
        let is_web =
            |it: &str| ["http:", "https:"].iter().any(|scheme| it.to_ascii_lowercase().starts_with(scheme));
        let target = match resolve(base, link) {
            _ if link.is_empty() => Target::SamePage,
            Ok(target) if target.split('#').next() == Some(url) => Target::SamePage,
            Ok(target) if is_web(&target) => Target::OtherPage(target),
            _ => Target::NotWeb(link.to_owned()),
        };
        let is_in_noscript =
            meta.as_ref().and_then(Node::parent).is_some_and(|it| has_tag(&it, &["noscript"]));
        Some(Self { target, seconds, is_in_noscript })
    }

    /// The URL that the page redirects to, unless the page is itself worth reading.
    pub fn redirect(&self, root: &Node) -> Option<&str> {
        let Target::OtherPage(target) = &self.target else { return None };
        let size = plain_text(root.clone(), is_non_content).len();
        let is_redirect = self.seconds < 1.0 || (self.seconds <= NOTICE_SECONDS && size < NOTICE_SIZE);
        // A refresh in <noscript> mostly leads to a page that asks for JavaScript.
        (size == 0 || (is_redirect && !self.is_in_noscript)).then_some(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SamePage => f.write_str("itself"),
            Self::OtherPage(url) => write!(f, "{url:.200}"),
            Self::NotWeb(link) => write!(f, "{link:.200}, which is not a web address"),
        }
    }
}

/// Reads a value such as `0; URL='next.html'`. Browsers take it without `URL=` too, or with no link at all.
fn parse(value: &str) -> Option<(f64, &str)> {
    let is_separator = |it: char| matches!(it, ';' | ',') || it.is_whitespace();
    let (seconds, rest) = value.trim().split_once(is_separator).unwrap_or((value.trim(), ""));
    let rest = rest.trim_start_matches(is_separator);
    let link = match rest.split_once('=') {
        Some((key, link)) if key.trim_end().eq_ignore_ascii_case("url") => link.trim_start(),
        _ => rest,
    };
    let link = match link.chars().next() {
        Some(quote @ ('\'' | '"')) => link[1..].split(quote).next()?,
        _ => link,
    };
    Some((seconds.parse().ok()?, link))
}
