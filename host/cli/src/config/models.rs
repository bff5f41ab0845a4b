//! The settings of the chat proxy: `[proxy]` for every model, and `[models.NAME]`, which overrides it for one.

use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use toolcell::internal::toml::{Integer, Located, Parsed, Size, Time, merge};
use toolcell_catalog::internal::check_name;
use toolcell_server::internal::{Input, Model, Thinking};

use super::set;

/// The proxy's command-line flags, which override `[proxy]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProxyFlags {
    pub upstream: Option<String>,
    pub format: Option<String>,
    pub timeout: Option<Duration>,
    pub agent: bool,
}

impl ProxyFlags {
    pub(super) fn apply(&self, model: &mut Model) {
        set(&mut model.upstream, self.upstream.clone().map(Some));
        set(&mut model.format, self.format.clone().map(Some));
        set(&mut model.timeout, self.timeout);
        model.agent |= self.agent;
    }
}

/// The model of `[models.NAME]`, which inherits from `proxy`.
pub(super) fn named(name: &str, table: &Located<ModelTable>, proxy: &Model) -> Result<Model, String> {
    let mut model = proxy.clone();
    table.value.apply(&mut model);
    if model.upstream.is_none() {
        return Err(table.error("needs an `upstream`, here or under [proxy]"));
    }
    model.choose_format(name).map_err(|why| table.error(format!("has a format of `auto`, but {why}")))?;
    Ok(model)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ModelTable {
    upstream: Option<Parsed<BaseUrl>>,
    key_env: Option<String>,
    timeout: Option<Time>,
    request: Map<String, Value>,
    format: Option<Parsed<Name>>,
    input: Option<Input>,
    thinking: Option<Thinking>,
    mode: Option<Mode>,
    retries: Option<Integer<0, 10>>,
    hints: Option<bool>,
    guard: GuardTable,
    detectors: Option<Vec<Parsed<Name>>>,
    agent: Option<bool>,
    agent_tools: Option<Vec<String>>,
    rounds: Option<Integer<1, 100>>,
}

impl ModelTable {
    pub fn apply(&self, model: &mut Model) {
        let name = |Parsed(Name(name)): &Parsed<Name>| name.clone();
        set(&mut model.upstream, self.upstream.as_ref().map(|Parsed(BaseUrl(url))| Some(url.clone())));
        set(&mut model.key_env, self.key_env.clone());
        set(&mut model.timeout, self.timeout.map(|it| it.0));
        merge(&mut model.request, &self.request);
        set(&mut model.format, self.format.as_ref().map(name).map(Some));
        set(&mut model.input, self.input);
        model.thinking = self.thinking.or(model.thinking);
        set(&mut model.streams_calls, self.mode.map(|mode| mode == Mode::Stream));
        set(&mut model.retries, self.retries.map(|it| it.0));
        set(&mut model.hints, self.hints);
        self.guard.apply(&mut model.guard);
        set(&mut model.detectors, self.detectors.as_ref().map(|names| names.iter().map(name).collect()));
        set(&mut model.agent, self.agent);
        set(&mut model.agent_tools, self.agent_tools.clone());
        set(&mut model.rounds, self.rounds.map(|it| it.0));
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Hold,
    Stream,
}

#[derive(Default, Deserialize)]
struct GuardTable {
    repeat_turns: Option<Integer<0, 10_000>>,
    same_name: Option<Integer<0, 10_000>>,
    max_calls: Option<Integer<0, 10_000>>,
    coerce: Option<bool>,
    cwd: Option<Parsed<AbsolutePath>>,
    path_parameters: Option<Vec<String>>,
    max_call_bytes: Option<Size<{ 1 << 30 }>>,
    max_depth: Option<Integer<1, 127>>,
}

impl GuardTable {
    fn apply(&self, options: &mut Map<String, Value>) {
        let written = [
            ("repeat_turns", self.repeat_turns.map(|it| it.0.into())),
            ("same_name", self.same_name.map(|it| it.0.into())),
            ("max_calls", self.max_calls.map(|it| it.0.into())),
            ("coerce", self.coerce.map(Value::from)),
            ("cwd", self.cwd.as_ref().map(|Parsed(AbsolutePath(path))| path.as_str().into())),
            ("path_parameters", self.path_parameters.clone().map(Value::from)),
            ("max_call_bytes", self.max_call_bytes.map(|it| it.0.into())),
            ("max_depth", self.max_depth.map(|it| it.0.into())),
        ];
        options.extend(written.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    }
}

struct BaseUrl(String);

impl FromStr for BaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Model::base_url(text).map(Self)
    }
}

/// The name of a format or of a detector.
struct Name(String);

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        check_name(text.trim()).map_err(|_| "takes names of letters, digits, `_` and `-`")?;
        Ok(Self(text.trim().to_owned()))
    }
}

struct AbsolutePath(String);

impl FromStr for AbsolutePath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.starts_with('/') {
            Ok(Self(text.to_owned()))
        } else {
            Err("must be an absolute path, which starts with /")
        }
    }
}
