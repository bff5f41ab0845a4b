//! Turns a successful reply into a call's result, or a send's response.

pub use connector_kit::content::json;
use connector_kit::content::{Content, Flaw};
use connector_kit::{Definition, Effect};
use toolcell_sdk::http::Response;
use toolcell_sdk::{Context, Result, Value};

use crate::request::API;

/// An extractor would make nulls of a reply that it cannot read, so such a reply is an error.
pub fn result(context: &Context, definition: Definition, effect: Effect, reply: &Response) -> Result<Value> {
    let content = Content::of(reply);
    match flaw(definition, effect, &content) {
        Some(flaw) if definition.extractor.is_some() => Err(flaw.error(API, effect, reply)),
        _ => Ok(content.into_result(context)),
    }
}

/// A sign-in page does not say that the message was taken, with or without an extractor.
pub fn receipt(definition: Definition, reply: &Response) -> Result<Value> {
    let content = Content::of(reply);
    match flaw(definition, Effect::Write, &content) {
        Some(flaw) if definition.extractor.is_some() || flaw == Flaw::Page => {
            Err(flaw.error(API, Effect::Write, reply))
        }
        _ => Ok(content.into_value()),
    }
}

/// What the record asks for is no flaw: a page if it accepts HTML, and no body after a `HEAD`.
fn flaw(definition: Definition, effect: Effect, content: &Content) -> Option<Flaw> {
    let is_head = definition.body.text("method").is_some_and(|method| method.eq_ignore_ascii_case("HEAD"));
    let accepts_html =
        definition.body.get("headers").as_object().into_iter().flatten().any(|(name, value)| {
            name.eq_ignore_ascii_case("accept") && value.as_str().is_some_and(|types| types.contains("html"))
        });
    content.flaw(effect).filter(|flaw| !(is_head || (accepts_html && *flaw == Flaw::Page)))
}
