//! Finds the credentials in a body, puts them together as a connector's `auth` says, and keeps them out of its answers.

use std::collections::BTreeMap;

use serde_json::Value;
use toolcell::{Error, Output, SecretScheme};
use toolcell_catalog::internal::ErrorExt;

use crate::pointer::child;

/// What a connector sees in a credential's place.
pub(crate) const MASK: &str = "********";
/// The kind of `auth` with which the host attaches nothing.
pub(crate) const LOGIN: &str = "login";
/// The kind of `auth` that logs in to a database, with a `user` and perhaps the pointer to a `password`.
pub(crate) const DATABASE: &str = "database";
/// The shortest credential that is masked in a result. An emulator's credentials are ordinary words, and masking those
/// would spoil results.
const MIN_IN_RESULT: usize = 12;
const MIN_IN_ERROR: usize = 6;

/// A tool's credentials, by their JSON pointers into its body.
pub(crate) type Credentials = BTreeMap<String, String>;

/// Masks the credentials in a connector's answer. The sandbox scrubs only the raw bytes of a reply, and so misses a
/// credential that the connector decoded from escapes such as `\u002B`.
pub(crate) fn masked(
    answer: toolcell::Result<Output>,
    credentials: &Credentials,
) -> toolcell::Result<Output> {
    answer.map(|it| masked_output(it, credentials)).map_err(|it| masked_error(it, credentials))
}

fn masked_output(output: Output, credentials: &Credentials) -> Output {
    credentials.values().filter(|it| it.len() >= MIN_IN_RESULT).fold(output, |output, credential| {
        let quoted = Value::from(credential.as_str()).to_string();
        let spelled = &quoted[1..quoted.len() - 1];
        if !output.json().contains(spelled) {
            return output;
        }
        let bare = Output::from_json(output.json().replace(spelled, MASK));
        output.attachments().iter().fold(bare, |all, it| all.with_attachment(&it.media_type, it.data.clone()))
    })
}

fn masked_error(error: Error, credentials: &Credentials) -> Error {
    let mask = |text: &str| {
        let long = credentials.values().filter(|it| it.len() >= MIN_IN_ERROR);
        long.fold(text.to_owned(), |text, it| text.replace(it, MASK))
    };
    let message = mask(error.message());
    if error.fields().is_empty() {
        return error.with_message(message);
    }
    // An error's fields cannot be edited, so it is built again. Only a connector's refusal has fields, and it carries
    // nothing but what is copied here.
    let mut bare = Error::new(error.kind(), message);
    if let Some(wait) = error.retry_after() {
        bare = bare.with_retry_after(wait);
    }
    error.fields().iter().fold(bare, |all, it| all.with_field(mask(&it.pointer), mask(&it.message)))
}

/// The JSON pointers at which a body of this schema may have credentials.
pub(crate) fn pointers(schema: &Value, at: &str) -> Vec<String> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let within = |(key, property): (&String, &Value)| match property["writeOnly"] == true {
        true => vec![child(at, key)],
        false => pointers(property, &child(at, key)),
    };
    properties.flat_map(within).collect()
}

/// Whether the credential at a pointer is the text of a file, such as a private key, which its schema shows by a
/// `contentMediaType`.
pub(crate) fn is_file(schema: &Value, pointer: &str) -> bool {
    schema.pointer(&format!("{}/contentMediaType", pointer.replace('/', "/properties/"))).is_some()
}

/// Whether `auth` names the credential at a pointer.
pub(crate) fn is_used(auth: &Value, pointer: &str) -> bool {
    auth.as_object().is_some_and(|auth| auth.values().any(|it| it == pointer))
}

/// Builds the secret that `auth` asks for, or `None` if it asks for none. The error completes a sentence about the
/// connector's `auth`.
pub(crate) fn assemble(
    auth: &Value,
    credentials: &Credentials,
) -> Result<Option<(SecretScheme, String)>, String> {
    let text = |key: &str| auth[key].as_str().ok_or_else(|| format!("lacks `{key}`"));
    let secret = |key: &str| {
        credentials
            .get(text(key)?)
            .cloned()
            .ok_or_else(|| format!("needs a credential for `{key}`, which is not given"))
    };
    let scheme = |text: String| {
        text.parse().map_err(|_| "has a header, region or service that is no plain name".to_owned())
    };
    Ok(Some(match auth["as"].as_str() {
        None if auth.is_null() => return Ok(None),
        // A native connector logs in by itself, with the credentials that `auth` names.
        Some(LOGIN) => return Ok(None),
        Some(DATABASE) => return database_login(auth, credentials).map(|_| None),
        Some("bearer") => (SecretScheme::Bearer, secret("token")?),
        Some("header") => (scheme(format!("header:{}", text("name")?))?, secret("token")?),
        Some("basic") => {
            let user = secret("user").or_else(|_| text("user").map(str::to_owned))?;
            let password = if auth["password"].is_null() { String::new() } else { secret("password")? };
            (SecretScheme::Basic, format!("{user}:{password}"))
        }
        Some("aws-sigv4") => {
            let parts = [secret("access_key_id")?, secret("secret_access_key")?];
            let parts: Vec<_> = parts.into_iter().chain(secret("session_token")).collect();
            (scheme(format!("aws-sigv4:{}:{}", text("region")?, text("service")?))?, parts.join(":"))
        }
        _ => return Err("is of an unknown kind".to_owned()),
    }))
}

/// The user and the password that an `auth` for a database names. The error completes a sentence about that `auth`.
pub(crate) fn database_login<'a>(
    auth: &'a Value,
    credentials: &'a Credentials,
) -> Result<(&'a str, &'a str), String> {
    let user = auth["user"].as_str().ok_or("lacks `user`")?;
    let Some(pointer) = auth["password"].as_str() else { return Ok((user, "")) };
    Ok((user, credentials.get(pointer).ok_or("needs a credential for `password`, which is not given")?))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;
    use toolcell::ErrorKind;

    use super::*;

    const TOKEN: &str = "hunter2-a-credential";

    fn credentials() -> Credentials {
        Credentials::from([("/auth/token".to_owned(), TOKEN.to_owned())])
    }

    #[test]
    fn a_masked_result_keeps_its_attachments() {
        let output = Output::from(json!({"echo": TOKEN})).with_attachment("image/png", vec![1, 2]);
        let shown = masked(Ok(output.clone()), &credentials()).unwrap();
        assert_eq!(shown.value(), json!({"echo": MASK}));
        assert_eq!(shown.attachments(), output.attachments());
    }

    #[test]
    fn an_error_is_masked_in_its_fields_too() {
        let error = Error::new(ErrorKind::InvalidArguments, format!("{TOKEN} is refused"))
            .with_field(format!("/{TOKEN}"), format!("is not for {TOKEN}"))
            .with_retry_after(Duration::from_secs(1));
        let expected = error.to_json().to_string().replace(TOKEN, MASK);
        assert_eq!(masked(Err(error), &credentials()).unwrap_err().to_json().to_string(), expected);
    }
}
