//! The Gregorian calendar. Date libraries refuse what jq allows: the 31st of February, day 0, and the year 55,000.

pub const WEEKDAYS: &[&str] = &["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
pub const MONTHS: &[&str] = &[
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

const DAY_SECONDS: i64 = 86_400;
const DAYS_IN_400_YEARS: i64 = 146_097;
const DAYS_BEFORE_MONTH: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

/// As in C, `month`, `weekday` and `year_day` count from 0, and a field may lie outside its range.
#[derive(Clone, Copy, Default)]
pub struct DateTime {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub weekday: i64,
    pub year_day: i64,
}

/// The days from the start of 1970 to the first of a month.
pub fn month_start(year: i64, month: i64) -> i64 {
    let (year, month) = (year + month.div_euclid(12), month.rem_euclid(12));
    let leap_days = |year: i64| year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    let last_february = if month > 1 { year } else { year - 1 };
    (year - 1970) * 365 + leap_days(last_february) - leap_days(1969) + DAYS_BEFORE_MONTH[month as usize]
}

pub fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

impl DateTime {
    pub fn from_days(days: i64) -> Self {
        let mut year = 1971 + (days * 400).div_euclid(DAYS_IN_400_YEARS);
        while month_start(year, 0) > days {
            year -= 1;
        }
        let month = (0..12).rfind(|month| month_start(year, *month) <= days).unwrap_or(0);
        let (day, year_day) = (days - month_start(year, month) + 1, days - month_start(year, 0));
        Self { year, month, day, weekday: weekday(days), year_day, ..Self::default() }
    }

    pub fn from_timestamp(seconds: i64) -> Self {
        let time = seconds.rem_euclid(DAY_SECONDS);
        let date = Self::from_days(seconds.div_euclid(DAY_SECONDS));
        Self { hour: time / 3600, minute: time / 60 % 60, second: time % 60, ..date }
    }

    pub fn days(&self) -> i64 {
        month_start(self.year, self.month) + self.day - 1
    }

    pub fn timestamp(&self) -> i64 {
        self.days() * DAY_SECONDS + self.hour * 3600 + self.minute * 60 + self.second
    }

    pub fn days_since_monday(&self) -> i64 {
        (self.weekday + 6) % 7
    }

    /// The day that decides which year an ISO week belongs to.
    pub fn thursday(&self) -> Self {
        Self::from_days(self.days() - self.days_since_monday() + 3)
    }
}
