//! What JSON values mean in Liquid.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Deref;
use std::rc::Rc;

use toolcell_sdk::serde_json::Map;
use toolcell_sdk::{Value, exact, json};

use crate::number::{Number, is_number};

/// A value that is cheap to clone: borrowed from the caller's data or the template, or created while rendering.
#[derive(Clone)]
pub enum ValueRef<'a> {
    Borrowed(&'a Value),
    Owned(Rc<Value>),
}

impl ValueRef<'_> {
    pub const NIL: Self = Self::Borrowed(&Value::Null);

    pub fn new(value: impl Into<Value>) -> Self {
        Self::Owned(Rc::new(value.into()))
    }
}

impl Deref for ValueRef<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        match self {
            Self::Borrowed(value) => value,
            Self::Owned(value) => value,
        }
    }
}

/// A value as a template writes it in text: nil is empty, and a list or object is its JSON.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => exact::to_string(other).into(),
    }
}

/// The members of an object. A long number is stored as an object, but does not count as one.
pub fn members(value: &Value) -> Option<&Map<String, Value>> {
    value.as_object().filter(|_| !is_number(value))
}

/// The first key and value of an object, or else nil.
pub fn first_pair(value: &Value) -> Value {
    members(value).and_then(|members| members.iter().next()).map(|(name, value)| json!([name, value])).into()
}

/// The items of a list and of the lists in it. Any other value is its own one item.
pub fn flatten(value: &Value) -> Vec<&Value> {
    let mut items = Vec::new();
    let mut pending = vec![value];
    while let Some(next) = pending.pop() {
        match next {
            Value::Array(nested) => pending.extend(nested.iter().rev()),
            item => items.push(item),
        }
    }
    items
}

/// Whether Liquid treats a character as white space. A no-break space does not count.
pub fn is_space(character: char) -> bool {
    character.is_ascii_whitespace() || character == '\u{b}'
}

pub fn is_truthy(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    }
}

pub fn is_blank(value: &Value) -> bool {
    !is_truthy(value) || is_empty(value) || value.as_str().is_some_and(|text| text.trim().is_empty())
}

pub fn size(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        other => members(other).map(Map::len),
    }
}

/// Looks up a key of an object, or an index of a list. A negative index counts from the end.
pub fn member<'a>(value: &'a Value, key: &Value) -> Option<&'a Value> {
    let Value::Array(items) = value else { return members(value)?.get(&*text(key)) };
    match key.as_str() {
        Some("first") => items.first(),
        Some("last") => items.last(),
        _ => {
            let index = key.as_i64().or_else(|| key.as_str()?.parse().ok())?;
            let distance = usize::try_from(index.unsigned_abs()).ok()?;
            items.get(if index < 0 { items.len().checked_sub(distance)? } else { distance })
        }
    }
}

/// Orders two numbers or two strings. Any other pair has no order.
pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        _ if left.is_i64() && right.is_i64() => Some(left.as_i64().cmp(&right.as_i64())),
        _ if left.is_f64() && right.is_f64() => left.as_f64().partial_cmp(&right.as_f64()),
        _ if is_number(left) && is_number(right) => {
            Some(Number::read(left).ok()?.value.cmp(&Number::read(right).ok()?.value))
        }
        _ => None,
    }
}

pub fn equals(left: &Value, right: &Value) -> bool {
    compare(left, right).map_or_else(|| left == right, Ordering::is_eq)
}

pub fn contains(whole: &Value, part: &Value) -> bool {
    match whole {
        _ if !is_truthy(part) => false,
        Value::String(whole) => whole.contains(&*text(part)),
        Value::Array(items) => items.iter().any(|item| equals(item, part)),
        other => members(other).is_some_and(|members| members.contains_key(&*text(part))),
    }
}
