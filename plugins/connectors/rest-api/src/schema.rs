//! The JSON Schemas of a body and of an updater's body.

use connector_kit::schema::{self, Property, choice, count, credential, object, text};
use toolcell_sdk::{Value, json};

pub fn body() -> Value {
    let ready_made = "json, form and query pass all arguments on, and none passes none.";
    let properties = [
        ("url", text("Where the request goes. Its path and query are a template.")),
        ("method", text("In any letter case. The default is GET, or POST for a sender or with a body.")),
        (
            "headers",
            templates("Headers by name. One that renders empty is left out. Credentials go in auth."),
        ),
        query(),
        ("request", request(&["json", "form", "query", "none"], ready_made, None)),
        (
            "content_type",
            text("The body's media type, which decides how values are escaped. The default is JSON."),
        ),
        ("auth", auth()),
        ("external_id", pointer("Where a sender's reply has the message's id. The default is /id.")),
        ("from", text("A sender's default for the argument from.")),
        ("reply_to", text("A sender's default for the argument reply_to.")),
    ];
    schema::body(properties, &["url"])
}

pub fn updater_body() -> Value {
    let ready_made = "Mailgun's types fill in the URL, the window, the events and the paging.";
    let domain = ("domain", text("The sending domain, for Mailgun's types. mailgun_events requires it."));
    let properties = [
        ("url", text("A template: on the poller's origin, or relative to its url, which is the default.")),
        ("method", text("In any letter case. The default is GET, or POST with a body.")),
        query(),
        ("request", request(&["mailgun_logs", "mailgun_events", "none"], ready_made, Some(domain))),
        (
            "events",
            pointer(
                "Where the reply has its list. By default: itself, items, events, data, messages or results.",
            ),
        ),
        ("next_link", pointer("Where the reply links to the next page. By default the Link header does.")),
        (
            "next_token",
            pointer("Where the reply has a token, which the next request's templates get as cursor."),
        ),
        (
            "max_empty_pages",
            count(
                1000,
                "How many empty pages in a row fail a run: 100 by default. With 1, as for Mailgun, an empty page is the end.",
            ),
        ),
    ];
    object(properties, &[])
}

fn auth() -> Value {
    let properties = [
        ("type", choice(&["bearer", "basic", "header"], "How the credential is attached.")),
        ("token", credential("For bearer and header, or for basic as the user, with no password.")),
        ("name", text("For header: its name, such as X-Api-Key.")),
        ("user", text("For basic.")),
        ("password", credential("For basic.")),
    ];
    let mut auth = object(properties, &["type"]);
    auth["description"] = "The credential, which the host attaches.".into();
    auth
}

/// The schema of `request`: a string or an object. Object keywords ignore a string, so no `oneOf` is needed.
fn request(ready_made: &[&str], description: &str, extra: Option<Property>) -> Value {
    let types = [&["custom"], ready_made].concat();
    let properties = [("type", choice(&types, description)), ("body", text("For custom: the template."))];
    let mut request = object(properties.into_iter().chain(extra), &["type"]);
    request["type"] = json!(["string", "object"]);
    request["description"] = "The request's body: a template, or an object with a type.".into();
    request
}

fn query() -> Property {
    ("query", templates("Query parameters by name. One that renders empty is left out."))
}

fn templates(description: &str) -> Value {
    let template = json!({"type": ["string", "number", "boolean"], "description": "A template."});
    json!({"type": "object", "additionalProperties": template, "description": description})
}

fn pointer(description: &str) -> Value {
    json!({"type": "string", "description": format!("A JSON pointer. {description}")})
}
