//! A record's parsed body, which builds and sends the tool's request.

use std::time::{SystemTime, UNIX_EPOCH};

use connector_kit::{Definition, Effect, FieldErrors};
use templating::{Escaping, Variables};
use toolcell_sdk::http::{RequestBuilder, Response};
use toolcell_sdk::{Context, Error, Result, Value, json};

use crate::address::Address;
use crate::arguments::{Arguments, is_sender};
use crate::payload::Payload;
use crate::request::{API, Request};

const PROBE_WINDOW_MSEC: u64 = 60_000;
const METHOD_NOT_ALLOWED: u16 = 405;

pub struct Tool {
    /// The address is `None` only if the record's `url` is missing or invalid.
    pub address: Option<Address>,
    pub request: Request,
}

impl Tool {
    pub fn read(definition: Definition, errors: &mut FieldErrors) -> Self {
        let body = definition.body;
        let address = body.text("url").and_then(|url| errors.note(Address::read(body, url)));
        let mut request = Request::read(body, is_sender(definition), errors);
        // Arguments are passed on only if the record has a `request` or `parameters`. A sender always passes its
        // message.
        let has_derived_schema = !is_sender(definition) && definition.intent != "status_poller";
        if has_derived_schema && definition.parameters.is_none() && body.get("request").is_null() {
            request.payload = Payload::None;
        }
        Self { address, request }
    }

    pub fn read_valid(definition: Definition) -> Result<Self> {
        let mut errors = FieldErrors::default();
        let tool = Self::read(definition, &mut errors);
        errors.finish().map(|()| tool)
    }

    pub fn address(&self) -> Result<&Address> {
        self.address.as_ref().ok_or_else(no_url)
    }

    /// Renders the record's `url`, without applying `endpoint`.
    pub fn url(&self, variables: Variables) -> Result<String> {
        self.request.url.as_ref().ok_or_else(no_url)?.render(Escaping::Url, variables)
    }

    /// Checks the arguments, sends the request, and returns the reply if it is a success.
    pub fn call(
        &self,
        context: &Context,
        definition: Definition,
        arguments: &Value,
        effect: Effect,
    ) -> Result<Response> {
        let named = [("args", arguments), ("now_msec", &now_msec().into())];
        let variables = Variables { named: &named, members_of: arguments };
        Arguments::of(definition, &self.request).check(variables)?;
        let request = self.build(context, variables)?;
        // A send follows no redirect even if it is a GET, since it must not act twice.
        API.exchange(effect, request.follow_redirects(effect == Effect::Read && self.request.method == "GET"))
    }

    /// Tests a poller by sending its own request for the last minute.
    pub fn probe(&self, context: &Context) -> Result<()> {
        let now = now_msec();
        let named = [("from_msec", &now.saturating_sub(PROBE_WINDOW_MSEC).into()), ("now_msec", &now.into())];
        let reply = self.build(context, Variables { named: &named, members_of: &json!({}) })?.send()?;
        // A 405 is accepted, since the right method may be set only in the updater.
        if reply.status() != METHOD_NOT_ALLOWED {
            API.accept(Effect::Read, reply)?;
        }
        Ok(())
    }

    fn build<'c>(&self, context: &'c Context, variables: Variables) -> Result<RequestBuilder<'c>> {
        let url = self.request.with_query(&self.address()?.locate(&self.url(variables)?)?, variables)?;
        self.request.build(context, &url, variables)
    }
}

fn no_url() -> Error {
    Error::new("the tool has no url; give it one").field("/body/url", "is required")
}

fn now_msec() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_millis().try_into().unwrap_or(u64::MAX)
}
