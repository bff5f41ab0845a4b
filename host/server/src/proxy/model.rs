//! How the chat proxy treats one model. The command fills this in from `[proxy]` and `[models.NAME]`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use toolcell::GuardOptions;
use toolcell::internal::toml::merge;
use toolcell_catalog::internal::text::{clip, one_line};
use url::Url;

use super::families::family_of;

/// How the proxy treats a model.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "docs/proxy.md has each key")]
pub struct Model {
    /// The upstream's base URL, without a trailing slash.
    pub upstream: Option<String>,
    pub key_env: String,
    pub timeout: Duration,
    pub request: Map<String, Value>,
    pub format: Option<String>,
    pub input: Input,
    pub thinking: Option<Thinking>,
    pub streams_calls: bool,
    pub retries: u64,
    pub hints: bool,
    pub guard: Map<String, Value>,
    pub detectors: Vec<String>,
    pub agent: bool,
    pub agent_tools: Vec<String>,
    pub rounds: u64,
}

/// Where the guard looks for a model's calls. Calls that the upstream has parsed are checked either way.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// In the text, and in `tool_calls`.
    Text,
    /// Only in `tool_calls`.
    Calls,
}

/// Whether a model's prompt opens the reasoning block.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    /// The prompt never opens the block.
    Never,
    /// The prompt opens the block if the request turns thinking on.
    Off,
    /// The prompt opens the block unless the request turns thinking off.
    On,
    /// The prompt always opens the block.
    Always,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            upstream: None,
            key_env: "TOOLCELL_UPSTREAM_KEY".to_owned(),
            timeout: Duration::from_secs(120),
            request: Map::new(),
            format: None,
            input: Input::Text,
            thinking: None,
            streams_calls: false,
            retries: 1,
            hints: true,
            guard: Map::new(),
            detectors: Vec::new(),
            agent: false,
            agent_tools: Vec::new(),
            rounds: 8,
        }
    }
}

impl Model {
    /// Reads the address of an OpenAI-compatible server. The error completes a sentence about the setting.
    pub fn base_url(text: &str) -> Result<String, String> {
        let text = text.trim().trim_end_matches('/').trim_end_matches("/chat/completions");
        let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        // A URL that the parser has to repair, such as `http:///v1`, could send the key to an unintended host.
        let was_repaired = std::cell::Cell::new(false);
        // `host:$PORT` with the variable unset would mean the scheme's own port.
        let has_empty_port = text.split('/').nth(2).is_some_and(|authority| authority.ends_with(':'));
        match Url::options().syntax_violation_callback(Some(&|_| was_repaired.set(true))).parse(&text) {
            Ok(url)
                if matches!(url.scheme(), "http" | "https")
                    && text.is_ascii()
                    && !has_empty_port
                    && !was_repaired.get()
                    && url.query().or(url.fragment()).is_none() =>
            {
                Ok(if url.path() == "/" { format!("{url}v1") } else { url.into() })
            }
            _ => Err(r#"must be an address such as "http://127.0.0.1:8081/v1", in ASCII and with no query or password"#.to_owned()),
        }
    }

    /// Whether the format is still to be chosen by a model's name.
    pub fn is_auto(&self) -> bool {
        self.format.as_ref().is_some_and(|format| format.trim().eq_ignore_ascii_case("auto"))
    }

    /// Replaces the format `auto` with the model's own. The model's name is `request.model` if set, and else `name`.
    pub fn choose_format(&mut self, name: &str) -> Result<(), String> {
        if !self.is_auto() {
            return Ok(());
        }
        let name = self.request.get("model").and_then(Value::as_str).unwrap_or(name);
        let (format, thinking) = family_of(name).ok_or_else(|| {
            let name = one_line(&clip(name, 128));
            format!("the format of the model '{name}' is not known by that name. Set `format` or --format to its own.")
        })?;
        self.format = Some(format.to_owned());
        self.thinking.get_or_insert(thinking);
        Ok(())
    }

    /// Returns the guard's options that do not depend on a request.
    pub fn guard_options(&self) -> GuardOptions {
        let mut options = GuardOptions::new();
        if let Some(format) = &self.format {
            options = options.format(format);
        }
        for (key, value) in &self.guard {
            options = options.set(key, value.clone());
        }
        for detector in &self.detectors {
            options = options.then(detector);
        }
        options
    }

    /// Sets the fields of the `request` setting in a request's body. Stop words are added to the client's.
    pub fn apply_request_fields(&self, body: &mut Map<String, Value>) {
        let words = |stop: &Value| stop.as_array().cloned().unwrap_or_else(|| vec![stop.clone()]);
        let joined = match (body.get("stop"), self.request.get("stop")) {
            (Some(client), Some(setting)) if !client.is_null() => {
                Some([words(client), words(setting)].concat())
            }
            _ => None,
        };
        merge(body, &self.request);
        if let Some(joined) = joined {
            body.insert("stop".to_owned(), joined.into());
        }
    }
}
