//! Tells a repeat of a message from another message that has the same idempotency key.

use serde_json::{Value, json};
use toolcell::{Digest, Error, ErrorKind, Result};
use toolcell_catalog::internal::json;

use crate::message::{Content, MAX_TEXT, media_of, text_of};
use crate::record::Record;

pub(crate) const IDEMPOTENCY_KEY: &str = "idempotency_key";
/// The arguments that a row shows.
const SHOWN: [&str; 4] = ["to", "from", "subject", "body"];

/// A hash of a call's arguments. Spacing, escapes and the order of keys do not count. Every digit of a number does.
pub(crate) fn digest(arguments: &str) -> String {
    Digest::of(json::canonical(arguments)).to_string()
}

/// Refuses a call, whose row would have been `new`, unless it repeats the one that made the row `first`.
pub(crate) fn check_call(first: &Content, new: &Content, arguments: &Value, tool: &Record) -> Result<()> {
    let is_repeat = match first.arguments_digest {
        Some(_) => first.arguments_digest == new.arguments_digest,
        None => shows_all_of(first, arguments, tool),
    };
    if is_repeat { Ok(()) } else { Err(key_in_use()) }
}

/// Refuses a message that an operator enters, unless each field that it has equals that of the row `first`.
pub(crate) fn check_entry(first: &Content, new: &Content) -> Result<()> {
    let pairs = [
        (&first.to, &new.to),
        (&first.from, &new.from),
        (&first.subject, &new.subject),
        (&first.body, &new.body),
        (&first.external_id, &new.external_id),
    ];
    let has_same_media = new.media_urls.is_empty() || first.media_urls == new.media_urls;
    let is_same = has_same_media && pairs.iter().all(|(first, new)| new.is_none() || first == new);
    if is_same { Ok(()) } else { Err(key_in_use()) }
}

/// Whether a row without a digest, such as one that an operator entered, shows that it had these arguments. An argument
/// that the row lacks, or has only the start of, may have differed.
fn shows_all_of(row: &Content, arguments: &Value, tool: &Record) -> bool {
    let is_shown_whole = |(key, value): (&String, &Value)| {
        key == IDEMPOTENCY_KEY
            || key == "media_urls" && *value == json!(row.media_urls)
            || SHOWN.contains(&key.as_str()) && text_of(value).is_none_or(|text| text.len() <= MAX_TEXT)
    };
    let [to, from, subject, body] = SHOWN.map(|key| text_of(&arguments[key]));
    let has_default_sender = from.is_none() && row.from.as_deref() == Some(tool.text("/body/from"));
    arguments.as_object().is_some_and(|members| members.iter().all(is_shown_whole))
        && (&row.to, &row.subject, &row.body) == (&to, &subject, &body)
        && row.media_urls == media_of(arguments)
        && (row.from == from || has_default_sender)
}

/// The row may be another caller's, so the error says nothing about it.
fn key_in_use() -> Error {
    let why = "an earlier message has this key, and its arguments are not known to be the same. \
               Give each message a key of its own.";
    Error::new(ErrorKind::InvalidArguments, format!("the {IDEMPOTENCY_KEY} is refused: {why}"))
        .with_field(format!("/{IDEMPOTENCY_KEY}"), why)
}
