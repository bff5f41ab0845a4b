//! Filters on lists. Nil is an empty list, any other value is a list of one, and nested lists are flattened.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use toolcell_sdk::{Value, exact};

use super::{Call, Outcome};
use crate::budget::check_size;
use crate::error::excerpt;
use crate::number::{Number, count, is_number};
use crate::value::{self, compare, equals, flatten, is_truthy, members, text};

pub fn items(value: &Value) -> Vec<&Value> {
    if value.is_null() { Vec::new() } else { flatten(value) }
}

/// The item's member that the first argument names, or the item itself if there is no argument.
pub fn key<'v>(call: &'v Call, item: &'v Value) -> Result<&'v Value, String> {
    match call.argument(0) {
        Value::Null => Ok(item),
        name => property(item, name),
    }
}

/// An item's property. As in Ruby, a string has each of its substrings as a property.
fn property<'v>(item: &'v Value, name: &'v Value) -> Result<&'v Value, String> {
    let found = match (item, name.as_str()) {
        _ if is_number(item) => return Err(no_members(item)),
        (Value::Object(members), Some(name)) => members.get(name),
        (Value::String(whole), Some(part)) => whole.contains(part).then_some(name),
        _ => None,
    };
    Ok(found.unwrap_or(&Value::Null))
}

fn no_members(item: &Value) -> String {
    format!(
        "the list holds {}, which has no members; give a list of objects",
        excerpt(&exact::to_string(item))
    )
}

/// Each item with its [`key`].
fn keyed<'v>(call: &'v Call) -> Result<Vec<(&'v Value, &'v Value)>, String> {
    items(call.input).into_iter().map(|item| Ok((item, key(call, item)?))).collect()
}

fn list_of<'v, T>(pairs: impl IntoIterator<Item = (&'v Value, T)>) -> Outcome {
    Ok(pairs.into_iter().map(|(item, _)| item.clone()).collect())
}

pub fn first(call: &Call) -> Outcome {
    Ok(match &**call.input {
        Value::String(text) => text.chars().next().map(String::from).into(),
        Value::Array(items) => items.first().cloned().into(),
        other => value::first_pair(other),
    })
}

pub fn last(call: &Call) -> Outcome {
    Ok(match &**call.input {
        Value::String(text) => text.chars().next_back().map(String::from).into(),
        other => other.as_array().and_then(|items| items.last()).cloned().into(),
    })
}

pub fn join(call: &Call) -> Outcome {
    let separator = call.arguments.first().map_or(" ".into(), |it| text(it));
    let parts: Vec<_> = items(call.input).into_iter().map(text).collect();
    check_size(parts.len().saturating_mul(separator.len()))?;
    Ok(parts.join(&separator).into())
}

pub fn map(call: &Call) -> Outcome {
    items(call.input).into_iter().map(|item| property(item, call.argument(0)).cloned()).collect()
}

/// Pairs each item with whether it matches: whether the property that the first argument names equals the second
/// argument, or is truthy if that argument is nil.
fn tested<'v>(call: &'v Call) -> Result<Vec<(&'v Value, bool)>, String> {
    let (name, wanted) = (call.argument(0), call.argument(1));
    if name.is_null() {
        return Ok(Vec::new());
    }
    let test = |item: &'v Value| {
        // Liquid returns nil for the whole list here, which would lose the items that do match.
        if members(item).is_none() && !item.is_string() {
            return Err(no_members(item));
        }
        let found = property(item, name)?;
        Ok((item, if wanted.is_null() { is_truthy(found) } else { equals(found, wanted) }))
    };
    items(call.input).into_iter().map(test).collect()
}

pub fn select(call: &Call) -> Outcome {
    list_of(tested(call)?.into_iter().filter(|(_, is_match)| *is_match))
}

pub fn reject(call: &Call) -> Outcome {
    list_of(tested(call)?.into_iter().filter(|(_, is_match)| !is_match))
}

pub fn find(call: &Call) -> Outcome {
    Ok(tested(call)?.into_iter().find(|(_, is_match)| *is_match).map(|(item, _)| item.clone()).into())
}

pub fn find_index(call: &Call) -> Outcome {
    Ok(tested(call)?.iter().position(|(_, is_match)| *is_match).into())
}

pub fn has(call: &Call) -> Outcome {
    Ok(tested(call)?.iter().any(|(_, is_match)| *is_match).into())
}

pub fn compact(call: &Call) -> Outcome {
    list_of(keyed(call)?.into_iter().filter(|(_, key)| !key.is_null()))
}

pub fn concat(call: &Call) -> Outcome {
    let more = call.argument(0).as_array().ok_or("its argument must be a list")?;
    Ok(items(call.input).into_iter().chain(more).cloned().collect())
}

pub fn reverse(call: &Call) -> Outcome {
    Ok(items(call.input).into_iter().rev().cloned().collect())
}

pub fn uniq(call: &Call) -> Outcome {
    let mut seen = BTreeSet::new();
    list_of(keyed(call)?.into_iter().filter(|(_, key)| seen.insert(key.to_string())))
}

/// Sorts with nil last. The other keys are checked first, since a sort may panic unless the order is total.
pub fn sort(call: &Call) -> Outcome {
    let (mut known, unknown): (Vec<_>, Vec<_>) =
        keyed(call)?.into_iter().partition(|(_, key)| !key.is_null());
    let are_texts = known.iter().all(|(_, key)| key.is_string());
    if known.len() > 1
        && !are_texts
        && !known.iter().all(|(_, key)| is_number(key) && Number::read(key).is_ok())
    {
        return Err("it sorts only texts or only numbers; use sort_natural for a mix".to_owned());
    }
    known.sort_by(|(_, a), (_, b)| compare(a, b).unwrap_or(Ordering::Equal));
    list_of(known.into_iter().chain(unknown))
}

pub fn sort_natural(call: &Call) -> Outcome {
    let mut pairs = keyed(call)?;
    pairs.sort_by_cached_key(|(_, key)| (key.is_null(), text(key).to_ascii_lowercase()));
    list_of(pairs)
}

/// Takes part of a list, or of the characters of a text.
pub fn slice(call: &Call) -> Outcome {
    let start = count(call.argument(0))?;
    let length = if call.argument(1).is_null() { 1 } else { count(call.argument(1))? };
    let length = usize::try_from(length.max(0)).unwrap_or(usize::MAX);
    let skipped = |total: usize| {
        usize::try_from(if start < 0 { start + total as i128 } else { start }).unwrap_or(total)
    };
    if let Value::Array(items) = &**call.input {
        return Ok(items.iter().skip(skipped(items.len())).take(length).cloned().collect());
    }
    let text = call.text();
    Ok(Value::String(text.chars().skip(skipped(text.chars().count())).take(length).collect()))
}
