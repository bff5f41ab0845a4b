//! A parsed document: its version, and where its `$ref`s lead.

use std::cell::Cell;

use percent_encoding::percent_decode_str;

use crate::text::quote;
use crate::tree::Node;

/// The most `$ref`s in a row that lead only to another.
pub const MAX_HOPS: usize = 16;
const MAX_REFERENCE: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    V2,
    V3_0,
    V3_1,
}

pub struct Source<'a> {
    pub root: &'a Node<'a>,
    pub version: Version,
    /// The work done so far, in about the bytes that were read or written. `$ref`s let a small document ask for much.
    work: Cell<usize>,
}

impl<'a> Source<'a> {
    pub fn new(root: &'a Node<'a>) -> Result<Self, String> {
        let Some(written) = root.get("openapi").text().or(root.get("swagger").text()) else {
            let why = "the document is not OpenAPI, since it has no `openapi` or `swagger` at its top";
            return Err(format!("{why}; add one such as `\"openapi\": \"3.1.0\"`"));
        };
        let mut numbers = written.trim().split('.');
        let version = match (numbers.next(), numbers.next().unwrap_or("0")) {
            (Some("2"), "0") => Version::V2,
            (Some("3"), "0") => Version::V3_0,
            (Some("3"), "1") => Version::V3_1,
            _ => {
                let written = quote(&written);
                return Err(format!(
                    "the document has the OpenAPI version {written}; convert it to 2.0, 3.0 or 3.1"
                ));
            }
        };
        Ok(Self { root, version, work: Cell::new(0) })
    }

    pub fn count_work(&self, bytes: usize) {
        self.work.update(|work| work.saturating_add(bytes));
    }

    pub fn work(&self) -> usize {
        self.work.get()
    }

    /// The node itself or, if it is a `$ref`, the end of its chain.
    pub fn follow(&self, mut node: &'a Node<'a>) -> Result<&'a Node<'a>, String> {
        for _ in 0..MAX_HOPS {
            match node.readable()?.get("$ref").as_str() {
                Some(reference) => node = self.target(reference)?,
                None => return Ok(node),
            }
        }
        Err(endless(node))
    }

    pub fn target(&self, reference: &str) -> Result<&'a Node<'a>, String> {
        let refused = |why: &str| format!("the $ref {} {why}", quote(reference));
        let Some(fragment) = reference.strip_prefix('#') else {
            return Err(refused("leads out of the document, and is never fetched; bundle it into one file"));
        };
        if reference.len() > MAX_REFERENCE {
            return Err(refused(&format!("is longer than the limit of {MAX_REFERENCE} bytes; shorten it")));
        }
        self.count_work(reference.len());
        // Some documents leave a `%` in a name unescaped.
        let found = self.at(&percent_decode_str(fragment).decode_utf8_lossy()).or_else(|| self.at(fragment));
        found.ok_or_else(|| refused("leads to nothing in the document; correct it"))?.readable()
    }

    /// The node at a JSON Pointer, or the unreadable one on the way there.
    fn at(&self, pointer: &str) -> Option<&'a Node<'a>> {
        let mut node = self.root;
        for token in pointer.strip_prefix('/')?.split('/') {
            node = match node {
                Node::Unreadable(_) => break,
                Node::Array(items) => items.get(token.parse::<usize>().ok()?)?,
                _ if token.contains('~') => node.get(&token.replace("~1", "/").replace("~0", "~")),
                _ => node.get(token),
            };
        }
        Some(node).filter(|node| !node.is_null())
    }
}

/// The error for a chain of `$ref`s that has not ended at `node`.
pub fn endless(node: &Node) -> String {
    let reference = quote(node.get("$ref").as_str().unwrap_or_default());
    format!(
        "the $ref {reference} is in a loop, or in a chain of {MAX_HOPS} or more; point it at a definition"
    )
}
