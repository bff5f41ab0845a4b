//! Evaluates values and conditions.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use toolcell_sdk::Value;

use crate::budget::{Budget, VALUE_BYTES, check_size};
use crate::filters::Call;
use crate::number::{integer, is_number, truncated};
use crate::syntax::{Comparison, Condition, Connective, FilterChain, Loop, Operand, Test};
use crate::value::{self, ValueRef};
use crate::{Escaping, Variables};

const FORLOOP_KEYS: [&str; 9] =
    ["name", "length", "index", "index0", "rindex", "rindex0", "first", "last", "parentloop"];

/// One iteration of a loop.
pub struct Iteration<'a> {
    pub header: &'a Loop,
    pub item: ValueRef<'a>,
    pub index: usize,
    pub length: usize,
}

/// The state of one render.
pub struct Scope<'a> {
    /// The escaping of the whole template, which stays the same inside a `capture`.
    escaping: Escaping,
    variables: Variables<'a>,
    pub assigned: BTreeMap<&'a str, ValueRef<'a>>,
    pub counters: BTreeMap<&'a str, i64>,
    /// The next position of each cycle, by the JSON of its group.
    pub cycles: BTreeMap<String, usize>,
    /// Where the last loop with each label stopped.
    pub loop_ends: BTreeMap<&'a str, i128>,
    /// The current iteration of each enclosing loop, with the innermost last.
    pub iterations: Vec<Iteration<'a>>,
    pub budget: Budget,
}

impl<'a> Scope<'a> {
    pub fn new(escaping: Escaping, variables: Variables<'a>) -> Self {
        let (assigned, counters, cycles, loop_ends, iterations, budget) = Default::default();
        Self { escaping, variables, assigned, counters, cycles, loop_ends, iterations, budget }
    }

