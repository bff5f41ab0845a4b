//! Finds the rows and cells of a table that is made of other elements, such as `<div role="table">`.

use std::collections::BTreeSet;

use htmd::node::Node;

use super::nesting::walk;
use super::text::{children, has_role, is_any, is_unread, plain_text};

const TABLES: &[&str] = &["table", "grid", "treegrid"];
const CELLS: &[&str] = &["cell", "gridcell", "columnheader", "rowheader"];

/// The names of the page's elements that have a table's role. They can be custom ones, such as `mat-table`.
pub fn table_tags(root: &Node) -> BTreeSet<String> {
    let tables = walk(root.clone(), is_unread).filter(|(node, _)| has_role(node, TABLES));
    tables.filter_map(|(node, _)| node.tag_name().map(str::to_owned)).collect()
}

/// A table's rows, and what else it holds, such as a caption. `None` if the element is no table with rows.
pub fn rows<'a>(table: &Node<'a>) -> Option<(Vec<Node<'a>>, Vec<Node<'a>>)> {
    let mut parts = Vec::new();
    let has_rows = has_role(table, TABLES) && collect(table, &["row"], &mut parts);
    has_rows.then(|| parts.into_iter().partition(|it| has_role(it, &["row"])))
}

/// A text that the page forgot to mark as a cell counts as one, so that it is not lost.
pub fn cells<'a>(row: &Node<'a>) -> Vec<Node<'a>> {
    let mut parts = Vec::new();
    collect(row, CELLS, &mut parts);
    parts.retain(|it| has_role(it, CELLS) || !plain_text(it.clone(), is_unread).is_empty());
    parts
}

/// Adds the children to `parts`, and looks through those that wrap an element with one of the roles. Tells
/// whether there was such an element. It recurses, as the converter that calls it does.
fn collect<'a>(parent: &Node<'a>, roles: &[&str], parts: &mut Vec<Node<'a>>) -> bool {
    let mut has_found = false;
    for child in children(parent) {
        let (before, is_table) = (parts.len(), is_any(&child, &["table"]) || has_role(&child, TABLES));
        if has_role(&child, roles) {
            has_found = true;
            parts.push(child);
        } else if !is_table && collect(&child, roles, parts) {
            has_found = true;
        } else {
            parts.truncate(before);
            parts.push(child);
        }
    }
    has_found
}
