//! Offers every kind of tool to the model as a plain function, and maps each function back to its tool.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::proxy::ChatError;
use crate::proxy::dialect::conversation::function;
use crate::proxy::fields::Fields;

/// Tools that OpenAI runs itself, and that Codex offers unasked. The model does without them.
const LEFT_OUT: [&str; 4] = ["web_search", "web_search_preview", "image_generation", SEARCH];
/// The type of the tool that finds more tools, and the name of the function that stands for it.
pub(super) const SEARCH: &str = "tool_search";
/// The longest name of a namespace, in bytes. The name is copied into each of its tools.
const MAX_NAMESPACE: usize = 128;
/// The one parameter of the function that stands for a `custom` tool.
pub(super) const INPUT: &str = "input";

#[derive(Default)]
pub(super) struct Tools {
    /// The client's tools, by the name that the model knows.
    known: HashMap<String, Tool>,
    functions: Vec<Value>,
}

/// A tool as the client knows it.
pub(super) struct Tool {
    pub namespace: Option<String>,
    pub name: String,
    pub kind: ToolKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ToolKind {
    Function,
    Custom,
    Search,
}

impl Tools {
    pub fn get(&self, flat_name: &str) -> Option<&Tool> {
        self.known.get(flat_name)
    }

    pub fn take_functions(&mut self) -> Value {
        std::mem::take(&mut self.functions).into()
    }

    /// Adds a request's `tools`, and refuses two with the same name.
    pub fn declare(&mut self, tools: Vec<Fields>) -> Result<(), ChatError> {
        for (namespace, mut tool) in without_namespaces(tools)? {
            if !self.add(namespace, &mut tool)?.1 {
                return Err(tool.invalid(
                    "name",
                    "gives the model the same name as an earlier tool. Rename one of them.",
                ));
            }
        }
        Ok(())
    }

    /// Adds tools that came up in the conversation, perhaps more than once. Returns the names that the model knows.
    pub fn add_later(&mut self, tools: Vec<Fields>) -> Result<Vec<String>, ChatError> {
        without_namespaces(tools)?
            .into_iter()
            .map(|(namespace, mut tool)| Ok(self.add(namespace, &mut tool)?.0))
            .collect()
    }

    /// Adds a tool. Returns the name that the model knows, and whether that name is new.
    fn add(&mut self, namespace: Option<String>, tool: &mut Fields) -> Result<(String, bool), ChatError> {
        let (kind, name, parameters) = match &*tool.required::<String>("type")? {
            "function" => {
                (ToolKind::Function, tool.required("name")?, tool.optional("parameters")?.map(Value::Object))
            }
            "custom" => (ToolKind::Custom, tool.required("name")?, Some(custom_parameters(tool)?)),
            SEARCH => (ToolKind::Search, SEARCH.to_owned(), tool.optional("parameters")?.map(Value::Object)),
            other => return Err(tool.unsupported("type", other, "function, custom and namespace")),
        };
        let flat = flat_name(namespace.as_deref(), &name);
        let is_new = !self.known.contains_key(&flat);
        if is_new {
            self.functions.push(function(&flat, tool.optional("description")?, parameters));
            self.known.insert(flat.clone(), Tool { namespace, name, kind });
        }
        Ok((flat, is_new))
    }
}

/// The tools that the client runs, each with its namespace.
fn without_namespaces(tools: Vec<Fields>) -> Result<Vec<(Option<String>, Fields)>, ChatError> {
    let mut flat = Vec::new();
    for mut tool in tools {
        let runs_in_client = tool.rest.get("execution").is_some_and(|it| it == "client");
        match tool.rest.get("type").and_then(Value::as_str) {
            Some("namespace") => {
                let namespace: String = tool.required("name")?;
                if namespace.len() > MAX_NAMESPACE {
                    return Err(tool.invalid("name", &format!("is longer than {MAX_NAMESPACE} bytes")));
                }
                flat.extend(
                    tool.objects("tools")?.into_iter().map(|member| (Some(namespace.clone()), member)),
                );
            }
            Some(kind) if LEFT_OUT.contains(&kind) && !runs_in_client => {}
            _ => flat.push((None, tool)),
        }
    }
    Ok(flat)
}

pub(super) fn flat_name(namespace: Option<&str>, name: &str) -> String {
    match namespace {
        Some(namespace) => format!("{}__{name}", namespace.strip_suffix("__").unwrap_or(namespace)),
        None => name.to_owned(),
    }
}

/// Builds the schema of a `custom` tool. No upstream enforces the tool's grammar, so the model is shown it.
fn custom_parameters(tool: &mut Fields) -> Result<Value, ChatError> {
    let mut description = "The tool's whole input, as plain text.".to_owned();
    if let Some(mut format) = tool.object("format")?.filter(|it| it.has("definition")) {
        let syntax: String = format.required("syntax")?;
        let grammar: String = format.required("definition")?;
        description += &format!(" It must follow this {syntax} grammar:\n{grammar}");
    }
    let properties = json!({INPUT: {"type": "string", "description": description}});
    // The guard releases a call that lacks a required parameter, but not one that fails `minProperties`.
    Ok(json!({
        "type": "object", "properties": properties, "required": [INPUT],
        "minProperties": 1, "additionalProperties": false,
    }))
}
