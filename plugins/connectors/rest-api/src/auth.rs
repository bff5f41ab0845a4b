//! Tells the host how to attach the record's credential.

use connector_kit::{FieldErrors, Members};
use toolcell_sdk::{Result, Value, json};

use crate::field::is_token;

pub fn read(body: Members) -> Result<Option<Value>> {
    let auth = body.get("auth");
    let Some(kind) = auth["type"].as_str() else { return Ok(None) };
    let (needed, attachment): (&[&str], _) = match kind {
        "bearer" => (&["token"], json!({"as": "bearer", "token": "/auth/token"})),
        "header" => {
            (&["name", "token"], json!({"as": "header", "name": auth["name"], "token": "/auth/token"}))
        }
        // Some APIs take their key as the user.
        "basic" if auth["token"].is_string() && auth["user"].is_null() => {
            (&["token"], json!({"as": "basic", "user": "/auth/token"}))
        }
        "basic" => (
            &["user", "password"],
            json!({"as": "basic", "user": auth["user"], "password": "/auth/password"}),
        ),
        _ => return Err(body.invalid("auth/type", "must be bearer, basic or header")),
    };
    let mut errors = FieldErrors::default();
    for name in ["name", "token", "user", "password"] {
        let message = match (auth[name].as_str(), needed.contains(&name)) {
            (None, true) => format!("is required for the type {kind}"),
            (Some(_), false) => format!("is not used by the type {kind}; take it out"),
            (Some(text), _) if name == "name" && !is_token(text) => "must be the name of a header".to_owned(),
            (Some(text), _) if name == "user" && text.contains(':') => "must not hold a colon".to_owned(),
            _ => continue,
        };
        errors.push(body.invalid(&format!("auth/{name}"), message));
    }
    errors.finish().map(|()| Some(attachment))
}
