//! Walks the tree.

use toolcell_sdk::{Value, json};

use crate::error::Fault;
use crate::evaluate::{Scope, Turn};
use crate::number::{count, integer};
use crate::output::Output;
use crate::syntax::{Chain, Comparison, Kind, Loop, Node, Offset, Operand};
use crate::value::{Held, members};
use crate::{Escaping, Variables};

#[derive(PartialEq, Eq)]
enum Flow {
    Onward,
    Continue,
    Break,
}

/// What a loop goes over. A range is never built.
enum Items<'a> {
    List(Held<'a>),
    Range { first: i128 },
}

pub fn render<'a>(nodes: &'a [Node], escaping: Escaping, variables: Variables<'a>) -> Result<Output, Fault> {
    let mut output = Output::new(escaping);
    Scope::new(escaping, variables).nodes(nodes, &mut output)?;
    Ok(output)
}

impl<'a> Scope<'a> {
    fn nodes(&mut self, nodes: &'a [Node], output: &mut Output) -> Result<Flow, Fault> {
        for node in nodes {
            let flow = self.node(node, output)?;
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    fn node(&mut self, node: &'a Node, output: &mut Output) -> Result<Flow, Fault> {
        let here = &Fault::at(node.at);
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
                let text = Held::new(captured.finish().map_err(here)?);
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
                    if self.holds(condition).map_err(here)? {
                        return self.nodes(body, output);
                    }
                }
                return self.nodes(otherwise, output);
            }
            Kind::Case(subject, branches) => return self.case(subject, branches, node.at, output),
            Kind::For { header, body, otherwise } => {
                let (items, offset, length) = self.plan(header).map_err(here)?;
                if length == 0 {
                    return self.nodes(otherwise, output);
                }
                for index in 0..length {
                    let place = if header.is_reversed { length - 1 - index } else { index };
                    let item = self.item(&items, offset + place as i128).map_err(here)?;
                    self.turns.push(Turn { header, item, index, length });
                    let flow = self.nodes(body, output)?;
                    self.turns.pop();
                    if flow == Flow::Break {
                        break;
                    }
                }
            }
            Kind::Break => return Ok(Flow::Break),
            Kind::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Onward)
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
        subject: &'a Chain,
        branches: &'a [(Vec<Operand>, Vec<Node>)],
        at: usize,
        output: &mut Output,
    ) -> Result<Flow, Fault> {
        let here = &Fault::at(at);
        let (value, mut has_matched) = (self.chain(subject).map_err(here)?, false);
        for (candidates, body) in branches {
            self.budget.spend_steps(candidates.len().max(1)).map_err(here)?;
            let mut matches = 0;
            for candidate in candidates {
                let is_equal = self.compare((&subject.input, &value), Comparison::Equal, candidate);
                matches += usize::from(is_equal.map_err(here)?);
            }
            has_matched |= matches > 0;
            for _ in 0..if candidates.is_empty() { usize::from(!has_matched) } else { matches } {
                let flow = self.nodes(body, output)?;
                if flow != Flow::Onward {
                    return Ok(flow);
                }
            }
        }
        Ok(Flow::Onward)
    }

    fn next_in_cycle(&mut self, group: &'a Operand, values: &'a [Operand]) -> Result<Held<'a>, String> {
        let group = self.operand(group)?;
        self.budget.spend_on(&group)?;
        let next = self.cycles.entry(group.to_string()).or_default();
        let place = std::mem::replace(next, if *next + 1 < values.len() { *next + 1 } else { 0 });
        values.get(place).map_or(Ok(Held::NIL), |value| self.operand(value))
    }

    /// A loop's items, how many to skip and how many to take. All turns are paid for at once, so that an
    /// endless loop fails before it starts.
    fn plan(&mut self, header: &'a Loop) -> Result<(Items<'a>, i128, usize), String> {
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

    /// An object gives `[key, value]` pairs, a text that is not empty gives itself, and other values nothing.
    fn list(&mut self, operand: &'a Operand) -> Result<Held<'a>, String> {
        let value = self.operand(operand)?;
        let list: Value = match (&*value, members(&value)) {
            (Value::Array(_), _) => return Ok(value),
            (Value::String(text), _) if !text.is_empty() => json!([text]),
            (_, Some(members)) => members.iter().map(|(name, value)| json!([name, value])).collect(),
            _ => return Ok(Held::NIL),
        };
        self.budget.spend_on(&list)?;
        Ok(Held::new(list))
    }

    fn item(&mut self, items: &Items<'a>, place: i128) -> Result<Held<'a>, String> {
        Ok(match items {
            Items::Range { first } => Held::new(integer(first + place)?),
            Items::List(Held::Given(list)) => Held::Given(&list[place as usize]),
            Items::List(Held::Made(list)) => {
                self.budget.spend_on(&list[place as usize])?;
                Held::new(list[place as usize].clone())
            }
        })
    }

    fn count_or(&mut self, operand: &'a Operand, if_nil: i128) -> Result<i128, String> {
        let value = self.operand(operand)?;
        if value.is_null() { Ok(if_nil) } else { count(&value) }
    }
}
