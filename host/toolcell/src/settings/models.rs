//! The settings of the chat proxy: `[proxy]` for every model, and `[models.NAME]` over it.

use std::time::Duration;

use serde_json::{Map, Value};
use toolcell_catalog::text::{clip, one_line};
use toolcell_catalog::{GuardOptions, check_name};

use super::families::family_of;
use super::time;
use crate::files::table::{Item, Table, merge};

const KEYS: [&str; 15] = [
    "upstream",
    "key_env",
    "timeout",
    "request",
    "format",
    "input",
    "thinking",
    "mode",
    "retries",
    "hints",
    "guard",
    "detectors",
    "agent",
    "agent_tools",
    "rounds",
];
const GUARD_COUNTS: [&str; 3] = ["repeat_turns", "same_name", "max_calls"];

/// How the proxy treats a model.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "docs/proxy.md has each key")]
pub struct Model {
    /// Without a slash at its end.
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

/// Where a model's calls are. Those that its server has parsed are vetted either way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// In the text, too.
    Text,
    /// Only in `tool_calls`.
    Calls,
}

/// Whether a model's prompt opens the reasoning block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Thinking {
    /// Whatever the request says.
    Never,
    /// If the request turns thinking on.
    Off,
    /// Unless the request turns thinking off.
    On,
    /// Whatever the request says.
    Always,
}

/// What the command line says, which wins over `[proxy]`.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the command's help has each")]
pub struct ProxyFlags {
    pub upstream: Option<String>,
    pub format: Option<String>,
    pub timeout: Option<Duration>,
    pub agent: bool,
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
        let url = text.trim().trim_end_matches('/').trim_end_matches("/chat/completions");
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (scheme, host) = (scheme.to_lowercase(), rest.split('/').next().unwrap_or_default());
        // The client would take a port that is no number for the scheme's own, and send the key there.
        let port = host.rsplit_once(':').map(|(_, port)| port).filter(|_| !host.ends_with(']'));
        if !matches!(&*scheme, "http" | "https")
            || host.is_empty()
            || !rest.is_ascii()
            || port.is_some_and(|port| port.parse::<u16>().is_err())
            || host.contains('@')
            || rest.contains([' ', '?', '#'])
        {
            return Err(
                r#"must be an address such as "http://127.0.0.1:8081/v1", in ASCII and with no query or password"#
                    .to_owned(),
            );
        }
        Ok(format!("{scheme}://{rest}{}", if rest == host { "/v1" } else { "" }))
    }

    /// Whether the format is still to be chosen by a model's name.
    pub fn is_auto(&self) -> bool {
        self.format.as_ref().is_some_and(|format| format.trim().eq_ignore_ascii_case("auto"))
    }

    /// Replaces the format `auto` with that of the model, whose name is `request.model` or else this one.
    pub fn choose_format(&mut self, name: &str) -> Result<(), String> {
        if !self.is_auto() {
            return Ok(());
        }
        let name = self.request.get("model").and_then(Value::as_str).unwrap_or(name);
        let (format, thinking) = family_of(name).ok_or_else(|| {
            let name = one_line(&clip(name, 128));
            format!("the format of the model '{name}' is not known by that name. Set `format` or --format to its own.")
        })?;
        (self.format, self.thinking) = (Some(format.to_owned()), self.thinking.or(Some(thinking)));
        Ok(())
    }

    /// The options that do not depend on a request.
    pub fn guard_options(&self) -> GuardOptions {
        let options = self.format.iter().fold(GuardOptions::new(), |options, format| options.format(format));
        let options =
            self.guard.iter().fold(options, |options, (key, value)| options.set(key, value.clone()));
        self.detectors.iter().fold(options, |options, detector| options.then(detector))
    }

    /// Sets the fields that `request` has. Stop words are added to the client's.
    pub fn lay_request_over(&self, body: &mut Map<String, Value>) {
        let words = |stop: &Value| stop.as_array().cloned().unwrap_or_else(|| vec![stop.clone()]);
        let both = body.get("stop").zip(self.request.get("stop")).filter(|(own, _)| !own.is_null());
        let joined = both.map(|(own, set)| ("stop".to_owned(), [words(own), words(set)].concat().into()));
        merge(body, &self.request);
        body.extend(joined);
    }

    pub(super) fn lay_flags_over(&mut self, flags: &ProxyFlags) {
        self.upstream = flags.upstream.clone().or(self.upstream.take());
        self.format = flags.format.clone().or(self.format.take());
        self.timeout = flags.timeout.unwrap_or(self.timeout);
        self.agent |= flags.agent;
    }

    pub(super) fn with(mut self, item: &Item) -> Result<Self, String> {
        let table = item.table(&KEYS)?;
        table.set("upstream", &mut self.upstream, |it| {
            Self::base_url(&it.string()?).map(Some).map_err(|why| it.fault(why))
        })?;
        table.set("key_env", &mut self.key_env, Item::string)?;
        table.set("timeout", &mut self.timeout, time)?;
        merge(&mut self.request, &table.read("request", Item::object)?.unwrap_or_default());
        table.set("format", &mut self.format, |it| name(it).map(Some))?;
        table.set("input", &mut self.input, |it| {
            one_of(it, [("text", Input::Text), ("calls", Input::Calls)])
        })?;
        let thinking = [
            ("never", Thinking::Never),
            ("off", Thinking::Off),
            ("on", Thinking::On),
            ("always", Thinking::Always),
        ];
        table.set("thinking", &mut self.thinking, |it| one_of(it, thinking).map(Some))?;
        table.set("mode", &mut self.streams_calls, |it| one_of(it, [("hold", false), ("stream", true)]))?;
        table.set("retries", &mut self.retries, |it| it.number(0..=10))?;
        table.set("hints", &mut self.hints, Item::boolean)?;
        table.read("guard", |it| guard(it, &mut self.guard))?;
        table.set("detectors", &mut self.detectors, |it| it.list(name))?;
        table.set("agent", &mut self.agent, Item::boolean)?;
        table.set("agent_tools", &mut self.agent_tools, |it| it.list(Item::string))?;
        table.set("rounds", &mut self.rounds, |it| it.number(1..=100))?;
        Ok(self)
    }
}

