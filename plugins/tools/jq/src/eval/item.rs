//! What flows through a filter: a value and, inside `path(...)`, the path that led to it.

use std::rc::Rc;

use super::{Last, Sink};
use crate::error::{Result, Stop};
use crate::path;
use crate::value::Value;

#[derive(Clone, Default)]
pub struct Item {
    pub value: Value,
    pub location: Location,
}

/// The last step of the path so far. It is `None` unless paths are being tracked.
pub type Location = Option<Rc<Step>>;

pub struct Step {
    /// The previous step and the key that was taken from there. The root has none.
    from: Option<(Rc<Step>, Value)>,
    /// The value at this path. An item with any other value was computed, and so has no path.
    value: Value,
}

impl From<Value> for Item {
    fn from(value: Value) -> Self {
        Self { value, location: None }
    }
}

impl Item {
    pub fn root(value: Value) -> Self {
        Self { location: Some(Rc::new(Step { from: None, value: value.clone() })), value }
    }

    pub fn with_value(self, value: impl Into<Value>) -> Self {
        Self { value: value.into(), location: self.location }
    }

    pub fn untracked(&self) -> Self {
        self.value.clone().into()
    }

    fn is_computed(&self) -> bool {
        self.location.as_ref().is_some_and(|step| !step.value.is_identical(&self.value))
    }

    fn child(&self, key: impl FnOnce() -> Value, value: Value) -> Self {
        let step =
            |parent: &Rc<Step>| Rc::new(Step { from: Some((parent.clone(), key())), value: value.clone() });
        Self { location: self.location.as_ref().map(step), value }
    }

    pub fn path(&self) -> Result<Vec<Value>> {
        if self.is_computed() {
            return Err(Stop::error(format!("Invalid path expression with result {}", self.value.excerpt())));
        }
        let mut keys = Vec::new();
        let mut step = self.location.as_ref();
        while let Some((parent, key)) = step.and_then(|step| step.from.as_ref()) {
            keys.push(key.clone());
            step = Some(parent);
        }
        keys.reverse();
        Ok(keys)
    }

    pub fn index(&self, key: &Value, optional: bool) -> Last {
        if self.is_computed() {
            let (key, value) = (key.excerpt(), self.value.excerpt());
            return Err(Stop::error(format!(
                "Invalid path expression near attempt to access element {key} of {value}"
            )));
        }
        match path::index(&self.value, key) {
            Ok(value) => Ok(Some(self.child(|| key.clone(), value))),
            Err(_) if optional => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn descend(self, keys: &[Value]) -> Result<Self> {
        if self.is_computed() {
            let value = path::get(&self.value, keys)?;
            return Ok(self.with_value(value));
        }
        keys.iter().try_fold(self, |item, key| Ok(item.child(|| key.clone(), path::index(&item.value, key)?)))
    }

    pub fn iterate(&self, optional: bool, sink: Sink) -> Last {
        if self.is_computed() {
            let value = self.value.excerpt();
            return Err(Stop::error(format!(
                "Invalid path expression near attempt to iterate through {value}"
            )));
        }
        match &self.value {
            Value::Array(items) => {
                let children = items.iter().enumerate();
                send_all(children.map(|(position, item)| self.child(|| position.into(), item.clone())), sink)
            }
            Value::Object(members) => {
                let children = members.iter();
                send_all(
                    children.map(|(key, member)| self.child(|| key.clone().into(), member.clone())),
                    sink,
                )
            }
            _ if optional => Ok(None),
            other => Err(Stop::not_iterable(other)),
        }
    }
}

/// Sends all the items but the last, which it returns.
pub fn send_all(mut items: impl DoubleEndedIterator<Item = Item>, sink: Sink) -> Last {
    let last = items.next_back();
    items.try_for_each(sink)?;
    Ok(last)
}