    pub fn chain(&mut self, chain: &'a FilterChain) -> Result<ValueRef<'a>, String> {
        let mut value = self.operand(&chain.input)?;
        for (filter, arguments) in &chain.filters {
            let arguments: Vec<_> = arguments.iter().map(|it| self.operand(it)).collect::<Result<_, _>>()?;
            let now_msec = self.variables.get("now_msec").unwrap_or(&Value::Null);
            let call = Call { input: &value, arguments: &arguments, now_msec };
            value = filter.apply(&call, self.escaping, &mut self.budget)?;
        }
        Ok(value)
    }

    pub fn operand(&mut self, operand: &'a Operand) -> Result<ValueRef<'a>, String> {
        let (name, keys) = match operand {
            Operand::Literal(value) => return Ok(ValueRef::Borrowed(value)),
            Operand::Empty | Operand::Blank => return Ok(ValueRef::new("")),
            Operand::Range(ends) => return self.range_as_list(ends),
            Operand::Variable(name, keys) => (name, keys),
        };
        let keys: Vec<_> = keys.iter().map(|key| self.operand(key)).collect::<Result<_, _>>()?;
        let root = self.variable(name, &keys)?;
        if keys.is_empty() {
            return Ok(root);
        }
        self.budget.spend_steps(keys.len())?;
        Ok(match &root {
            ValueRef::Borrowed(root) => {
                let part = descend(root, &keys);
                if let ValueRef::Owned(copy) = &part {
                    self.budget.spend_on(copy)?;
                }
                part
            }
            ValueRef::Owned(root) => {
                let part = descend(root, &keys);
                self.budget.spend_on(&part)?;
                ValueRef::new(Value::clone(&part))
            }
        })
    }

    pub fn evaluate_condition(&mut self, condition: &'a Condition) -> Result<bool, String> {
        let mut is_true = false;
        for (test, connective) in &condition.tests {
            self.budget.spend_steps(1)?;
            is_true = match test {
                Test::Truthy(operand) => value::is_truthy(&*self.operand(operand)?),
                Test::Compare(left, comparison, right) => {
                    let value = self.operand(left)?;
                    self.compare((left, &value), *comparison, right)?
                }
            };
            if is_true == (*connective == Connective::Or) {
                break;
            }
        }
        Ok(is_true != condition.is_negated)
    }

    /// Compares two operands. The left one comes with its value, so that a `case` evaluates its subject only once.
    pub fn compare(
        &mut self,
        (left, a): (&Operand, &Value),
        how: Comparison,
        right: &'a Operand,
    ) -> Result<bool, String> {
        let b = self.operand(right)?;
        self.budget.spend_on(&b)?;
        let is_keyword = |operand: &Operand| matches!(operand, Operand::Empty | Operand::Blank);
        let equals = || match (left, right) {
            _ if is_keyword(left) && is_keyword(right) => false,
            (_, Operand::Empty) => value::is_empty(a),
            (_, Operand::Blank) => value::is_blank(a),
            (Operand::Empty, _) => value::is_empty(&b),
            (Operand::Blank, _) => value::is_blank(&b),
            _ => value::equals(a, &b),
        };
        let has_order = |value: &Value| value.is_string() || is_number(value);
        let order = |wanted: fn(Ordering) -> bool| match value::compare(a, &b) {
            _ if is_keyword(left) || is_keyword(right) => Ok(false),
            None if has_order(a) && has_order(&b) => {
                Err("a text and a number have no order; make the text a number with `| plus: 0`".to_owned())
            }
            order => Ok(order.is_some_and(wanted)),
        };
        match how {
            Comparison::Equal => Ok(equals()),
            Comparison::Unequal => Ok(!equals()),
            Comparison::Less => order(Ordering::is_lt),
            Comparison::AtMost => order(Ordering::is_le),
            Comparison::Greater => order(Ordering::is_gt),
            Comparison::AtLeast => order(Ordering::is_ge),
            Comparison::Contains => {
                self.budget.spend_bytes(value::size(a).unwrap_or(0))?;
                Ok(value::contains(a, &b))
            }
        }
    }

    /// The first and the last number of a range.
    pub fn range(&mut self, [first, last]: &'a [Operand; 2]) -> Result<(i128, i128), String> {
        Ok((truncated(&*self.operand(first)?)?, truncated(&*self.operand(last)?)?))
    }

    fn range_as_list(&mut self, ends: &'a [Operand; 2]) -> Result<ValueRef<'a>, String> {
        let (first, last) = self.range(ends)?;
        let length = usize::try_from((last - first + 1).max(0)).unwrap_or(usize::MAX);
        check_size(length.saturating_mul(VALUE_BYTES))?;
        self.budget.spend_bytes(length * VALUE_BYTES)?;
        Ok(ValueRef::new((first..=last).map(integer).collect::<Result<Value, _>>()?))
    }

    fn variable(&mut self, name: &str, keys: &[ValueRef]) -> Result<ValueRef<'a>, String> {
        if let Some(iteration) = self.iterations.iter().rfind(|iteration| iteration.header.name == name) {
            return Ok(iteration.item.clone());
        }
        if name == "forloop" && !self.iterations.is_empty() {
            return Ok(ValueRef::new(match keys.first().and_then(|key| key.as_str()) {
                // A lookup of one key, such as `forloop.last`, does not build the other members.
                Some(key) if key != "parentloop" => forloop(&self.iterations, &[key]),
                _ => {
                    let whole = forloop(&self.iterations, &FORLOOP_KEYS);
                    self.budget.spend_on(&whole)?;
                    whole
                }
            }));
        }
        let given = || self.variables.get(name).map(ValueRef::Borrowed);
        let counted = || self.counters.get(name).map(|&count| ValueRef::new(count));
        Ok(self.assigned.get(name).cloned().or_else(given).or_else(counted).unwrap_or(ValueRef::NIL))
    }
}

fn descend<'v>(mut value: &'v Value, keys: &[ValueRef]) -> ValueRef<'v> {
    for (index, key) in keys.iter().enumerate() {
        let computed = match value::member(value, key) {
            Some(member) => {
                value = member;
                continue;
            }
            None if **key == "size" => value::size(value).into(),
            None if **key == "first" => value::first_pair(value),
            None => return ValueRef::NIL,
        };
        // The recursion goes no deeper than the value, since nil ends it.
        return match computed {
            Value::Null => ValueRef::NIL,
            computed => ValueRef::new(Value::clone(&descend(&computed, &keys[index + 1..]))),
        };
    }
    ValueRef::Borrowed(value)
}

/// Builds the innermost loop's `forloop` object, with only these keys.
fn forloop(iterations: &[Iteration], keys: &[&str]) -> Value {
    let Some((&Iteration { header, index, length, .. }, outer)) = iterations.split_last() else {
        return Value::Null;
    };
    let member = |key: &str| -> Value {
        match key {
            "name" => header.label.as_str().into(),
            "length" => length.into(),
            "index" => (index + 1).into(),
            "index0" => index.into(),
            "rindex" => (length - index).into(),
            "rindex0" => (length - index - 1).into(),
            "first" => (index == 0).into(),
            "last" => (index + 1 == length).into(),
            "parentloop" => forloop(outer, keys),
            _ => Value::Null,
        }
    };
    keys.iter().map(|&key| (key, member(key))).collect()
}
