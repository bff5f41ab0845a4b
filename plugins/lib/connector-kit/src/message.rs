//! The arguments of tools that send SMS or e-mail, with the record's defaults filled in.

use serde::Serialize;
use toolcell_sdk::{Result, Value};

use crate::schema::{object, text};
use crate::{FieldErrors, Members};

/// A text message to send.
#[derive(Debug, PartialEq, Serialize)]
pub struct Sms<'a> {
    /// The recipient's number.
    pub to: &'a str,
    /// The text.
    pub body: &'a str,
    /// The call's sender, or else the record's.
    pub from: Option<&'a str>,
}

impl<'a> Sms<'a> {
    /// The schema of a call's arguments. The host adds `idempotency_key`.
    pub fn schema() -> Value {
        let properties = [
            ("to", text("The recipient's number, in E.164 form such as +14155550100.")),
            ("body", text("The text of the message.")),
            ("from", text("The sender, in place of the tool's default.")),
        ];
        object(properties, &["to", "body"])
    }

    /// Reads a call's arguments, with defaults from the record's body.
    pub fn read(arguments: &'a Value, defaults: Members<'a>) -> Result<Self> {
        let arguments = Members::arguments(arguments);
        let from = arguments.text("from").or(defaults.text("from"));
        Ok(Self { to: arguments.required("to")?, body: arguments.required("body")?, from })
    }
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
