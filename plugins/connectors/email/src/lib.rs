//! The connector for e-mail through Amazon SES or Mailgun, or through a mock that sends nothing.

mod mailgun;
mod mock;
mod ses;
#[cfg(test)]
mod tests;

use connector_kit::schema::{self, choice, credential, matching, text};
use connector_kit::{
    Definition, Email, Faults, Members, Prepared, Provider, Sent, Served, aws, check_address,
};
use toolcell_sdk::{Context, Result, Value, export_connector, json};

/// What differs from one `provider` to the next.
struct Carrier {
    /// Members of the body that the schema has to leave optional.
    required: &'static [&'static str],
    check: fn(Members) -> Result<()>,
    prepare: fn(Members) -> Result<Prepared>,
    send: fn(&Context, Members, &Email) -> Result<Sent>,
}

impl Carrier {
    fn of(body: Members) -> Result<Self> {
        match body.required("provider")? {
            "ses" => Ok(ses::CARRIER),
            "mailgun" => Ok(mailgun::CARRIER),
            "mock" => Ok(mock::CARRIER),
            _ => Err(body.fault("provider", "must be ses, mailgun or mock")),
        }
    }
}

struct Mailer;

type Exported = Served<Mailer>;
export_connector!(Exported);

impl Provider for Mailer {
    fn describe() -> Value {
        let properties = [
            ("provider", choice(&["ses", "mailgun", "mock"], "Who carries the mail. `mock` sends nothing.")),
            ("from", text("The default sender, which SES and Mailgun need.")),
            ("reply_to", text("The default address for replies.")),
            ("region", text("For SES, the AWS region. For Mailgun, `us` (the default) or `eu`.")),
            ("configuration_set", text("For SES, the configuration set that publishes the events.")),
            ("domain", matching(r"^[0-9A-Za-z_-]+(\.[0-9A-Za-z_-]+)*$", "For Mailgun, the sending domain.")),
            ("api_key", credential("For Mailgun, an API key or the domain's sending key.")),
        ];
        let body = schema::body(properties.into_iter().chain(aws::credentials()), &["provider"]);
        json!({"body_type": "email", "intents": ["email"], "body": body})
    }

    fn check(Definition { body, .. }: Definition, faults: &mut Faults) {
        for name in ["from", "reply_to"] {
            faults.note(check_address(body, name));
        }
        // The schema has told of a bad provider.
        let (Some(provider), Ok(carrier)) = (body.text("provider"), Carrier::of(body)) else { return };
        for name in carrier.required.iter().filter(|name| body.text(name).is_none()) {
            faults.push(body.fault(name, format!("is required when the provider is {provider}")));
        }
        faults.note((carrier.check)(body));
    }

    fn prepare(Definition { body, .. }: Definition) -> Result<Prepared> {
        (Carrier::of(body)?.prepare)(body)
    }

    fn send(context: &Context, Definition { body, .. }: Definition, arguments: &Value) -> Result<Sent> {
        let (carrier, email) = (Carrier::of(body)?, Email::read(arguments, body)?);
        Ok(Sent { from: email.from.map(str::to_owned), ..(carrier.send)(context, body, &email)? })
    }
}
