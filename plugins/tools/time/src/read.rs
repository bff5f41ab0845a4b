//! Parses zones and times as models write them. Each text comes with its argument's JSON pointer, for errors.

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{self, AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use serde::Deserialize;
use toolcell_sdk::{Context, Error, Result};

use crate::local;

#[derive(Deserialize)]
struct Settings {
    timezone: Option<String>,
}

/// The current time in whole seconds, since a fraction is stale by the time that a model reads it.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_second(now.as_second()).unwrap_or(now)
}

pub fn zone(name: &str, pointer: &str) -> Result<TimeZone> {
    find_zone(name).map_err(|message| Error::new(message).field(pointer, "must be an IANA zone or an offset"))
}

pub fn zone_or_default(context: &Context, name: Option<&str>, pointer: &str) -> Result<TimeZone> {
    if let Some(name) = name {
        return zone(name, pointer);
    }
    let Some(name) = context.settings::<Settings>()?.timezone else { return local::zone() };
    Ok(find_zone(&name).map_err(|why| format!("the operator must mend timezone under [config]: {why}"))?)
}

fn find_zone(name: &str) -> Result<TimeZone, String> {
    let name = name.trim();
    let offset = ["UTC", "GMT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    // jiff gets only a signed offset to parse. It would read "UTC+2" as a POSIX rule, which is two hours behind.
    let found = match offset.split_at_checked(1) {
        Some((sign @ ("+" | "-"), digits)) => {
            let padding =
                if digits.split(':').next().is_some_and(|hours| hours.len() == 1) { "0" } else { "" };
            DateTimeParser::new().parse_time_zone(format!("{sign}{padding}{digits}"))
        }
        _ => tz::db().get(name),
    };
    found.ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| match nearest_zone(name) {
        Some(nearest) => format!("'{name:.80}' is not a time zone; did you mean '{nearest}'?"),
        None => format!("'{name:.80}' is not a time zone; use an IANA name such as 'America/New_York'"),
    })
}

fn nearest_zone(name: &str) -> Option<String> {
    let city = |name: &str| {
        format!("{:.40}", name.rsplit('/').next().unwrap_or(name)).to_lowercase().replace(' ', "_")
    };
    let wanted = city(name);
    let names = tz::db().available().map(|name| name.to_string()).filter(|name| name.contains('/'));
    let nearest = names.map(|name| (strsim::osa_distance(&wanted, &city(&name)), name)).min()?;
    (nearest.0 <= wanted.len() / 4).then_some(nearest.1)
}

/// A time in the named zone, or else in its own zone or offset, or else in the default zone.
pub fn time(
    context: &Context,
    (text, pointer): (&str, &str),
    named: (Option<&str>, &str),
) -> Result<ZonedDateTime> {
    let text = text.trim();
    let given = || zone_or_default(context, named.0, named.1);
    let invalid = |message: String| Error::new(message.clone()).field(pointer, message);
    if text.eq_ignore_ascii_case("now") {
        return Ok(now().to_zoned_datetime(given()?));
    }
    if let Some(instant) = text.strip_prefix('@').and_then(|it| Timestamp::from_second(it.parse().ok()?).ok())
    {
        return Ok(instant.to_zoned_datetime(given()?));
    }
    if let Some(time) = time_of_day(text) {
        let zone = given()?;
        return in_zone(zone.to_datetime(now()).date().to_datetime(time), zone).map_err(invalid);
    }

    let pieces = Pieces::parse(text).map_err(|_| {
        invalid(format!(
            "'{text:.80}' is not a valid time; write it as '2026-03-08T14:30', '2026-03-08' or '14:30'"
        ))
    })?;
    let own = pieces.to_time_zone().map_err(|error| invalid(error.to_string()))?;
    let zoned = match (pieces.to_numeric_offset(), pieces.time(), own) {
        (Some(_), _, Some(_)) => text.parse().map_err(|error: jiff::Error| error.to_string()),
        (Some(offset), time, None) => {
            in_zone(pieces.date().to_datetime(time.unwrap_or_default()), offset.to_time_zone())
        }
        (None, Some(time), own) => in_zone(pieces.date().to_datetime(time), own.map_or_else(given, Ok)?),
        // A day whose midnight is skipped still has a start.
        (None, None, own) => {
            pieces.date().to_zoned_datetime(own.map_or_else(given, Ok)?).map_err(|error| error.to_string())
        }
    }
    .map_err(invalid)?;
    Ok(if named.0.is_some() { zoned.with_time_zone(given()?) } else { zoned })
}

fn time_of_day(text: &str) -> Option<Time> {
    let text = text.replace(' ', "");
    ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"].iter().find_map(|format| Time::strptime(format, &text).ok())
}

/// Puts a local time in a zone. A time that a change of the clocks skips or repeats is an error.
fn in_zone(local: DateTime, zone: TimeZone) -> Result<ZonedDateTime, String> {
    let name = zone.iana_name().unwrap_or("this zone");
    let written = |offset: tz::Offset| {
        let instant = offset.to_timestamp(local).map_err(|error| error.to_string())?;
        Ok::<_, String>(instant.display_with_offset(offset).to_string())
    };
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { .. } => {
            local.to_zoned_datetime(zone).map_err(|error| error.to_string())
        }
        AmbiguousOffset::Gap { before, after } => Err(format!(
            "{local} does not exist in {name}, where the clocks go forward from {before} to {after}; \
             choose a time before or after the change"
        )),
        AmbiguousOffset::Fold { before, after } => Err(format!(
            "{local} occurs twice in {name}, where the clocks go back; \
             write {} for the first or {} for the second",
            written(before)?,
            written(after)?
        )),
    }
}
