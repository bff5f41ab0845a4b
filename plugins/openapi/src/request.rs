//! Builds the request from an operation and its arguments, and sends it.

use std::borrow::Cow;

use toolcell_sdk::http::{self, Response};
use toolcell_sdk::{Context, Error, Result, Value, exact};

use crate::body;
use crate::operation::{Location, Operation, Parameter};
use crate::style::{self, Escape};

const ACCEPT: &str = "application/json, */*;q=0.8";
/// How many redirects a request that changes something follows.
const MAX_WRITE_REDIRECTS: usize = 5;
/// The floats below this that have no fraction are written as integers.
const MAX_WHOLE_FLOAT: f64 = 9e15;

pub struct Request<'a> {
    method: &'a str,
    pub url: String,
    headers: Vec<(&'a str, String)>,
    body: Vec<u8>,
}

impl<'a> Request<'a> {
    /// `server` replaces the operation's base URL.
    pub fn new(operation: &Operation<'a>, server: Option<&str>, arguments: &Value) -> Result<Self> {
        let mut url = base_url(operation, server)?.to_owned();
        url += &path(operation, arguments)?;
        let mut headers = vec![("accept", ACCEPT.to_owned())];
        let (mut query, mut cookies) = (Vec::new(), Vec::new());
        for parameter in &operation.parameters {
            let Some(value) = given(parameter, arguments) else { continue };
            let Parameter { name, styling, .. } = *parameter;
            let refused = |why| invalid(&[parameter.argument()], why);
            let pairs = |escape| style::pairs(name, &value, styling, escape).map_err(refused);
            match parameter.location {
                Location::Path => {}
                Location::Query => query.extend(pairs(Escape::for_query(styling))?),
                Location::Cookie => cookies.extend(pairs(Escape::Cookie)?),
                Location::Header => {
                    let text = style::expand(name, &value, styling, Escape::Nothing).map_err(refused)?;
                    headers.push((name, header_value(text).map_err(refused)?));
                }
            }
        }
        if !query.is_empty() {
            url.push(if url.contains('?') { '&' } else { '?' });
            url += &style::join(&query, "&");
        }
        if !cookies.is_empty() {
            headers.push(("cookie", style::join(&cookies, "; ")));
        }
        let mut content = Vec::new();
        if let (Some(body), Some(value)) = (&operation.body, arguments.get("body")) {
            let encoded = body::encode(body, value)?;
            headers.push(("content-type", encoded.media_type));
            content = encoded.bytes;
        }
        Ok(Self { method: operation.method, url, headers, body: content })
    }

    pub fn only_reads(&self) -> bool {
        matches!(self.method, "GET" | "HEAD" | "OPTIONS")
    }

    /// A read follows any redirect. A write follows only those that keep its method and stay at its origin, since after
    /// any other it would not act, or would give its body to another server.
    pub fn send(&self, context: &Context) -> Result<Response> {
        let mut response = self.send_to(context, &self.url)?;
        for _ in 0..MAX_WRITE_REDIRECTS {
            let location = response.header("location").filter(|_| matches!(response.status(), 307 | 308));
            let next = location.and_then(|location| http::resolve(response.url(), location).ok());
            let Some(next) = next.filter(|next| origin(next).eq_ignore_ascii_case(origin(response.url())))
            else {
                break;
            };
            response = self.send_to(context, &next)?;
        }
        Ok(response)
    }

    fn send_to(&self, context: &Context, url: &str) -> Result<Response> {
        let mut request = context.http().request(self.method, url).follow_redirects(self.only_reads());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        request.body(self.body.as_slice()).send()
    }
}

