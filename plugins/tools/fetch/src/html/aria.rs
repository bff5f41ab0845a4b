//! Finds the rows and cells of a table that is made of other elements, such as `<div role="table">`.

use std::collections::BTreeSet;

use htmd::node::Node;

use super::nesting::walk;
use super::text::{children, has_role, has_tag, is_non_content, plain_text};

const TABLES: &[&str] = &["table", "grid", "treegrid"];
const CELLS: &[&str] = &["cell", "gridcell", "columnheader", "rowheader"];

/// The tag names of the page's elements that have a table's role. They can be custom, such as `mat-table`.
pub fn table_tags(root: &Node) -> BTreeSet<String> {
    let tables = walk(root.clone(), is_non_content).filter(|(node, _)| has_role(node, TABLES));
    tables.filter_map(|(node, _)| node.tag_name().map(str::to_owned)).collect()
}

/// Returns a table's rows and its other parts, such as a caption, or `None` if the element is not a table with rows.
pub fn rows<'a>(table: &Node<'a>) -> Option<(Vec<Node<'a>>, Vec<Node<'a>>)> {
    let mut parts = Vec::new();
    let has_rows = has_role(table, TABLES) && collect(table, &["row"], &mut parts);
    has_rows.then(|| parts.into_iter().partition(|it| has_role(it, &["row"])))
}

/// A row's cells. Text that the page forgot to mark as a cell counts as one, so that it is not lost.
pub fn cells<'a>(row: &Node<'a>) -> Vec<Node<'a>> {
    let mut parts = Vec::new();
    collect(row, CELLS, &mut parts);
    parts.retain(|it| has_role(it, CELLS) || !plain_text(it.clone(), is_non_content).is_empty());
    parts
}

/// Adds the children to `parts`, descending into those that wrap an element with one of the roles. Returns whether
/// there was such an element. Recursion is safe here, since the converter that calls this recurses as deeply.
fn collect<'a>(parent: &Node<'a>, roles: &[&str], parts: &mut Vec<Node<'a>>) -> bool {
    let mut has_found = false;
    for child in children(parent) {
        let before = parts.len();
        let is_table = has_tag(&child, &["table"]) || has_role(&child, TABLES);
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
