use serde_json::Value;

use crate::{Context, Result};

/// Serves the configured tools of one body type. `docs/connectors.md` has the JSON on either side.
///
/// ```
/// use toolcell_sdk::{Connector, Context, Result, Value, export_connector, json};
///
/// struct Pager;
///
/// impl Connector for Pager {
///     fn describe() -> Value {
///         let fields = json!({"endpoint": {"type": "string"}, "token": {"type": "string", "writeOnly": true}});
///         let body = json!({"type": "object", "properties": fields, "required": ["endpoint", "token"]});
///         json!({"body_type": "pager", "intents": ["sms"], "body": body})
///     }
///
///     fn perform(context: &Context, definition: Value, action: &str, request: Value) -> Result<Value> {
///         let origin = definition["body"]["endpoint"].as_str().unwrap_or_default();
///         if action == "prepare" {
///             return Ok(json!({"origin": origin, "auth": {"as": "bearer", "token": "/token"}}));
///         }
///         let reply = context.http().post(format!("{origin}/pages")).json(&request).send()?.error_for_status()?;
///         let page: Value = reply.json().map_err(|error| error.uncertain())?;
///         Ok(json!({"external_id": page["id"]}))
///     }
/// }
///
/// export_connector!(Pager);
/// # fn main() { assert_eq!(Pager::describe()["body_type"], "pager") }
/// ```
pub trait Connector {
    /// Whether long numbers in the request and the result of [`perform`](Self::perform) are in the form of
    /// [`exact`](crate::exact). Otherwise they are rounded to floats.
    const EXACT_NUMBERS: bool = false;

    /// The body type, the schema of a body, and the intents served.
    fn describe() -> Value;

    /// Reports every error in a record that its schema cannot find, each with [`Error::field`](crate::Error::field).
    fn check(_context: &Context, _definition: Value) -> Result<()> {
        Ok(())
    }

    /// Does one action for a record. An error says that the provider did not act, unless it is
    /// [`uncertain`](crate::Error::uncertain).
    fn perform(context: &Context, definition: Value, action: &str, request: Value) -> Result<Value>;
}

/// Makes the crate a plugin that exports this [`Connector`]. A crate has one.
#[macro_export]
macro_rules! export_connector {
    ($connector:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::__private::connector_bindings::export!($connector);
        // A native build must use the connector too, or all of it would be dead code there.
        const _: () = {
            let _ = <$connector as $crate::Connector>::perform;
        };
    };
}
