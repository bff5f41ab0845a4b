//! The constructs that bind a pattern: `as`, `reduce` and `foreach`.

use std::mem::take;

use super::item::Location;
use super::{Bindings, Evaluator, Item, Last, Sink, flush};
use crate::error::Stop;
use crate::syntax::{Destructuring, Expr, Fold, Pattern};
use crate::value::Value;

/// The code that runs once a pattern's variables are bound.
type Body<'b, 'a> = &'b mut dyn FnMut(Bindings<'a>, Location, Sink) -> Last;

impl<'a> Evaluator<'a> {
    #[inline(never)]
    pub(super) fn bind(
        &self,
        source: &'a Expr,
        pattern: &'a Pattern,
        body: &'a Expr,
        bindings: &Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Last {
        self.then(
            source,
            bindings,
            (input.untracked(), input),
            sink,
            |matched, Item { value, location }, sink| {
                self.match_pattern(
                    pattern,
                    bindings,
                    Item { location, ..matched },
                    sink,
                    &mut |bindings, location, sink| {
                        self.eval(body, bindings, Item { value: value.clone(), location }, sink)
                    },
                )
            },
        )
    }

    #[inline(never)]
    pub(super) fn reduce(&self, fold: &'a Fold, bindings: &Bindings<'a>, input: Item, sink: Sink) -> Last {
        // If there are several initial values, jq gives the source its input for the first one only.
        let mut source_input = input.value.clone();
        self.then(
            &fold.initial,
            bindings,
            (input, ()),
            sink,
            |Item { value: mut state, location }, (), sink| {
                let input = Item { value: take(&mut source_input), location: location.clone() };
                self.then(&fold.source, bindings, (input, ()), sink, |item, (), sink| {
                    self.match_pattern(&fold.pattern, bindings, item, sink, &mut |bindings, location, _| {
                        self.send(
                            &fold.update,
                            &bindings,
                            Item { value: take(&mut state), location },
                            &mut |updated| {
                                state = updated.value;
                                Ok(())
                            },
                        )?;
                        Ok(None)
                    })
                })?;
                Ok(Some(Item { value: state, location }))
            },
        )
    }

    #[inline(never)]
    pub(super) fn foreach(
        &self,
        fold: &'a Fold,
        extract: &'a Expr,
        bindings: &Bindings<'a>,
        input: Item,
        sink: Sink,
    ) -> Last {
        let source_input = input.value.clone();
        self.then(&fold.initial, bindings, (input, source_input), sink, |initial, source_input, sink| {
            let Item { value: mut state, location } = initial;
            self.then(
                &fold.source,
                bindings,
                (Item { value: source_input, location }, ()),
                sink,
                |item, (), sink| {
                    self.match_pattern(
                        &fold.pattern,
                        bindings,
                        item,
                        sink,
                        &mut |bindings, location, sink| {
                            let old = Item { value: take(&mut state), location };
                            self.then(&fold.update, &bindings, (old, ()), sink, |updated, (), sink| {
                                state = updated.value.clone();
                                self.eval(extract, bindings.clone(), updated, sink)
                            })
                        },
                    )
                },
            )
        })
    }

    fn match_pattern(
        &self,
        pattern: &'a Pattern,
        bindings: &Bindings<'a>,
        item: Item,
        sink: Sink,
        body: Body<'_, 'a>,
    ) -> Last {
        let Pattern::Destructure(alternatives) = pattern else {
            return body(bindings.clone().with_value(item.value), item.location, sink);
        };
        let mut alternatives = alternatives.iter();
        while let Some(alternative) = alternatives.next() {
            let ended = self.destructure(
                alternative,
                bindings,
                (vec![item.value.clone()], item.location.clone()),
                sink,
                body,
            );
            if alternatives.len() == 0 {
                return ended;
            }
            // Unlike `try`, `?//` also moves on after an error in what consumes its outputs.
            match ended.and_then(|last| flush(last, sink)) {
                Err(Stop::Error(_)) => {}
                // jq treats the signal to stop as an error too, and produces more outputs than were asked for.
                Err(Stop::Satisfied) => {
                    let message = "`?//` cannot be stopped early by `first`, `limit`, `any` or `|=`; \
                                   collect its outputs in an array first";
                    return Err(Stop::Unsupported(message.into()));
                }
                ended => return ended.map(|()| None),
            }
        }
        Ok(None)
    }

    /// Takes the pattern's next step, or runs the body once `parts` is complete.
    fn destructure(
        &self,
        pattern: &'a Destructuring,
        bindings: &Bindings<'a>,
        (parts, location): (Vec<Value>, Location),
        sink: Sink,
        body: Body<'_, 'a>,
    ) -> Last {
        let Some((parent, key)) = pattern.steps.get(parts.len() - 1) else {
            let values =
                pattern.variables.iter().map(|part| part.map_or(Value::Null, |part| parts[part].clone()));
            return body(values.fold(bindings.clone(), Bindings::with_value), location, sink);
        };
        let parent = Item { value: parts[*parent].clone(), location };
        self.then(key, bindings, (parent.untracked(), parts), sink, |key, mut parts, sink| {
            let Item { value, location } = parent.index(&key.value, false)?.unwrap_or_default();
            parts.push(value);
            self.destructure(pattern, bindings, (parts, location), sink, body)
        })
    }
}
