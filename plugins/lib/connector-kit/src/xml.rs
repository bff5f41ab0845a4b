//! Reads the XML that older AWS services answer in.

pub use roxmltree::{Document, Node};
use toolcell_sdk::http::Response;

/// The parser recurses, so a deep document would overflow the stack.
const MAX_DEPTH: usize = 64;

/// Parses a reply's body, if it is well-formed XML in UTF-8 that is not nested too deeply.
pub fn parse(response: &Response) -> Option<Document<'_>> {
    let text = str::from_utf8(response.bytes()).ok()?.trim_start();
    if is_shallow(text) { Document::parse(text).ok() } else { None }
}

/// The elements of a name at or below a node, in any namespace.
pub fn elements<'a>(node: Node<'a, 'a>, name: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.descendants().filter(move |it| it.tag_name().name() == name)
}

/// The text of the first element with this name, unless it is empty.
pub fn text<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    elements(node, name).next()?.text()
}

fn is_shallow(text: &str) -> bool {
    let mut depth = 0_usize;
    text.split('<').skip(1).all(|tag| {
        let is_empty_element = tag.split_once('>').is_some_and(|(inside, _)| inside.ends_with('/'));
        match tag.bytes().next() {
            Some(b'/') => depth = depth.saturating_sub(1),
            Some(b'?' | b'!') => {}
            _ => depth += usize::from(!is_empty_element),
        }
        depth <= MAX_DEPTH
    })
}
