//! The four actions of `perform`, each with its types.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolcell_sdk::serde_json::{from_value, to_value};
use toolcell_sdk::{Connector, Context, Error, Result, Value, json};

use crate::{Definition, Endpoint, FieldErrors};

/// A connector with a method for each action. An implementation leaves out those that its intents do not need.
pub trait Provider {
    /// The connector's description, as [`Connector::describe`] returns it.
    fn describe() -> Value;

    /// Finds the errors that the schema cannot. Any member may be missing. `endpoint` is checked already.
    fn check(_definition: Definition, _errors: &mut FieldErrors) {}

    /// Returns what the host stores with a record when it is saved.
    fn prepare(definition: Definition) -> Result<Prepared>;

    /// Serves a call for any intent but `sms`, `email` and `voice`.
    fn call(_context: &Context, definition: Definition, _arguments: &Value) -> Result<Value> {
        Err(unsupported_action("call", definition))
    }

    /// Sends one message, and never tries again.
    fn send(_context: &Context, definition: Definition, _arguments: &Value) -> Result<Sent> {
        Err(unsupported_action("send", definition))
    }

    /// Fetches one page of events.
    fn poll(_context: &Context, definition: Definition, _request: Poll) -> Result<Page> {
        Err(unsupported_action("poll", definition))
    }
}

/// Makes a [`Connector`] of a [`Provider`]. Give it a name with `type`, and pass that to `export_connector!`.
pub struct ProviderAdapter<P>(PhantomData<P>);

impl<P: Provider> Connector for ProviderAdapter<P> {
    const EXACT_NUMBERS: bool = true;

    fn describe() -> Value {
        P::describe()
    }

    fn check(_context: &Context, definition: Value) -> Result<()> {
        let definition = Definition::new(&definition);
        let mut errors = FieldErrors::default();
        errors.note(Endpoint::given(definition.body));
        P::check(definition, &mut errors);
        errors.finish()
    }

    fn perform(context: &Context, definition: Value, action: &str, request: Value) -> Result<Value> {
        let definition = Definition::new(&definition);
        match action {
            "prepare" => Ok(to_value(P::prepare(definition)?)?),
            "call" => P::call(context, definition, &request),
            "send" => Ok(to_value(P::send(context, definition, &request)?)?),
            "poll" => {
                let request = from_value(request).map_err(|error| format!("a malformed poll: {error}"))?;
                Ok(to_value(P::poll(context, definition, request)?)?)
            }
            _ => Err(unsupported_action(action, definition)),
        }
    }
}

/// The answer to `prepare`.
#[derive(Debug, Default, Serialize)]
pub struct Prepared {
    /// The one origin that the tool may send requests to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// How the host attaches the credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Value>,
    /// The tool's schema, unless the record has its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Value>,
    /// Whether a call changes nothing.
    pub read_only: bool,
}

impl Prepared {
    /// The answer for a tool that calls this endpoint, and may change things there.
    pub fn new(endpoint: &Endpoint, auth: Value, parameters: Value) -> Self {
        let origin = Some(endpoint.origin().to_owned());
        Self { origin, auth: Some(auth), parameters: Some(parameters), read_only: false }
    }

    /// The answer for a `status_poller`, whose `call` takes no arguments.
    pub fn poller(endpoint: &Endpoint, auth: Value) -> Self {
        Self { read_only: true, ..Self::new(endpoint, auth, crate::schema::object([], &[])) }
    }
}

/// The answer to `send`.
#[derive(Debug, Default, Serialize)]
pub struct Sent {
    /// The provider's id for the message, exactly as its events will have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    /// The sender that was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// A remark for the message's row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The provider's reply, for the record's `response_extractor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<Value>,
}

impl Sent {
    /// The answer for a message that the provider accepted under this id.
    pub fn new(external_id: &str, from: Option<&str>) -> Self {
        Self { external_id: Some(external_id.to_owned()), from: from.map(str::to_owned), ..Self::default() }
    }
}

/// The request of `poll`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Poll {
    /// The start of the time window, in epoch milliseconds.
    pub from_msec: i64,
    /// The end of the time window, in epoch milliseconds.
    pub now_msec: i64,
    /// The cursor that the previous page returned, or null for the first page.
    pub cursor: Value,
    /// How many empty pages came just before this one.
    pub empty_pages: u64,
    /// The ids of the messages to look up, for an updater with `by_message`.
    pub external_ids: Option<Vec<String>>,
}

impl Poll {
    /// Deserializes the cursor. The first page gets the type's default.
    pub fn read_cursor<T: DeserializeOwned + Default>(&self) -> Result<T> {
        let cursor = Option::<T>::deserialize(&self.cursor);
        Ok(cursor
            .map_err(|error| format!("the cursor is not one that a page gave: {error}"))?
            .unwrap_or_default())
    }
}

/// The answer to `poll`.
#[derive(Debug, Default, Serialize)]
pub struct Page {
    /// The events that the updater's mappings will read.
    pub events: Vec<Value>,
    /// The cursor for the next page. Null ends the run.
    pub cursor: Value,
    /// How long the host waits before the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// How many of the `external_ids` the provider does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_found: Option<u64>,
    /// A later start for the time window, if the provider no longer has events as old as the requested start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_msec: Option<i64>,
}

/// The result of a `status_poller`'s `call` once its request has succeeded.
pub fn reachable() -> Value {
    json!({"reachable": true})
}

fn unsupported_action(action: &str, definition: Definition) -> Error {
    Error::new(format!(
        "this connector has no action '{action:.40}' for the intent '{:.40}'; use a body type that serves it",
        definition.intent
    ))
}
