//! The builtins that steer a stream of outputs, and those for paths.

use super::Native::{Generator, One, Two, Zero};
use super::{Call, Table};
use crate::error::{Result, Stop};
use crate::eval::{Item, Last, Sink, flush};
use crate::operators::{add, subtract};
use crate::path::{self, as_path};
use crate::value::Value;

pub const BUILTINS: Table = &[
    (
        "select",
        Generator(1, |call, input, sink| {
            call.bind(0, input, sink, &|condition, input, _| Ok(condition.is_truthy().then_some(input)))
        }),
    ),
    ("map", Generator(1, map)),
    ("empty", Generator(0, |_, _, _| Ok(None))),
    ("not", Zero(|value| Ok((!value.is_truthy()).into()))),
    ("error", Zero(|error| Err(Stop::Error(error)))),
    ("error", One(|_, error| Err(Stop::Error(error)))),
    ("first", Generator(1, |call, input, _| call.find(0, input, &mut |item| Ok(Some(item))))),
    ("last", Generator(1, last)),
    (
        "limit",
        Generator(2, |call, input, sink| {
            call.bind(0, input, sink, &|count, input, sink| limit(call, count, input, sink))
        }),
    ),
    (
        "skip",
        Generator(2, |call, input, sink| {
            call.bind(0, input, sink, &|count, input, sink| skip(call, count, input, sink))
        }),
    ),
    ("any", Generator(2, |call, input, _| quantify(call, input, true))),
    ("all", Generator(2, |call, input, _| quantify(call, input, false))),
    ("add", Generator(1, sum)),
    (
        "range",
        Generator(1, |call, input, sink| {
            call.bind(0, input, sink, &|end, input, sink| range(&0.0.into(), &end, input, sink))
        }),
    ),
    (
        "range",
        Generator(2, |call, input, sink| {
            call.bind(0, input, sink, &|start, input, sink| {
                call.bind(1, input, sink, &|end, input, sink| range(&start, &end, input, sink))
            })
        }),
    ),
    ("recurse", Generator(0, |_, input, sink| recurse(input, sink).map(|()| None))),
    ("path", Generator(1, paths)),
    (
        "getpath",
        Generator(1, |call, input, sink| {
            call.bind(0, input, sink, &|path, input, _| input.descend(as_path(&path)?).map(Some))
        }),
    ),
    ("setpath", Two(|mut root, keys, value| path::set(&mut root, as_path(&keys)?, value).map(|()| root))),
    (
        "delpaths",
        One(|root, paths| match paths {
            Value::Array(_) => path::delete(root, paths.into_elements()?),
            _ => Err(Stop::error("Paths must be specified as an array")),
        }),
    ),
];

fn map(call: Call, input: Item, _: Sink) -> Last {
    let mut mapped = Vec::new();
    let apply = &mut |element| {
        call.send(0, element, &mut |item| {
            mapped.push(item.value);
            Ok(())
        })
    };
    flush(input.iterate(false, apply)?, apply)?;
    Ok(Some(input.with_value(mapped)))
}

fn last(call: Call, input: Item, _: Sink) -> Last {
    let mut last = None;
    call.send(0, input.clone(), &mut |item| {
        last = Some(item.value);
        Ok(())
    })?;
    Ok(last.map(|value| input.with_value(value)))
}

fn sum(call: Call, input: Item, _: Sink) -> Last {
    let mut total = Value::Null;
    call.send(0, input.clone(), &mut |item| {
        add(std::mem::take(&mut total), item.value).map(|sum| total = sum)
    })?;
    Ok(Some(input.with_value(total)))
}

/// Whether `count` is above zero. jq compares it before it checks that it is a number.
fn is_positive(count: &Value, builtin: &str) -> Result<bool> {
    match count.compare(&0.0.into()) {
        std::cmp::Ordering::Less => Err(Stop::error(format!("{builtin} doesn't support negative count"))),
        ordering => Ok(ordering.is_gt()),
    }
}

fn count_down(count: &mut Value) -> Result<f64> {
    *count = subtract(count.clone(), 1.0.into())?;
    Ok(count.as_f64().unwrap_or_default())
}

fn limit(call: Call, mut count: Value, input: Item, sink: Sink) -> Last {
    if !is_positive(&count, "limit")? {
        return Ok(None);
    }
    call.find(1, input, &mut |item| {
        if count_down(&mut count)? <= 0.0 { Ok(Some(item)) } else { sink(item).map(|()| None) }
    })
}

fn skip(call: Call, mut count: Value, input: Item, sink: Sink) -> Last {
    if !is_positive(&count, "skip")? {
        return call.eval(1, input, sink);
    }
    call.send(1, input, &mut |item| if count_down(&mut count)? < 0.0 { sink(item) } else { Ok(()) })?;
    Ok(None)
}

/// Runs `any` or `all`, which stop at the first condition whose truth equals `decisive`.
fn quantify(call: Call, input: Item, decisive: bool) -> Last {
    let found =
        call.find(0, input.untracked(), &mut |item| {
            call.find(1, item, &mut |condition| {
                Ok((condition.value.is_truthy() == decisive).then_some(condition))
            })
        })?;
    Ok(Some(input.with_value(found.is_some() == decisive)))
}

fn range(start: &Value, end: &Value, input: Item, sink: Sink) -> Last {
    let (Some(mut position), Some(end)) = (start.as_f64(), end.as_f64()) else {
        return Err(Stop::error("Range bounds must be numeric"));
    };
    // The first output is `start` itself, with its digits.
    let mut item = input.with_value(start.clone());
    loop {
        if position >= end {
            return Ok(None);
        }
        sink(item.clone())?;
        position += 1.0;
        item.value = position.into();
    }
}

fn recurse(item: Item, sink: Sink) -> Result<()> {
    sink(item.clone())?;
    let descend = &mut |child| recurse(child, sink);
    flush(item.iterate(true, descend)?, descend)
}

fn paths(call: Call, input: Item, sink: Sink) -> Last {
    let path_of = |item: Item| Ok(Item { value: item.path()?.into(), location: input.location.clone() });
    call.eval(0, Item::root(input.value.clone()), &mut |item| sink(path_of(item)?))?.map(path_of).transpose()
}
