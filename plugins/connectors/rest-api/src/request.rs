//! A request as the record describes it: the method, and the templates of its URL, query, headers and body.

use connector_kit::content::media_type;
use connector_kit::{Api, FieldErrors, Members, Sms};
use templating::{Escaping, Variables, text};
use toolcell_sdk::http::{RequestBuilder, escape};
use toolcell_sdk::{Context, Result, Value};

use crate::field::{Field, entry_path, is_token};
use crate::payload::{self, FORM, JSON, Payload};

pub const API: Api = Api::new("the API");
/// From this size on, a float cannot hold every integer.
const MIN_INEXACT_FLOAT: f64 = (1_u64 << 53) as f64;
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
const CREDENTIAL_HEADERS: [&str; 9] = [
    "api-key",
    "apikey",
    "authorization",
    "cookie",
    "private-token",
    "proxy-authorization",
    "x-access-token",
    "x-api-key",
    "x-auth-token",
];
const TRANSPORT_HEADERS: [&str; 6] =
    ["host", "content-length", "transfer-encoding", "connection", "keep-alive", "upgrade"];

pub struct Request {
    pub method: &'static str,
    pub url: Option<Field>,
    pub query: Vec<(String, Field)>,
    pub headers: Vec<(String, Field)>,
    pub content_type: Option<String>,
    pub payload: Payload,
}

impl Request {
    /// Reads the members that a body and an updater's body share. Invalid ones go to `errors` and are left out.
    pub fn read(members: Members, is_sender: bool, errors: &mut FieldErrors) -> Self {
        let url = members.text("url").and_then(|url| errors.note(Field::parse(members, "url", url)));
        let payload = errors.note(Payload::read(members)).flatten();
        let posts = is_sender || payload.as_ref().is_some_and(Payload::is_body);
        let method = errors.note(method(members)).flatten().unwrap_or(if posts { "POST" } else { "GET" });
        let content_type = errors.note(content_type(members)).flatten().map(str::to_owned);
        let payload = payload.unwrap_or(match (method, &content_type) {
            ("GET" | "DELETE" | "HEAD" | "OPTIONS", _) => Payload::Query,
            (_, Some(it)) if payload::escaping_for(it) == Escaping::Form => Payload::Form,
            _ => Payload::Json,
        });
        let (query, mut headers) = (fields(members, "query", errors), fields(members, "headers", errors));
        for (name, _) in entries(members, "headers") {
            errors.note(check_header(members, name));
        }
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
        Self { method, url, query, headers, content_type, payload }
    }

    pub fn only_reads(&self) -> bool {
        matches!(self.method, "GET" | "HEAD")
    }

