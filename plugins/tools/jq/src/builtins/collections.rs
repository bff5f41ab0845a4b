//! The builtins for arrays and objects.

use super::Native::{Generator, One, Zero};
use super::{Call, Table};
use crate::error::{Result, Stop};
use crate::eval::{Item, Last};
use crate::operators::{add, subtract};
use crate::path;
use crate::value::{Members, Value, sorted_keys};

/// The elements of an array as `(key, element)` pairs.
type Keyed = Vec<(Value, Value)>;

const NOT_SORTABLE: &str = "cannot be sorted, as they are not both arrays";
const NOT_ITERABLE: &str = "cannot be iterated over";

pub const BUILTINS: Table = &[
    ("length", Zero(length)),
    ("type", Zero(|value| Ok(value.type_name().into()))),
    ("add", Zero(|value| value.into_elements()?.into_iter().try_fold(Value::Null, add))),
    (
        "keys",
        Zero(|value| match &value {
            Value::Object(members) => Ok(sorted_keys(members).into_iter().cloned().collect()),
            _ => Ok(keys(&value)?.into()),
        }),
    ),
    ("keys_unsorted", Zero(|value| Ok(keys(&value)?.into()))),
    ("has", One(|value, key| Ok(has(&value, &key)?.into()))),
    (
        "contains",
        One(|whole, part| match whole.rank() == part.rank() {
            true => Ok(contains(&whole, &part).into()),
            false => Err(Stop::bad_pair(&whole, &part, "cannot have their containment checked")),
        }),
    ),
    ("to_entries", Zero(to_entries)),
    ("from_entries", Zero(from_entries)),
    ("sort", Zero(|value| Ok(sorted(value)?.into()))),
    (
        "unique",
        Zero(|value| {
            let mut items = sorted(value)?;
            items.dedup();
            Ok(items.into())
        }),
    ),
    ("min", Zero(|value| Ok(extreme(self_keyed(&value)?, true)))),
    ("max", Zero(|value| Ok(extreme(self_keyed(&value)?, false)))),
    (
        "sort_by",
        Generator(1, |call, input, _| {
            by_key(call, input, NOT_SORTABLE, |keyed| {
                sort_keyed(keyed).into_iter().map(|(_, item)| item).collect()
            })
        }),
    ),
    (
        "group_by",
        Generator(1, |call, input, _| {
            by_key(call, input, NOT_SORTABLE, |keyed| {
                per_group(keyed, |group| group.iter().map(|(_, item)| item.clone()).collect())
            })
        }),
    ),
    (
        "unique_by",
        Generator(1, |call, input, _| {
            by_key(call, input, NOT_SORTABLE, |keyed| per_group(keyed, |group| group[0].1.clone()))
        }),
    ),
    (
        "min_by",
        Generator(1, |call, input, _| by_key(call, input, NOT_ITERABLE, |keyed| extreme(keyed, true))),
    ),
    (
        "max_by",
        Generator(1, |call, input, _| by_key(call, input, NOT_ITERABLE, |keyed| extreme(keyed, false))),
    ),
    ("reverse", Zero(reverse)),
    ("flatten", Zero(|value| flatten(value, &f64::INFINITY.into()))),
    ("flatten", One(|value, depth| flatten(value, &depth))),
    ("bsearch", One(binary_search)),
    ("indices", One(indices)),
];

fn length(value: Value) -> Result<Value> {
    Ok(match &value {
        Value::Null => 0.0.into(),
        Value::Bool(_) => return Err(Stop::bad_value(&value, "has no length")),
        Value::Number(number) => Value::Number(number.abs()),
        Value::String(text) => text.chars().count().into(),
        Value::Array(items) => items.len().into(),
        Value::Object(members) => members.len().into(),
    })
}

fn keys(value: &Value) -> Result<Vec<Value>> {
    match value {
        Value::Object(members) => Ok(members.keys().cloned().map(Value::from).collect()),
        Value::Array(items) => Ok((0..items.len()).map(Value::from).collect()),
        _ => Err(Stop::bad_value(value, "has no keys")),
    }
}

fn has(value: &Value, key: &Value) -> Result<bool> {
    match (value, key) {
        (Value::Null, _) => Ok(false),
        (Value::Object(members), Value::String(key)) => Ok(members.contains_key(key)),
        (Value::Array(items), Value::Number(index)) => {
            Ok((0.0..items.len() as f64).contains(&index.to_f64().trunc()))
        }
        _ => Err(Stop::error(format!(
            "Cannot check whether {} has a {} key",
            value.type_name(),
            key.type_name()
        ))),
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(whole), Value::Array(parts)) => {
            parts.iter().all(|part| whole.iter().any(|item| contains(item, part)))
        }
        (Value::Object(whole), Value::Object(parts)) => {
            parts.iter().all(|(key, part)| whole.get(key).is_some_and(|member| contains(member, part)))
        }
        _ => whole == part,
    }
}

