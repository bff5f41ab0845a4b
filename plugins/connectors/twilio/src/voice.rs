//! Makes a phone call that speaks a text.

use connector_kit::schema::{object, text};
use connector_kit::{Effect, FieldErrors, Members, Sent, media_urls};
use toolcell_sdk::{Context, Result, Value};

use crate::{API, account_url};

/// Twilio's limit for the parameter `Twiml`, in characters.
const MAX_TWIML: usize = 4000;
/// The attributes of `<Say>` that a record or a call may set.
const ATTRIBUTES: [&str; 2] = ["voice", "language"];

pub fn schema() -> Value {
    let properties = [
        ("to", text("The number to call, in E.164 form such as +14155550100.")),
        ("body", text("The plain text to speak when the call is answered.")),
        ("from", text("The caller's number, in place of the tool's default.")),
        ("voice", text("A voice such as Polly.Joanna, in place of the tool's default.")),
        ("language", text("The text's language such as en-US, in place of the tool's default.")),
    ];
    object(properties, &["to", "body"])
}

pub fn check(body: Members, errors: &mut FieldErrors) {
    if body.text("from").is_none() {
        errors.push(body.invalid("from", "is required to make calls"));
    }
    for name in ATTRIBUTES {
        errors.note(escaped(body, name));
    }
}

pub fn call(context: &Context, body: Members, arguments: Members) -> Result<Sent> {
    media_urls(arguments, 0)?;
    let to = arguments.required("to")?;
    let from = arguments.text("from").map_or_else(|| body.required("from"), Ok)?;
    let twiml = twiml(body, arguments)?;
    let fields = [("To", to), ("From", from), ("Twiml", &twiml)];
    let request = API.request(context, "POST", &account_url(body, "Calls")?).form(fields);
    let sent = API.sent(&API.exchange(Effect::Write, request)?, "sid")?;
    Ok(Sent { from: Some(from.to_owned()), ..sent })
}

fn twiml(body: Members, arguments: Members) -> Result<String> {
    arguments.required("body")?;
    let mut attributes = String::new();
    for name in ATTRIBUTES {
        let value = escaped(if arguments.text(name).is_some() { arguments } else { body }, name)?;
        if !value.is_empty() {
            attributes += &format!(r#" {name}="{}""#, value.replace('"', "&quot;"));
        }
    }
    let twiml = format!("<Response><Say{attributes}>{}</Say></Response>", escaped(arguments, "body")?);
    match twiml.chars().count().saturating_sub(MAX_TWIML) {
        0 => Ok(twiml),
        excess => Err(arguments.invalid("body", format!("is {excess} characters too long for one call"))),
    }
}

/// A member as the text of an XML element, so that it can add no verb such as `<Dial>`.
fn escaped(members: Members, name: &str) -> Result<String> {
    let text = members.text(name).unwrap_or_default();
    let is_not_xml = |it| (it < ' ' && !"\t\n\r".contains(it)) || matches!(it, '\u{fffe}' | '\u{ffff}');
    if text.contains(is_not_xml) {
        return Err(members.invalid(name, "has a control character, which cannot be spoken; take it out"));
    }
    Ok(text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}
