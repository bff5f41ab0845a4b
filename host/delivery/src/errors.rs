//! The errors that several modules return, and a collector that reports all of a record's invalid fields at once.

use serde_json::Value;
use std::time::Duration;
use toolcell::{Error, ErrorKind, Result};
use toolcell_catalog::internal::text::{clip, one_line};

use crate::pointer::{is_within, take};

const MAX_ERRORS: usize = 200;

/// What is invalid in one JSON document, as pairs of a JSON pointer and a message.
#[derive(Default)]
pub(crate) struct FieldErrors(Vec<(String, String)>);

impl FieldErrors {
    /// Adds an error, unless there already is one at or above `pointer`.
    pub fn add(&mut self, pointer: impl Into<String>, message: impl AsRef<str>) {
        let pointer = pointer.into();
        if self.0.len() < MAX_ERRORS && !self.0.iter().any(|(known, _)| is_within(&pointer, known)) {
            self.0.push((clip(&pointer, 300).into_owned(), one_line(&clip(message.as_ref(), 1000))));
        }
    }

    /// Returns the value of a check that passed, or else adds its error at `pointer`.
    pub fn note<T>(&mut self, pointer: &str, checked: Result<T, impl AsRef<str>>) -> Option<T> {
        checked.map_err(|why| self.add(pointer, why)).ok()
    }

    /// Adds a connector's refusal as errors: at its own fields if it names any, or else at `pointer`. Other failures
    /// are returned.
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

    /// Whether there is an error at, above or below `pointer`.
    pub fn has_related(&self, pointer: &str) -> bool {
        self.0.iter().any(|(known, _)| is_within(known, pointer) || is_within(pointer, known))
    }

    pub fn remove(&mut self, pointer: &str) {
        self.0.retain(|(known, _)| known != pointer);
    }

    /// Renames a key in pointers and messages, so that errors show the key as the user wrote it.
    pub fn rename(&mut self, checked: &str, written: &str) {
        for text in self.0.iter_mut().flat_map(|(pointer, message)| [pointer, message]) {
            *text = text.replace(checked, written);
        }
    }

    /// Adds the errors of a nested value that is at `prefix`.
    pub fn add_nested(&mut self, prefix: &str, part: Self) {
        part.0.into_iter().for_each(|(pointer, message)| self.add(format!("{prefix}{pointer}"), message));
    }

    /// A copy of `value` without the members that have errors.
    pub fn valid_part_of(&self, value: &Value) -> Value {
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
        let text = self.0.iter().take(3).map(|(pointer, message)| match pointer.as_str() {
            "" => message.clone(),
            pointer => format!("{pointer}: {message}"),
        });
        let message = format!("the {what} is refused: {}", text.collect::<Vec<_>>().join("; "));
        let error = Error::new(ErrorKind::InvalidArguments, message);
        Err(self.0.into_iter().fold(error, |error, (pointer, message)| error.with_field(pointer, message)))
    }
}

/// The error for one argument of a call. `why` is a sentence.
pub(crate) fn invalid_argument(name: &str, why: impl AsRef<str>) -> Error {
    let why = why.as_ref();
    Error::new(ErrorKind::InvalidArguments, format!("the argument `{name}` is refused: {why}"))
        .with_field(format!("/{name}"), why)
}

pub(crate) fn not_found(what: &str, id: &str) -> Error {
    Error::new(
        ErrorKind::UnknownTool,
        format!("this scope has no {what} with the id '{}'", one_line(&clip(id, 64))),
    )
}

/// How many times a change is tried while other processes keep writing first.
pub(crate) const ATTEMPTS: usize = 20;

pub(crate) fn contended() -> Error {
    let message = "others keep changing this scope's records; try again shortly";
    Error::new(ErrorKind::Busy, message).with_retry_after(Duration::from_secs(1))
}

pub(crate) fn unreadable() -> Error {
    Error::new(ErrorKind::Internal, "the database has a record that cannot be read")
}