fn to_entries(value: Value) -> Result<Value> {
    let names = ["key".into(), "value".into()];
    let entry = |(key, value)| names.iter().cloned().zip([key, value]).collect::<Members>();
    Ok(keys(&value)?.into_iter().zip(value.into_elements()?).map(entry).collect())
}

fn from_entries(entries: Value) -> Result<Value> {
    let key_names = ["key", "Key", "name", "Name"].map(Value::from);
    let value_names = ["value", "Value"].map(Value::from);
    let mut members = Members::default();
    for entry in entries.into_elements()? {
        let mut key = Value::Null;
        for name in &key_names {
            if !key.is_truthy() {
                key = path::index(&entry, name)?;
            }
        }
        let value_name = &value_names[usize::from(!has(&entry, &value_names[0])?)];
        members.insert(key.into_key()?, path::index(&entry, value_name)?);
    }
    Ok(members.into())
}

fn sorted(value: Value) -> Result<Vec<Value>> {
    value.as_array().ok_or_else(|| Stop::bad_value(&value, "cannot be sorted, as it is not an array"))?;
    let mut items = value.into_elements()?;
    items.sort_by(Value::sort_order);
    Ok(items)
}

fn self_keyed(value: &Value) -> Result<Keyed> {
    let items = value.as_array().ok_or_else(|| Stop::bad_pair(value, value, NOT_ITERABLE))?;
    Ok(items.iter().map(|item| (item.clone(), item.clone())).collect())
}

/// Runs a `*_by` builtin. An element's key is the array of all outputs of the argument for that element.
fn by_key(call: Call, input: Item, message: &str, arrange: fn(Keyed) -> Value) -> Last {
    let with_key = |item: Value| Ok((call.collect(0, item.clone())?.into(), item));
    let keyed: Keyed =
        input.value.clone().into_elements()?.into_iter().map(with_key).collect::<Result<_>>()?;
    match input.value {
        Value::Array(_) => Ok(Some(input.with_value(arrange(keyed)))),
        _ => Err(Stop::bad_pair(&input.value, &keyed.into_iter().map(|(key, _)| key).collect(), message)),
    }
}

fn sort_keyed(mut keyed: Keyed) -> Keyed {
    keyed.sort_by(|left, right| left.0.sort_order(&right.0));
    keyed
}

fn per_group(keyed: Keyed, summarize: fn(&[(Value, Value)]) -> Value) -> Value {
    sort_keyed(keyed).chunk_by(|left, right| left.0 == right.0).map(summarize).collect()
}

/// The least or the greatest element. Among equals, the least is the first and the greatest is the last.
fn extreme(keyed: Keyed, wants_least: bool) -> Value {
    let best = keyed
        .into_iter()
        .reduce(|best, next| if next.0.compare(&best.0).is_lt() == wants_least { next } else { best });
    best.map(|(_, item)| item).unwrap_or_default()
}

/// jq indexes the input from its last position down, so any input of length 0 returns an empty array.
fn reverse(value: Value) -> Result<Value> {
    match length(value.clone())?.as_f64().unwrap_or_default() {
        _ if value.as_array().is_some() => Ok(value.into_elements()?.into_iter().rev().collect()),
        0.0 => Ok(Vec::new().into()),
        length => path::index(&value, &(length - 1.0).into()),
    }
}

fn flatten(value: Value, depth: &Value) -> Result<Value> {
    fn append(flat: &mut Vec<Value>, value: Value, depth: &Value) -> Result<()> {
        for item in value.into_elements()? {
            match item {
                Value::Array(_) if *depth != 0.0.into() => {
                    append(flat, item, &subtract(depth.clone(), 1.0.into())?)?
                }
                _ => flat.push(item),
            }
        }
        Ok(())
    }
    if depth.compare(&0.0.into()).is_lt() {
        return Err(Stop::error("flatten depth must not be negative"));
    }
    let mut flat = Vec::new();
    append(&mut flat, value, depth)?;
    Ok(flat.into())
}

/// jq's `bsearch`. Among equal items, the standard library's search would find a different one.
fn binary_search(value: Value, wanted: Value) -> Result<Value> {
    let items = value.as_array().ok_or_else(|| Stop::bad_value(&value, "cannot be searched from"))?;
    let mut range = 0..items.len();
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        match wanted.compare(&items[middle]) {
            std::cmp::Ordering::Less => range.end = middle,
            std::cmp::Ordering::Equal => return Ok(middle.into()),
            std::cmp::Ordering::Greater => range.start = middle + 1,
        }
    }
    Ok((-1.0 - range.start as f64).into())
}

fn indices(value: Value, wanted: Value) -> Result<Value> {
    match (&value, &wanted) {
        (Value::String(text), Value::String(wanted)) => {
            let is_found = |offset: usize| !wanted.is_empty() && text[offset..].starts_with(&**wanted);
            let characters = text.char_indices().enumerate();
            Ok(characters
                .filter(|(_, (offset, _))| is_found(*offset))
                .map(|(position, _)| position)
                .collect())
        }
        (Value::Array(_), _) if wanted.as_array().is_none() => path::index(&value, &vec![wanted].into()),
        _ => path::index(&value, &wanted),
    }
}
