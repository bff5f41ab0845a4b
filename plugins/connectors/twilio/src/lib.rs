//! The connector for Twilio: sends text messages, makes calls, and polls the status of both.

mod poll;
#[cfg(test)]
mod tests;
mod voice;

use connector_kit::schema::{self, credential, matching, text};
use connector_kit::{
    Api, Definition, Effect, Endpoint, FieldErrors, Members, Page, Poll, Prepared, Provider, ProviderAdapter,
    Sent, Sms, reachable,
};
use toolcell_sdk::http::escape;
use toolcell_sdk::{Context, Result, Value, export_connector, json};

const API: Api = Api::new("Twilio");

struct Twilio;

type Exported = ProviderAdapter<Twilio>;
export_connector!(Exported);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

impl Provider for Twilio {
    fn describe() -> Value {
        let properties = [
            ("account_sid", matching("^AC[0-9A-Za-z_-]+$", "The account's SID.")),
            ("auth_token", credential("The account's auth token, or the secret of `api_key_sid`.")),
            ("api_key_sid", matching("^SK[0-9A-Za-z_-]+$", "An API key to sign in as.")),
            ("from", text("The default sender: a number or a sender id.")),
            ("messaging_service_sid", matching("^MG[0-9A-Za-z_-]+$", "A service that picks the sender.")),
            ("voice", text("For calls: the default voice, such as Polly.Joanna.")),
            ("language", text("For calls: the default language, such as en-US.")),
        ];
        json!({
            "body_type": "twilio",
            "intents": ["sms", "voice", "status_poller"],
            "body": schema::body(properties, &["account_sid", "auth_token"]),
            "updater": {
                "body_type": "twilio",
                "body": schema::object([], &[]),
                "by_message": true,
                "templates": {"twilio": include_str!("twilio.liquid")},
            },
        })
    }

    fn check(Definition { intent, body, .. }: Definition, errors: &mut FieldErrors) {
        if intent == "sms" && body.text("from").or(body.text("messaging_service_sid")).is_none() {
            errors.push(body.invalid("from", "is required to send, unless there is a messaging_service_sid"));
        }
        if intent == "voice" {
            voice::check(body, errors);
        }
    }

    fn prepare(Definition { intent, body, .. }: Definition) -> Result<Prepared> {
        let user = body.text("api_key_sid").unwrap_or(body.required("account_sid")?);
        let auth = json!({"as": "basic", "user": user, "password": "/auth_token"});
        Ok(match intent {
            "sms" => Prepared::new(&endpoint(body)?, auth, sms_schema()),
            "voice" => Prepared::new(&endpoint(body)?, auth, voice::schema()),
            _ => Prepared::poller(&endpoint(body)?, auth),
        })
    }

    fn call(context: &Context, definition: Definition, _arguments: &Value) -> Result<Value> {
        // The test lists messages, since a standard API key may not read the account itself.
        let url = account_url(definition.body, "Messages")?;
        API.exchange(Effect::Read, API.request(context, "GET", &url).query("PageSize", 1))?;
        Ok(reachable())
    }

    fn send(
        context: &Context,
        Definition { intent, body, .. }: Definition,
        arguments: &Value,
    ) -> Result<Sent> {
        if intent == "voice" {
            return voice::call(context, body, Members::arguments(arguments));
        }
        let sms = Sms::read(arguments, body, Sms::MAX_MEDIA)?;
        let fields = [
            ("To", Some(sms.to)),
            ("From", sms.from),
            ("MessagingServiceSid", body.text("messaging_service_sid")),
            ("Body", sms.body),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let fields = fields.chain(sms.media_urls.iter().map(|url| ("MediaUrl", *url)));
        let request = API.request(context, "POST", &account_url(body, "Messages")?).form(fields);
        let sent = API.sent(&API.exchange(Effect::Write, request)?, "sid")?;
        // A messaging service picks the sender itself.
        let from = sent.response.as_ref().and_then(|message| message["from"].as_str()).or(sms.from);
        Ok(Sent { from: from.map(str::to_owned), ..sent })
    }

    fn poll(context: &Context, definition: Definition, request: Poll) -> Result<Page> {
        poll::page(context, definition.body, request)
    }
}

fn endpoint(body: Members) -> Result<Endpoint> {
    Endpoint::given_or(body, "api.twilio.com")
}

/// Twilio takes media without a text.
fn sms_schema() -> Value {
    let mut schema = Sms::schema(Sms::MAX_MEDIA);
    schema["properties"]["body"]["description"] = "The text. Required unless there are media_urls.".into();
    schema["required"] = json!(["to"]);
    schema["if"] = json!({"required": ["media_urls"]});
    schema["else"] = json!({"required": ["body"]});
    schema
}

/// The URL of one of the account's resources. `path` is escaped, and is like `Messages` or `Calls/CA1`.
fn account_url(body: Members, path: &str) -> Result<String> {
    let account = escape(body.required("account_sid")?);
    Ok(endpoint(body)?.url(&format!("/2010-04-01/Accounts/{account}/{path}.json")))
}
