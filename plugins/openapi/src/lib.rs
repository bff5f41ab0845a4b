//! Makes the request of one operation of an OpenAPI document.
//!
//! The host reads the document. With each call it gives this plugin the [`Operation`], and arguments that it has checked
//! against the operation's schema.

mod body;
mod multipart;
mod operation;
mod paging;
mod reply;
mod request;
mod style;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use toolcell_sdk::{Connector, Context, Result, Value, export_connector, json};

use crate::operation::Operation;
use crate::request::Request;

struct OpenApi;

export_connector!(OpenApi);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

/// The sidecar's `[config]`.
#[derive(Deserialize)]
struct Settings {
    /// Replaces the document's base URL.
    server: Option<String>,
}

impl Connector for OpenApi {
    const EXACT_NUMBERS: bool = true;

    /// No configured tool can have this body type, since it serves no intent.
    fn describe() -> Value {
        json!({"body_type": "openapi", "intents": [], "body": {"type": "object"}})
    }

    fn perform(context: &Context, definition: Value, action: &str, arguments: Value) -> Result<Value> {
        if action != "call" {
            return Err(format!("an OpenAPI operation has no action '{action}'; use 'call'").into());
        }
        let operation = Operation::deserialize(&definition)?;
        let server = context.settings::<Option<Settings>>()?.and_then(|settings| settings.server);
        let request = Request::new(&operation, server.as_deref(), &arguments)?;
        let response = request.send(context)?;
        let result = reply::result(context, &request, &response)?;
        Ok(paging::with_next_page(result, &operation, &arguments, &request, &response))
    }
}
