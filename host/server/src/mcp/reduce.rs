//! Cuts a client's message down to what the server reads, before rmcp builds a tree of it.
//!
//! A tree takes up to 70 times the memory of its text, and rmcp makes several, and keeps a handshake's.

use std::borrow::Cow;

use rmcp::ErrorData;
use serde_json::{Value, json};
use toolcell_catalog::internal::json;
use toolcell_catalog::internal::text::size;

use super::approval::QUESTION;
use super::changes::MAX_SUBSCRIPTIONS;
use crate::brackets::Brackets;

/// A message up to this size is passed on as it is. This is also the size limit of an id, a token or a client's name.
pub(super) const SHORT: usize = 1 << 10;
/// The size limit of a reduced message. Only long names or URIs can reach it.
const MAX_REDUCED: usize = 1 << 20;
pub(super) const MAX_DEPTH: usize = 127;

/// What is kept of a value. A list or an object that is not expected is emptied, and so fails as it would have.
enum Keep {
    Scalar,
    ShortScalar,
    Members(&'static [(&'static str, Keep)]),
    Uris,
    Arguments,
}

const NOTHING: Keep = Keep::Members(&[]);
const CLIENT: Keep = Keep::Members(&[("name", Keep::ShortScalar), ("version", Keep::ShortScalar)]);
const CAPABILITIES: Keep =
    Keep::Members(&[("elicitation", Keep::Members(&[("form", NOTHING), ("url", NOTHING)]))]);
const ELICITED: Keep = Keep::Members(&[("action", Keep::ShortScalar)]);
const META: Keep = Keep::Members(&[
    ("progressToken", Keep::ShortScalar),
    ("traceparent", Keep::Scalar),
    ("toolcell/session", Keep::Scalar),
    ("io.modelcontextprotocol/protocolVersion", Keep::ShortScalar),
    ("io.modelcontextprotocol/clientInfo", CLIENT),
    ("io.modelcontextprotocol/clientCapabilities", CAPABILITIES),
    ("io.modelcontextprotocol/logLevel", Keep::ShortScalar),
]);
const FILTER: Keep = Keep::Members(&[
    ("toolsListChanged", Keep::ShortScalar),
    ("promptsListChanged", Keep::ShortScalar),
    ("resourcesListChanged", Keep::ShortScalar),
    ("resourceSubscriptions", Keep::Uris),
]);
const PARAMS: Keep = Keep::Members(&[
    ("_meta", META),
    ("name", Keep::Scalar),
    ("arguments", Keep::Arguments),
    ("uri", Keep::Scalar),
    ("cursor", Keep::Scalar),
    ("level", Keep::ShortScalar),
    ("requestId", Keep::ShortScalar),
    ("notifications", FILTER),
    ("protocolVersion", Keep::ShortScalar),
    ("capabilities", CAPABILITIES),
    ("requestState", Keep::ShortScalar),
    ("inputResponses", Keep::Members(&[(QUESTION, ELICITED)])),
    ("clientInfo", CLIENT),
]);
const MESSAGE: Keep = Keep::Members(&[
    ("jsonrpc", Keep::ShortScalar),
    ("id", Keep::ShortScalar),
    ("method", Keep::ShortScalar),
    ("params", PARAMS),
    ("result", ELICITED),
    ("error", Keep::Members(&[("code", Keep::ShortScalar), ("message", Keep::Scalar)])),
]);

pub(crate) struct Reduced<'a> {
    pub message: Cow<'a, [u8]>,
    /// A call's arguments as the client wrote them. `None` if there are none, or if they can be parsed from `message`
    /// without rounding a number.
    pub arguments: Option<String>,
}

struct Reducer<'a> {
    kept: String,
    arguments: Option<&'a str>,
    parameters: Option<&'a Value>,
}

/// Reduces a message. `parameters` is the called tool's schema, if headers are to be checked against the arguments.
pub(crate) fn reduce<'a>(message: &'a [u8], parameters: Option<&Value>) -> Result<Reduced<'a>, ErrorData> {
    if message.len() <= SHORT {
        let arguments = if may_have_inexact_number(message) { arguments_of(message) } else { None };
        return Ok(Reduced { message: message.into(), arguments: arguments.map(str::to_owned) });
    }
    if Brackets::greatest_depth(message) > MAX_DEPTH {
        return Err(too_deep());
    }
    let text = str::from_utf8(message).map_err(not_json)?.trim_ascii();
    if !text.starts_with('{') {
        serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(not_json)?;
        return Err(not_a_request());
    }
    let mut reducer = Reducer { kept: String::new(), arguments: None, parameters };
    reducer.keep("", text, &MESSAGE)?;
    Ok(Reduced { message: reducer.kept.into_bytes().into(), arguments: reducer.arguments.map(str::to_owned) })
}

