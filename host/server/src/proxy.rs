//! Puts the stream guard in front of any server that speaks OpenAI's chat completions.
//!
//! A [`Dialect`] translates a client's request into a chat completion, and an [`Exchange`] serves it. The exchange asks
//! the [`Upstream`] once, and again for each retry or round of tools. Each answer to each choice is a `Turn` with its
//! own guard stream. What the guard releases goes out as chunks, which the dialect's [`Writer`] translates back into
//! the client's API.

mod agent;
mod choice;
mod chunk;
mod chunk_writer;
mod completion;
pub(crate) mod dialect;
mod error;
mod exchange;
mod families;
mod fields;
mod finish;
pub(crate) mod model;
mod overrides;
mod parsed_calls;
mod pool;
mod relay;
mod request;
mod retry;
mod sse;
mod thinking;
mod turn;
mod upstream;
mod visible_content;

use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolcell::ErrorKind;
use toolcell_catalog::internal::text::{clip, one_line};

pub(crate) use self::chunk_writer::ExchangeEvent;
pub(crate) use self::dialect::{Dialect, Writer};
pub(crate) use self::error::ChatError;
pub(crate) use self::exchange::Exchange;
use self::model::Model;
use self::request::Request;
use self::upstream::Upstream;
use crate::failure::Failure;

type Object = Map<String, Value>;

/// The keys under which upstreams send reasoning.
const REASONING_KEYS: [&str; 2] = ["reasoning_content", "reasoning"];

pub(crate) struct Proxy {
    named: Vec<(String, Arc<Upstream>)>,
    /// The upstream for every model that has no `[models.NAME]` table.
    fallback: Option<Arc<Upstream>>,
}

impl Proxy {
    pub fn new(any: Model, named: &[(String, Model)]) -> Self {
        let upstream = |model: Model| Upstream::new(model).map(Arc::new);
        let named = named.iter().filter_map(|(name, model)| Some((name.clone(), upstream(model.clone())?)));
        Self { named: named.collect(), fallback: upstream(any) }
    }

    pub fn request(&self, dialect: &Dialect, bytes: &[u8]) -> Result<(Request, Box<dyn Writer>), ChatError> {
        let (body, writer) = (dialect.translate)(parse(bytes)?)?;
        Ok((Request::new(self.upstream_for(&body)?, body, dialect.is_translated)?, writer))
    }

    /// Estimates the input tokens of a request to Anthropic's Messages API.
    pub fn count_tokens(&self, bytes: &[u8]) -> Result<usize, ChatError> {
        let body = parse(bytes)?;
        let upstream = self.upstream_for(&body);
        dialect::messages::count_tokens(body).and_then(|count| upstream.map(|_| count))
    }

    fn upstream_for(&self, body: &Object) -> Result<Arc<Upstream>, ChatError> {
        let name = body.get("model").and_then(Value::as_str).unwrap_or_default();
        let named = self.named.iter().find(|(known, _)| known == name).map(|(_, upstream)| upstream);
        named.or(self.fallback.as_ref()).cloned().ok_or_else(|| self.unknown(name))
    }

    pub async fn models(&self) -> Result<Value, ChatError> {
        let mut list = match &self.fallback {
            Some(upstream) if self.named.is_empty() => upstream.models().await?,
            // One upstream that is down must not hide the models of the others.
            Some(upstream) => upstream.models().await.unwrap_or_default(),
            None => Object::new(),
        };
        let named = self
            .named
            .iter()
            .map(|(name, _)| json!({"id": name, "object": "model", "created": 0, "owned_by": "toolcell"}));
        let others = list.get("data").and_then(Value::as_array).into_iter().flatten();
        let data = named
            .chain(others.filter(|it| self.named.iter().all(|(name, _)| it["id"] != **name)).cloned())
            .collect();
        list.extend([("object".to_owned(), "list".into()), ("data".to_owned(), data)]);
        Ok(list.into())
    }

    fn unknown(&self, name: &str) -> ChatError {
        let names = Vec::from_iter(self.named.iter().map(|(name, _)| name.as_str()));
        let message = match names.as_slice() {
            [] => {
                "this server is in front of no model. Start it with --upstream URL --format NAME.".to_owned()
            }
            _ => {
                format!("unknown model '{}'. The models are {}", one_line(&clip(name, 128)), names.join(", "))
            }
        };
        Failure::new(ErrorKind::UnknownTool, message).into()
    }
}

fn parse(bytes: &[u8]) -> Result<Object, ChatError> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).map_err(|error| {
        ChatError::invalid(format!(
            "the request's body is not a JSON object: {}",
            clip(&error.to_string(), 200)
        ))
    })
}

/// Removes a member and returns it. A null counts as missing.
fn take(object: &mut Object, key: &str) -> Option<Value> {
    object.shift_remove(key).filter(|value| !value.is_null())
}

fn take_text(object: &mut Object, key: &str) -> Option<String> {
    match take(object, key)? {
        Value::String(text) if !text.is_empty() => Some(text),
        _ => None,
    }
}

fn object(value: Value) -> Object {
    if let Value::Object(members) = value { members } else { Object::new() }
}

/// Drops the unknown fields that may not reach the client: nulls, and all of them if the model has detectors, since a
/// field such as `logprobs` may reveal the text that a detector hides.
fn retain_forwardable(unknown: &mut Object, model: &Model) {
    unknown.retain(|_, value| !value.is_null() && model.detectors.is_empty());
}
