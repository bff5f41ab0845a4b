//! The connector for e-mail through Amazon SES or Mailgun, or through a mock that sends nothing.

mod mailgun;
mod mock;
mod ses;
#[cfg(test)]
mod tests;

use connector_kit::schema::{self, choice, credential, matching, text};
use connector_kit::{
    Definition, Email, FieldErrors, Members, Prepared, Provider, ProviderAdapter, Sent, aws, check_address,
};
use toolcell_sdk::{Context, Result, Value, export_connector, json};

/// The rules and actions of one `provider`: SES, Mailgun or the mock.
struct Backend {
    /// The body's members that this provider requires. The schema serves all providers, so it leaves them optional.
    required: &'static [&'static str],
    check: fn(Members) -> Result<()>,
    prepare: fn(Members) -> Result<Prepared>,
    send: fn(&Context, Members, &Email) -> Result<Sent>,
}

impl Backend {
    fn of(body: Members) -> Result<Self> {
        match body.required("provider")? {
            "ses" => Ok(ses::BACKEND),
            "mailgun" => Ok(mailgun::BACKEND),
            "mock" => Ok(mock::BACKEND),
            _ => Err(body.invalid("provider", "must be ses, mailgun or mock")),
        }
    }
}

struct Mailer;

type Exported = ProviderAdapter<Mailer>;
export_connector!(Exported);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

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

    fn check(Definition { body, .. }: Definition, errors: &mut FieldErrors) {
        for name in ["from", "reply_to"] {
            errors.note(check_address(body, name));
        }
        // The schema check has already reported an invalid provider.
        let (Some(provider), Ok(backend)) = (body.text("provider"), Backend::of(body)) else { return };
        for name in backend.required.iter().filter(|name| body.text(name).is_none()) {
            errors.push(body.invalid(name, format!("is required when the provider is {provider}")));
        }
        errors.note((backend.check)(body));
    }

    fn prepare(Definition { body, .. }: Definition) -> Result<Prepared> {
        (Backend::of(body)?.prepare)(body)
    }

    fn send(context: &Context, Definition { body, .. }: Definition, arguments: &Value) -> Result<Sent> {
        let backend = Backend::of(body)?;
        let email = Email::read(arguments, body)?;
        Ok(Sent { from: email.from.map(str::to_owned), ..(backend.send)(context, body, &email)? })
    }
}