    /// The names of the variables that the request's templates read.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.templates().flat_map(Field::inputs)
    }

    /// How many of a message's `media_urls` the request passes on.
    pub fn max_media(&self) -> usize {
        if matches!(self.payload, Payload::Json | Payload::Form | Payload::Query) {
            return Sms::MAX_MEDIA;
        }
        let reads = self.templates().flat_map(Field::reads);
        let passed = reads.map(|input| match input.path.strip_prefix(&["args"]).unwrap_or(&input.path) {
            [] | ["media_urls"] => Sms::MAX_MEDIA,
            ["media_urls", "first" | "last", ..] => 1,
            ["media_urls", index, ..] => index.parse().map_or(0, |index: usize| index.saturating_add(1)),
            _ => 0,
        });
        passed.max().unwrap_or(0).min(Sms::MAX_MEDIA)
    }

    fn templates(&self) -> impl Iterator<Item = &Field> {
        let body = if let Payload::Custom(body) = &self.payload { Some(body) } else { None };
        self.head().chain(body)
    }

    /// The templates of the URL, the query and the headers.
    pub fn head(&self) -> impl Iterator<Item = &Field> {
        self.url.iter().chain(self.query.iter().chain(&self.headers).map(|(_, field)| field))
    }

    /// Adds the record's query parameters to a URL. A parameter that renders empty is left out, as `cursor` is on the
    /// first page.
    pub fn with_query(&self, url: &str, variables: Variables) -> Result<String> {
        let mut pairs = Vec::new();
        for (name, field) in &self.query {
            let value = field.render(Escaping::Parameter, variables)?;
            if !value.is_empty() {
                pairs.push(format!("{}={value}", escape(name)));
            }
        }
        let url = url.split('#').next().unwrap_or_default();
        if let Payload::Query = self.payload {
            // No argument is passed twice, and none overrides a fixed parameter.
            let written = url.split_once('?').map_or("", |it| it.1).split('&');
            let written = written.filter_map(|pair| pair.split('=').next());
            let fixed = self.query.iter().map(|(name, _)| name.as_str());
            let taken: Vec<_> = self.inputs().chain(fixed).chain(written).collect();
            let is_free = |name: &str| !taken.contains(&name) && !taken.contains(&escape(name).as_str());
            pairs.extend(payload::pairs(variables.members_of, is_free));
        }
        let separator = if url.contains('?') { '&' } else { '?' };
        Ok(if pairs.is_empty() { url.to_owned() } else { format!("{url}{separator}{}", pairs.join("&")) })
    }

    pub fn build<'c>(
        &self,
        context: &'c Context,
        url: &str,
        variables: Variables,
    ) -> Result<RequestBuilder<'c>> {
        let mut request =
            API.request(context, self.method, url).header("accept", "application/json, */*;q=0.8");
        for (name, field) in &self.headers {
            let value = field.render(Escaping::Header, variables)?;
            if !value.trim().is_empty() {
                request = request.header(name, value.trim());
            }
        }
        let default_type = if let Payload::Form = self.payload { FORM } else { JSON };
        let content_type = self.content_type.as_deref().unwrap_or(default_type);
        Ok(match self.payload.render(content_type, variables)? {
            Some(body) => request.header("content-type", content_type).body(body),
            None => request,
        })
    }
}

fn method(members: Members) -> Result<Option<&'static str>> {
    let Some(method) = members.text("method") else { return Ok(None) };
    let known = METHODS.into_iter().find(|it| it.eq_ignore_ascii_case(method));
    known.map(Some).ok_or_else(|| members.invalid("method", format!("must be one of {}", METHODS.join(", "))))
}

/// The body's media type. A `Content-Type` header counts too, or values would be escaped for the wrong type.
fn content_type<'a>(members: Members<'a>) -> Result<Option<&'a str>> {
    let header = entries(members, "headers").find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    let (path, value) = match (members.text("content_type"), header) {
        (Some(value), _) => ("content_type".to_owned(), value),
        (None, Some((name, value))) => (entry_path("headers", name), value.as_str().unwrap_or_default()),
        (None, None) => return Ok(None),
    };
    match media_type(value).split_once('/') {
        Some(("multipart", _)) => {
            Err(members.invalid(&path, format!("cannot be multipart; use {FORM} or {JSON}")))
        }
        Some((kind, subtype)) if is_token(kind) && is_token(subtype) && !value.contains(char::is_control) => {
            Ok(Some(value))
        }
        _ => Err(members.invalid(&path, format!("must be a media type with no template, such as {JSON}"))),
    }
}

fn check_header(members: Members, name: &str) -> Result<()> {
    let is = |other: &str| other.eq_ignore_ascii_case(name);
    let message = if CREDENTIAL_HEADERS.into_iter().chain(members.get("auth")["name"].as_str()).any(is) {
        "would keep a credential in plain text; give it in `auth`, where it is encrypted"
    } else if TRANSPORT_HEADERS.into_iter().any(is) {
        "is set by the host; take it out"
    } else if !is_token(name) {
        "is not the name of a header; use letters, digits and '-'"
    } else {
        return Ok(());
    };
    Err(members.invalid(&entry_path("headers", name), message))
}

fn entries<'a>(
    members: Members<'a>,
    object: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    members.get(object).as_object().into_iter().flatten()
}

fn fields(members: Members, object: &str, errors: &mut FieldErrors) -> Vec<(String, Field)> {
    let parsed = entries(members, object).filter_map(|(name, source)| {
        let path = entry_path(object, name);
        if source.is_f64() && source.as_f64().is_some_and(|number| number.abs() >= MIN_INEXACT_FLOAT) {
            errors.push(members.invalid(&path, "is a number too long to keep its digits; put it in quotes"));
        }
        let field = errors.note(Field::parse(members, &path, &text(source)))?;
        Some((name.clone(), field))
    });
    parsed.collect()
}
