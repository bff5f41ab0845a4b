//! The checks of a call that need no schema validation, with messages worded for the model.

use std::rc::Rc;

use super::clip;
use crate::json::{self, Json, Members, ParseError};
use crate::options::{Options, Tools};
use crate::schema::Shape;

/// How raw formats end a value, without the last `>`, and then begin the next.
const BOUNDARIES: [(&str, &str); 8] = [
    ("</parameter", "<parameter="),
    ("</parameter", "<parameter name=\""),
    ("</arg_value", "<arg_key>"),
    ("</arg_value", "<arg_key:"),
    ("</atem:parameter", "<atem:parameter name=\""),
    ("</｜DSML｜parameter", "<｜DSML｜parameter name=\""),
    ("</｜DSML｜ parameter", "<｜DSML｜ parameter name=\""),
    ("<|close|>argument", "<|open|>argument key=\""),
];

/// The declared tool that a name stands for. A server's parser may leave a model's markup on it, as in
/// `functions.Read<|channel|>commentary`.
pub(super) fn declared_name<'a>(name: &'a str, tools: &Tools) -> &'a str {
    let bare = name.split("<|").next().unwrap_or(name).trim();
    let spellings = [name, bare, bare.strip_prefix("functions.").unwrap_or(bare)];
    spellings.into_iter().find(|it| tools.contains_key(*it)).unwrap_or(name)
}

/// Returns the tool's schema, or the reason why the tool may not be called now.
pub(super) fn name(
    name: &str,
    tools: &Tools,
    chosen: Option<&[String]>,
    is_one_too_many: bool,
) -> Result<Rc<Json>, String> {
    let list = |names: Vec<&str>| clip(&names.join(", "));
    let shown = clip(name);
    Err(match (tools.get(name), chosen) {
        (_, Some([])) => format!("'{shown}' was called, but tool_choice allows no call. Answer in words"),
        (None, _) if tools.is_empty() => {
            format!("unknown tool '{shown}'. There are no tools, so answer in words")
        }
        (None, _) => format!(
            "unknown tool '{shown}'. The tools are {}",
            list(tools.keys().map(String::as_str).collect())
        ),
        (_, Some(chosen)) if !chosen.iter().any(|it| it == name) => {
            format!(
                "'{shown}' was called, but tool_choice allows only {}",
                list(chosen.iter().map(String::as_str).collect())
            )
        }
        _ if is_one_too_many => {
            format!("'{shown}' is a second call, but parallel_tool_calls is off. Make one at a time")
        }
        (Some(schema), _) => return Ok(schema.clone()),
    })
}

/// Parses a call's arguments. The error is `None` for valid JSON that is not an object.
pub(super) fn object(text: &str, options: &Options) -> Result<Box<Members>, Option<ParseError>> {
    if text.chars().all(json::is_space) {
        return Ok(Box::default());
    }
    match json::parse_arguments(text, options.max_depth)? {
        Json::Object(members) => Ok(members),
        // Models copy this from OpenAI's API, where the arguments are a string.
        Json::String(inner) if options.coerce => match json::parse_arguments(&inner, options.max_depth) {
            Ok(Json::Object(members)) => Ok(members),
            Err(error @ ParseError::RepeatedKey(_)) => Err(Some(error)),
            _ => Err(None),
        },
        _ => Err(None),
    }
}

/// Returns a hint for the model about missing or garbled parameters, which do not stop the call.
pub(super) fn hint(tool: &str, shape: &Shape, members: &Members) -> Option<String> {
    let mut findings = Vec::new();
    for key in shape.required().filter(|key| !members.contains_key(*key)) {
        findings.push(format!("`{key}` is missing"));
    }
    let was_swallowed = |key: &str| shape.declares(key) && !members.contains_key(key);
    for (key, text) in members.iter().filter_map(|(key, value)| Some((key, value.as_str()?))) {
        if is_garbled(text, was_swallowed) {
            findings.push(format!("`{key}` seems to run into the next parameter"));
        }
    }
    if findings.is_empty() {
        return None;
    }
    let findings = clip(&findings.join(", "));
    Some(format!("In the call to '{tool}', {findings}. Check these parameters before you repeat the call."))
}

/// Whether a value has a broken closing tag before an opener, or the opener of a parameter that is missing.
fn is_garbled(text: &str, was_swallowed: impl Fn(&str) -> bool) -> bool {
    text.match_indices('<').any(|(at, _)| {
        BOUNDARIES.iter().any(|(close, open)| {
            text[at..].strip_prefix(open).is_some_and(|rest| {
                // After a colon, the tag's suffix comes before the key.
                let key = rest.split(['>', '"', '<']).nth(open.ends_with(':').into()).unwrap_or_default();
                text[..at].trim_end().ends_with(close) || was_swallowed(key)
            })
        })
    })
}
