//! The arithmetic operators. Each changes its left operand in place if nothing else holds it.

use std::mem::take;
use std::rc::Rc;

use crate::error::{Result, Stop};
use crate::value::{Members, Value};

pub type Operator = fn(Value, Value) -> Result<Value>;

pub fn add(mut left: Value, right: Value) -> Result<Value> {
    match (&mut left, &right) {
        (Value::Null, _) => return Ok(right),
        (_, Value::Null) => {}
        (Value::Number(left), Value::Number(right)) => return Ok((left.to_f64() + right.to_f64()).into()),
        (Value::String(text), Value::String(more)) => text.push_str(more),
        (Value::Array(items), Value::Array(more)) => Rc::make_mut(items).extend_from_slice(more),
        (Value::Object(members), Value::Object(more)) => {
            Rc::make_mut(members).extend(more.iter().map(|(key, member)| (key.clone(), member.clone())));
        }
        _ => return Err(Stop::bad_pair(&left, &right, "cannot be added")),
    }
    Ok(left)
}

pub fn subtract(left: Value, right: Value) -> Result<Value> {
    match (&left, &right) {
        (Value::Number(left), Value::Number(right)) => Ok((left.to_f64() - right.to_f64()).into()),
        (Value::Array(items), Value::Array(unwanted)) => {
            Ok(items.iter().filter(|item| !unwanted.contains(item)).cloned().collect())
        }
        _ => Err(Stop::bad_pair(&left, &right, "cannot be subtracted")),
    }
}

pub fn multiply(left: Value, right: Value) -> Result<Value> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => Ok((left.to_f64() * right.to_f64()).into()),
        (Value::String(text), Value::Number(times)) | (Value::Number(times), Value::String(text)) => {
            match times.to_f64() {
                times if times < 0.0 || times.is_nan() => Ok(Value::Null),
                times if text.len().saturating_mul(times as usize) >= i32::MAX as usize => {
                    Err(Stop::error("Repeat string result too long"))
                }
                _ if text.is_empty() => Ok(text.into()),
                times => Ok(text.repeat(times as usize).into()),
            }
        }
        (Value::Object(members), Value::Object(more)) => Ok(merge_deeply(members, &more)),
        (left, right) => Err(Stop::bad_pair(&left, &right, "cannot be multiplied")),
    }
}

fn merge_deeply(mut members: Rc<Members>, more: &Members) -> Value {
    for (key, new) in more {
        let member = Rc::make_mut(&mut members).entry(key.clone()).or_default();
        *member = match (take(member), new) {
            (Value::Object(old), Value::Object(new)) => merge_deeply(old, new),
            _ => new.clone(),
        };
    }
    Value::Object(members)
}

pub fn divide(left: Value, right: Value) -> Result<Value> {
    match (&left, &right) {
        (Value::Number(_), Value::Number(divisor)) if divisor.to_f64() == 0.0 => {
            Err(Stop::bad_pair(&left, &right, "cannot be divided because the divisor is zero"))
        }
        (Value::Number(left), Value::Number(right)) => Ok((left.to_f64() / right.to_f64()).into()),
        (Value::String(text), Value::String(separator)) => Ok(split(text, separator)),
        _ => Err(Stop::bad_pair(&left, &right, "cannot be divided")),
    }
}

pub fn split(text: &str, separator: &str) -> Value {
    match text.is_empty() || separator.is_empty() {
        true => text.chars().map(String::from).collect(),
        false => text.split(separator).collect(),
    }
}

pub fn remainder(left: Value, right: Value) -> Result<Value> {
    match left.as_f64().zip(right.as_f64()) {
        Some((dividend, divisor)) if dividend.is_nan() || divisor.is_nan() => Ok(f64::NAN.into()),
        Some((_, divisor)) if divisor as i64 == 0 => {
            Err(Stop::bad_pair(&left, &right, "cannot be divided (remainder) because the divisor is zero"))
        }
        Some((dividend, divisor)) => Ok(((dividend as i64).wrapping_rem(divisor as i64) as f64).into()),
        None => Err(Stop::bad_pair(&left, &right, "cannot be divided (remainder)")),
    }
}

pub fn negate(value: Value) -> Result<Value> {
    match &value {
        Value::Number(number) => Ok(Value::Number(number.negate())),
        _ => Err(Stop::bad_value(&value, "cannot be negated")),
    }
}
