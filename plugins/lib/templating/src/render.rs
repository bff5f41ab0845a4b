//! Renders a template by walking its syntax tree.

use toolcell_sdk::{Value, json};

use crate::error::OffsetError;
use crate::evaluate::{Iteration, Scope};
use crate::number::{count, integer};
use crate::output::Output;
use crate::syntax::{Comparison, FilterChain, Kind, Loop, Node, Offset, Operand};
use crate::value::{ValueRef, members};
use crate::{Escaping, Variables};

#[derive(PartialEq, Eq)]
enum Flow {
    Normal,
    Continue,
    Break,
}

/// The items that a loop iterates over. A range is never built as a list.
enum Items<'a> {
    List(ValueRef<'a>),
    Range { first: i128 },
}

pub fn render<'a>(
    nodes: &'a [Node],
    escaping: Escaping,
    variables: Variables<'a>,
) -> Result<Output, OffsetError> {
    let mut output = Output::new(escaping);
    Scope::new(escaping, variables).nodes(nodes, &mut output)?;
    Ok(output)
}

impl<'a> Scope<'a> {
    fn nodes(&mut self, nodes: &'a [Node], output: &mut Output) -> Result<Flow, OffsetError> {
        for node in nodes {
            let flow = self.node(node, output)?;
            if flow != Flow::Normal {
                return Ok(flow);
            }
        }
        Ok(Flow::Normal)
    }

    fn node(&mut self, node: &'a Node, output: &mut Output) -> Result<Flow, OffsetError> {
        let here = &OffsetError::at(node.at);
        self.budget.spend_steps(1).map_err(here)?;
        match &node.kind {
            Kind::Text(text) | Kind::Raw(text) => output.literal(text).map_err(here)?,
            Kind::Output(chain) => {
                let is_json = chain.filters.last().is_some_and(|(filter, _)| filter.name == "json");
                self.chain(chain).and_then(|value| self.write(&value, is_json, output)).map_err(here)?;
            }
            Kind::Assign(name, chain) => {
                let value = self.chain(chain).map_err(here)?;
                self.assigned.insert(name, value);
            }
            Kind::Capture(name, body) => {
                let mut captured = output.capture();
                let flow = self.nodes(body, &mut captured)?;
                let text = ValueRef::new(captured.finish().map_err(here)?);
                self.budget.spend_on(&text).map_err(here)?;
                self.assigned.insert(name, text);
                return Ok(flow);
            }
            Kind::Count { name, by } => {
                let count = self.counters.entry(name).or_default();
                // `increment` shows the count before, and `decrement` the count after.
                let shown = (*count).min(*count + by);
                *count += by;
                output.value(&shown.into(), false).map_err(here)?;
            }
            Kind::Cycle { group, values } => {
                self.next_in_cycle(group, values)
                    .and_then(|value| self.write(&value, false, output))
                    .map_err(here)?;
            }
            Kind::If(branches, otherwise) => {
                for (condition, body) in branches {
                    if self.evaluate_condition(condition).map_err(here)? {
                        return self.nodes(body, output);
                    }
                }
                return self.nodes(otherwise, output);
            }
            Kind::Case(subject, branches) => return self.case(subject, branches, node.at, output),
            Kind::For { header, body, otherwise } => {
                let (items, offset, length) = self.loop_bounds(header).map_err(here)?;
                if length == 0 {
                    return self.nodes(otherwise, output);
                }
                for index in 0..length {
                    let position = if header.is_reversed { length - 1 - index } else { index };
                    let item = self.item(&items, offset + position as i128).map_err(here)?;
                    self.iterations.push(Iteration { header, item, index, length });
                    let flow = self.nodes(body, output)?;
                    self.iterations.pop();
                    if flow == Flow::Break {
                        break;
                    }
                }
            }
            Kind::Break => return Ok(Flow::Break),
            Kind::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Normal)
    }

    fn write(&mut self, value: &Value, is_json: bool, output: &mut Output) -> Result<(), String> {
        // A list of nils writes no text, so the output's size does not bound the work.
        if value.is_array() && output.escaping() == Escaping::Text {
            self.budget.spend_on(value)?;
        }
        output.value(value, is_json)
    }

