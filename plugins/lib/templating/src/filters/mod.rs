//! The filters, by name.

mod encodings;
mod lists;
mod numbers;
mod text;
mod time;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use bigdecimal::RoundingMode;
use toolcell_sdk::http::escape;
use toolcell_sdk::{Value, exact};

use crate::Escaping;
use crate::budget::{Budget, check_size, estimated_bytes};
use crate::error::excerpt;
use crate::output::{escape_json, escape_markup};
use crate::value::{self, ValueRef, is_space};

type Outcome = Result<Value, String>;

pub struct Filter {
    pub name: &'static str,
    arguments: RangeInclusive<usize>,
    run: Run,
}

enum Run {
    /// The filter reads all of its input and arguments, which count against the budget.
    Make(fn(&Call) -> Outcome),
    /// The filter takes no longer for a long list, so its input does not count against the budget.
    Peek(fn(&Call) -> Outcome),
    /// The filter is skipped where the output applies one of these escapings itself, so no value is escaped twice.
    Escape(&'static [Escaping], fn(&Call) -> Outcome),
    EscapeOnce,
    Default,
}

pub struct Call<'c, 'a> {
    pub input: &'c ValueRef<'a>,
    pub arguments: &'c [ValueRef<'a>],
    pub now_msec: &'c Value,
}

impl Call<'_, '_> {
    fn text(&self) -> Cow<'_, str> {
        value::text(self.input)
    }

    /// The argument at `index`, or nil if it was left out.
    fn argument(&self, index: usize) -> &Value {
        self.arguments.get(index).map_or(&Value::Null, |argument| argument)
    }
}

const fn make(name: &'static str, arguments: RangeInclusive<usize>, run: fn(&Call) -> Outcome) -> Filter {
    Filter { name, arguments, run: Run::Make(run) }
}

const fn peek(name: &'static str, run: fn(&Call) -> Outcome) -> Filter {
    Filter { name, arguments: 0..=0, run: Run::Peek(run) }
}

const fn escaper(name: &'static str, done_by: &'static [Escaping], run: fn(&Call) -> Outcome) -> Filter {
    Filter { name, arguments: 0..=0, run: Run::Escape(done_by, run) }
}

const PERCENT_ENCODED: &[Escaping] = &[Escaping::Url, Escaping::Form, Escaping::Parameter];

static FILTERS: &[Filter] = &[
    make("abs", 0..=0, numbers::abs),
    make("append", 1..=1, |call| Ok([call.text(), value::text(call.argument(0))].concat().into())),
    make("at_least", 1..=1, numbers::at_least),
    make("at_most", 1..=1, numbers::at_most),
    make("base64_decode", 0..=0, encodings::base64_decode),
    make("base64_encode", 0..=0, encodings::base64_encode),
    make("base64_url_safe_decode", 0..=0, encodings::base64_url_safe_decode),
    make("base64_url_safe_encode", 0..=0, encodings::base64_url_safe_encode),
    make("capitalize", 0..=0, text::capitalize),
    make("ceil", 0..=0, |call| numbers::to_integer(call, RoundingMode::Ceiling)),
    make("compact", 0..=1, lists::compact),
    make("concat", 1..=1, lists::concat),
    make("date", 1..=1, time::date),
    Filter { name: "default", arguments: 1..=2, run: Run::Default },
    make("divided_by", 1..=1, numbers::divided_by),
    make("downcase", 0..=0, |call| Ok(call.text().to_lowercase().into())),
    make("epoch_msec", 0..=0, time::epoch_msec),
    make("epoch_seconds", 0..=0, time::epoch_seconds),
    escaper("escape", &[Escaping::Markup], |call| Ok(escape_markup(&call.text()).into())),
    Filter { name: "escape_once", arguments: 0..=0, run: Run::EscapeOnce },
    make("find", 1..=2, lists::find),
    make("find_index", 1..=2, lists::find_index),
    peek("first", lists::first),
    make("floor", 0..=0, |call| numbers::to_integer(call, RoundingMode::Floor)),
    make("has", 1..=2, lists::has),
    make("join", 0..=1, lists::join),
    make("json", 0..=0, |call| Ok(exact::to_string(call.input).into())),
    escaper("json_escape", &[Escaping::Json], |call| Ok(escape_json(&call.text()).into())),
    peek("last", lists::last),
    make("lstrip", 0..=0, |call| Ok(call.text().trim_start_matches(is_space).into())),
    make("map", 1..=1, lists::map),
    make("minus", 1..=1, |call| numbers::combine(call, |a, b| a - b)),
    make("minutes_ago", 0..=1, time::minutes_ago),
    make("modulo", 1..=1, numbers::modulo),
    make("newline_to_br", 0..=0, |call| text::replace_newlines(call, "<br />\n")),
    make("plus", 1..=1, |call| numbers::combine(call, |a, b| a + b)),
    make("prepend", 1..=1, |call| Ok([value::text(call.argument(0)), call.text()].concat().into())),
    make("reject", 1..=2, lists::reject),
    make("remove", 1..=1, text::replace),
    make("remove_first", 1..=1, text::replace_first),
    make("remove_last", 1..=1, text::replace_last),
    make("replace", 1..=2, text::replace),
    make("replace_first", 1..=2, text::replace_first),
    make("replace_last", 2..=2, text::replace_last),
    make("reverse", 0..=0, lists::reverse),
    make("rfc2822", 0..=0, time::rfc2822),
    make("rfc3339", 0..=0, time::rfc3339),
    make("round", 0..=1, numbers::round),
    make("rstrip", 0..=0, |call| Ok(call.text().trim_end_matches(is_space).into())),
    peek("size", |call| Ok(value::size(call.input).unwrap_or(0).into())),
    make("slice", 1..=2, lists::slice),
    make("sort", 0..=1, lists::sort),
    make("sort_natural", 0..=1, lists::sort_natural),
    make("split", 1..=1, text::split),
    make("strip", 0..=0, |call| Ok(call.text().trim_matches(is_space).into())),
    make("strip_html", 0..=0, text::strip_html),
    make("strip_newlines", 0..=0, |call| text::replace_newlines(call, "")),
    make("sum", 0..=1, numbers::sum),
    make("times", 1..=1, |call| numbers::combine(call, |a, b| a * b)),
    make("truncate", 0..=2, text::truncate),
    make("truncatewords", 0..=2, text::truncatewords),
    make("uniq", 0..=1, lists::uniq),
    make("upcase", 0..=0, |call| Ok(call.text().to_uppercase().into())),
    make("url_decode", 0..=0, encodings::url_decode),
    escaper("url_encode", PERCENT_ENCODED, encodings::url_encode),
    escaper("url_escape", PERCENT_ENCODED, |call| Ok(escape(&call.text()).into())),
    make("where", 1..=2, lists::select),
];

