//! Shows the next page of a reply: its link, and the arguments that fetch it.

use connector_kit::next_link;
use percent_encoding::percent_decode_str;
use toolcell_sdk::http::{self, Response};
use toolcell_sdk::{Value, exact, json};

use crate::operation::{Location, Operation, Parameter, Style};
use crate::request::Request;

/// Returns the result as it is, or under `body` if the reply has a next page.
pub fn with_next_page(
    result: Value,
    operation: &Operation,
    arguments: &Value,
    request: &Request,
    response: &Response,
) -> Value {
    let Some(link) = next_link(response) else { return result };
    let link = http::resolve(response.url(), link).unwrap_or_else(|_| link.to_owned());
    // The link comes first, so that it is kept where a long result is cut.
    let mut page = json!({"next": link});
    if let Some(next) = next_arguments(operation, arguments, &request.url, &link) {
        page["next_arguments"] = next;
    }
    page["body"] = result;
    page
}

/// The arguments with the link's query in place of their own, unless the link says something that they cannot.
fn next_arguments(operation: &Operation, arguments: &Value, url: &str, link: &str) -> Option<Value> {
    let (path, _) = url.split_once('?').unwrap_or((url, ""));
    let (next_path, query) = link.split('#').next()?.split_once('?')?;
    // GitHub's links have a repository's number in place of its name, so only the paths' ends must agree.
    if path.trim_end_matches('/').rsplit('/').next() != next_path.trim_end_matches('/').rsplit('/').next() {
        return None;
    }
    let in_query = || operation.parameters.iter().filter(|it| it.location == Location::Query);
    let fixed = operation.path.split_once('?').map_or("", |(_, query)| query);
    let mut next = arguments.as_object()?.clone();
    next.retain(|name, _| !in_query().any(|it| it.argument() == name));
    for pair in query.split('&').filter(|pair| !pair.is_empty() && !fixed.split('&').any(|it| it == *pair)) {
        let (name, text) = pair.split_once('=').unwrap_or((pair, ""));
        let name = decode(name)?;
        if operation.query_keys.contains(&name.as_str()) {
            continue;
        }
        let parameter = in_query().find(|it| it.name == name)?;
        match (next.get_mut(parameter.argument()), read(parameter, &decode(text)?)?) {
            (None, value) => _ = next.insert(parameter.argument().to_owned(), value),
            (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
            _ => return None,
        }
    }
    Some(Value::from(next)).filter(|next| next != arguments)
}

fn decode(text: &str) -> Option<String> {
    percent_decode_str(&text.replace('+', " ")).decode_utf8().ok().map(String::from)
}

/// The argument that gives `text` in a query.
fn read(parameter: &Parameter, text: &str) -> Option<Value> {
    let one = |text: &str| match parameter.value_type {
        None => Some(text.into()),
        Some("boolean") => text.parse::<bool>().ok().map(Value::from),
        Some("integer" | "number") => {
            exact::parse(text).ok().filter(|it| it.is_number() || exact::digits(it).is_some())
        }
        Some(_) => None,
    };
    match parameter.styling.style {
        _ if parameter.is_json => exact::parse(text).ok(),
        _ if !parameter.is_list => one(text),
        Style::DeepObject => None,
        _ if parameter.styling.explode => Some(json!([one(text)?])),
        Style::SpaceDelimited => text.split(' ').map(one).collect(),
        Style::PipeDelimited => text.split('|').map(one).collect(),
        Style::TabDelimited => text.split('\t').map(one).collect(),
        _ => text.split(',').map(one).collect(),
    }
}