/// The error for the argument at a path of names.
pub fn invalid(path: &[&str], why: impl Into<String>) -> Error {
    let pointer =
        String::from_iter(path.iter().map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1"))));
    Error::new("no request can be made from these arguments").field(pointer, why)
}

pub fn header_value(text: String) -> Result<String, String> {
    match text.contains(|it: char| it.is_control() && it != '\t') {
        true => Err("it goes in a header, so it may not have a line break or a control character".to_owned()),
        false => Ok(text),
    }
}

fn origin(url: &str) -> &str {
    url.match_indices(['/', '?', '#']).nth(2).map_or(url, |(end, _)| &url[..end])
}

fn base_url<'s>(operation: &Operation<'s>, configured: Option<&'s str>) -> Result<&'s str> {
    let url = configured.unwrap_or(operation.server).trim().trim_end_matches('/');
    let is_http = |(scheme, _): (&str, _)| ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme));
    if url.split_once("://").is_some_and(is_http) && !url.contains(['{', '?', '#']) {
        return Ok(url);
    }
    let cause = match configured {
        Some(_) => "the `server` under [config] is not a base URL without a query".to_owned(),
        None if url.is_empty() => "the document names no server".to_owned(),
        None => format!("the document's server '{url:.200}' is not a whole URL"),
    };
    Err(format!(
        "{cause}; the operator must set one such as  [config] server = \"https://api.example.com/v1\""
    )
    .into())
}

/// The value of a parameter, unless it was left out or is null.
fn given<'v>(parameter: &Parameter, arguments: &'v Value) -> Option<Cow<'v, Value>> {
    let value = arguments.get(parameter.argument()).filter(|value| !value.is_null())?;
    Some(match parameter.value_type {
        _ if parameter.is_json => Cow::Owned(exact::to_string(value).into()),
        Some("integer") => Cow::Owned(without_fraction(value)),
        _ => Cow::Borrowed(value),
    })
}

/// JSON Schema takes `5.0` for an integer, and a server does not.
fn without_fraction(value: &Value) -> Value {
    match (value, value.as_f64()) {
        (Value::Array(items), _) => items.iter().map(without_fraction).collect(),
        (_, Some(float)) if float.fract() == 0.0 && float.abs() < MAX_WHOLE_FLOAT => (float as i64).into(),
        _ => value.clone(),
    }
}

/// The path with its parameters filled in. Each value is escaped, so that it stays within its segment unless the
/// document lets it span several.
fn path(operation: &Operation, arguments: &Value) -> Result<String> {
    let mut path = String::from(if operation.path.starts_with('/') { "" } else { "/" });
    let mut rest = operation.path;
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|it| Some((it.0, it.1.split_once('}')?)))
    {
        let is_named = |it: &&Parameter| it.location == Location::Path && it.name == name;
        let parameter =
            operation.parameters.iter().find(is_named).ok_or("the operation lacks a path parameter")?;
        let refused = |why: &str| invalid(&[parameter.argument()], why);
        let value = given(parameter, arguments)
            .ok_or_else(|| refused("it is part of the path, so it needs a value"))?;
        let mut text =
            style::expand(name, &value, parameter.styling, Escape::Url).map_err(|why| refused(&why))?;
        if has_dot_segment(&text) {
            return Err(refused("it is part of the path, so it may not have '.' or '..' between slashes"));
        }
        if parameter.styling.allow_reserved {
            text = text.replace("%2F", "/").trim_start_matches('/').to_owned();
        }
        path.extend([before, &text]);

        let segment_end = after.split(['/', '?']).next().unwrap_or_default();
        let segment = format!("{}{segment_end}", path.rsplit('/').next().unwrap_or_default());
        if text.is_empty() || matches!(segment.as_str(), "." | "..") {
            return Err(refused("it is part of the path, so it may not be empty, '.' or '..'"));
        }
        rest = after;
    }
    Ok(path + rest)
}

/// Whether an escaped value leaves its place on a server that decodes a path, once or twice, before it resolves it.
fn has_dot_segment(escaped: &str) -> bool {
    if !escaped.contains('%') {
        return false;
    }
    let decoded = escaped.to_ascii_uppercase().replace("%25", "%").replace("%2E", ".");
    let separated =
        ["%2F", "%5C", "%3B"].iter().fold(decoded, |text, separator| text.replace(separator, "/"));
    separated.split('/').any(|piece| matches!(piece, "." | ".."))
}
