//! The connector for SMS through Amazon SNS.

#[cfg(test)]
mod tests;

use connector_kit::schema::{choice, text};
use connector_kit::{
    Api, Definition, Effect, FieldErrors, Members, Prepared, Provider, ProviderAdapter, Sent, Sms, aws, xml,
};
use toolcell_sdk::{Context, Result, Value, export_connector, json};

const API: Api = aws::api("Amazon SNS");
const MAX_SENDER_ID_CHARS: usize = 11;
/// SNS has no MMS.
const MAX_MEDIA: usize = 0;

struct Sns;

type Exported = ProviderAdapter<Sns>;
export_connector!(Exported);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

impl Provider for Sns {
    fn describe() -> Value {
        let properties = [
            ("from", text("The default sender: an origination number or a sender id.")),
            ("sms_type", choice(&["Transactional", "Promotional"], "In place of the account's default.")),
        ];
        json!({"body_type": "sns", "intents": ["sms"], "body": aws::body(properties, &[])})
    }

    fn check(definition: Definition, errors: &mut FieldErrors) {
        errors.note(sender_attribute(definition.body));
    }

    fn prepare(Definition { body, .. }: Definition) -> Result<Prepared> {
        Ok(Prepared::new(&aws::endpoint(body, "sns")?, aws::auth(body, "sns")?, Sms::schema(MAX_MEDIA)))
    }

    fn send(context: &Context, Definition { body, .. }: Definition, arguments: &Value) -> Result<Sent> {
        let sms = Sms::read(arguments, body, MAX_MEDIA)?;
        let sender = sender_attribute(Members::arguments(arguments))?.or(sender_attribute(body)?);
        let sms_type = body.text("sms_type").map(|value| ("AWS.SNS.SMS.SMSType", value));

        let fields = [
            ("Action", "Publish"),
            ("Version", "2010-03-31"),
            ("PhoneNumber", sms.to),
            ("Message", sms.body.unwrap_or_default()),
        ];
        let mut fields = Vec::from(fields.map(|(name, value)| (name.to_owned(), value)));
        for (number, (name, value)) in (1..).zip(sender.into_iter().chain(sms_type)) {
            let parts = [("Name", name), ("Value.DataType", "String"), ("Value.StringValue", value)];
            fields.extend(parts.map(|(part, it)| (format!("MessageAttributes.entry.{number}.{part}"), it)));
        }

        let request = API.request(context, "POST", &aws::endpoint(body, "sns")?.url("/")).form(fields);
        let response = API.exchange(Effect::Write, request)?;
        let document = xml::parse(&response);
        let id = document.as_ref().and_then(|document| xml::text(document.root(), "MessageId"));
        Ok(Sent::new(id.ok_or_else(|| API.unreadable(&response, "a message id"))?, sms.from))
    }
}

/// The name and value of the message attribute for `from`. SNS has one attribute for numbers and another for names.
fn sender_attribute<'a>(members: Members<'a>) -> Result<Option<(&'static str, &'a str)>> {
    let Some(from) = members.text("from") else { return Ok(None) };
    let digits = from.strip_prefix('+').unwrap_or(from);
    if !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit()) {
        Ok(Some(("AWS.MM.SMS.OriginationNumber", from)))
    } else if from.len() <= MAX_SENDER_ID_CHARS
        && from.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
    {
        Ok(Some(("AWS.SNS.SMS.SenderID", from)))
    } else {
        let message = "must be a number such as +14155550100, or up to 11 letters, digits and hyphens";
        Err(members.invalid("from", message))
    }
}