    fn case(
        &mut self,
        subject: &'a FilterChain,
        branches: &'a [(Vec<Operand>, Vec<Node>)],
        at: usize,
        output: &mut Output,
    ) -> Result<Flow, OffsetError> {
        let here = &OffsetError::at(at);
        let value = self.chain(subject).map_err(here)?;
        let mut has_matched = false;
        for (candidates, body) in branches {
            self.budget.spend_steps(candidates.len().max(1)).map_err(here)?;
            let mut matches = 0;
            for candidate in candidates {
                let is_equal = self.compare((&subject.input, &value), Comparison::Equal, candidate);
                matches += usize::from(is_equal.map_err(here)?);
            }
            has_matched |= matches > 0;
            let runs = if candidates.is_empty() { usize::from(!has_matched) } else { matches };
            for _ in 0..runs {
                let flow = self.nodes(body, output)?;
                if flow != Flow::Normal {
                    return Ok(flow);
                }
            }
        }
        Ok(Flow::Normal)
    }

    fn next_in_cycle(&mut self, group: &'a Operand, values: &'a [Operand]) -> Result<ValueRef<'a>, String> {
        let group = self.operand(group)?;
        self.budget.spend_on(&group)?;
        let next = self.cycles.entry(group.to_string()).or_default();
        let position = std::mem::replace(next, if *next + 1 < values.len() { *next + 1 } else { 0 });
        values.get(position).map_or(Ok(ValueRef::NIL), |value| self.operand(value))
    }

    /// Returns a loop's items, how many to skip and how many to take. All iterations are charged to the budget at once,
    /// so that an endless loop fails before it starts.
    fn loop_bounds(&mut self, header: &'a Loop) -> Result<(Items<'a>, i128, usize), String> {
        let (items, total) = match &header.over {
            Operand::Range(ends) => {
                let (first, last) = self.range(ends)?;
                (Items::Range { first }, last - first + 1)
            }
            operand => {
                let list = self.list(operand)?;
                let total = list.as_array().map_or(0, Vec::len);
                (Items::List(list), total as i128)
            }
        };
        let offset = match &header.offset {
            Some(Offset::At(offset)) => self.count_or(offset, 0)?.max(0),
            Some(Offset::Continue) => self.loop_ends.get(&*header.label).copied().unwrap_or(0),
            None => 0,
        };
        let limit = header.limit.as_ref().map_or(Ok(total), |limit| self.count_or(limit, total))?;
        let length = usize::try_from(limit.min(total - offset).max(0)).unwrap_or(usize::MAX);
        self.budget.spend_steps(length)?;
        self.loop_ends.insert(&header.label, offset + length as i128);
        Ok((items, offset, length))
    }

    /// The list to loop over: an object's `[key, value]` pairs, a non-empty string as one item, or else nil.
    fn list(&mut self, operand: &'a Operand) -> Result<ValueRef<'a>, String> {
        let value = self.operand(operand)?;
        let list: Value = match (&*value, members(&value)) {
            (Value::Array(_), _) => return Ok(value),
            (Value::String(text), _) if !text.is_empty() => json!([text]),
            (_, Some(members)) => members.iter().map(|(name, value)| json!([name, value])).collect(),
            _ => return Ok(ValueRef::NIL),
        };
        self.budget.spend_on(&list)?;
        Ok(ValueRef::new(list))
    }

    fn item(&mut self, items: &Items<'a>, position: i128) -> Result<ValueRef<'a>, String> {
        Ok(match items {
            Items::Range { first } => ValueRef::new(integer(first + position)?),
            Items::List(ValueRef::Borrowed(list)) => ValueRef::Borrowed(&list[position as usize]),
            Items::List(ValueRef::Owned(list)) => {
                self.budget.spend_on(&list[position as usize])?;
                ValueRef::new(list[position as usize].clone())
            }
        })
    }

    fn count_or(&mut self, operand: &'a Operand, if_nil: i128) -> Result<i128, String> {
        let value = self.operand(operand)?;
        if value.is_null() { Ok(if_nil) } else { count(&value) }
    }
}
