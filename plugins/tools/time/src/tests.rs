use toolcell_sdk::{Value, json};

use super::*;

const NEW_YORK: &str = "America/New_York";

fn call(operation: &str, arguments: Value) -> Result<Value> {
    time::PLUGIN.call(&Context::for_test(), operation, arguments)
}

#[test]
fn now_is_in_the_zone_asked_for_or_the_operators() {
    let context = Context::for_test().with_settings(json!({"timezone": "Asia/Tokyo"}));
    let moment = time::now(&context, None).unwrap();
    assert!(moment.time.ends_with("+09:00") && (jiff::Timestamp::now().as_second() - moment.unix).abs() < 60);
    assert_eq!(time::now(&context, Some("europe/paris".into())).unwrap().timezone, "Europe/Paris");
    assert_eq!(time::now(&Context::for_test(), None).unwrap().timezone, "UTC");
    let broken = Context::for_test().with_settings(json!({"timezone": "Mars"}));
    assert!(time::now(&broken, None).unwrap_err().message().contains("[config]"));
}

#[test]
fn times_are_converted() {
    for (time, from, to, expected) in [
        ("2026-07-01T09:00", Some(NEW_YORK), "Asia/Kathmandu", "2026-07-01T18:45:00+05:45"),
        ("2026-01-01 09:00:30", Some(NEW_YORK), "UTC", "2026-01-01T14:00:30+00:00"),
        ("2026-11-01T01:30-05:00", Some(NEW_YORK), "UTC+2", "2026-11-01T08:30:00+02:00"),
        ("2026-07-01T00:00Z", None, "-03:30", "2026-06-30T20:30:00-03:30"),
        ("2026-07-01T12:00[Europe/Paris]", None, "UTC", "2026-07-01T10:00:00+00:00"),
        ("2018-11-04", Some("America/Sao_Paulo"), "UTC", "2018-11-04T03:00:00+00:00"),
        ("@86400", None, "UTC", "1970-01-02T00:00:00+00:00"),
        ("9:05", Some("Asia/Tokyo"), "UTC", "T00:05:00+00:00"),
        ("2:30 PM", Some("Asia/Tokyo"), "UTC", "T05:30:00+00:00"),
        ("12am", None, "UTC", "T00:00:00+00:00"),
    ] {
        let converted = time::convert(&Context::for_test(), time, from.map(String::from), to).unwrap();
        assert!(converted.to.time.ends_with(expected), "{time}: {converted:?}");
    }
    let converted =
        call("convert", json!({"time": "2026-07-01T09:00", "from": NEW_YORK, "to": "+05:30"})).unwrap();
    assert_eq!((&converted["hours_ahead"], &converted["to"]["timezone"]), (&json!(9.5), &json!("+05:30")));
    assert_eq!(
        converted["from"],
        json!({"time": "2026-07-01T09:00:00-04:00", "timezone": NEW_YORK, "abbreviation": "EDT",
               "weekday": "Wednesday", "is_dst": true, "unix": 1782910800})
    );
}

#[test]
fn a_doubtful_time_or_zone_is_explained() {
    for (time, to, pointer, expected) in [
        ("2026-03-08T02:30", "UTC", "/time", "does not exist in America/New_York"),
        ("2026-11-01T01:30", "UTC", "/time", "2026-11-01T01:30:00-04:00 for the first"),
        ("2026-02-30", "UTC", "/time", "not a valid time"),
        ("@99999999999999999", "UTC", "/time", "not a valid time"),
        ("now", "new york", "/to", "did you mean 'America/New_York'"),
        ("now", "Europe/Lodnon", "/to", "did you mean 'Europe/London'"),
        ("now", "PST", "/to", "use an IANA name"),
        ("now", "é", "/to", "use an IANA name"),
        ("now", "", "/to", "use an IANA name"),
    ] {
        let error = call("convert", json!({"time": time, "from": NEW_YORK, "to": to})).unwrap_err();
        assert!(error.message().contains(expected) && error.fields()[0].pointer == pointer, "{error:?}");
    }
}

#[test]
fn days_follow_the_calendar_and_hours_do_not() {
    let add = |time, duration| call("add", json!({"time": time, "duration": duration, "timezone": NEW_YORK}));
    for (time, duration, expected, noted) in [
        ("2026-03-07T12:00", "1 day", "2026-03-08T12:00:00-04:00", false),
        ("2026-03-07T12:00", "24h", "2026-03-08T13:00:00-04:00", false),
        ("2026-03-07T02:30", "P1D", "2026-03-08T03:30:00-04:00", true),
        ("2026-11-02T01:30", "1 day ago", "2026-11-01T01:30:00-04:00", true),
        ("2024-01-31", "1 month", "2024-02-29T00:00:00-05:00", false),
        ("2024-01-31", "-1h 30m", "2024-01-30T22:30:00-05:00", false),
    ] {
        let sum = add(time, duration).unwrap();
        assert_eq!((sum["time"].as_str(), sum.get("note").is_some()), (Some(expected), noted));
    }
    for duration in ["soon", "19998 years", "99999999999999999999 days"] {
        assert_eq!(add("now", duration).unwrap_err().fields()[0].pointer, "/duration");
    }
}

#[test]
fn an_interval_is_given_on_the_calendar_and_in_seconds() {
    for (start, end, duration, iso, days, hours) in [
        ("2026-03-08", "2026-03-09", "1d", "P1D", 1, 23),
        ("2025-01-01", "2026-02-03T04:00", "1y 1mo 2d 4h", "P1Y1M2DT4H", 398, 398 * 24 + 4),
        ("2026-01-01T12:00Z", "2026-01-01T12:00+02:00", "2h ago", "-PT2H", 0, -2),
    ] {
        assert_eq!(
            call("between", json!({"start": start, "end": end, "timezone": NEW_YORK})).unwrap(),
            json!({"duration": duration, "iso": iso, "days": days, "seconds": f64::from(hours * 3600)})
        );
    }
}
