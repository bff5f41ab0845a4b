//! Runs a parsed filter.
//!
//! An expression sends its outputs to a sink. If it knows that an output is its last, it returns that one instead. The
//! caller can then continue in a loop and drop its own reference to the input, so tail calls use no stack, and `reduce`
//! changes its state in place.

mod assign;
mod bindings;
mod fold;
mod item;

use std::cell::Cell;

use bindings::Binding;
pub use bindings::Bindings;
pub use item::{Item, send_all};

use crate::builtins::{self, Native};
use crate::error::{Result, Stop};
use crate::operators::Operator;
use crate::path;
use crate::syntax::{Expr, Pattern, Program};
use crate::value::{Members, Value};

pub type Sink<'s> = &'s mut dyn FnMut(Item) -> Result<()>;
/// The output that follows those that were sent to the sink, if there is one.
pub type Last = Result<Option<Item>>;

pub struct Evaluator<'a> {
    functions: &'a [Expr],
    labels: Cell<usize>,
}

pub fn run(program: &Program, input: Value, sink: Sink) -> Result<()> {
    let evaluator = Evaluator { functions: &program.functions, labels: Cell::new(0) };
    evaluator.send(&program.main, &Bindings::default(), input.into(), sink)
}

pub fn flush(last: Option<Item>, sink: Sink) -> Result<()> {
    last.map_or(Ok(()), sink)
}

impl<'a> Evaluator<'a> {
    /// Sends every output to the sink, the last one too.
    pub fn send(&self, expr: &'a Expr, bindings: &Bindings<'a>, input: Item, sink: Sink) -> Result<()> {
        flush(self.eval(expr, bindings.clone(), input, sink)?, sink)
    }

    /// Evaluates an expression. Constructs without a tail call have their own functions, to keep this frame small.
    pub fn eval(&self, mut expr: &'a Expr, mut bindings: Bindings<'a>, mut input: Item, sink: Sink) -> Last {
        loop {
            match expr {
                Expr::Identity => return Ok(Some(input)),
                Expr::Literal(value) => return Ok(Some(input.with_value(value.clone()))),
                Expr::Binding { depth } => match bindings.get(*depth) {
                    Binding::Value(value) => return Ok(Some(input.with_value(value.clone()))),
                    Binding::Filter(filter, captured) => (expr, bindings) = (filter, captured.clone()),
                },
                Expr::Call { function, depth, arguments } => {
                    (expr, bindings) =
                        (&self.functions[*function], bind_arguments(arguments, &bindings, *depth));
                }
                Expr::Pipe(first, second) => {
                    let next = &mut |item| self.send(second, &bindings, item, sink);
                    let Some(last) = self.eval(first, bindings.clone(), input, next)? else {
                        return Ok(None);
                    };
                    (expr, input) = (second, last);
                }
                Expr::Comma(earlier, last) => {
                    for branch in earlier {
                        self.send(branch, &bindings, input.clone(), sink)?;
                    }
                    expr = last;
                }
                Expr::If { condition, then, otherwise } => {
                    let choose = |item: Item| if item.value.is_truthy() { &**then } else { &**otherwise };
                    let next = &mut |item| self.send(choose(item), &bindings, input.clone(), sink);
                    let last = self.eval(condition, bindings.clone(), input.untracked(), next)?;
                    let Some(last) = last else { return Ok(None) };
                    expr = choose(last);
                }
                Expr::Bind { source, pattern: Pattern::Variable, body } => {
                    let next = &mut |item: Item| {
                        self.send(body, &bindings.clone().with_value(item.value), input.clone(), sink)
                    };
                    let last = self.eval(source, bindings.clone(), input.untracked(), next)?;
                    let Some(last) = last else { return Ok(None) };
                    (expr, bindings) = (body, bindings.with_value(last.value));
                }
                Expr::Alternative(preferred, fallback) => {
                    let mut found = false;
                    let last = self.eval(preferred, bindings.clone(), input.clone(), &mut |item| {
                        found |= item.value.is_truthy();
                        if item.value.is_truthy() { sink(item) } else { Ok(()) }
                    })?;
                    let last = last.filter(|item| item.value.is_truthy());
                    if found || last.is_some() {
                        return Ok(last);
                    }
                    expr = fallback;
                }
                Expr::Environment => return Ok(Some(input.with_value(builtins::environment()))),
                Expr::Iterate { optional } => return input.iterate(*optional, sink),
                Expr::Index { target, key, optional } => {
                    if let (Expr::Identity, Expr::Literal(key)) = (&**target, &**key) {
                        return input.index(key, *optional);
                    }
                    return self.index(target, key, *optional, &bindings, input, sink);
                }
                Expr::Native(native, arguments) => {
                    return self.native(*native, arguments, &bindings, input, sink);
                }
                Expr::Binary(operator, left, right) => {
                    return self.binary(*operator, left, right, &bindings, input, sink);
                }
                Expr::Array(items) => return self.array(items, &bindings, input),
                Expr::Object(entries) => {
                    return self.object(entries, &bindings, (input, Members::default()), sink);
                }
                Expr::Try { body, handler } => {
                    return self.try_catch(body, handler.as_deref(), &bindings, input, sink);
                }
                Expr::Label(body) => return self.label(body, bindings, input, sink),
                Expr::Assign { paths, operator, value } => {
                    return self.assign(paths, *operator, value, &bindings, input, sink);
                }
                Expr::Update { paths, update } => return self.update(paths, update, &bindings, input),
                Expr::Bind { source, pattern, body } => {
                    return self.bind(source, pattern, body, &bindings, input, sink);
                }
                Expr::Reduce(fold) => return self.reduce(fold, &bindings, input, sink),
                Expr::Foreach(fold, extract) => return self.foreach(fold, extract, &bindings, input, sink),
            }
        }
    }

