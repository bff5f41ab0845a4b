//! The table of context providers that `#[plugin]` builds.

use serde_json::{Value, json};

use crate::{Context, Error, Plugin, Result};

#[doc(hidden)]
pub struct Provider {
    pub name: &'static str,
    pub description: &'static str,
    pub global: bool,
    pub binary: bool,
    /// The options `uri` and `media_type`, as far as they were given, each with its value.
    pub texts: &'static [(&'static str, &'static str)],
    pub parameters: fn() -> Value,
    pub run: fn(&Context, &str) -> Result<String>,
}

impl Plugin {
    /// The descriptor of the providers, as a host reads it.
    pub fn describe_providers(&self) -> Value {
        let providers = self.providers.iter().map(|provider| {
            let mut described = json!({
                "name": provider.name,
                "description": provider.description,
                "global": provider.global,
                "binary": provider.binary,
                "parameters": (provider.parameters)(),
            });
            for (key, text) in provider.texts {
                described[key] = json!(text);
            }
            described
        });
        json!({"providers": providers.collect::<Value>()})
    }

    pub(crate) fn run_provider(&self, context: &Context, name: &str, request: &str) -> Result<String> {
        match self.providers.iter().find(|provider| provider.name == name) {
            Some(provider) => (provider.run)(context, request),
            None => Err(Error::new(format!("this plugin has no provider '{name}'"))),
        }
    }
}

/// A plain `Ok(f()?)` in the macro's code would trip Clippy in the author's crate.
#[doc(hidden)]
pub fn provided(text: String) -> Result<String> {
    Ok(text)
}
