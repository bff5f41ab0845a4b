//! The operation names of a server's tools, which allow fewer characters than MCP's names do.

use std::collections::{BTreeMap, BTreeSet};

use rmcp::model::Tool;
use toolcell_catalog::Digest;

use crate::sources::folder::servers::plain_name;

/// How much of a name is kept, so that with its hash it is as long as an operation's name may be.
const KEPT_OF_NAME: usize = 119;
const HASH_DIGITS: usize = 8;

/// A name for each tool, in their order. Where several would get one name, each that had to change gets a hash.
pub(super) fn operations(tools: &[Tool]) -> Vec<String> {
    let mut by_plain_name = BTreeMap::<String, BTreeSet<&str>>::new();
    for tool in tools {
        by_plain_name.entry(plain_name(&tool.name)).or_default().insert(&*tool.name);
    }
    let operation = |tool: &Tool| {
        let (name, plain) = (&*tool.name, plain_name(&tool.name));
        let is_ambiguous = by_plain_name.get(&plain).is_some_and(|names| names.len() > 1);
        if is_ambiguous && plain != name { hashed_name(name) } else { plain }
    };
    tools.iter().map(operation).collect()
}

/// A name with a hash of the tool's own name alone, so that the order of the list does not matter.
pub(super) fn hashed_name(name: &str) -> String {
    let (plain, hash) = (plain_name(name), Digest::of(name).to_string());
    format!("{plain:.KEPT_OF_NAME$}_{hash:.HASH_DIGITS$}")
}
