//! The builtins that concern jq's process: halting, the environment and the input file.

use super::Native::{One, Zero};
use super::Table;
use crate::error::{Result, Stop};
use crate::path;
use crate::value::{Members, Value};

pub const BUILTINS: Table = &[
    ("halt", Zero(|_| Err(Stop::Halt))),
    ("halt_error", Zero(|value| Err(Stop::HaltError(value)))),
    (
        "halt_error",
        One(|value, code| match code {
            Value::Number(_) => Err(Stop::HaltError(value)),
            _ => Err(Stop::bad_value(&value, "halt_error/1: number required")),
        }),
    ),
    ("builtins", Zero(|_| Ok(super::signatures()))),
    ("input_filename", Zero(no_file)),
    ("input_line_number", Zero(no_file)),
];

fn no_file(_: Value) -> Result<Value> {
    Err(Stop::Unsupported("the input is one value, and has no file name or line number".into()))
}

/// The value of `$ENV`, which holds only the variables that the plugin was granted.
pub fn environment() -> Value {
    std::env::vars().map(|(name, value)| (name.into(), value.into())).collect::<Members>().into()
}

/// Looks up one variable. A missing one is an error rather than null, since it may exist but not be granted.
pub fn environment_variable(_: Value, name: Value) -> Result<Value> {
    match path::index(&environment(), &name)? {
        Value::Null => {
            let message = format!(
                "the environment variable {} is not granted to this plugin; put its value in the input",
                name.excerpt()
            );
            Err(Stop::Unsupported(message.into()))
        }
        value => Ok(value),
    }
}