fn guard(item: &Item, options: &mut Map<String, Value>) -> Result<(), String> {
    let others = ["coerce", "cwd", "path_parameters", "max_call_bytes", "max_depth"];
    let table: Table = item.table(&[&GUARD_COUNTS[..], &others].concat())?;
    let mut read = |key: &str, read: &dyn Fn(&Item) -> Result<Value, String>| {
        table.read(key, read).map(|value| options.extend(value.map(|it| (key.to_owned(), it))))
    };
    GUARD_COUNTS.iter().try_for_each(|key| read(key, &|it| it.number(0..=10_000).map(Value::from)))?;
    read("coerce", &|it| it.boolean().map(Value::from))?;
    read("cwd", &|it| match it.string()? {
        cwd if cwd.starts_with('/') => Ok(cwd.into()),
        _ => Err(it.fault("must be an absolute path, which starts with /")),
    })?;
    read("path_parameters", &|it| it.list(Item::string).map(Value::from))?;
    read("max_call_bytes", &|it| it.size(1 << 30).map(Value::from))?;
    read("max_depth", &|it| it.number(1..=127).map(Value::from))
}

fn name(item: &Item) -> Result<String, String> {
    let name = item.string()?.trim().to_owned();
    check_name(&name).map(|()| name).map_err(|_| item.fault("takes names of letters, digits, `_` and `-`"))
}

fn one_of<T, const N: usize>(item: &Item, choices: [(&str, T); N]) -> Result<T, String> {
    let (written, names) = (item.scalar(), choices.each_ref().map(|(name, _)| format!("{name:?}")));
    let chosen = choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(written.trim()));
    chosen.map(|(_, it)| it).ok_or_else(|| item.fault(format!("must be one of {}", names.join(", "))))
}
