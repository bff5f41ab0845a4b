//! The settings with which a guard stream is opened.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use easy_ext::ext;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::model::text::{clip, size};
use crate::model::{Arguments, Error, Result};

/// How a [`GuardStream`](crate::GuardStream) is opened.
///
/// ```
/// # use toolcell_catalog::GuardOptions;
/// let tools = r#"[{"name": "tide", "parameters": {"type": "object"}}]"#;
/// let options = GuardOptions::new().format("hermes").tools(tools).set("mode", "stream").then("redact");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GuardOptions {
    settings: Map<String, Value>,
    /// The tool list as JSON text, so that the numbers in a schema keep their digits.
    tools: Option<String>,
    user: Option<Arc<str>>,
    pub(super) further: Vec<String>,
}

impl GuardOptions {
    /// Creates options without a format. Text is then content, and only calls that arrive as events are checked.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the format in which the model writes calls, such as `hermes`.
    pub fn format(self, name: &str) -> Self {
        self.set("format", name.trim().to_lowercase().replace('_', "-"))
    }

    /// Sets the tools that the model may call: a JSON list in OpenAI's, Anthropic's or MCP's shape.
    pub fn tools(self, tools: impl Into<Arguments>) -> Self {
        Self { tools: Some(tools.into().0), ..self }
    }

    /// Like [`tools`](Self::tools), from a JSON document that is the list or has it under `tools`, as a whole
    /// request or an MCP server's answer does. The error message calls the document "it".
    pub fn tools_in(self, document: &str) -> Result<Self> {
        let whole: &RawValue = serde_json::from_str(document)
            .map_err(|error| Error::invalid(format!("it is not valid JSON: {error}")))?;
        let members = serde_json::from_str::<HashMap<String, &RawValue>>(document).unwrap_or_default();
        let list = members.get("tools").copied().unwrap_or(whole).get();
        if !list.starts_with('[') {
            return Err(Error::invalid(
                r#"it must be a list of tools, such as [{"name": "tide", "parameters": {}}], or have one under "tools""#,
            ));
        }
        Ok(self.tools(list))
    }

    /// Sets any other option of a detector, such as `tool_choice` or `cwd`. The value replaces that key of the
    /// detector's `[config]`. The manual lists the stream guard's options.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.insert(key.to_owned(), value.into());
        self
    }

    /// Sets the end user whose conversation this is. The detectors' warm instances are then that user's alone.
    pub fn user(self, user: impl Into<Arc<str>>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// Adds a detector of the scope to the chain, after the stream guard.
    pub fn then(mut self, detector: &str) -> Self {
        self.further.push(detector.to_owned());
        self
    }

    pub(super) fn format_name(&self) -> Option<&str> {
        self.settings.get("format")?.as_str()
    }

    pub(super) fn checked(mut self) -> Result<Self> {
        if let Some(tools) = &self.tools {
            if tools.len() > Arguments::MAX_SIZE {
                let limit = size(Arguments::MAX_SIZE as u64);
                return Err(Error::invalid(format!("the tools are larger than the limit of {limit}")));
            }
            serde_json::from_str::<Vec<IgnoredAny>>(tools).map_err(|error| {
                Error::invalid(format!("the tools are not a JSON list: {}", clip(&error.to_string(), 200)))
            })?;
        }
        self.settings.entry("seed").or_insert_with(|| RandomState::new().hash_one(0).into());
        Ok(self)
    }
}

/// Methods of [`GuardOptions`] for Toolcell's own crates.
#[ext(GuardOptionsExt)]
pub impl GuardOptions {
    /// The user that [`user`](GuardOptions::user) set.
    fn shared_user(&self) -> Option<&Arc<str>> {
        self.user.as_ref()
    }

    /// Returns the JSON that a detector is opened with: its `config`, overridden by these options.
    fn to_json(&self, config: &Map<String, Value>) -> String {
        let mut all = config.clone();
        all.extend(self.settings.clone());
        let Some(tools) = &self.tools else { return Value::Object(all).to_string() };
        all.shift_remove("tools");
        let members = all.iter().map(|(key, value)| format!(",{}:{value}", Value::from(key.as_str())));
        format!(r#"{{"tools":{tools}{}}}"#, String::from_iter(members))
    }
}
