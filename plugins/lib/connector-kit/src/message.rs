//! The arguments of tools that send SMS or e-mail, with the record's defaults filled in.

use serde::Serialize;
use toolcell_sdk::{Result, Value, json};

use crate::schema::{object, text};
use crate::{FieldErrors, Members};

const MAX_URL: usize = 2048;

/// A text message to send.
#[derive(Debug, PartialEq, Serialize)]
pub struct Sms<'a> {
    /// The recipient's number.
    pub to: &'a str,
    /// The text. Only a message with media may lack it.
    pub body: Option<&'a str>,
    /// The call's sender, or else the record's.
    pub from: Option<&'a str>,
    /// Where the provider fetches the media that make the message an MMS.
    pub media_urls: Vec<&'a str>,
}

impl<'a> Sms<'a> {
    /// The most media that any message may have.
    pub const MAX_MEDIA: usize = 10;

    /// The schema of a call's arguments, for a tool that can send `max_media` media. The host adds `idempotency_key`.
    pub fn schema(max_media: usize) -> Value {
        let properties = [
            ("to", text("The recipient's number, in E.164 form such as +14155550100.")),
            ("body", text("The text of the message.")),
            ("from", text("The sender, in place of the tool's default.")),
        ];
        let mut schema = object(properties, &["to", "body"]);
        if max_media > 0 {
            schema["properties"]["media_urls"] = json!({
                "type": "array", "items": {"type": "string", "maxLength": MAX_URL}, "maxItems": max_media,
                "description": "Public http or https URLs of pictures or other media, to send as an MMS.",
            });
        }
        schema
    }

    /// Reads a call's arguments, with defaults from the record's body.
    pub fn read(arguments: &'a Value, defaults: Members<'a>, max_media: usize) -> Result<Self> {
        let arguments = Members::arguments(arguments);
        let to = arguments.required("to")?;
        let media_urls = media_urls(arguments, max_media)?;
        let body =
            if media_urls.is_empty() { Some(arguments.required("body")?) } else { arguments.text("body") };
        Ok(Self { to, body, from: arguments.text("from").or(defaults.text("from")), media_urls })
    }
}

/// Reads a call's `media_urls`. More than the tool can send are refused, since the message would go out without them.
pub fn media_urls<'a>(arguments: Members<'a>, max_media: usize) -> Result<Vec<&'a str>> {
    let invalid = |message: &str| arguments.invalid("media_urls", message);
    let given = match arguments.get("media_urls") {
        Value::Null => return Ok(Vec::new()),
        given => given.as_array().ok_or_else(|| invalid("must be a list of URLs"))?,
    };
    if given.len() > max_media {
        return Err(match max_media {
            0 => invalid("cannot be sent by this tool; leave it out, or put the links in the text"),
            _ => invalid(&format!("may have at most {max_media} for this tool; send the rest separately")),
        });
    }
    let is_web = |url: &&str| {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme))
            && rest.starts_with(|it| !"/?#".contains(it))
            && url.len() <= MAX_URL
            && !url.contains(|it: char| it.is_whitespace() || it.is_control())
    };
    let urls = given.iter().enumerate().map(|(index, url)| {
        let message = "must be an http or https URL without spaces, which the provider can fetch";
        url.as_str().filter(is_web).ok_or_else(|| arguments.invalid(&format!("media_urls/{index}"), message))
    });
    urls.collect()
}

/// An e-mail to send. Nothing in it can add a header or a recipient.
#[derive(Debug, PartialEq, Serialize)]
pub struct Email<'a> {
    /// One recipient, since a message's row has one status.
    pub to: &'a str,
    /// The subject, which is a single line.
    pub subject: &'a str,
    /// The message as plain text.
    pub body: &'a str,
    /// The message as HTML.
    pub html: Option<&'a str>,
    /// The call's sender, or else the record's.
    pub from: Option<&'a str>,
    /// The call's address for replies, or else the record's.
    pub reply_to: Option<&'a str>,
}

impl<'a> Email<'a> {
    /// The schema of a call's arguments. The host adds `idempotency_key`.
    pub fn schema() -> Value {
        let properties = [
            ("to", text("One recipient, as ann@example.com or Ann <ann@example.com>.")),
            ("subject", text("The subject, on one line.")),
            ("body", text("The message as plain text.")),
            ("html", text("The message as HTML, for readers that show it.")),
            ("from", text("The sender, in place of the tool's default.")),
            ("reply_to", text("Where replies go, in place of the tool's default.")),
        ];
        object(properties, &["to", "subject", "body"])
    }

    /// Reads a call's arguments, with defaults from the record's body.
    pub fn read(arguments: &'a Value, defaults: Members<'a>) -> Result<Self> {
        let arguments = Members::arguments(arguments);
        let mut errors = FieldErrors::default();
        let [to, subject, body] =
            ["to", "subject", "body"].map(|name| errors.note(arguments.required(name)).unwrap_or_default());
        errors.note(check_address(arguments, "to"));
        errors.note(check_one_line(arguments, "subject"));
        let [from, reply_to] = ["from", "reply_to"].map(|name| {
            let source = if arguments.text(name).is_some() { arguments } else { defaults };
            errors.note(check_address(source, name));
            source.text(name)
        });
        errors.finish()?;
        Ok(Self { to, subject, body, html: arguments.text("html"), from, reply_to })
    }
}

/// Checks that a member, if present, is one e-mail address on one line.
pub fn check_address(members: Members, name: &str) -> Result<()> {
    check_one_line(members, name)?;
    if members.text(name).is_none_or(is_one_address) {
        return Ok(());
    }
    let message = "must be one address, such as ann@example.com or \"Lee, Ann\" <ann@example.com>";
    Err(members.invalid(name, message))
}

fn check_one_line(members: Members, name: &str) -> Result<()> {
    if members.text(name).is_some_and(|text| text.contains(|it: char| it.is_control() && it != '\t')) {
        return Err(members.invalid(name, "must be one line; take out the line break or control character"));
    }
    Ok(())
}

/// Whether `text` holds exactly one address. The provider checks the rest of its syntax.
fn is_one_address(text: &str) -> bool {
    let mut is_quoted = false;
    let mut at_signs = 0;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, is_quoted) {
            ('"', _) => is_quoted = !is_quoted,
            ('\\', true) => _ = characters.next(),
            ('@', false) => at_signs += 1,
            (',' | ';' | '\\', false) => return false,
            _ => {}
        }
    }
    at_signs == 1 && !is_quoted
}
