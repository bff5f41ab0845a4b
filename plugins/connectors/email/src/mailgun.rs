//! Sends e-mail with Mailgun's `messages` endpoint.

use connector_kit::{Api, Effect, Email, Endpoint, Members, Prepared, Sent};
use toolcell_sdk::http::escape;
use toolcell_sdk::{Context, Result, json};

use crate::Backend;

pub const BACKEND: Backend =
    Backend { required: &["from", "domain", "api_key"], check: |body| host(body).map(drop), prepare, send };
const API: Api = Api::new("Mailgun");

fn host(body: Members) -> Result<&'static str> {
    match body.text("region") {
        None | Some("us") => Ok("api.mailgun.net"),
        Some("eu") => Ok("api.eu.mailgun.net"),
        Some(_) => Err(body.invalid("region", "must be us or eu when the provider is mailgun")),
    }
}

fn prepare(body: Members) -> Result<Prepared> {
    let auth = json!({"as": "basic", "user": "api", "password": "/api_key"});
    Ok(Prepared::new(&Endpoint::given_or(body, host(body)?)?, auth, Email::schema()))
}

fn send(context: &Context, body: Members, email: &Email) -> Result<Sent> {
    let fields = [
        ("from", email.from),
        ("to", Some(email.to)),
        ("subject", Some(email.subject)),
        ("text", Some(email.body)),
        ("html", email.html),
        ("h:Reply-To", email.reply_to),
    ];
    let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let path = format!("/v3/{}/messages", escape(body.required("domain")?));
    let url = Endpoint::given_or(body, host(body)?)?.url(&path);
    let response = API.exchange(Effect::Write, API.request(context, "POST", &url).form(fields))?;
    API.sent(&response, "id")
}
