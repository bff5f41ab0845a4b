//! Fetches a page of events, with an updater's body applied on top of its poller's.

use connector_kit::{Definition, Effect, FieldErrors, Members, Page, Poll};
use templating::{Escaping, Variables};
use toolcell_sdk::http::{Response, resolve};
use toolcell_sdk::{Context, Result, Value, json};

use crate::address::{Address, fixed_origin};
use crate::field::Field;
use crate::mailgun;
use crate::paging::Paging;
use crate::payload::Payload;
use crate::request::{API, Request};
use crate::retention::{self, BAD_REQUEST, RESTARTS};
use crate::tool::Tool;

pub struct Updater {
    /// The poller's tool, with its method, query and body overridden by the updater's.
    poller: Tool,
    url: Option<Field>,
    paging: Paging,
    /// The sending domain, which the templates of Mailgun's requests read.
    domain: Value,
    is_mailgun: bool,
}

impl Updater {
    pub fn read(definition: Definition, mut poller: Tool, errors: &mut FieldErrors) -> Self {
        let domain = definition.updater_body.get("request")["domain"].clone();
        let is_mailgun = mailgun::is_requested(definition.updater_body);
        let expanded = json!({"updater_body": mailgun::expand(definition.updater_body, errors)});
        let members = Definition::new(&expanded).updater_body;
        if let Some(address) = &poller.address {
            errors.note(check_url(members, address));
        }
        let Request { method, url, query, payload, content_type, .. } = Request::read(members, false, errors);
        let request = &mut poller.request;
        if url.is_some() || !members.get("request").is_null() {
            // A poll has no arguments to pass on.
            let payload = if let Payload::Custom(_) = payload { payload } else { Payload::None };
            request.method = method;
            request.payload = payload;
        } else if members.text("method").is_some() {
            request.method = method;
        }
        request.content_type = content_type.or(request.content_type.take());
        request.query.retain(|(name, _)| query.iter().all(|(other, _)| other != name));
        request.query.extend(query);

        let paging = Paging::read(members, errors);
        Self { poller, url, paging, domain, is_mailgun }
    }

    pub fn poll(&self, context: &Context, poll: &Poll) -> Result<Page> {
        let reply = self.fetch(context, poll.from_msec, poll.now_msec, &poll.cursor)?;
        let first_page = |start| self.fetch(context, start, poll.now_msec, &Value::Null);
        if self.is_mailgun
            && reply.status() == BAD_REQUEST
            && let Some(page) = retention::restart(poll, first_page)?
        {
            return Ok(page);
        }
        let mut page = self.paging.page(&API.accept(Effect::Read, reply)?, poll.empty_pages)?;
        if let (Some(cursor), Some(restarts)) = (page.cursor.as_object_mut(), poll.cursor.get(RESTARTS)) {
            cursor.insert(RESTARTS.to_owned(), restarts.clone());
        }
        // The token was never sent, so this is the first page again, and the host would mistake it for the last.
        if page.cursor.get("token").is_some() && page.cursor == poll.cursor && !self.sends_token() {
            return Err(
                "no template of the request has `cursor`, so the provider gave its first page again; \
                        put {{ cursor }} where the provider takes its token"
                    .into(),
            );
        }
        Ok(page)
    }

    fn sends_token(&self) -> bool {
        let mut inputs = self.poller.request.inputs().chain(self.url.iter().flat_map(Field::inputs));
        inputs.any(|name| name == "cursor")
    }

    fn fetch(&self, context: &Context, from_msec: i64, now_msec: i64, cursor: &Value) -> Result<Response> {
        let named = [
            ("from_msec", &from_msec.into()),
            ("now_msec", &now_msec.into()),
            ("cursor", &cursor["token"]),
            ("domain", &self.domain),
        ];
        let variables = Variables { named: &named, members_of: &json!({}) };
        let address = self.poller.address()?;
        let request = &self.poller.request;
        let url = match cursor["link"].as_str() {
            // The link's origin is checked only now, so that the events of the page that had the link are not lost.
            Some(link) => address.locate_link(link)?,
            None => request.with_query(&address.locate(&self.first_url(variables)?)?, variables)?,
        };
        API.send(Effect::Read, request.build(context, &url, variables)?)
    }

    fn first_url(&self, variables: Variables) -> Result<String> {
        let base = self.poller.url(variables)?;
        match &self.url {
            Some(url) => resolve(&base, &url.render(Escaping::Url, variables)?),
            None => Ok(base),
        }
    }
}

fn check_url(members: Members, address: &Address) -> Result<()> {
    let url = members.text("url").unwrap_or_default();
    let has_scheme = url.split(['/', '?']).next().is_some_and(|start| start.ends_with(':'));
    if !has_scheme && !url.starts_with("//") {
        return Ok(());
    }
    if address.has_origin(&fixed_origin(url).map_err(|message| members.invalid("url", message))?) {
        return Ok(());
    }
    Err(members.invalid("url", format!("must be relative, or on the poller's origin, {}", address.origin())))
}
