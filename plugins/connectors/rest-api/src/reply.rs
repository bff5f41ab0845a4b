//! Turns a successful reply into a call's result, or a send's response.

pub use connector_kit::content::json;
use connector_kit::content::{Content, ContentProblem};
use connector_kit::{Definition, Effect};
use toolcell_sdk::http::Response;
use toolcell_sdk::{Context, Result, Value};

use crate::request::API;

/// A call's result. An unreadable reply is an error if there is an extractor, which would turn it into nulls.
pub fn result(context: &Context, definition: Definition, effect: Effect, reply: &Response) -> Result<Value> {
    let content = Content::of(reply);
    match find_problem(definition, effect, &content) {
        Some(problem) if definition.extractor.is_some() => Err(problem.error(API, effect, reply)),
        _ => Ok(content.into_result(context)),
    }
}

/// The reply to a send. An HTML page is an error even without an extractor, since it may be a sign-in page.
pub fn receipt(definition: Definition, reply: &Response) -> Result<Value> {
    let content = Content::of(reply);
    match find_problem(definition, Effect::Write, &content) {
        Some(problem) if definition.extractor.is_some() || problem == ContentProblem::HtmlPage => {
            Err(problem.error(API, Effect::Write, reply))
        }
        _ => Ok(content.into_value()),
    }
}

/// What makes a reply unreadable, unless the record asked for it: HTML by `Accept`, or no body by `HEAD`.
fn find_problem(definition: Definition, effect: Effect, content: &Content) -> Option<ContentProblem> {
    let is_head = definition.body.text("method").is_some_and(|method| method.eq_ignore_ascii_case("HEAD"));
    let accepts_html =
        definition.body.get("headers").as_object().into_iter().flatten().any(|(name, value)| {
            name.eq_ignore_ascii_case("accept") && value.as_str().is_some_and(|types| types.contains("html"))
        });
    content
        .problem(effect)
        .filter(|problem| !(is_head || (accepts_html && *problem == ContentProblem::HtmlPage)))
}
