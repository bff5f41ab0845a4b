//! A record's body, ready to make its request.

use std::time::{SystemTime, UNIX_EPOCH};

use connector_kit::{Definition, Effect, Faults};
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
    /// Missing only if the `url` is, or is at fault.
    pub address: Option<Address>,
    pub request: Request,
}

impl Tool {
    pub fn read(definition: Definition, faults: &mut Faults) -> Self {
        let body = definition.body;
        let address = body.text("url").and_then(|url| faults.note(Address::read(body, url)));
        let mut request = Request::read(body, is_sender(definition), faults);
        // Only a `request` or `parameters` says that arguments are passed on. A sender passes its message.
        let has_derived_schema = !is_sender(definition) && definition.intent != "status_poller";
        if has_derived_schema && definition.parameters.is_none() && body.get("request").is_null() {
            request.payload = Payload::None;
        }
        Self { address, request }
    }

    pub fn strict(definition: Definition) -> Result<Self> {
        let mut faults = Faults::default();
        let tool = Self::read(definition, &mut faults);
        faults.finish().map(|()| tool)
    }

    pub fn address(&self) -> Result<&Address> {
        self.address.as_ref().ok_or_else(no_url)
    }

    /// On the origin that it was written with.
    pub fn url(&self, variables: Variables) -> Result<String> {
        self.request.url.as_ref().ok_or_else(no_url)?.render(Escaping::Url, variables)
    }

    /// Gives the reply if it is a success.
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
        // A send must not act twice, even if it is a GET.
        API.exchange(effect, request.follow_redirects(effect == Effect::Read && self.request.method == "GET"))
    }

    /// Makes a poller's own request, for the last minute.
    pub fn probe(&self, context: &Context) -> Result<()> {
        let now = now_msec();
        let named = [("from_msec", &now.saturating_sub(PROBE_WINDOW_MSEC).into()), ("now_msec", &now.into())];
        let reply = self.build(context, Variables { named: &named, members_of: &json!({}) })?.send()?;
        // The updater may be the one to know the method.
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
