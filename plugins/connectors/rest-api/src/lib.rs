//! The connector for any HTTP API: the record's templates make the request.

mod address;
mod arguments;
mod auth;
mod field;
mod mailgun;
mod paging;
mod payload;
mod reply;
mod request;
mod retention;
mod schema;
#[cfg(test)]
mod tests;
mod tool;
mod updater;

use connector_kit::{
    Definition, Effect, Email, FieldErrors, Members, Page, Poll, Prepared, Provider, ProviderAdapter, Sent,
    Sms, check_address, media_urls, reachable,
};
use toolcell_sdk::{Context, Result, Value, exact, export_connector, json};

use crate::arguments::Arguments;
use crate::field::pointer;
use crate::tool::Tool;
use crate::updater::Updater;

const DEFAULT_EXTERNAL_ID: &str = "/id";
const MAX_PASSED_REPLY: usize = 64 << 10;

struct RestApi;

type Exported = ProviderAdapter<RestApi>;

export_connector!(Exported);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

impl Provider for RestApi {
    fn describe() -> Value {
        json!({
            "body_type": "rest_api",
            "intents": ["data_exchange", "llm_enrichment", "status_poller", "sms", "email"],
            "body": schema::body(),
            "updater": {
                "body_type": "restapi",
                "body": schema::updater_body(),
                "by_message": false,
                "templates": {"mailgun": mailgun::MAPPING},
            },
        })
    }

    fn check(definition: Definition, errors: &mut FieldErrors) {
        let tool = Tool::read(definition, errors);
        errors.note(auth::read(definition.body));
        errors.note(pointer(definition.body, "external_id"));
        if definition.intent == "email" {
            errors.note(check_address(definition.body, "from"));
            errors.note(check_address(definition.body, "reply_to"));
        }
        if !definition.updater_body.value().is_null() {
            Updater::read(definition, tool, errors);
        }
    }

    fn prepare(definition: Definition) -> Result<Prepared> {
        let tool = Tool::read_valid(definition)?;
        let (parameters, read_only) = match definition.intent {
            "sms" => (Sms::schema(tool.request.max_media()), false),
            "email" => (Email::schema(), false),
            "status_poller" => (connector_kit::schema::object([], &[]), tool.request.only_reads()),
            _ => (Arguments::of(definition, &tool.request).schema(), tool.request.only_reads()),
        };
        let origin = Some(tool.address()?.origin().to_owned());
        Ok(Prepared { origin, auth: auth::read(definition.body)?, parameters: Some(parameters), read_only })
    }

    fn call(context: &Context, definition: Definition, arguments: &Value) -> Result<Value> {
        let tool = Tool::read_valid(definition)?;
        if definition.intent == "status_poller" {
            return tool.probe(context).map(|()| reachable());
        }
        let effect = if tool.request.only_reads() { Effect::Read } else { Effect::Write };
        let reply = tool.call(context, definition, arguments, effect)?;
        reply::result(context, definition, effect, &reply)
    }

    fn send(context: &Context, definition: Definition, arguments: &Value) -> Result<Sent> {
        let tool = Tool::read_valid(definition)?;
        let arguments = message(definition, arguments, tool.request.max_media())?;
        let id_pointer = pointer(definition.body, "external_id")?.unwrap_or(DEFAULT_EXTERNAL_ID);
        let reply = tool.call(context, definition, &arguments, Effect::Write)?;
        // The message has been sent, so a large reply is left out rather than allowed to fail the call.
        let is_small = reply.bytes().len() <= MAX_PASSED_REPLY;
        let reply = reply::receipt(definition, &reply)?;
        let id = reply
            .pointer(id_pointer)
            .filter(|id| id.is_string() || id.is_number() || exact::digits(id).is_some());
        let external_id = id.map(templating::text).filter(|id| !id.is_empty()).map(String::from);
        let note = external_id.is_none().then(|| {
            format!(
                "the reply has no id at '{id_pointer}', so delivery cannot be followed; set `external_id`"
            )
        });
        let from = Members::arguments(&arguments).text("from").map(str::to_owned);
        Ok(Sent { external_id, from, note, response: is_small.then_some(reply) })
    }

    fn poll(context: &Context, definition: Definition, request: Poll) -> Result<Page> {
        let mut errors = FieldErrors::default();
        let updater = Updater::read(definition, Tool::read(definition, &mut errors), &mut errors);
        errors.finish()?;
        updater.poll(context, &request)
    }
}

/// A sender's arguments, with the record's defaults filled in. They must be a valid SMS or e-mail, unless the record
/// has its own `parameters`.
fn message(definition: Definition, arguments: &Value, max_media: usize) -> Result<Value> {
    match (definition.parameters, definition.intent) {
        (Some(_), "sms") if max_media < Sms::MAX_MEDIA => {
            _ = media_urls(Members::arguments(arguments), max_media)?
        }
        (Some(_), _) => {}
        (None, "email") => _ = Email::read(arguments, definition.body)?,
        (None, _) => _ = Sms::read(arguments, definition.body, max_media)?,
    }
    let mut message = arguments.as_object().cloned().unwrap_or_default();
    for name in ["from", "reply_to"] {
        if let Some(value) = Members::arguments(arguments).text(name).or(definition.body.text(name)) {
            message.insert(name.to_owned(), value.into());
        }
    }
    Ok(message.into())
}