pub fn names() -> Vec<&'static str> {
    FILTERS.iter().map(|filter| filter.name).collect()
}

impl Filter {
    pub fn find(name: &str, arguments: usize) -> Result<&'static Self, String> {
        let Some(filter) = FILTERS.iter().find(|filter| filter.name == name) else {
            return Err(format!("there is no filter {}; use one of {}", excerpt(name), names().join(", ")));
        };
        let wanted = match (*filter.arguments.start(), *filter.arguments.end()) {
            _ if filter.arguments.contains(&arguments) => return Ok(filter),
            (0, 0) => "no arguments".to_owned(),
            (1, 1) => "1 argument".to_owned(),
            (least, most) => format!("{least} to {most} arguments"),
        };
        Err(format!("the filter '{name}' takes {wanted}, not {arguments}"))
    }

    pub fn apply<'a>(
        &self,
        call: &Call<'_, 'a>,
        escaping: Escaping,
        budget: &mut Budget,
    ) -> Result<ValueRef<'a>, String> {
        budget.spend_steps(1)?;
        let run: fn(&Call) -> Outcome = match self.run {
            Run::Default => return Ok(default(call)),
            Run::Escape(done_by, _) if done_by.contains(&escaping) => return Ok(call.input.clone()),
            Run::Peek(run) => run,
            Run::EscapeOnce => {
                budget.spend_on(call.input)?;
                if escaping == Escaping::Markup { encodings::unescape } else { encodings::escape_once }
            }
            Run::Make(run) | Run::Escape(_, run) => {
                call.arguments.iter().chain([call.input]).try_for_each(|value| budget.spend_on(value))?;
                run
            }
        };
        let result = run(call).map_err(|cause| format!("the filter '{}' failed: {cause}", self.name))?;
        let bytes = estimated_bytes(&result);
        check_size(bytes)?;
        budget.spend_bytes(bytes)?;
        Ok(ValueRef::new(result))
    }
}

fn default<'a>(call: &Call<'_, 'a>) -> ValueRef<'a> {
    let needs_default = match **call.input {
        Value::Null => true,
        Value::Bool(false) => !value::is_truthy(call.argument(1)),
        _ => value::is_empty(call.input),
    };
    match call.arguments.first() {
        Some(fallback) if needs_default => fallback.clone(),
        _ => call.input.clone(),
    }
}
