//! Compiles and runs a filter.

use std::cell::RefCell;
use std::rc::Rc;

use jaq_all::data::{self, Filter, Runner};
use jaq_all::jaq_core::Vars;
use jaq_all::jaq_core::load::parse;
use jaq_all::json::{Val, read};
use jaq_all::load::FileReportsDisp;
use serde_json::value::RawValue;
use toolcell_sdk::{Error, Result};

use crate::json;

const BUILTINS: &str = include_str!("builtins.jq");
/// The bytes that are kept at each end of a long error.
const ERROR_ENDS: usize = 200;

thread_local! {
    /// Compiling parses jq's whole library, which takes longer than most queries.
    static LAST: RefCell<Option<(String, Rc<Filter>)>> = const { RefCell::new(None) };
}

enum End {
    Halted,
    Failed(Error),
}

pub fn run(source: &str, input: &str) -> Result<Vec<Box<RawValue>>> {
    let filter = compile(source)?;
    let inputs = (&Val::Null, std::iter::once(read::parse_single(input.as_bytes())));
    let unreadable = |why| End::Failed(Error::new(format!("the input is not JSON: {why}")));

    let mut results = Vec::new();
    let ended = data::run(&Runner::default(), &filter, Vars::new([]), inputs, unreadable, |output| {
        let value =
            output.map_err(|exception| match exception.get_err().map_err(|other| other.get_halt()) {
                Ok(error) => End::Failed(explain(&error.to_string())),
                Err(Ok(0)) => End::Halted,
                Err(_) => End::Failed(Error::new("the filter halted with an error")),
            })?;
        results.push(json::write(&value).map_err(End::Failed)?);
        Ok(())
    });
    match ended {
        Ok(()) | Err(End::Halted) => Ok(results),
        Err(End::Failed(error)) => Err(error),
    }
}

/// jaq quotes whole values, and says what was wrong with them at the end.
fn explain(error: &str) -> Error {
    let hint = match error.starts_with("cannot use null as iterable") {
        true => ". To assign below a missing key, use setpath([...]; value).",
        false => "",
    };
    if error.len() <= 3 * ERROR_ENDS {
        return Error::new(format!("the filter failed: {error}{hint}"));
    }
    let (head, tail) =
        (error.floor_char_boundary(ERROR_ENDS), error.ceil_char_boundary(error.len() - ERROR_ENDS));
    Error::new(format!("the filter failed: {} … {}", &error[..head], &error[tail..]))
}

fn compile(source: &str) -> Result<Rc<Filter>> {
    if let Some((last, filter)) = LAST.with_borrow(Clone::clone)
        && last == source
    {
        return Ok(filter);
    }
    let builtins = jaq_all::jaq_core::load::parse(BUILTINS, |parser| parser.defs());
    let definitions = jaq_all::defs().chain::<Vec<parse::Def<_>>>(builtins.expect("builtins.jq is valid"));
    let filter = jaq_all::compile_with(source, definitions, data::base_funs(), &[]).map_err(|reports| {
        let reports: String = reports.iter().map(|report| FileReportsDisp::new(report).to_string()).collect();
        Error::new(format!("the filter is not valid jq. {}", reports.trim_end()))
    })?;
    let filter = Rc::new(filter);
    LAST.set(Some((source.to_owned(), filter.clone())));
    Ok(filter)
}
