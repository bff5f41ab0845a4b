//! Formats epoch milliseconds for providers. Times are clamped to the years 1970 to 9999.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

const END_OF_9999_MSEC: i64 = 253_402_300_799_999;

/// Formats a time like `2023-11-14T22:13:20.123Z`.
pub fn rfc3339(msec: i64) -> String {
    humantime::format_rfc3339_millis(instant(msec)).to_string()
}

/// Formats a time like `Tue, 14 Nov 2023 22:13:20 +0000`.
pub fn rfc2822(msec: i64) -> String {
    httpdate::fmt_http_date(instant(msec)).replace("GMT", "+0000")
}

fn instant(msec: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(msec.clamp(0, END_OF_9999_MSEC).unsigned_abs())
}
