//! The options that a stream is opened with. `docs/guard.md` describes each key.

use std::rc::Rc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json::{self, Json};

/// Unknown keys are ignored, since they may be meant for other detectors in the chain.
#[derive(Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    pub format: Option<String>,
    pub in_reasoning: bool,
    pub response_format: Value,
    /// Whether a dropped call is reported in a `rejection` event rather than in content.
    pub rejection_events: bool,
    tools: Option<Vec<DeclaredTool>>,
    tool_choice: Value,
    pub parallel_tool_calls: Option<bool>,
    /// The calls of each earlier turn, the oldest turn first.
    pub earlier_calls: Vec<Vec<EarlierCall>>,
    pub calls_before: u32,
    pub earlier_ids: Vec<String>,
    pub seed: u64,
    pub mode: Mode,
    pub coerce: bool,
    pub cwd: Option<String>,
    pub path_parameters: Option<Vec<String>>,
    pub repeat_turns: usize,
    pub same_name: usize,
    pub max_calls: usize,
    pub max_call_bytes: usize,
    pub max_depth: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Hold,
    Stream,
}

#[derive(Deserialize)]
pub(crate) struct EarlierCall {
    pub name: String,
    /// The arguments: a JSON object, or a string that holds one.
    pub arguments: Box<RawValue>,
}

/// A tool as a request declares it, in OpenAI's, Anthropic's or MCP's shape.
#[derive(Deserialize)]
#[serde(expecting = "a tool, which is an object with a `name`")]
struct DeclaredTool {
    name: Option<String>,
    #[serde(alias = "input_schema", alias = "inputSchema")]
    parameters: Option<Box<RawValue>>,
    function: Option<Box<Self>>,
    r#type: Option<String>,
}

/// The schema of each tool's parameters, by its name.
pub(crate) type Tools = IndexMap<String, Rc<Json>, foldhash::fast::RandomState>;

impl Default for Options {
    fn default() -> Self {
        Self {
            format: None,
            in_reasoning: false,
            response_format: Value::Null,
            rejection_events: false,
            tools: None,
            tool_choice: Value::Null,
            parallel_tool_calls: None,
            earlier_calls: Vec::new(),
            calls_before: 0,
            earlier_ids: Vec::new(),
            seed: 0,
            mode: Mode::Hold,
            coerce: true,
            cwd: None,
            path_parameters: None,
            repeat_turns: 0,
            same_name: 32,
            max_calls: 64,
            max_call_bytes: 8 << 20,
            max_depth: 64,
        }
    }
}

impl Options {
    pub fn parse(text: &str) -> Result<Self, String> {
        let options: Self = serde_json::from_str(text).map_err(|error| {
            // The error's line and column refer to a text that the user never saw, so they are cut off.
            let why = error.to_string();
            format!(
                "the tools or options are not valid: {}",
                why.rsplit_once(" at line ").map_or(&*why, |it| it.0)
            )
        })?;
        if options.cwd.as_ref().is_some_and(|cwd| !cwd.starts_with('/')) {
            return Err("`cwd` must be an absolute path, which starts with /".to_owned());
        }
        if !(1..=json::MAX_DEPTH).contains(&options.max_depth) {
            return Err(format!("`max_depth` must be from 1 to {}", json::MAX_DEPTH));
        }
        Ok(options)
    }

    pub fn take_tools(&mut self) -> Result<Tools, String> {
        let mut tools = Tools::default();
        for (position, mut written) in self.tools.take().unwrap_or_default().into_iter().enumerate() {
            let is_server_tool = written.r#type.as_ref().is_some_and(|it| it != "function");
            let DeclaredTool { name, parameters, .. } = written.function.take().map_or(written, |it| *it);
            let name = match name.filter(|name| !name.is_empty()) {
                Some(name) => name,
                None if is_server_tool => continue,
                None => return Err(format!("tool {} of the list has no `name`", position + 1)),
            };
            let schema = match json::parse(parameters.as_deref().map_or("{}", RawValue::get), json::MAX_DEPTH)
            {
                Ok(schema @ (Json::Object(_) | Json::Bool(_))) => schema,
                Ok(_) => {
                    return Err(format!(
                        "the parameters of '{name}' must be a JSON Schema, which is an object"
                    ));
                }
                Err(error) => return Err(format!("the parameters of '{name}' are {error}")),
            };
            tools.entry(name).or_insert_with(|| Rc::new(schema));
        }
        Ok(tools)
    }

    /// The tools that `tool_choice` allows, or `None` if it allows all of them.
    pub fn chosen_tools(&self) -> Result<Option<Vec<String>>, String> {
        let name = |it: &Value| Some(it.get("function").unwrap_or(it)["name"].as_str()?.to_owned());
        let choice = &self.tool_choice;
        let allowed = choice.get("allowed_tools").unwrap_or(choice)["tools"].as_array();
        match (choice.as_str().or(choice["type"].as_str()), name(choice), allowed) {
            (_, Some(name), _) => Ok(Some(vec![name])),
            (_, _, Some(tools)) => Ok(Some(tools.iter().filter_map(name).collect())),
            (Some("none"), ..) => Ok(Some(Vec::new())),
            (Some("auto" | "required" | "any"), ..) => Ok(None),
            _ if choice.is_null() => Ok(None),
            _ => Err(r#"`tool_choice` must be "auto", "none", "required" or an object that names a tool"#
                .to_owned()),
        }
    }
}
