//! `strftime`, in the C locale.

use super::calendar::{DateTime, MONTHS, WEEKDAYS};
use super::expansion;
use crate::error::{Result, Stop};

enum Field {
    /// A number with its usual width and padding.
    Number(i64, usize, char),
    Text(String),
}

pub fn format(time: &DateTime, mut template: &str, zone: &str) -> Result<String> {
    let mut written = String::new();
    while let Some((before, after)) = template.split_once('%') {
        written.push_str(before);
        let flag = after.chars().next().filter(|flag| "-_0^".contains(*flag));
        let mut rest = after[usize::from(flag.is_some())..].chars();
        let directive = rest.next();
        if directive.is_some_and(|directive| directive.is_ascii_digit() || "-_^#EO".contains(directive))
            || (flag.is_some() && matches!(directive, Some('z' | 'P')))
        {
            let message =
                "a date format takes no width or modifier here, and one of the flags -, _, 0 and ^ at most";
            return Err(Stop::Unsupported(message.into()));
        }
        template = rest.as_str();
        let field = match (directive, directive.and_then(expansion)) {
            (_, Some(expanded)) => Some(Field::Text(format(time, expanded, zone)?)),
            (directive, None) => directive.and_then(|directive| field(time, directive, zone)),
        };
        // A directive that C does not know is copied.
        let field =
            field.unwrap_or_else(|| Field::Text(format!("%{}", &after[..after.len() - template.len()])));
        written += &match (field, flag) {
            (Field::Text(text), Some('^')) => text.to_ascii_uppercase(),
            (Field::Text(text), _) => text,
            (Field::Number(number, ..), Some('-')) => number.to_string(),
            (Field::Number(number, width, _), Some('0'))
            | (Field::Number(number, width, '0'), None | Some('^')) => {
                format!("{number:0width$}")
            }
            (Field::Number(number, width, _), _) => format!("{number:width$}"),
        };
    }
    Ok(written + template)
}

fn field(time: &DateTime, directive: char, zone: &str) -> Option<Field> {
    let text = |text: &str| Field::Text(text.to_owned());
    let number = |number: i64, width: usize| Field::Number(number, width, '0');
    let (weekday, month) = (WEEKDAYS[time.weekday as usize], MONTHS[time.month as usize]);
    let clock_hour = (time.hour + 11) % 12 + 1;
    Some(match directive {
        'Y' => number(time.year, 1),
        'C' => number(time.year.div_euclid(100), 1),
        'y' => number(time.year.rem_euclid(100), 2),
        'm' => number(time.month + 1, 2),
        'B' => text(month),
        'b' | 'h' => text(&month[..3]),
        'd' => number(time.day, 2),
        'e' => Field::Number(time.day, 2, ' '),
        'j' => number(time.year_day + 1, 3),
        'A' => text(weekday),
        'a' => text(&weekday[..3]),
        'u' => number(time.days_since_monday() + 1, 1),
        'w' => number(time.weekday, 1),
        'U' => number((time.year_day + 7 - time.weekday) / 7, 2),
        'W' => number((time.year_day + 7 - time.days_since_monday()) / 7, 2),
        'V' => number(time.thursday().year_day / 7 + 1, 2),
        'G' => number(time.thursday().year, 1),
        'g' => number(time.thursday().year.rem_euclid(100), 2),
        'H' => number(time.hour, 2),
        'k' => Field::Number(time.hour, 2, ' '),
        'I' => number(clock_hour, 2),
        'l' => Field::Number(clock_hour, 2, ' '),
        'p' => text(if time.hour < 12 { "AM" } else { "PM" }),
        'P' => text(if time.hour < 12 { "am" } else { "pm" }),
        'M' => number(time.minute, 2),
        'S' => number(time.second, 2),
        's' => number(time.timestamp(), 1),
        'z' => text("+0000"),
        'Z' => text(zone),
        'n' => text("\n"),
        't' => text("\t"),
        '%' => text("%"),
        _ => return None,
    })
}