impl<'a> Reducer<'a> {
    fn keep(&mut self, key: &str, text: &'a str, what: &Keep) -> Result<(), ErrorData> {
        match (what, text.as_bytes().first()) {
            (Keep::Members(wanted), Some(b'{')) => {
                let mut found = vec![None; wanted.len()];
                let each = |key: &str, value| {
                    if let Some(index) = wanted.iter().position(|(name, _)| *name == key) {
                        found[index] = Some(value);
                    }
                };
                json::for_each_member(text, each).map_err(not_json)?;
                self.kept.push('{');
                let members = wanted.iter().zip(found).filter_map(|(wanted, value)| Some((wanted, value?)));
                for (index, ((name, what), value)) in members.enumerate() {
                    self.kept.extend([if index == 0 { "\"" } else { ",\"" }, name, "\":"]);
                    self.keep(name, value, what)?;
                }
                self.kept.push('}');
            }
            (Keep::Uris, Some(b'[')) => {
                // One more than the limit is enough for the request to be refused.
                let mut uris = Vec::new();
                let each = |uri| {
                    if uris.len() <= MAX_SUBSCRIPTIONS {
                        uris.push(uri);
                    }
                };
                json::for_each_item(text, each).map_err(not_json)?;
                self.kept.push('[');
                for (index, uri) in uris.into_iter().enumerate() {
                    if index > 0 {
                        self.kept.push(',');
                    }
                    self.keep(key, uri, &Keep::Scalar)?;
                }
                self.kept.push(']');
            }
            (Keep::Arguments, Some(b'{')) => {
                self.arguments = Some(text);
                let mirrored = self.parameters.and_then(|schema| mirrored_in_headers(schema, text));
                self.kept += &mirrored.unwrap_or_else(|| json!({})).to_string();
            }
            (_, Some(b'{')) => self.kept += "{}",
            (_, Some(b'[')) => self.kept += "[]",
            (Keep::ShortScalar, _) if text.len() > SHORT => return Err(too_long(&format!("`{key}`"), SHORT)),
            _ => self.kept += text,
        }
        if self.kept.len() > MAX_REDUCED {
            Err(too_long("the request without its arguments", MAX_REDUCED))
        } else {
            Ok(())
        }
    }
}

/// The part of an object that its schema wants repeated in `Mcp-Param-*` headers, if there is any.
fn mirrored_in_headers(schema: &Value, object: &str) -> Option<Value> {
    fn has_header(schema: &Value) -> bool {
        let mut properties = schema["properties"].as_object().into_iter().flat_map(|it| it.values());
        schema.get("x-mcp-header").is_some() || properties.any(has_header)
    }
    let properties = schema["properties"].as_object().filter(|_| has_header(schema))?;
    let mut mirrored = json!({});
    let each = |key: &str, value: &str| match properties.get(key).filter(|it| has_header(it)) {
        Some(inner) if value.starts_with(['{', '[']) => {
            mirrored[key] = mirrored_in_headers(inner, value).unwrap_or_default();
        }
        Some(_) => mirrored[key] = json::value_of(value),
        None => {}
    };
    json::for_each_member(object, each).ok()?;
    Some(mirrored)
}

fn arguments_of(message: &[u8]) -> Option<&str> {
    let [params] = json::members(str::from_utf8(message).ok()?, ["params"]).ok()?;
    let [arguments] = json::members(params?, ["arguments"]).ok()?;
    arguments.filter(|it| it.starts_with('{'))
}

/// Whether a value may be a number other than a short integer, such as `1.10`, `-0` or one of 20 digits.
fn may_have_inexact_number(message: &[u8]) -> bool {
    /// A float holds any integer of this many digits.
    const SAFE_DIGITS: usize = 15;
    message.split(|byte| matches!(byte, b':' | b',' | b'[' | b']' | b'}')).map(<[u8]>::trim_ascii).any(
        |value| {
            let is_short_integer =
                |digits: &[u8]| digits.len() <= SAFE_DIGITS && digits.iter().all(u8::is_ascii_digit);
            let digits = value.strip_prefix(b"-").unwrap_or(value);
            digits.first().is_some_and(u8::is_ascii_digit) && (value == b"-0" || !is_short_integer(digits))
        },
    )
}

pub(super) fn invalid_arguments(why: String) -> ErrorData {
    ErrorData::invalid_params(why.clone(), Some(json!({"error": why, "kind": "invalid_arguments"})))
}

fn too_long(what: &str, limit: usize) -> ErrorData {
    invalid_arguments(format!("{what} is longer than the limit of {}", size(limit as u64)))
}

pub(super) fn too_deep() -> ErrorData {
    invalid_arguments(format!("the request is nested more than {MAX_DEPTH} levels deep"))
}

pub(super) fn not_json(why: impl std::fmt::Display) -> ErrorData {
    ErrorData::parse_error(format!("the message is not valid JSON: {why}"), None)
}

pub(super) fn not_a_request() -> ErrorData {
    ErrorData::invalid_request("the message is no JSON-RPC request", None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(message: &Value, parameters: Option<&Value>) -> (Value, Option<String>) {
        let text = message.to_string();
        let Reduced { message, arguments } = reduce(text.as_bytes(), parameters).unwrap();
        (serde_json::from_slice(&message).unwrap(), arguments)
    }

    #[test]
    fn nothing_large_is_left_of_a_handshake() {
        let large = json!({"experimental": {"a": vec![0; 100_000]}});
        let client = json!({"name": "c", "version": "1", "icons": [large]});
        let params =
            json!({"protocolVersion": "2025-06-18", "capabilities": large, "clientInfo": client, "x": large});
        let message =
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params, "y": large});
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}});
        let expected = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
        assert_eq!(reduced(&message, None), (expected, None));
    }

    #[test]
    fn arguments_stay_text_but_for_those_that_headers_repeat() {
        let arguments = json!({"list": vec![0; 100_000], "region": "eu", "inner": {"zone": 7, "other": 8}});
        let zone = json!({"properties": {"zone": {"x-mcp-header": "Zone"}, "other": {}}});
        let schema = json!({"properties": {"list": {}, "region": {"x-mcp-header": "Region"}, "inner": zone}});
        let (left, text) = reduced(&json!({"params": {"name": "t", "arguments": arguments}}), Some(&schema));
        assert_eq!(left["params"], json!({"name": "t", "arguments": {"region": "eu", "inner": {"zone": 7}}}));
        assert_eq!(text, Some(arguments.to_string()));
    }
}
