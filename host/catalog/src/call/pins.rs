//! Withholds the tools whose descriptions or schemas are not those that an operator has pinned.
//!
//! A description is a prompt, so what has changed is told only to the operator. A model can read the rest of a diagnostic.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::call::{Diagnostic, Tool, ToolExt, ToolKind, visible_json};
use crate::model::text::clip;
use crate::schema::Hints;

/// How many of a plugin's withheld tools are named, and how many differences of each.
const MAX_TOOLS: usize = 10;
const MAX_DIFFERENCES: usize = 5;
/// The most bytes that are shown of a value, and of the text before a change.
const MAX_VALUE: usize = 500;
const CONTEXT: usize = 40;

/// All that a model or a client is told about one tool.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedTool {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    description: String,
    #[serde(with = "json_text")]
    hints: Hints,
    #[serde(with = "json_text")]
    parameters: Value,
    #[serde(default, with = "json_text", skip_serializing_if = "Value::is_null")]
    result: Value,
}

/// The tools of one plugin or upstream server, by operation.
pub type PluginPins = BTreeMap<String, PinnedTool>;

/// What a lock file pins for one scope.
pub enum Pins {
    /// The pins of each plugin, by its lower-case name.
    Known(BTreeMap<String, Arc<PluginPins>>),
    /// The file cannot be read, so any tool may be one that has changed.
    Unknown,
}

impl PinnedTool {
    /// Records a tool, unless the host itself wrote its description or it is a context provider.
    pub fn of(tool: &Tool) -> Option<Self> {
        can_be_pinned(tool).then(|| Self {
            title: tool.title().map(str::to_owned),
            description: tool.description().to_owned(),
            hints: tool.hints(),
            parameters: tool.parameters().as_json().clone(),
            result: result_of(tool).clone(),
        })
    }

    fn matches(&self, tool: &Tool) -> bool {
        (self.title.as_deref(), &*self.description, self.hints)
            == (tool.title(), tool.description(), tool.hints())
            && self.parameters == *tool.parameters().as_json()
            && self.result == *result_of(tool)
    }

    fn to_json(&self) -> Value {
        let Self { title, description, hints, parameters, result } = self;
        json!({"title": title, "description": description, "hints": hints, "parameters": parameters, "result": result})
    }
}

fn can_be_pinned(tool: &Tool) -> bool {
    matches!(tool.kind(), ToolKind::Component { .. } | ToolKind::Upstream)
        && tool.provider_descriptor().is_none()
}

fn result_of(tool: &Tool) -> &Value {
    tool.result().map_or(&Value::Null, |schema| schema.as_json())
}

impl Pins {
    /// Takes out the tools that differ from their pins, and returns them with an error for each of their plugins. A new
    /// tool of a pinned plugin differs too, or a changed tool would only need another name.
    pub(crate) fn withhold(&self, tools: &mut Vec<(Tool, String)>) -> (Vec<Tool>, Vec<Diagnostic>) {
        let Self::Known(plugins) = self else {
            return (
                tools.extract_if(.., |(tool, _)| can_be_pinned(tool)).map(|it| it.0).collect(),
                Vec::new(),
            );
        };
        let pins_of = |tool: &Tool| plugins.get(&tool.id().plugin().to_lowercase());
        let differs = |(tool, _): &mut (Tool, String)| {
            let matches =
                |pins: &Arc<PluginPins>| pins.get(tool.id().operation()).is_some_and(|it| it.matches(tool));
            !plugins.is_empty() && can_be_pinned(tool) && !pins_of(tool).is_none_or(matches)
        };
        let withheld = Vec::from_iter(tools.extract_if(.., differs));
        let by_plugin = withheld.chunk_by(|(one, _), (other, _)| one.id().plugin() == other.id().plugin());
        let errors = by_plugin.filter_map(|tools| Some(report(tools, pins_of(&tools[0].0)?))).collect();
        (withheld.into_iter().map(|(tool, _)| tool).collect(), errors)
    }
}

/// Describes the withheld tools of one plugin.
fn report(tools: &[(Tool, String)], pins: &PluginPins) -> Diagnostic {
    let (mut names, mut notes) = (Vec::new(), Vec::new());
    for (tool, _) in tools.iter().take(MAX_TOOLS) {
        let (name, now) = (tool.name(), PinnedTool::of(tool).map(|it| it.to_json()).unwrap_or_default());
        let Some(pinned) = pins.get(tool.id().operation()).map(PinnedTool::to_json) else {
            names.push(format!("'{name}' (new)"));
            notes.push(format!("'{name}' is new, with the description {}.", shown(&now["description"])));
            continue;
        };
        let parts = now.as_object().into_iter().flatten().filter(|(key, value)| pinned[key] != **value);
        names.push(format!("'{name}' ({})", Vec::from_iter(parts.map(|(key, _)| key.as_str())).join(", ")));
        let mut found = Vec::new();
        differences("", Some(&pinned), Some(&now), &mut found);
        notes.push(format!("In '{name}', {}.", found.join("; ")));
    }
    if tools.len() > MAX_TOOLS {
        names.push(format!("and {} more", tools.len() - MAX_TOOLS));
    }
    let (plugin, origin) = (tools[0].0.id().plugin(), &tools[0].1);
    let message = format!(
        "these tools are withheld, since they have changed since they were pinned: {}. The operator can read the \
         difference with `toolcell check`, and accept it with `toolcell pin {plugin}`.",
        names.join(", ")
    );
    let mut error = Diagnostic::error(origin, message).about(plugin).with_operator_note(&notes.join(" "));
    error.is_of_pins = true;
    error
}

/// Adds the first places at which two values differ.
fn differences(path: &str, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<String>) {
    let place = || visible_json(&clip(path.trim_start_matches('/'), 200));
    let difference = match (old, new) {
        _ if old == new || found.len() > MAX_DIFFERENCES => return,
        _ if found.len() == MAX_DIFFERENCES => "and more".to_owned(),
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                differences(&format!("{path}/{key}"), old.get(key), new.get(key), found);
            }
            return;
        }
        (Some(Value::String(old)), Some(Value::String(new))) => {
            let same = old.bytes().zip(new.bytes()).take_while(|(one, other)| one == other).count();
            let start = old.floor_char_boundary(same.saturating_sub(CONTEXT));
            let rest =
                |text: &str| shown(&format!("{}{}", if start > 0 { "…" } else { "" }, &text[start..]).into());
            format!("{} was {}, and is {}", place(), rest(old), rest(new))
        }
        (Some(old), Some(new)) => format!("{} was {}, and is {}", place(), shown(old), shown(new)),
        (None, Some(new)) => format!("{} is new: {}", place(), shown(new)),
        (_, None) => format!("{} is gone", place()),
    };
    found.push(difference);
}

fn shown(value: &Value) -> String {
    visible_json(&clip(&value.to_string(), MAX_VALUE)).to_string()
}

/// Stores a value as JSON text, since the lock file is TOML, which has no null and no large numbers.
mod json_text {
    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(value: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(value).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}