    /// Calls `next` for each output of `expr`. The last call gets `state` itself, and the others a clone.
    pub fn then<S: Clone>(
        &self,
        expr: &'a Expr,
        bindings: &Bindings<'a>,
        (input, state): (Item, S),
        sink: Sink,
        mut next: impl FnMut(Item, S, Sink) -> Last,
    ) -> Last {
        let last = match expr {
            Expr::Identity => Some(input),
            Expr::Literal(value) => Some(input.with_value(value.clone())),
            _ => self.eval(expr, bindings.clone(), input, &mut |item| {
                flush(next(item, state.clone(), sink)?, sink)
            })?,
        };
        last.map_or(Ok(None), |last| next(last, state, sink))
    }

    /// Runs `expr` until `check` returns an item.
    pub fn find(
        &self,
        expr: &'a Expr,
        bindings: &Bindings<'a>,
        input: Item,
        check: &mut dyn FnMut(Item) -> Last,
    ) -> Last {
        let mut found = None;
        let ended = self.send(expr, bindings, input, &mut |item| {
            found = check(item)?;
            if found.is_some() { Err(Stop::Satisfied) } else { Ok(()) }
        });
        match ended {
            Err(Stop::Satisfied) if found.is_some() => Ok(found),
            ended => ended.map(|()| None),
        }
    }

    pub fn first(&self, expr: &'a Expr, bindings: &Bindings<'a>, input: Item) -> Last {
        self.find(expr, bindings, input, &mut |item| Ok(Some(item)))
    }

