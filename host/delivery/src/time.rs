//! Times are milliseconds since 1970 inside, and RFC 3339 outside.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

/// A numeric time from this value on is taken as milliseconds. As seconds it is the year 5138, and as milliseconds
/// 1973.
const LARGEST_SECONDS: f64 = 1e11;

pub(crate) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Formats a time as RFC 3339. Returns `None` if it is out of range, as the time that stands for "never" is.
pub(crate) fn to_rfc3339(milliseconds: i64) -> Option<String> {
    Timestamp::from_millisecond(milliseconds).ok().map(|time| time.to_string())
}

/// Converts a time in any provider's format to RFC 3339. A time without a zone is taken as UTC.
pub(crate) fn normalised(time: &Value) -> Option<String> {
    let text = time.as_str().unwrap_or_default().trim();
    if let Some(number) = time.as_f64().or(text.parse().ok()) {
        let milliseconds = if number < LARGEST_SECONDS { number * 1000.0 } else { number };
        return to_rfc3339(milliseconds.round() as i64).filter(|_| number > 0.0);
    }
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    let as_rfc2822 = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    text.parse::<Timestamp>().ok().or_else(as_rfc2822).or_else(in_utc).map(|time| time.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_providers_spelling_is_read() {
        for spelling in [
            json!("2024-03-01T12:30:00+02:00"),
            json!("Fri, 01 Mar 2024 10:30:00 +0000"),
            json!("2024-03-01 10:30:00.000"),
            json!(1_709_289_000),
            json!("1709289000.0"),
            json!(1_709_289_000_000_i64),
        ] {
            assert_eq!(normalised(&spelling).as_deref(), Some("2024-03-01T10:30:00Z"), "{spelling}");
        }
        for bad in [json!("soon"), json!("NaN"), json!(1e300), json!(0), json!(null)] {
            assert_eq!(normalised(&bad), None, "{bad}");
        }
    }
}
