//! Builds JSON pointers, and edits a value by them.

use serde_json::Value;

/// Whether `pointer` is `ancestor`, or lies below it.
pub(crate) fn is_within(pointer: &str, ancestor: &str) -> bool {
    pointer.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn parent_and_key<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> Option<(&'a mut serde_json::Map<String, Value>, String)> {
    let (parent, key) = pointer.rsplit_once('/')?;
    Some((value.pointer_mut(parent)?.as_object_mut()?, key.replace("~1", "/").replace("~0", "~")))
}

/// Removes and returns the object member at `pointer`.
pub(crate) fn take(value: &mut Value, pointer: &str) -> Option<Value> {
    parent_and_key(value, pointer).and_then(|(parent, key)| parent.shift_remove(&key))
}

/// Sets the object member at `pointer`. Returns false if its parent object does not exist.
pub(crate) fn insert(value: &mut Value, pointer: &str, member: Value) -> bool {
    parent_and_key(value, pointer).map(|(parent, key)| parent.insert(key, member)).is_some()
}