    pub fn collect(&self, expr: &'a Expr, bindings: &Bindings<'a>, input: Item) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        let last = self.eval(expr, bindings.clone(), input, &mut |item| {
            values.push(item.value);
            Ok(())
        })?;
        // Most arrays are short, and a vector that grows by itself starts with room for four.
        values.reserve_exact(usize::from(last.is_some()));
        values.extend(last.map(|item| item.value));
        Ok(values)
    }

    #[inline(never)]
    fn array(&self, items: &'a Expr, bindings: &Bindings<'a>, input: Item) -> Last {
        let location = input.location.clone();
        Ok(Some(Item { value: self.collect(items, bindings, input)?.into(), location }))
    }

    #[inline(never)]
    fn index(
        &self,
        target: &'a Expr,
        key: &'a Expr,
        optional: bool,
        bindings: &Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Last {
        self.then(key, bindings, (input.untracked(), input), sink, |key, input, sink| {
            self.then(target, bindings, (input, ()), sink, |target, (), _| target.index(&key.value, optional))
        })
    }

    /// As in jq, the right operand is the outer loop.
    #[inline(never)]
    fn binary(
        &self,
        operator: Operator,
        left: &'a Expr,
        right: &'a Expr,
        bindings: &Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Last {
        self.then(
            right,
            bindings,
            (input.untracked(), input),
            sink,
            |right, Item { value, location }, sink| {
                self.then(
                    left,
                    bindings,
                    (value.into(), (right.value, location)),
                    sink,
                    |left, (right, location), _| {
                        Ok(Some(Item { value: operator(left.value, right)?, location }))
                    },
                )
            },
        )
    }

    /// As with an operator, the last argument is the outer loop.
    #[inline(never)]
    fn native(
        &self,
        native: Native,
        arguments: &'a [Expr],
        bindings: &Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Last {
        match native {
            Native::Zero(function) => Ok(Some(Item { value: function(input.value)?, ..input })),
            Native::One(function) => {
                self.then(&arguments[0], bindings, (input.untracked(), input), sink, |first, input, _| {
                    Ok(Some(Item { value: function(input.value, first.value)?, ..input }))
                })
            }
            Native::Two(function) => {
                self.then(&arguments[1], bindings, (input.untracked(), input), sink, |second, input, sink| {
                    self.then(
                        &arguments[0],
                        bindings,
                        (input.untracked(), (input, second)),
                        sink,
                        |first, (input, second), _| {
                            Ok(Some(Item {
                                value: function(input.value, first.value, second.value)?,
                                ..input
                            }))
                        },
                    )
                })
            }
            Native::Generator(_, generator) => {
                generator(builtins::Call { evaluator: self, arguments, bindings }, input, sink)
            }
        }
    }

    #[inline(never)]
    fn object(
        &self,
        entries: &'a [(Expr, Option<Expr>)],
        bindings: &Bindings<'a>,
        (input, mut members): (Item, Members),
        sink: Sink,
    ) -> Last {
        let Some(((key, value), rest)) = entries.split_first() else {
            return Ok(Some(input.with_value(members)));
        };
        members.reserve_exact(entries.len());
        self.then(
            key,
            bindings,
            (input.untracked(), (input, members)),
            sink,
            |key, (input, members), sink| {
                let insert = |value: Item, (input, mut members): (Item, Members), sink: Sink| {
                    members.insert(key.value.clone().into_key()?, value.value);
                    self.object(rest, bindings, (input, members), sink)
                };
                match value {
                    Some(value) => {
                        self.then(value, bindings, (input.untracked(), (input, members)), sink, insert)
                    }
                    None => insert(path::index(&input.value, &key.value)?.into(), (input, members), sink),
                }
            },
        )
    }

    /// Runs `body`, and returns an error that it raises as the inner `Err`. An error from the sink is passed on.
    fn catch(
        &self,
        body: &'a Expr,
        bindings: Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Result<std::result::Result<Option<Item>, Value>> {
        let mut sink_failed = false;
        let ended = self.eval(body, bindings, input, &mut |item| {
            let sent = sink(item);
            sink_failed = sent.is_err();
            sent
        });
        match ended {
            Err(Stop::Error(error)) if !sink_failed => Ok(Err(error)),
            ended => ended.map(Ok),
        }
    }

    #[inline(never)]
    fn try_catch(
        &self,
        body: &'a Expr,
        handler: Option<&'a Expr>,
        bindings: &Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Last {
        let location = input.location.clone();
        match (self.catch(body, bindings.clone(), input, sink)?, handler) {
            (Ok(last), _) => Ok(last),
            (Err(_), None) => Ok(None),
            (Err(value), Some(handler)) => {
                self.eval(handler, bindings.clone(), Item { value, location }, sink)
            }
        }
    }

    #[inline(never)]
    fn label(&self, body: &'a Expr, bindings: Bindings<'a>, input: Item, sink: Sink) -> Last {
        let label = Value::object([("__jq", self.labels.replace(self.labels.get().wrapping_add(1)).into())]);
        match self.catch(body, bindings.with_value(label.clone()), input, sink)? {
            Ok(last) => Ok(last),
            Err(error) if error == label => Ok(None),
            Err(error) => Err(Stop::Error(error)),
        }
    }
}

/// Returns the bindings for a function's body.
#[inline(never)]
fn bind_arguments<'a>(arguments: &'a [Expr], caller: &Bindings<'a>, depth: usize) -> Bindings<'a> {
    arguments.iter().fold(caller.outer(depth).clone(), |callee, argument| {
        // A parameter that is handed on is not wrapped again, or each round of a recursion would be slower.
        callee.with(match argument {
            Expr::Binding { depth } => caller.get(*depth).clone(),
            _ => Binding::Filter(argument, caller.clone()),
        })
    })
}
