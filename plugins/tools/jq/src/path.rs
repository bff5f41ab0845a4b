//! Reads, writes and deletes the parts of a value. A slice's key is an object with `start` and `end`.

use std::ops::Range;
use std::rc::Rc;

use crate::error::{Result, Stop};
use crate::value::{Members, Value};

/// jq refuses to grow an array past this index.
const MAX_INDEX: i64 = (i32::MAX >> 2) as i64;
/// jq refuses a longer path.
const MAX_KEYS: usize = 10_000;

pub fn index(target: &Value, key: &Value) -> Result<Value> {
    Ok(match (target, key) {
        (Value::Object(members), Value::String(key)) => members.get(key).cloned().unwrap_or_default(),
        (Value::Array(items), Value::Number(number)) => {
            let position = position(number.to_f64(), items.len());
            position.and_then(|position| items.get(position)).cloned().unwrap_or_default()
        }
        (Value::Array(items), Value::Object(bounds)) => items[slice(bounds, items.len())?].to_vec().into(),
        (Value::String(text), Value::Object(bounds)) => {
            let range = slice(bounds, text.chars().count())?;
            text.chars().skip(range.start).take(range.len()).collect::<String>().into()
        }
        (Value::Array(items), Value::Array(wanted)) => (0..items.len())
            .filter(|&start| !wanted.is_empty() && items[start..].starts_with(wanted))
            .collect(),
        (Value::Null, Value::String(_) | Value::Number(_) | Value::Object(_)) => Value::Null,
        _ => return Err(Stop::error(format!("Cannot index {} with {}", target.type_name(), key.describe()))),
    })
}

/// Resolves an index that may count from the end. The result may lie past the end.
fn position(index: f64, length: usize) -> Option<usize> {
    let whole = i64::from(index as i32);
    usize::try_from(if whole < 0 { whole + length as i64 } else { whole }).ok().filter(|_| !index.is_nan())
}

fn slice(bounds: &Members, length: usize) -> Result<Range<usize>> {
    let length = length as f64;
    let bound = |name: &str, default: f64| {
        let written = match bounds.get(name) {
            Some(Value::Null) => default,
            Some(Value::Number(number)) => number.to_f64(),
            _ => return Err(Stop::error("Array/string slice indices must be integers")),
        };
        let from_start = if written < 0.0 { written + length } else { written };
        Ok(if written.is_nan() { default } else { from_start.clamp(0.0, length) })
    };
    let start = bound("start", 0.0)? as usize;
    Ok(start..start.max(bound("end", length)?.ceil() as usize))
}

pub fn as_path(path: &Value) -> Result<&[Value]> {
    match path.as_array() {
        Some(keys) if keys.len() > MAX_KEYS => Err(Stop::error("Path too deep")),
        Some(keys) => Ok(keys),
        None => Err(Stop::error("Path must be specified as an array")),
    }
}

pub fn get(root: &Value, path: &[Value]) -> Result<Value> {
    path.iter().try_fold(root.clone(), |parent, key| index(&parent, key))
}

/// Like [`get`], but replaces a container with null, so that the caller can change the container without a copy.
pub fn take(root: &mut Value, path: &[Value]) -> Result<Value> {
    let value = get(root, path)?;
    let is_container = matches!(value, Value::String(_) | Value::Array(_) | Value::Object(_));
    if is_container && path.iter().all(|key| matches!(key, Value::String(_) | Value::Number(_))) {
        set(root, path, Value::Null)?;
    }
    Ok(value)
}

/// Sets the value at a path, and creates the objects and arrays that are missing on the way.
pub fn set(mut target: &mut Value, path: &[Value], value: Value) -> Result<()> {
    for (depth, key) in path.iter().enumerate() {
        if let Value::Object(bounds) = key {
            let mut part = index(target, key)?;
            set(&mut part, &path[depth + 1..], value)?;
            return set_slice(target, bounds, &part);
        }
        target = child(target, key)?;
    }
    *target = value;
    Ok(())
}

