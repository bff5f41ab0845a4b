//! Turns a reply into a call's result, or into an error that keeps the API's status, text and `Retry-After`.

use connector_kit::content::{Content, ContentProblem, is_json};
use connector_kit::{Api, Effect, retry_hint};
use toolcell_sdk::http::Response;
use toolcell_sdk::{Context, Error, Result, Value, json};

use crate::request::Request;

const API: Api = Api::new("the API");
/// An error quotes the whole body up to here, since APIs list there which fields they refused.
const MAX_ERROR_CHARS: usize = 1_500;

pub fn result(context: &Context, request: &Request, response: &Response) -> Result<Value> {
    let effect = if request.only_reads() { Effect::Read } else { Effect::Write };
    let status = response.status();
    // A 303 says where the outcome of a write is, and a 304 answers a conditional read.
    let has_no_content = matches!(status, 303 | 304);
    if status >= 300 && !has_no_content {
        return Err(error(effect, response));
    }
    if has_no_content || response.bytes().is_empty() {
        let mut result = json!({"status": status});
        if let Some(location) = response.header("location") {
            result["location"] = location.into();
        }
        return Ok(result);
    }
    let content = Content::of(response);
    let is_declared_json = response.header("content-type").is_some_and(is_json);
    match content.problem(effect) {
        Some(problem @ ContentProblem::BrokenJson) if is_declared_json && starts_as_json(response) => {
            Err(problem.error(API, effect, response))
        }
        _ => Ok(content.into_result(context)),
    }
}

/// Some APIs label plain text such as `OK` as JSON.
fn starts_as_json(response: &Response) -> bool {
    matches!(response.bytes().trim_ascii_start(), [b'{' | b'[', ..])
}

fn error(effect: Effect, response: &Response) -> Error {
    let status = response.status();
    let wait = response.retry_after().or_else(|| retry_hint(response));
    let is_uncertain = effect == Effect::Write && matches!(status, 502 | 504);
    let advice = match (status, response.header("location")) {
        _ if is_uncertain => "; it may have acted, so find out before trying again".to_owned(),
        (300..=399, Some(location)) => {
            format!("; that is a redirect to {location:.300}, which was not followed")
        }
        // A model may be shown only the message, so that has the wait too.
        _ if let Some(wait) = response.retry_after() => {
            format!("; try again in {} s (Retry-After)", wait.as_secs())
        }
        _ if wait.is_some() || status >= 500 => "; try again later".to_owned(),
        (401 | 403, _) => "; check the plugin's credentials, and what they are allowed".to_owned(),
        _ => String::new(),
    };
    let mut error =
        Error::new(format!("the API answered with status {status}{}{advice}", quotation(response)));
    if let Some(wait) = wait {
        error = error.with_retry_after(wait);
    }
    if is_uncertain { error.uncertain() } else { error }
}

/// The body on one line and after a colon, or nothing if it has no words.
fn quotation(response: &Response) -> String {
    let mut text = response.text();
    if response.header("content-type").is_some_and(|it| it.contains("html"))
        && text.trim_start().starts_with('<')
    {
        text = without_markup(&text);
    }
    let words = text.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| [' '].into_iter().chain(word.chars()));
    let start = String::from_iter(characters.by_ref().take(MAX_ERROR_CHARS));
    match characters.next() {
        _ if start.is_empty() => start,
        Some(_) => format!(":{start}..."),
        None => format!(":{}", start.trim_end_matches('.')),
    }
}

/// The words of a page, without its tags, scripts and styles.
fn without_markup(page: &str) -> String {
    let is_code = |tag: &str| tag.starts_with("script") || tag.starts_with("style");
    let texts = page.split('<').filter_map(|piece| piece.split_once('>')).filter(|(tag, _)| !is_code(tag));
    texts.flat_map(|(_, text)| [text, " "]).collect()
}
