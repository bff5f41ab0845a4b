//! Gathers faults, so that all are told at once.

use toolcell_sdk::{Error, Result};

/// The faults found so far, each a pointer and a message.
#[derive(Debug, Default)]
pub struct Faults(Vec<(String, String)>);

impl Faults {
    /// Blames what a pointer such as `/body/from` names.
    pub fn add(&mut self, pointer: impl Into<String>, message: impl Into<String>) {
        self.0.push((pointer.into(), message.into()));
    }

    /// Keeps what an error blames. One that blames nothing is laid on the whole record.
    pub fn push(&mut self, error: Error) {
        match error.fields() {
            [] => self.add("", error.message()),
            fields => fields.iter().for_each(|field| self.add(&field.pointer, &field.message)),
        }
    }

    /// Gives the value, or keeps the error.
    pub fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.push(error)).ok()
    }

    /// Fails with every fault, if there is one.
    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let sentences: Vec<_> = self.0.iter().map(|(pointer, message)| sentence(pointer, message)).collect();
        let error = Error::new(sentences.join("; "));
        Err(self.0.into_iter().fold(error, |error, (pointer, message)| error.field(pointer, message)))
    }
}

pub(crate) fn fault(pointer: &str, message: &str) -> Error {
    Error::new(sentence(pointer, message)).field(pointer, message)
}

fn sentence(pointer: &str, message: &str) -> String {
    format!("{pointer} {message}").trim_start().to_owned()
}
