//! Dates, as jq has them from the GNU C library. Local time is UTC, since the sandbox has no zone.

mod calendar;
mod format;
mod parse;

use std::time::{SystemTime, UNIX_EPOCH};

use calendar::DateTime;

use super::Native::{One, Zero};
use super::Table;
use super::strings::text;
use crate::error::{Result, Stop};
use crate::value::Value;

/// C keeps the year in an `int`, which is full at about this many seconds.
const MAX_SECONDS: f64 = 6.7e16;

pub const BUILTINS: Table = &[
    (
        "now",
        Zero(|_| Ok(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64().into())),
    ),
    ("gmtime", Zero(|seconds| break_down(&seconds, "gmtime"))),
    ("localtime", Zero(|seconds| break_down(&seconds, "localtime"))),
    (
        "mktime",
        Zero(|fields| {
            fields.as_array().ok_or_else(|| Stop::error("mktime requires array inputs"))?;
            match from_fields(&fields, "mktime")?.timestamp() {
                -1 => Err(Stop::error("invalid gmtime representation")),
                seconds => Ok((seconds as f64).into()),
            }
        }),
    ),
    ("strftime", One(|time, format| write(time, &format, "strftime/1", "GMT"))),
    ("strflocaltime", One(|time, format| write(time, &format, "strflocaltime/1", "UTC"))),
    ("strptime", One(read)),
];

fn to_fields(time: &DateTime, fraction: f64) -> Vec<Value> {
    let DateTime { year, month, day, hour, minute, second, weekday, year_day } = *time;
    let mut fields = [year, month, day, hour, minute, second, weekday, year_day].map(|field| field as f64);
    fields[5] += fraction;
    fields.map(Value::from).into()
}

fn from_fields(fields: &Value, builtin: &str) -> Result<DateTime> {
    let unparsed = || Stop::error(format!("{builtin} requires parsed datetime inputs"));
    let mut numbers = [1900, 0, 0, 0, 0, 0, 0, 0];
    for (number, field) in numbers.iter_mut().zip(fields.as_array().ok_or_else(unparsed)?) {
        *number = i64::from(field.as_f64().filter(|float| !float.is_nan()).ok_or_else(unparsed)? as i32);
    }
    let [year, month, day, hour, minute, second, weekday, year_day] = numbers;
    Ok(DateTime { year, month, day, hour, minute, second, weekday, year_day })
}

fn break_down(seconds: &Value, builtin: &str) -> Result<Value> {
    match seconds.as_f64() {
        Some(seconds) if seconds.abs() < MAX_SECONDS => {
            Ok(to_fields(&DateTime::from_timestamp(seconds as i64), seconds - seconds.floor()).into())
        }
        Some(_) => Err(Stop::error("error converting number of seconds since epoch to datetime")),
        None => Err(Stop::error(format!("{builtin}() requires numeric inputs"))),
    }
}

fn write(time: Value, format: &Value, builtin: &str, zone: &str) -> Result<Value> {
    let fields = if time.as_f64().is_some() { break_down(&time, builtin)? } else { time };
    let time = from_fields(&fields, builtin);
    let format = match format.as_str() {
        None if fields.as_array().is_some() => {
            return Err(Stop::error(format!("{builtin} requires a string format")));
        }
        format => format.unwrap_or_default(),
    };
    let time = DateTime::from_timestamp(time?.timestamp());
    Ok(format::format(&time, format, zone)?.into())
}

fn read(date: Value, format: Value) -> Result<Value> {
    let message = "strptime/1 requires string inputs and arguments";
    let (date, format) = (text(&date, message)?, text(&format, message)?);
    match parse::parse(date, format)? {
        Some((time, "")) => Ok(to_fields(&time, 0.0).into()),
        // jq lets words follow the date, and appends them to the fields.
        Some((time, rest)) if rest.starts_with(parse::is_space) => {
            Ok(to_fields(&time, 0.0).into_iter().chain([rest.into()]).collect())
        }
        _ => Err(Stop::error(format!("date \"{date}\" does not match format \"{format}\""))),
    }
}

/// The format that a directive such as `%F` is short for.
fn expansion(directive: char) -> Option<&'static str> {
    Some(match directive {
        'c' => "%a %b %e %H:%M:%S %Y",
        'D' | 'x' => "%m/%d/%y",
        'F' => "%Y-%m-%d",
        'r' => "%I:%M:%S %p",
        'R' => "%H:%M",
        'T' | 'X' => "%H:%M:%S",
        _ => return None,
    })
}
