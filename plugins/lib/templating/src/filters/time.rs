//! Filters on times. They pass nil on, and all but `date` write UTC.

use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};
use toolcell_sdk::Value;

use super::{Call, Outcome};
use crate::error::excerpt;
use crate::number::Number;
use crate::value::text;

/// A number from here on is read as milliseconds. As seconds it would be the year 5138; as milliseconds it is 1973.
const MIN_EPOCH_MSEC: f64 = 1e11;
const MAX_FORMAT_BYTES: usize = 256;

fn read(value: &Value) -> Result<Timestamp, String> {
    let time = match Number::read(value).map(|number| number.to_float()) {
        // Liquid takes no text such as "-5" as a time.
        Ok(number) if number < 0.0 && value.is_string() => None,
        Ok(number) => {
            let microseconds = number * if number.abs() < MIN_EPOCH_MSEC { 1e6 } else { 1e3 };
            Timestamp::from_microsecond(microseconds.round() as i64).ok()
        }
        Err(_) => value.as_str().map(str::trim).and_then(|text| {
            let in_words = || civil::Date::strptime("%B %d, %Y", text).map(civil::DateTime::from);
            let in_utc = || TimeZone::UTC.to_timestamp(text.parse().or_else(|_| in_words()).ok()?).ok();
            let as_rfc2822 = || rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
            text.parse().ok().or_else(in_utc).or_else(as_rfc2822)
        }),
    };
    time.ok_or_else(|| {
        format!(
            "{} is not a time; use epoch seconds or milliseconds, RFC 3339 or RFC 2822",
            excerpt(&text(value))
        )
    })
}

/// The offset from UTC that a time is written with, if it has one.
fn written_offset(value: &Value) -> Option<Offset> {
    let text = value.as_str()?.trim();
    let as_rfc2822 = || Some(rfc2822::parse(text).ok()?.offset());
    Pieces::parse(text).ok().and_then(|pieces| pieces.to_numeric_offset()).or_else(as_rfc2822)
}

fn convert(call: &Call, write: impl FnOnce(Timestamp) -> Outcome) -> Outcome {
    match &**call.input {
        Value::Null => Ok(Value::Null),
        now if now == "now" || now == "today" => write(read(call.now_msec)?),
        input => write(read(input)?),
    }
}

fn format(time: Timestamp, offset: Offset, format: &str) -> Outcome {
    let text = strtime::format(format, &time.to_zoned_datetime(offset.to_time_zone()));
    Ok(text.map_err(|_| format!("{} is not a strftime format", excerpt(format)))?.into())
}

/// As in Liquid, a time keeps the offset that it is written with.
pub fn date(call: &Call) -> Outcome {
    let pattern = text(call.argument(0));
    if pattern.len() > MAX_FORMAT_BYTES {
        return Err(format!("its format is longer than {MAX_FORMAT_BYTES} bytes; shorten it"));
    }
    if pattern.is_empty() {
        return Ok(Value::clone(call.input));
    }
    let offset = written_offset(call.input).unwrap_or(Offset::UTC);
    let zone = if offset == Offset::UTC { "UTC" } else { "%:z" };
    // Ruby's directives that jiff lacks or formats differently, each with its jiff equivalent.
    let meanings =
        [("%L", "%3f"), ("%Z", zone), ("%c", "%a %b %e %T %Y"), ("%x", "%m/%d/%y"), ("%r", "%I:%M:%S %p")];
    let translate =
        |part: &str| meanings.iter().fold(part.to_owned(), |part, (ruby, jiff)| part.replace(*ruby, jiff));
    let parts: Vec<_> = pattern.split("%%").map(translate).collect();
    convert(call, |time| format(time, offset, &parts.join("%%")))
}

pub fn rfc3339(call: &Call) -> Outcome {
    convert(call, |time| Ok(time.to_string().into()))
}

pub fn rfc2822(call: &Call) -> Outcome {
    convert(call, |time| format(time, Offset::UTC, "%a, %d %b %Y %H:%M:%S +0000"))
}

pub fn epoch_seconds(call: &Call) -> Outcome {
    convert(call, |time| Ok(time.as_second().into()))
}

pub fn epoch_msec(call: &Call) -> Outcome {
    convert(call, |time| Ok(time.as_millisecond().into()))
}

/// `now_msec | minutes_ago: 30` and `30 | minutes_ago` both return epoch milliseconds.
pub fn minutes_ago(call: &Call) -> Outcome {
    let (from, minutes): (&Value, &Value) = match call.arguments.first() {
        Some(minutes) => (call.input, minutes),
        None => (call.now_msec, call.input),
    };
    if from.is_null() {
        return Err("it has no time to count back from; write now_msec | minutes_ago: 30".to_owned());
    }
    let then = Number::read(from)?.to_float() - Number::read(minutes)?.to_float() * 60_000.0;
    Ok((then.round() as i64).into())
}