fn child<'a>(target: &'a mut Value, key: &Value) -> Result<&'a mut Value> {
    match (&*target, key) {
        (Value::Null, Value::String(_)) => *target = Members::default().into(),
        (Value::Null, Value::Number(_)) => *target = Vec::new().into(),
        _ => {}
    }
    match (target, key) {
        (Value::Object(members), Value::String(key)) => {
            Ok(Rc::make_mut(members).entry(key.clone()).or_default())
        }
        (Value::Array(items), Value::Number(number)) => match position(number.to_f64(), items.len()) {
            None if number.to_f64().is_nan() => Err(Stop::error("Cannot set array element at NaN index")),
            None => Err(Stop::error("Out of bounds negative array index")),
            Some(position) if position as i64 > MAX_INDEX => Err(Stop::error("Array index too large")),
            Some(position) => {
                let items = Rc::make_mut(items);
                items.resize(items.len().max(position + 1), Value::Null);
                Ok(&mut items[position])
            }
        },
        (target, _) => {
            index(target, key)?;
            let (key, target) = (key.type_name(), target.type_name());
            Err(Stop::error(format!("Cannot update field at {key} index of {target}")))
        }
    }
}

fn set_slice(target: &mut Value, bounds: &Members, replacement: &Value) -> Result<()> {
    if target.is_null() {
        *target = Vec::new().into();
    }
    let Value::Array(items) = target else { return Err(Stop::error("Cannot update string slices")) };
    let range = slice(bounds, items.len())?;
    let Value::Array(replacement) = replacement else {
        return Err(Stop::error("A slice of an array can only be assigned another array"));
    };
    Rc::make_mut(items).splice(range, replacement.iter().cloned());
    Ok(())
}

/// Deletes several paths. Each refers to the original value, so deleting one item does not shift the others.
pub fn delete(mut root: Value, mut paths: Vec<Value>) -> Result<Value> {
    paths.sort_by(Value::sort_order);
    let paths = paths.iter().map(|path| match path {
        Value::Array(_) => as_path(path),
        _ => Err(Stop::error(format!("Path must be specified as array, not {}", path.type_name()))),
    });
    let paths: Vec<_> = paths.collect::<Result<_>>()?;
    match paths.first() {
        None => {}
        Some([]) => root = Value::Null,
        Some(_) => delete_below(&mut root, &paths, 0)?,
    }
    Ok(root)
}

/// Deletes `paths`, which are sorted, and whose first `depth` keys lead to `target`.
fn delete_below(target: &mut Value, paths: &[&[Value]], depth: usize) -> Result<()> {
    let mut to_delete = Vec::new();
    for group in paths.chunk_by(|left, right| left[depth] == right[depth]) {
        let step = &group[0][depth..=depth];
        if group[0].len() == depth + 1 {
            to_delete.push(&step[0]);
            continue;
        }
        let mut child = take(target, step)?;
        if !child.is_null() {
            delete_below(&mut child, group, depth + 1)?;
            set(target, step, child)?;
        }
    }
    if to_delete.is_empty() { Ok(()) } else { delete_keys(target, &to_delete) }
}

/// Deletes `keys`, which are sorted, from an object or an array.
fn delete_keys(target: &mut Value, keys: &[&Value]) -> Result<()> {
    match target {
        Value::Null => {}
        Value::Object(members) => {
            let not_a_name =
                |key: &Value| Stop::error(format!("Cannot delete {} field of object", key.type_name()));
            let names: Vec<_> =
                keys.iter().map(|key| key.as_str().ok_or_else(|| not_a_name(key))).collect::<Result<_>>()?;
            match names[..] {
                [name] => _ = Rc::make_mut(members).shift_remove(name),
                _ => Rc::make_mut(members).retain(|name, _| names.binary_search(&&**name).is_err()),
            }
        }
        Value::Array(items) => {
            let mut kept = vec![true; items.len()];
            for key in keys {
                match key {
                    // jq reads an index between -1 and 0 as the first item, but deletes nothing for it.
                    Value::Number(number) if number.to_f64() < 0.0 && number.to_f64() > -1.0 => {}
                    Value::Number(number) => {
                        if let Some(kept) =
                            position(number.to_f64(), items.len()).and_then(|at| kept.get_mut(at))
                        {
                            *kept = false;
                        }
                    }
                    Value::Object(bounds) => kept[slice(bounds, items.len())?].fill(false),
                    _ => {
                        return Err(Stop::error(format!(
                            "Cannot delete {} element of array",
                            key.type_name()
                        )));
                    }
                }
            }
            let mut kept = kept.into_iter();
            Rc::make_mut(items).retain(|_| kept.next() == Some(true));
        }
        _ => return Err(Stop::error(format!("Cannot delete fields from {}", target.type_name()))),
    }
    Ok(())
}
