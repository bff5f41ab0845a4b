//! Finds the variables that a template needs from its caller, without rendering it.

use std::collections::BTreeSet;

use toolcell_sdk::Value;

use crate::syntax::{FilterChain, Kind, Node, Offset, Operand, Test};

/// One place where a template reads a variable that it has not set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input<'a> {
    /// The variable's name, and the keys below it as far as they are written out.
    pub path: Vec<&'a str>,
    /// Whether this use of the variable has no `default`, and is neither in nor under a condition.
    pub is_required: bool,
}

#[derive(Default)]
struct InputFinder<'a> {
    found: Vec<Input<'a>>,
    assigned: BTreeSet<&'a str>,
    /// The variables of the loops around the current node.
    loops: Vec<&'a str>,
}

pub fn inputs(nodes: &[Node]) -> Vec<Input<'_>> {
    let mut finder = InputFinder::default();
    finder.nodes(nodes, true);
    finder.found
}

impl<'a> InputFinder<'a> {
    fn nodes(&mut self, nodes: &'a [Node], is_required: bool) {
        for node in nodes {
            self.node(node, is_required);
        }
    }

    fn node(&mut self, node: &'a Node, is_required: bool) {
        match &node.kind {
            Kind::Text(_) | Kind::Raw(_) | Kind::Break | Kind::Continue => {}
            Kind::Output(chain) => self.chain(chain, is_required),
            Kind::Assign(name, chain) => {
                self.chain(chain, is_required);
                self.assigned.insert(name);
            }
            Kind::Capture(name, body) => {
                self.nodes(body, is_required);
                self.assigned.insert(name);
            }
            Kind::Count { name, .. } => _ = self.assigned.insert(name),
            Kind::Cycle { group, values } => {
                self.operand(group, false);
                values.iter().for_each(|value| self.operand(value, is_required));
            }
            Kind::If(branches, otherwise) => {
                for (condition, body) in branches {
                    for (test, _) in &condition.tests {
                        let (Test::Truthy(left) | Test::Compare(left, ..)) = test;
                        self.operand(left, false);
                        if let Test::Compare(_, _, right) = test {
                            self.operand(right, false);
                        }
                    }
                    self.nodes(body, false);
                }
                self.nodes(otherwise, false);
            }
            Kind::Case(subject, branches) => {
                self.chain(subject, false);
                for (values, body) in branches {
                    values.iter().for_each(|value| self.operand(value, false));
                    self.nodes(body, false);
                }
            }
            Kind::For { header, body, otherwise } => {
                self.operand(&header.over, is_required);
                if let Some(limit) = &header.limit {
                    self.operand(limit, is_required);
                }
                if let Some(Offset::At(offset)) = &header.offset {
                    self.operand(offset, is_required);
                }
                let first_in_body = self.found.len();
                self.loops.push(&header.name);
                self.nodes(body, is_required);
                self.loops.pop();
                // A variable that the body reads and then sets is a running total, which starts as nil.
                for input in &mut self.found[first_in_body..] {
                    input.is_required &= !self.assigned.contains(input.path[0]);
                }
                self.nodes(otherwise, false);
            }
        }
    }

    /// A `default` filter makes everything before it optional, but not its own argument.
    fn chain(&mut self, chain: &'a FilterChain, is_required: bool) {
        let last_default = chain.filters.iter().rposition(|(filter, _)| filter.name == "default");
        self.operand(&chain.input, is_required && last_default.is_none());
        for (index, (_, arguments)) in chain.filters.iter().enumerate() {
            let is_required = is_required && last_default.is_none_or(|it| it <= index);
            arguments.iter().for_each(|argument| self.operand(argument, is_required));
        }
    }

    fn operand(&mut self, operand: &'a Operand, is_required: bool) {
        match operand {
            Operand::Literal(_) | Operand::Empty | Operand::Blank => {}
            Operand::Range(ends) => ends.iter().for_each(|end| self.operand(end, is_required)),
            Operand::Variable(name, keys) => {
                if !self.is_set(name) {
                    let written = keys.iter().map_while(|key| match key {
                        Operand::Literal(Value::String(key)) => Some(key.as_str()),
                        _ => None,
                    });
                    let path = [name.as_str()].into_iter().chain(written).collect();
                    self.found.push(Input { path, is_required });
                }
                keys.iter().for_each(|key| self.operand(key, is_required));
            }
        }
    }

    fn is_set(&self, name: &str) -> bool {
        self.assigned.contains(name)
            || self.loops.contains(&name)
            || (name == "forloop" && !self.loops.is_empty())
    }
}
