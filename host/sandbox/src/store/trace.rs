//! Adds a grant's use to a call's trace, without the credentials that the guest may know.
//!
//! The host attaches a sidecar's secrets after a step is described. But a guest may have a token of its own.

use serde_json::Value;
use toolcell_catalog::Call;
use toolcell_catalog::internal::mask::{MASK, without_credentials};
use toolcell_catalog::internal::{CallExt, Span};

use super::PluginBinding;

/// A parameter, variable or setting with one of these in its name is taken for a credential.
const CREDENTIAL_WORDS: [&str; 11] =
    ["key", "token", "secret", "pass", "auth", "sig", "credential", "appid", "session", "jwt", "cookie"];
/// A shorter value is no credential, and would mask parts of other words.
const MIN_CREDENTIAL: usize = 6;

impl PluginBinding {
    /// Begins a step of the call's trace, if it has one.
    pub fn trace(&self, call: &Call, what: impl FnOnce() -> String) -> Span {
        call.trace(|| {
            let variables = self.settings.env.iter().filter(|name| is_credential(name));
            let mut credentials = Vec::from_iter(variables.filter_map(|name| std::env::var(name).ok()));
            for (name, value) in &self.settings.config {
                add_credentials(value, is_credential(name), &mut credentials);
            }
            let long_enough = credentials.iter().filter(|it| it.len() >= MIN_CREDENTIAL);
            let text = long_enough.fold(what(), |text, credential| text.replace(credential, MASK));
            without_credentials(&text, call.arguments_json())
        })
    }
}

fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
}

/// Collects each text that is anywhere below a credential's name.
fn add_credentials(value: &Value, is_below_name: bool, credentials: &mut Vec<String>) {
    match value {
        Value::String(text) if is_below_name => credentials.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|it| add_credentials(it, is_below_name, credentials)),
        Value::Object(table) => table
            .iter()
            .for_each(|(name, it)| add_credentials(it, is_below_name || is_credential(name), credentials)),
        _ => {}
    }
}

/// Returns a request's method and URL, without any user and password. It is decoded, so that a credential shows as it is.
#[cfg(feature = "http")]
pub(super) fn describe_request(method: &http::Method, uri: &http::Uri) -> String {
    let host = uri.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
    let mut url = format!("{}://{host}{}", uri.scheme_str().unwrap_or_default(), uri.path());
    for (index, parameter) in uri.query().into_iter().flat_map(|query| query.split('&')).enumerate() {
        url.push(if index == 0 { '?' } else { '&' });
        match parameter.split_once('=') {
            Some((name, _)) if is_credential(name) => url.extend([name, "=", MASK]),
            _ => url.push_str(parameter),
        }
    }
    format!("{method} {}", percent_encoding::percent_decode_str(&url).decode_utf8_lossy())
}
