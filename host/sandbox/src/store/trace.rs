//! Adds a grant's use to a call's trace, without the credentials that the guest may know.
//!
//! The host attaches a sidecar's secrets after a step is described. But a guest may have a token of its own.

use serde_json::{Map, Value};
use toolcell_catalog::Call;
use toolcell_catalog::internal::{CallExt, Span};

use super::PluginBinding;

const MASK: &str = "***";
/// A parameter, variable or setting with one of these in its name is taken for a credential.
const CREDENTIAL_WORDS: [&str; 10] =
    ["key", "token", "secret", "pass", "auth", "sig", "credential", "appid", "session", "jwt"];
/// A shorter value is no credential, and would mask parts of other words.
const MIN_CREDENTIAL: usize = 6;

impl PluginBinding {
    /// Begins a step of the call's trace, if it has one.
    pub fn trace(&self, call: &Call, what: impl FnOnce() -> String) -> Span {
        call.trace(|| {
            let variables = self.settings.env.iter().filter(|name| is_credential(name));
            let mut credentials = Vec::from_iter(variables.filter_map(|name| std::env::var(name).ok()));
            add_credentials(&self.settings.config, &mut credentials);
            let long_enough = credentials.iter().filter(|it| it.len() >= MIN_CREDENTIAL);
            long_enough.fold(mask_query(&what()), |text, credential| text.replace(credential, MASK))
        })
    }
}

fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
}

fn add_credentials(table: &Map<String, Value>, credentials: &mut Vec<String>) {
    for (name, value) in table {
        match value {
            Value::String(text) if is_credential(name) => credentials.push(text.clone()),
            Value::Object(inner) => add_credentials(inner, credentials),
            _ => {}
        }
    }
}

fn mask_query(text: &str) -> String {
    let Some((start, query)) = text.split_once('?') else { return text.to_owned() };
    let parameters = query.split('&').map(|parameter| match parameter.split_once('=') {
        Some((name, _)) if is_credential(name) && !name.contains(' ') => format!("{name}={MASK}"),
        _ => parameter.to_owned(),
    });
    format!("{start}?{}", Vec::from_iter(parameters).join("&"))
}
