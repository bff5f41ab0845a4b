//! Sends e-mail with `SendEmail` of Amazon SES, version 2.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use connector_kit::{Api, Effect, Email, Members, Prepared, Sent, aws};
use toolcell_sdk::{Context, Result, json};

use crate::Backend;

pub const BACKEND: Backend =
    Backend { required: &["from", "region", "access_key_id", "secret_access_key"], check, prepare, send };
const API: Api = aws::api("Amazon SES");
/// In base64, this many bytes fit the 75 characters that RFC 2047 allows an encoded word.
const BYTES_PER_WORD: usize = 45;

fn check(body: Members) -> Result<()> {
    if body.text("region").is_some() {
        aws::region(body)?;
    }
    Ok(())
}

fn prepare(body: Members) -> Result<Prepared> {
    Ok(Prepared::new(&aws::endpoint(body, "email")?, aws::auth(body, "ses")?, Email::schema()))
}

fn send(context: &Context, body: Members, email: &Email) -> Result<Sent> {
    let content = |text: &str| json!({"Data": text, "Charset": "UTF-8"});
    let mut message = json!({
        "FromEmailAddress": email.from.map(with_ascii_name),
        "Destination": {"ToAddresses": [with_ascii_name(email.to)]},
        "Content": {"Simple": {"Subject": content(email.subject), "Body": {"Text": content(email.body)}}},
    });
    if let Some(html) = email.html {
        message["Content"]["Simple"]["Body"]["Html"] = content(html);
    }
    if let Some(reply_to) = email.reply_to {
        message["ReplyToAddresses"] = json!([with_ascii_name(reply_to)]);
    }
    if let Some(name) = body.text("configuration_set") {
        message["ConfigurationSetName"] = name.into();
    }
    let url = aws::endpoint(body, "email")?.url("/v2/email/outbound-emails");
    let response = API.exchange(Effect::Write, API.request(context, "POST", &url).json(&message))?;
    API.sent(&response, "MessageId")
}

/// Writes a non-ASCII display name as the encoded words of RFC 2047, since SES accepts only ASCII addresses.
fn with_ascii_name(address: &str) -> String {
    let Some((name, mailbox)) = address.rsplit_once('<').filter(|(name, _)| !name.is_ascii()) else {
        return address.to_owned();
    };
    let name = unquoted(name.trim());
    let mut rest = name.as_str();
    let mut words = String::new();
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.floor_char_boundary(BYTES_PER_WORD));
        words += &format!("=?UTF-8?B?{}?= ", STANDARD.encode(word));
        rest = after;
    }
    format!("{words}<{mailbox}")
}

fn unquoted(name: &str) -> String {
    let mut characters = name.chars();
    let mut plain = String::new();
    while let Some(character) = characters.next() {
        match character {
            '"' => {}
            '\\' => plain.extend(characters.next()),
            _ => plain.push(character),
        }
    }
    plain
}
