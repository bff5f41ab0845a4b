//! The ways in which a filter stops early. Messages have jq's wording, since `catch` hands them to the filter.

use crate::value::{Text, Value};

pub type Result<T> = std::result::Result<T, Stop>;

pub enum Stop {
    /// An error that `try` can catch.
    Error(Value),
    /// jq would continue, in a way that cannot be matched here. `try` does not catch this, since the filter would then
    /// return a different answer from jq's.
    Unsupported(Text),
    /// A consumer such as `first` has the outputs that it needs.
    Satisfied,
    Halt,
    HaltError(Value),
}

impl Stop {
    pub fn error(message: impl Into<Text>) -> Self {
        Self::Error(Value::String(message.into()))
    }

    pub fn bad_value(value: &Value, message: &str) -> Self {
        Self::error(format!("{} {message}", value.describe()))
    }

    pub fn bad_pair(left: &Value, right: &Value, message: &str) -> Self {
        Self::error(format!("{} and {} {message}", left.describe(), right.describe()))
    }

    pub fn not_iterable(value: &Value) -> Self {
        Self::error(format!("Cannot iterate over {}", value.describe()))
    }
}
