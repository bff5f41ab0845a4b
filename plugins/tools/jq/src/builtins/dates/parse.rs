//! `strptime`, in the C locale.

use std::ops::RangeInclusive;

use super::calendar::{DateTime, MONTHS, WEEKDAYS, month_start, weekday};
use super::{MAX_SECONDS, expansion};
use crate::error::{Result, Stop};

/// What jq returns for the weekday and the day of the year if the format has no date.
const NO_WEEKDAY: i64 = 8;
const NO_YEAR_DAY: i64 = 367;

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    weekday: Option<i64>,
    year_day: Option<i64>,
    hour: i64,
    minute: i64,
    second: i64,
    /// Whether the hour is on the 12-hour clock, and so depends on `is_afternoon`.
    is_clock_hour: bool,
    is_afternoon: bool,
    has_week: bool,
    is_unsupported: bool,
}

/// Returns the time and the text after it, if `date` matches the format.
pub fn parse<'a>(date: &'a str, format: &str) -> Result<Option<(DateTime, &'a str)>> {
    let mut reader = Reader { rest: date, ..Reader::default() };
    let matched = reader.read(format);
    if reader.is_unsupported || (reader.has_week && reader.weekday.is_some()) {
        let message = "strptime cannot read %C, %E, %O, or a week with a weekday here";
        return Err(Stop::Unsupported(message.into()));
    }
    Ok(matched.and_then(|()| reader.finish()).map(|time| (time, reader.rest)))
}

pub fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

impl Reader<'_> {
    fn read(&mut self, format: &str) -> Option<()> {
        let mut format = format.chars();
        while let Some(character) = format.next() {
            match character {
                '%' => {
                    self.directive(format.find(|flag| !flag.is_ascii_digit() && !"-_^#".contains(*flag))?)?
                }
                _ if is_space(character) => self.skip_spaces(),
                _ => self.rest = self.rest.strip_prefix(character)?,
            }
        }
        Some(())
    }

    fn directive(&mut self, directive: char) -> Option<()> {
        match directive {
            'Y' => self.year = Some(self.number(0..=9999)?),
            'y' => {
                self.year =
                    self.number(0..=99).map(|year| Some(year + if year < 69 { 2000 } else { 1900 }))?
            }
            'm' => self.month = Some(self.number(1..=12)? - 1),
            'B' | 'b' | 'h' => self.month = Some(self.name(MONTHS)?),
            'd' | 'e' => self.day = Some(self.number(1..=31)?),
            'j' => self.year_day = Some(self.number(1..=366)? - 1),
            'A' | 'a' => self.weekday = Some(self.name(WEEKDAYS)?),
            'u' => self.weekday = Some(self.number(1..=7)? % 7),
            'w' => self.weekday = Some(self.number(0..=6)?),
            'U' | 'W' => self.has_week = self.number(0..=53).map(|_| true)?,
            'V' => _ = self.number(0..=53)?,
            'g' => _ = self.number(0..=99)?,
            'G' => _ = self.digits()?,
            'H' | 'k' => (self.hour, self.is_clock_hour) = (self.number(0..=23)?, false),
            'I' | 'l' => (self.hour, self.is_clock_hour) = (self.number(1..=12)? % 12, true),
            'p' => self.is_afternoon = self.name(&["AM", "PM"])? == 1,
            'M' => self.minute = self.number(0..=59)?,
            'S' => self.second = self.number(0..=61)?,
            's' => {
                let time = DateTime::from_timestamp(
                    self.digits().filter(|seconds| (*seconds as f64) < MAX_SECONDS)?,
                );
                (self.year, self.month, self.day) = (Some(time.year), Some(time.month), Some(time.day));
                (self.hour, self.minute, self.second) = (time.hour, time.minute, time.second);
            }
            'z' => self.skip_offset()?,
            'Z' => {
                self.rest =
                    self.rest.trim_start_matches(is_space).trim_start_matches(|letter| !is_space(letter))
            }
            'n' | 't' => self.skip_spaces(),
            '%' => self.rest = self.rest.strip_prefix('%')?,
            'C' | 'E' | 'O' => self.is_unsupported = true,
            _ => self.read(expansion(directive)?)?,
        }
        Some(())
    }

    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches(is_space);
    }

    fn digit(&mut self) -> Option<i64> {
        let digit = self.rest.chars().next()?.to_digit(10)?;
        self.rest = &self.rest[1..];
        Some(digit.into())
    }

    fn digits(&mut self) -> Option<i64> {
        let first = self.digit()?;
        Some(
            std::iter::from_fn(|| self.digit())
                .fold(first, |number, digit| number.saturating_mul(10).saturating_add(digit)),
        )
    }

    /// Reads a number, and stops before a digit that would take it past `range`, so that fields need no separator.
    fn number(&mut self, range: RangeInclusive<i64>) -> Option<i64> {
        self.skip_spaces();
        let mut number = self.digit()?;
        for _ in 0..range.end().ilog10() {
            if number * 10 <= *range.end() {
                number = self.digit().map_or(number, |digit| number * 10 + digit);
            }
        }
        range.contains(&number).then_some(number)
    }

    /// Reads one of `names` or its first three letters, in any case, and returns its position.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let is_next =
            |name: &&str| self.rest.get(..name.len()).is_some_and(|next| next.eq_ignore_ascii_case(name));
        let (position, name) = (0..).zip(names).find_map(|(position, name)| {
            Some((position, [*name, name.get(..3).unwrap_or(name)].into_iter().find(is_next)?))
        })?;
        self.rest = &self.rest[name.len()..];
        Some(position)
    }

    /// Checks an offset such as `+02:00`. As in jq, it does not move the time.
    fn skip_offset(&mut self) -> Option<()> {
        self.skip_spaces();
        if let Some(rest) = self.rest.strip_prefix('Z') {
            self.rest = rest;
            return Some(());
        }
        self.rest = self.rest.strip_prefix(['+', '-'])?;
        self.digit().and(self.digit())?;
        self.rest = self.rest.strip_prefix(':').unwrap_or(self.rest);
        match self.digit() {
            Some(tens) => self.digit().filter(|_| tens < 6).map(drop),
            None => Some(()),
        }
    }

    fn finish(&self) -> Option<DateTime> {
        let mut time = DateTime {
            year: self.year.unwrap_or(1900),
            month: self.month.unwrap_or(0),
            day: self.day.unwrap_or(0),
            hour: self.hour + if self.is_clock_hour && self.is_afternoon { 12 } else { 0 },
            minute: self.minute,
            second: self.second,
            weekday: self.weekday.unwrap_or(NO_WEEKDAY),
            year_day: self.year_day.unwrap_or(NO_YEAR_DAY),
        };
        if self.year.or(self.month).or(self.day).is_none() {
            return Some(time);
        }
        let year_start = month_start(time.year, 0);
        if let (None, Some(year_day)) = (self.weekday, self.year_day) {
            let date =
                Some(DateTime::from_days(year_start + year_day)).filter(|date| date.year == time.year)?;
            (time.month, time.day) = (self.month.unwrap_or(date.month), self.day.unwrap_or(date.day));
        }
        time.weekday = self.weekday.unwrap_or(weekday(time.days()));
        time.year_day = self.year_day.unwrap_or(time.days() - year_start);
        Some(time)
    }
}
