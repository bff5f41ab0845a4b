//! Runs a filter on a JSON text, and turns its failures into error messages for the caller.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::value::RawValue;
use toolcell_sdk::{Error, Result};

use crate::error::Stop;
use crate::number::Number;
use crate::syntax::{self, Program, SyntaxError};
use crate::value::Value;
use crate::{eval, json};

/// The host accepts JSON of 127 levels, and `{"results": [...]}` uses two.
const MAX_DEPTH: usize = 125;
/// The bytes that are kept at each end of a long error.
const ERROR_ENDS: usize = 200;
/// The bytes of the filter that a syntax error quotes.
const QUOTED_BYTES: usize = 40;

thread_local! {
    /// The last filter that was parsed, since callers often run one filter on many inputs.
    static LAST_FILTER: RefCell<Option<(String, Rc<Program>)>> = const { RefCell::new(None) };
}

pub fn run(source: &str, input: &str) -> Result<Vec<Box<RawValue>>> {
    let program = parse(source)?;
    let input = json::parse(input).map_err(|why| Error::new(format!("the input is not JSON: {why}")))?;
    let mut results = Vec::new();
    let ended = eval::run(&program, input, &mut |item| {
        check_result(&item.value, 0)?;
        results.push(json::to_string(&item.value));
        Ok(())
    });
    let (summary, cause) = match ended {
        Ok(()) | Err(Stop::Halt | Stop::Satisfied) => {
            return results.into_iter().map(|result| Ok(RawValue::from_string(result)?)).collect();
        }
        Err(Stop::Error(error)) => ("the filter failed", error.into_text()),
        Err(Stop::Unsupported(cause)) => ("the filter failed", cause),
        Err(Stop::HaltError(error)) => ("the filter halted with an error", error.into_text()),
    };
    Err(Error::new(format!("{summary}: {}", shorten(&cause))))
}

/// Refuses what the host would not take as JSON, with a message that the filter's author can act on.
fn check_result(value: &Value, depth: usize) -> std::result::Result<(), Stop> {
    let refuse = |why: String| Err(Stop::Unsupported(why.into()));
    match value {
        Value::Number(number @ Number::Long(_)) if number.to_f64().is_infinite() => {
            refuse(format!("{} is too large for a result; use `tostring` on it", value.excerpt()))
        }
        Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => {
            refuse(format!("a result is nested too deep, past {MAX_DEPTH} levels"))
        }
        Value::Array(items) => items.iter().try_for_each(|item| check_result(item, depth + 1)),
        Value::Object(members) => members.values().try_for_each(|member| check_result(member, depth + 1)),
        _ => Ok(()),
    }
}

fn shorten(message: &str) -> String {
    if message.len() <= 3 * ERROR_ENDS {
        return message.to_owned();
    }
    let (head, tail) =
        (message.floor_char_boundary(ERROR_ENDS), message.ceil_char_boundary(message.len() - ERROR_ENDS));
    format!("{} … {}", &message[..head], &message[tail..])
}

fn parse(source: &str) -> Result<Rc<Program>> {
    let cached = LAST_FILTER.with_borrow(|last| match last {
        Some((last_source, program)) if last_source == source => Some(program.clone()),
        _ => None,
    });
    if let Some(program) = cached {
        return Ok(program);
    }
    let program = Rc::new(syntax::parse(source).map_err(|error| explain(source, &error))?);
    LAST_FILTER.set(Some((source.to_owned(), program.clone())));
    Ok(program)
}

fn explain(source: &str, error: &SyntaxError) -> Error {
    let (before, after) = source.split_at(error.offset);
    let location = if after.is_empty() {
        "at its end".to_owned()
    } else {
        let line = before.split('\n').count();
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        format!("at line {line}, column {column} (`{}`)", &after[..after.floor_char_boundary(QUOTED_BYTES)])
    };
    Error::new(format!("the filter is not valid jq {location}: {}", shorten(&error.message)))
}
