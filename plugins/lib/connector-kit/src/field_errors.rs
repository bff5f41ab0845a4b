//! Collects validation errors, so that all are reported at once.

use toolcell_sdk::{Error, Result};

/// The validation errors found so far, each a JSON pointer and a message.
#[derive(Debug, Default)]
pub struct FieldErrors(Vec<(String, String)>);

impl FieldErrors {
    /// Adds an error at a pointer such as `/body/from`.
    pub fn add(&mut self, pointer: impl Into<String>, message: impl Into<String>) {
        self.0.push((pointer.into(), message.into()));
    }

    /// Adds an error's fields. An error without fields applies to the whole record.
    pub fn push(&mut self, error: Error) {
        match error.fields() {
            [] => self.add("", error.message()),
            fields => fields.iter().for_each(|field| self.add(&field.pointer, &field.message)),
        }
    }

    /// Returns the value of a success, or adds the error and returns `None`.
    pub fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.push(error)).ok()
    }

    /// Fails with all the errors that were collected, if there are any.
    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let sentences: Vec<_> = self.0.iter().map(|(pointer, message)| sentence(pointer, message)).collect();
        let error = Error::new(sentences.join("; "));
        Err(self.0.into_iter().fold(error, |error, (pointer, message)| error.field(pointer, message)))
    }
}

pub(crate) fn field_error(pointer: &str, message: &str) -> Error {
    Error::new(sentence(pointer, message)).field(pointer, message)
}

fn sentence(pointer: &str, message: &str) -> String {
    format!("{pointer} {message}").trim_start().to_owned()
}
