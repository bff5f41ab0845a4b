//! Tells the time, converts between zones and counts with dates.

mod local;
mod read;
#[cfg(test)]
mod tests;

use jiff::tz::AmbiguousOffset;
use jiff::{Span, Unit, ZonedDateTime};
use serde::Serialize;
use toolcell_sdk::{Context, Error, JsonSchema, Result, plugin};

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Moment {
    /// The local time with its offset from UTC, in RFC 3339.
    time: String,
    /// The IANA name of the zone, or its offset if it has none.
    timezone: String,
    /// Such as `CEST`.
    abbreviation: String,
    /// Such as `Monday`.
    weekday: String,
    /// Whether the time zone database marks this as daylight saving time.
    is_dst: bool,
    /// Seconds since 1970 began in UTC.
    unix: i64,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Converted {
    from: Moment,
    to: Moment,
    /// How many hours the clocks of `to` are ahead at that time.
    hours_ahead: f64,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Sum {
    #[serde(flatten)]
    moment: Moment,
    /// Present if a change of the clocks made a choice necessary.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Interval {
    /// On the calendar, such as `1y 2mo 3d 4h`. It ends in `ago` if the end is before the start.
    duration: String,
    /// The same in ISO 8601.
    iso: String,
    /// Whole calendar days.
    days: i32,
    /// The time that really passes.
    seconds: f64,
}

/// Parses every zone. jiff keeps them, and parsing one takes several times as long as the rest of a call.
#[toolcell_sdk::init]
fn prepare() -> Result<()> {
    for name in jiff::tz::db().available() {
        jiff::tz::db().get(name.as_str())?;
    }
    Ok(())
}

#[plugin]
mod time {
    /// Tells the current date and time.
    #[tool(read_only)]
    fn now(
        context: &Context,
        /// An IANA zone such as `Europe/Paris`, or an offset such as `+05:30`. The default is the user's
        /// local zone, or UTC if that is not known.
        timezone: Option<String>,
    ) -> Result<Moment> {
        let zone = read::zone_or_default(context, timezone.as_deref(), "/timezone")?;
        Ok(Moment::from(&read::now().to_zoned_datetime(zone)))
    }

    /// Tells what a time is in another zone.
    #[tool(read_only)]
    fn convert(
        context: &Context,
        /// `2026-03-08T14:30`, with or without an offset; a date; `14:30` or `2:30pm` for today; `now`; or
        /// `@` and Unix seconds.
        time: &str,
        /// The IANA zone of `time`. The default is the time's own offset, the local zone, or else UTC.
        from: Option<String>,
        /// The IANA zone to convert to, such as `Asia/Tokyo`.
        to: &str,
    ) -> Result<Converted> {
        let from = read::time(context, (time, "/time"), (from.as_deref(), "/from"))?;
        let to = from.with_time_zone(read::zone(to, "/to")?);
        let hours_ahead = f64::from(to.offset().seconds() - from.offset().seconds()) / 3600.0;
        Ok(Converted { from: Moment::from(&from), to: Moment::from(&to), hours_ahead })
    }

    /// Adds a duration to a time, or subtracts one. Days and longer units follow the calendar and keep the
    /// time of day; a month after 31 January is the last day of February. Hours and shorter units are exact.
    #[tool(read_only)]
    fn add(
        context: &Context,
        /// `2026-03-08T14:30`, with or without an offset; a date; `14:30` for today; or `@` and Unix seconds.
        /// The default is now.
        time: Option<String>,
        /// Such as `2 weeks 3 days`, `1h 30m`, `-45 minutes`, `6 months ago` or `P1Y2M`.
        duration: &str,
        /// The IANA zone to count in. The default is the time's own offset, the local zone, or else UTC.
        timezone: Option<String>,
    ) -> Result<Sum> {
        let start = read::time(
            context,
            (time.as_deref().unwrap_or("now"), "/time"),
            (timezone.as_deref(), "/timezone"),
        )?;
        let span: Span = duration.trim().parse().map_err(|_| {
            let advice = "write it as '2 weeks 3 days', '-1h 30m' or 'P1Y2M', with the largest unit first";
            Error::new(format!("'{duration:.80}' is not a duration: {advice}")).field("/duration", advice)
        })?;
        let end = start.checked_add(span).map_err(|_| {
            Error::new("the result is outside the years -9999 to 9999").field("/duration", "must be shorter")
        })?;
        Ok(Sum { moment: Moment::from(&end), note: clock_change(&start, span) })
    }

    /// Tells how long it is from one time to another.
    #[tool(read_only)]
    fn between(
        context: &Context,
        /// `2026-03-08T14:30`, with or without an offset; a date; `14:30` for today; `now`; or `@` and Unix
        /// seconds.
        start: &str,
        /// Written as `start` is.
        end: &str,
        /// The IANA zone of times that have no offset. The default is the local zone, or else UTC.
        timezone: Option<String>,
    ) -> Result<Interval> {
        let zone = (timezone.as_deref(), "/timezone");
        let start = read::time(context, (start, "/start"), zone)?;
        let end = read::time(context, (end, "/end"), zone)?.with_time_zone(start.time_zone().clone());
        let span = start.until((Unit::Year, &end))?;
        Ok(Interval {
            duration: format!("{span:#}"),
            iso: span.to_string(),
            days: start.until((Unit::Day, &end))?.get_days(),
            seconds: start.duration_until(&end).as_secs_f64(),
        })
    }
}

impl From<&ZonedDateTime> for Moment {
    fn from(zoned: &ZonedDateTime) -> Self {
        let (zone, timestamp) = (zoned.time_zone(), zoned.timestamp());
        let info = zone.to_offset_info(timestamp);
        let name_format = if zone.iana_name() == Some(local::UNNAMED) { "%:z" } else { "%:Q" };
        Self {
            time: timestamp.display_with_offset(zoned.offset()).to_string(),
            timezone: zoned.strftime(name_format).to_string(),
            abbreviation: info.abbreviation().to_owned(),
            weekday: zoned.strftime("%A").to_string(),
            is_dst: info.dst().is_dst(),
            unix: timestamp.as_second(),
        }
    }
}

/// Returns a note if the calendar part of `span` leads to a local time that is skipped or repeated.
fn clock_change(start: &ZonedDateTime, span: Span) -> Option<String> {
    let calendar = span.hours(0).minutes(0).seconds(0).milliseconds(0).microseconds(0).nanoseconds(0);
    if calendar.is_zero() {
        return None;
    }
    let local = start.datetime().checked_add(calendar).ok()?;
    match start.time_zone().to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { .. } => None,
        AmbiguousOffset::Gap { .. } => {
            Some(format!("the clocks skip {local}, so it was moved forward with them"))
        }
        AmbiguousOffset::Fold { .. } => {
            Some(format!("the clocks show {local} twice, and the first was taken"))
        }
    }
}
