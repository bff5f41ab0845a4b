//! Filters on text. Any other input is taken as its text.

use std::borrow::Cow;

use toolcell_sdk::Value;

use super::{Call, Outcome};
use crate::budget::{VALUE_BYTES, check_size};
use crate::number::count;
use crate::value::{is_space, text};

pub fn capitalize(call: &Call) -> Outcome {
    let input = call.text();
    let (first, rest) = input.split_at(input.ceil_char_boundary(1));
    Ok((first.to_uppercase() + &rest.to_lowercase()).into())
}

pub fn replace_newlines(call: &Call, replacement: &str) -> Outcome {
    Ok(call.text().replace("\r\n", "\n").replace('\n', replacement).into())
}

/// Without a second argument this removes the matches, as `replace_first` and `replace_last` do.
pub fn replace(call: &Call) -> Outcome {
    let input = call.text();
    let old = text(call.argument(0));
    let new = text(call.argument(1));
    check_size(input.matches(&*old).count().saturating_mul(new.len()))?;
    Ok(input.replace(&*old, &new).into())
}

pub fn replace_first(call: &Call) -> Outcome {
    Ok(call.text().replacen(&*text(call.argument(0)), &text(call.argument(1)), 1).into())
}

pub fn replace_last(call: &Call) -> Outcome {
    let input = call.text();
    Ok(match input.rsplit_once(&*text(call.argument(0))) {
        Some((before, after)) => [before, &text(call.argument(1)), after].concat().into(),
        None => input.into(),
    })
}

/// Splits as Ruby does: one space stands for any white space, and empty parts at the end are dropped.
pub fn split(call: &Call) -> Outcome {
    let input = call.text();
    let separator = text(call.argument(0));
    check_size(input.matches(&*separator).count().saturating_mul(VALUE_BYTES))?;
    let mut parts: Vec<_> = match &*separator {
        " " => words(&input).collect(),
        "" => input.split("").skip(1).collect(),
        separator => input.split(separator).collect(),
    };
    while parts.pop_if(|part| part.is_empty()).is_some() {}
    Ok(parts.into())
}

pub fn truncate(call: &Call) -> Outcome {
    let input = call.text();
    let (length, ending) = length_and_ending(call, 50)?;
    if input.chars().count() <= length {
        return Ok(input.into());
    }
    let kept = input.chars().take(length.saturating_sub(ending.chars().count()));
    Ok(Value::String(kept.chain(ending.chars()).collect()))
}

/// Shortens a text to a number of words, and keeps at least one.
pub fn truncatewords(call: &Call) -> Outcome {
    let input = call.text();
    let (length, ending) = length_and_ending(call, 15)?;
    if words(&input).nth(length.max(1)).is_none() {
        return Ok(input.into());
    }
    Ok((words(&input).take(length.max(1)).collect::<Vec<_>>().join(" ") + &ending).into())
}

fn length_and_ending<'c>(call: &'c Call, default_length: i128) -> Result<(usize, Cow<'c, str>), String> {
    let length = call.arguments.first().map_or(Ok(default_length), |it| count(it))?;
    let ending = call.arguments.get(1).map_or("...".into(), |it| text(it));
    Ok((usize::try_from(length.max(0)).unwrap_or(usize::MAX), ending))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

pub fn strip_html(call: &Call) -> Outcome {
    let spans = [("<script", "</script>"), ("<style", "</style>"), ("<!--", "-->"), ("<", ">")];
    Ok(spans.iter().fold(call.text().into_owned(), |text, (open, close)| without(&text, open, close)).into())
}

fn without(text: &str, open: &str, close: &str) -> String {
    // The lower-case copy has the same offsets, since only ASCII changes.
    let lowered = text.to_ascii_lowercase();
    let find = |wanted: &str, from: usize| lowered[from..].find(wanted).map(|offset| from + offset);
    let mut kept = String::new();
    let mut from = 0;
    while let Some(start) = find(open, from)
        && let Some(end) = find(close, start + open.len())
    {
        kept += &text[from..start];
        from = end + close.len();
    }
    kept + &text[from..]
}
