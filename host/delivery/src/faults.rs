//! Collects what is wrong with a record, so that all of it is told at once.

use serde_json::Value;
use toolcell::{Error, ErrorKind, Result};
use toolcell_catalog::internal::text::{clip, one_line};

const MAX_FAULTS: usize = 200;

/// Pointers with their messages.
#[derive(Default)]
pub(crate) struct Faults(Vec<(String, String)>);

impl Faults {
    /// A place has one fault, the first that is found there or above it.
    pub fn add(&mut self, pointer: impl Into<String>, message: impl AsRef<str>) {
        let pointer = pointer.into();
        if self.0.len() < MAX_FAULTS && !self.0.iter().any(|(known, _)| is_within(&pointer, known)) {
            self.0.push((clip(&pointer, 300).into_owned(), one_line(&clip(message.as_ref(), 1000))));
        }
    }

    /// Notes the error of a check, and gives its value otherwise.
    pub fn note<T>(&mut self, pointer: &str, checked: Result<T, impl AsRef<str>>) -> Option<T> {
        checked.map_err(|why| self.add(pointer, why)).ok()
    }

    /// Takes a connector's refusal as faults, at `pointer` unless it has its own. Other failures are passed on.
    pub fn note_refusal<T>(&mut self, pointer: &str, answer: Result<T>) -> Result<Option<T>> {
        match answer {
            Ok(value) => return Ok(Some(value)),
            Err(error) if !error.fields().is_empty() => {
                error.fields().iter().for_each(|it| self.add(&it.pointer, &it.message));
            }
            Err(error) if error.kind() == ErrorKind::Tool => self.add(pointer, error.message()),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Whether there is a fault at, above or below a place.
    pub fn touch(&self, pointer: &str) -> bool {
        self.0.iter().any(|(known, _)| is_within(known, pointer) || is_within(pointer, known))
    }

    pub fn forgive(&mut self, pointer: &str) {
        self.0.retain(|(known, _)| known != pointer);
    }

    /// For a key that was written otherwise than it was checked.
    pub fn rename(&mut self, checked: &str, written: &str) {
        for text in self.0.iter_mut().flat_map(|(pointer, message)| [pointer, message]) {
            *text = text.replace(checked, written);
        }
    }

    /// Adds the faults of a part that is at `prefix`.
    pub fn adopt(&mut self, prefix: &str, part: Self) {
        part.0.into_iter().for_each(|(pointer, message)| self.add(format!("{prefix}{pointer}"), message));
    }

    /// A copy without the members that are at fault.
    pub fn sound_part_of(&self, value: &Value) -> Value {
        let mut part = value.clone();
        self.0.iter().for_each(|(pointer, _)| drop(take(&mut part, pointer)));
        part
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_result(self, what: &str) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let told = self.0.iter().take(3).map(|(pointer, message)| match pointer.as_str() {
            "" => message.clone(),
            pointer => format!("{pointer}: {message}"),
        });
        let message = format!("the {what} is refused: {}", told.collect::<Vec<_>>().join("; "));
        let error = Error::new(ErrorKind::InvalidArguments, message);
        Err(self.0.into_iter().fold(error, |error, (pointer, message)| error.with_field(pointer, message)))
    }
}

fn is_within(pointer: &str, place: &str) -> bool {
    pointer.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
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

/// Removes an object's member.
pub(crate) fn take(value: &mut Value, pointer: &str) -> Option<Value> {
    parent_and_key(value, pointer).and_then(|(parent, key)| parent.shift_remove(&key))
}

/// Sets an object's member, if that object exists.
pub(crate) fn place(value: &mut Value, pointer: &str, member: Value) -> bool {
    parent_and_key(value, pointer).map(|(parent, key)| parent.insert(key, member)).is_some()
}

pub(crate) fn not_found(what: &str, id: &str) -> Error {
    Error::new(
        ErrorKind::UnknownTool,
        format!("this scope has no {what} with the id '{}'", one_line(&clip(id, 64))),
    )
}
