//! Liquid writes nothing for a block that holds only white space, assignments and other such blocks.

use super::{Kind, Node};
use crate::value::is_space;

/// Drops the text of all blank blocks, and returns whether these nodes write nothing but white space.
pub fn drop_blank_text(nodes: &mut [Node]) -> bool {
    let mut are_blank = true;
    for node in nodes {
        are_blank &= match &mut node.kind {
            Kind::Text(text) => text.chars().all(is_space),
            Kind::Raw(text) => text.is_empty(),
            Kind::Assign(..) => true,
            Kind::Capture(_, body) => {
                drop_blank_text(body);
                true
            }
            Kind::If(branches, otherwise) => {
                drop_from_block(branches.iter_mut().map(|(_, body)| body).chain([otherwise]).collect())
            }
            Kind::Case(_, branches) => drop_from_block(branches.iter_mut().map(|(_, body)| body).collect()),
            Kind::For { body, otherwise, .. } => drop_from_block(vec![body, otherwise]),
            Kind::Output(_) | Kind::Count { .. } | Kind::Cycle { .. } | Kind::Break | Kind::Continue => false,
        };
    }
    are_blank
}

/// A block is blank only if all of its branches are.
fn drop_from_block(mut branches: Vec<&mut Vec<Node>>) -> bool {
    let mut is_blank = true;
    for branch in &mut branches {
        is_blank &= drop_blank_text(branch);
    }
    if is_blank {
        for branch in branches {
            branch.retain(|node| !matches!(node.kind, Kind::Text(_)));
        }
    }
    is_blank
}
