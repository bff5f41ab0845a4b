//! What JSON values mean in Liquid.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Deref;
use std::rc::Rc;

use toolcell_sdk::{Value, exact};

/// A value that is cheap to pass on: part of the caller's data or the template, or made while rendering.
#[derive(Clone)]
pub enum Held<'a> {
    Given(&'a Value),
    Made(Rc<Value>),
}

impl Held<'_> {
    pub const NIL: Self = Self::Given(&Value::Null);

    pub fn new(value: impl Into<Value>) -> Self {
        Self::Made(Rc::new(value.into()))
    }
}

impl Deref for Held<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        match self {
            Self::Given(value) => value,
            Self::Made(value) => value,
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
        Value::Object(members) => Some(members.len()),
        _ => None,
    }
}

/// A negative index counts from the end.
pub fn member<'a>(value: &'a Value, key: &Value) -> Option<&'a Value> {
    let Value::Array(items) = value else { return value.get(&*text(key)) };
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

/// Only numbers have an order among numbers, and texts among texts.
pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Number(left), Value::Number(right)) => {
            // Integers past 2^53 may be alike as floats.
            let exact = |number: &toolcell_sdk::serde_json::Number| {
                number.as_i128().or_else(|| number.as_f64().map(|float| float as i128))
            };
            Some(left.as_f64()?.partial_cmp(&right.as_f64()?)?.then(exact(left).cmp(&exact(right))))
        }
        _ => None,
    }
}

pub fn equals(left: &Value, right: &Value) -> bool {
    compare(left, right).map_or_else(|| left == right, Ordering::is_eq)
}

pub fn contains(whole: &Value, part: &Value) -> bool {
    match whole {
        Value::String(whole) => !part.is_null() && whole.contains(&*text(part)),
        Value::Array(items) => items.iter().any(|item| equals(item, part)),
        Value::Object(members) => members.contains_key(&*text(part)),
        _ => false,
    }
}
