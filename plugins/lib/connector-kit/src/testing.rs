//! Helpers for the native tests of connectors.

use toolcell_sdk::{Connector, Context, Error, Result, Value, json};

/// What a connector sees in place of a credential.
pub const MASK: &str = "********";

/// An object with some members replaced. A null removes a member.
pub fn changed(mut object: Value, changes: Value) -> Value {
    if let (Some(members), Value::Object(changes)) = (object.as_object_mut(), changes) {
        members.extend(changes);
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// The JSON pointers at which `check` reports errors.
pub fn invalid_pointers<C: Connector>(definition: Value) -> Vec<String> {
    C::check(&Context::for_test(), definition).err().map(|error| pointers(&error)).unwrap_or_default()
}

/// Turns a result into JSON to compare. A success is unchanged. An error becomes `{"invalid": [pointers]}`,
/// `{"uncertain": message}` or `{"refused": message}`, with `"retry_after_s"` if it has a hint.
pub fn outcome(result: Result<Value>) -> Value {
    result.unwrap_or_else(|error| {
        let mut outcome = match error.fields() {
            [_, ..] => json!({"invalid": pointers(&error)}),
            [] if error.is_uncertain() => json!({"uncertain": error.message()}),
            [] => json!({"refused": error.message()}),
        };
        if let Some(wait) = error.retry_after() {
            outcome["retry_after_s"] = wait.as_secs().into();
        }
        outcome
    })
}

/// Each request that was made, as its method, URL and any body, with spaces between.
pub fn requests(context: &Context) -> Vec<String> {
    let lines = context.requests().into_iter().map(|request| {
        let body = String::from_utf8_lossy(&request.body);
        format!("{} {} {body}", request.method, request.url).trim_end().to_owned()
    });
    lines.collect()
}

fn pointers(error: &Error) -> Vec<String> {
    error.fields().iter().map(|field| field.pointer.clone()).collect()
}
