//! Works out an updater's ticks from its cron expression and time zone.

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use toolcell_catalog::internal::text::{clip, duration};
use toolcell_store::internal::Timing;

use crate::record::Record;
use crate::time;

const NEVER: i64 = i64::MAX;
/// The span of ticks that is checked, in milliseconds. Gaps repeat on each day that has ticks, so two days show them
/// all.
const SAMPLE_SPAN: i64 = 2 * 24 * 3600 * 1000;
const MAX_SAMPLED: usize = 3000;

pub(crate) struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn zone(name: &str) -> Result<TimeZone, &'static str> {
        TimeZone::get(name.trim())
            .map_err(|_| "there is no such time zone; use a name such as UTC or Europe/Paris")
    }

    pub fn new(expression: &str, zone: TimeZone) -> Result<Self, String> {
        let refused = |why: &str| {
            format!(
                "it is no cron expression: {}. Every five minutes is \"*/5 * * * *\".",
                clip(why.trim_end_matches('.'), 200)
            )
        };
        if !expression.is_ascii() {
            return Err(refused("it has a character that is not ASCII"));
        }
        Ok(Self {
            cron: expression.trim().parse::<Cron>().map_err(|error| refused(&error.to_string()))?,
            zone,
        })
    }

    /// Fails if two ticks are less than `least` apart. The check is in UTC, so that daylight saving does not count.
    pub fn check(self, least: Duration) -> Result<(), String> {
        let in_utc = Self { zone: TimeZone::UTC, ..self };
        let first = in_utc.after(time::now()).ok_or("that time never comes")?;
        let mut tick = first;
        for _ in 0..MAX_SAMPLED {
            let Some(next) = in_utc.after(tick).filter(|_| tick - first < SAMPLE_SPAN) else { break };
            if ((next - tick) as u128) < least.as_millis() {
                return Err(format!("its ticks must be at least {} apart", duration(least)));
            }
            tick = next;
        }
        Ok(())
    }

    fn after(&self, milliseconds: i64) -> Option<i64> {
        let start =
            Timestamp::from_second(milliseconds.div_euclid(1000)).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_next_occurrence(&start, false).ok()?.timestamp().as_millisecond())
    }
}

/// The updater's first tick after a time. Missed ticks are not made up for, since the next window covers their time.
pub(super) fn next_tick(updater: &Record, after: i64) -> i64 {
    let zone = Schedule::zone(updater.text("/timezone")).ok().filter(|_| updater.is_active());
    zone.and_then(|zone| Schedule::new(updater.text("/cron_expression"), zone).ok()?.after(after))
        .unwrap_or(NEVER)
}

/// The timing of an updater that is being saved. If the change may let it find other events, it looks back again.
pub(crate) fn timing(updater: &Record, differences: &[String]) -> Timing {
    let now = time::now();
    let oldest = now - updater.duration("/max_age").as_millis() as i64;
    let is_harmless = |key: &String| {
        ["name", "description", "status", "cron_expression", "timezone"].contains(&key.as_str())
    };
    let polled_ms = match differences {
        keys if keys.iter().any(|key| key == "max_age") => oldest..=oldest,
        keys if keys.iter().all(is_harmless) => 0..=now,
        _ => 0..=oldest,
    };
    Timing { due_ms: next_tick(updater, now), polled_ms }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(expression: &str, zone: &str) -> Result<Schedule, String> {
        Schedule::new(expression, Schedule::zone(zone)?)
    }

    #[test]
    fn a_tick_keeps_to_its_zone_and_comes_once_when_the_clocks_change() {
        for (expression, zone, after, expected) in [
            ("0 9 * * *", "Asia/Kolkata", "2026-01-01T00:00:00.5Z", "2026-01-01T03:30:00Z"),
            ("0 0 * * sun", "utc", "2026-01-01T00:00:00Z", "2026-01-04T00:00:00Z"),
            ("30 2 * * *", "Europe/Paris", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z"),
            ("30 2 * * *", "Europe/Paris", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"),
        ] {
            let next = schedule(expression, zone)
                .unwrap()
                .after(after.parse::<Timestamp>().unwrap().as_millisecond());
            assert_eq!(next.and_then(time::to_rfc3339).unwrap(), expected, "{expression} in {zone}");
        }
    }

    #[test]
    fn what_is_too_often_or_never_is_refused() {
        let check =
            |expression| schedule(expression, "UTC").and_then(|it| it.check(Duration::from_secs(300)));
        for good in ["*/5 * * * *", "@daily", "0 0 29 2 *"] {
            assert_eq!(check(good), Ok(()), "{good}");
        }
        for bad in [
            "* * * * *",
            "0,58 0,23 1,2 6 *",
            "0,1 0 0 1 1 *",
            "0 0 30 2 *",
            "61 * * * *",
            "",
            "é * * * *",
            "*/0 * * * *",
        ] {
            assert!(check(bad).is_err(), "{bad}");
        }
    }
}
