use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use crate::dispatch::{self, Gate};
use crate::text::{clip, nearest, one_line};
use crate::{Arguments, Call, CallOptions, Diagnostic, Error, ErrorKind, Output, Result, ScopeId, Tool};

/// The tools of one scope at one moment. It never changes, and cloning it is cheap.
///
/// A call through a catalog runs the code that it was built with, even after a reload.
#[derive(Clone)]
pub struct Catalog(Arc<Snapshot>);

struct Snapshot {
    scope: ScopeId,
    /// Sorted by id.
    tools: Vec<Tool>,
    /// Positions in `tools`, sorted by name.
    by_name: Vec<usize>,
    diagnostics: Vec<Diagnostic>,
    gate: Arc<Gate>,
}

impl Catalog {
    /// Takes tools with their origins. Where two clash, the earlier stays, except that a bare name never
    /// displaces another plugin's prefixed one: no plugin can pose as another.
    pub(crate) fn new(
        scope: ScopeId,
        mut offered: Vec<(Tool, String)>,
        mut diagnostics: Vec<Diagnostic>,
        gate: Arc<Gate>,
    ) -> Self {
        // Tools of one id sort alike, by the earliest, so that they keep their order.
        let mut prefixed = BTreeMap::new();
        for (tool, _) in &offered {
            prefixed.entry(tool.id().clone()).or_insert(tool.is_prefixed());
        }
        offered.sort_by_key(|(tool, _)| !prefixed[tool.id()]);
        let (mut ids, mut names) = (BTreeMap::new(), BTreeMap::new());
        for entry @ (tool, origin) in &offered {
            if let Some((rival, its_origin)) = ids.get(tool.id()).or(names.get(tool.name())).copied() {
                let (id, name, rival) = (tool.id(), tool.name(), Tool::id(rival));
                let or_prefix = if id == rival { "" } else { ", or keep `prefix = true`" };
                let message = format!(
                    "'{id}' is left out, since its name '{name}' clashes with '{rival}' from {its_origin}. \
                     Rename one of them{or_prefix}."
                );
                diagnostics.push(Diagnostic::error(origin, message).about(id.plugin()));
            } else {
                let entry = (&entry.0, &entry.1);
                ids.insert(tool.id(), entry);
                names.insert(tool.name(), entry);
            }
        }
        let tools: Vec<Tool> = ids.into_values().map(|(tool, _)| tool.clone()).collect();
        let mut by_name: Vec<usize> = (0..tools.len()).collect();
        by_name.sort_by_key(|&position| tools[position].name());
        let diagnostics = BTreeSet::from_iter(diagnostics).into_iter().collect();
        Self(Arc::new(Snapshot { scope, tools, by_name, diagnostics, gate }))
    }

    /// Whose catalog this is.
    pub fn scope(&self) -> &ScopeId {
        &self.0.scope
    }

    /// Every tool, sorted by plugin and operation.
    pub fn tools(&self) -> &[Tool] {
        &self.0.tools
    }

    /// What went wrong while the catalog was built.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// Finds a tool by plugin and operation. `component:jq` names the plugin `jq` too.
    pub fn get(&self, plugin: &str, operation: &str) -> Result<&Tool> {
        Ok(&self.0.tools[self.position(plugin, operation)?])
    }

    /// Finds a tool by the name that a model uses.
    pub fn named(&self, name: &str) -> Result<&Tool> {
        Ok(&self.0.tools[self.position_named(name)?])
    }

    /// Calls a tool by plugin and operation.
    pub async fn call(
        &self,
        plugin: &str,
        operation: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        let tool = self.position(plugin, operation).map_err(|error| error.of_unstarted(&options))?;
        dispatch::run(&Call::new(self.clone(), tool, arguments.into(), options, 0, Instant::now())).await
    }

    /// Calls a tool by the name that a model uses.
    pub async fn call_named(
        &self,
        name: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        let tool = self.position_named(name).map_err(|error| error.of_unstarted(&options))?;
        dispatch::run(&Call::new(self.clone(), tool, arguments.into(), options, 0, Instant::now())).await
    }

    /// Answers a model's tool call with JSON, whatever happens: the result, or `{"error", "kind"}`.
    pub async fn dispatch(&self, name: &str, arguments: impl Into<Arguments>) -> Value {
        self.dispatch_with(name, arguments, CallOptions::new()).await
    }

    /// [`dispatch`](Self::dispatch) with options.
    pub async fn dispatch_with(
        &self,
        name: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Value {
        match self.call_named(name, arguments, options).await {
            Ok(output) => output.value(),
            Err(error) => error.to_json(),
        }
    }

    /// `[{"plugin", "operation", "name", "description", "parameters"}]`.
    pub fn to_json(&self) -> Value {
        self.render(|tool| {
            json!({
                "plugin": tool.id().plugin(),
                "operation": tool.id().operation(),
                "name": tool.name(),
                "description": tool.description(),
                "parameters": tool.parameters().as_json(),
            })
        })
    }

    /// The `tools` of a request to OpenAI's chat completions.
    pub fn openai_tools(&self) -> Value {
        self.render(|tool| {
            let parameters = tool.parameters().as_json();
            let function =
                json!({"name": tool.name(), "description": tool.description(), "parameters": parameters});
            json!({"type": "function", "function": function})
        })
    }

    /// The `tools` of a request to Anthropic's messages.
    pub fn anthropic_tools(&self) -> Value {
        self.render(|tool| {
            json!({"name": tool.name(), "description": tool.description(), "input_schema": tool.parameters().as_json()})
        })
    }

    fn render(&self, shape: impl Fn(&Tool) -> Value) -> Value {
        self.tools().iter().map(shape).collect()
    }

    pub(crate) fn gate(&self) -> &Gate {
        &self.0.gate
    }

    pub(crate) fn position(&self, plugin: &str, operation: &str) -> Result<usize> {
        let plugin = plugin.strip_prefix("component:").unwrap_or(plugin);
        let found = self
            .0
            .tools
            .binary_search_by_key(&(plugin, operation), |tool| (tool.id().plugin(), tool.id().operation()));
        found.map_err(|_| {
            let wanted = format!("{}/{}", clip(plugin, 128), clip(operation, 128));
            self.unknown(&wanted, |broken| broken == plugin, |tool| tool.id().to_string())
        })
    }

    pub(crate) fn position_named(&self, name: &str) -> Result<usize> {
        match self.0.by_name.binary_search_by_key(&name, |&position| self.0.tools[position].name()) {
            Ok(found) => Ok(self.0.by_name[found]),
            Err(_) => {
                let is_its_plugin =
                    |broken: &str| name.strip_prefix(broken).is_some_and(|rest| rest.starts_with("__"));
                Err(self.unknown(&clip(name, 128), is_its_plugin, |tool| tool.name().to_owned()))
            }
        }
    }

    fn unknown(
        &self,
        wanted: &str,
        is_its_plugin: impl Fn(&str) -> bool,
        spell: fn(&Tool) -> String,
    ) -> Error {
        let mut message = format!("unknown component tool '{}'", one_line(wanted));
        let mut errors = self.diagnostics().iter().filter(|it| it.is_error());
        if let Some(cause) = errors.find(|it| it.plugin.as_deref().is_some_and(&is_its_plugin)) {
            message += &format!(". Its plugin has an error: {}", cause.message);
        } else if let Some(suggestion) = nearest(wanted, self.tools().iter().map(spell)) {
            message += &format!(". Did you mean '{suggestion}'?");
        }
        Error::new(ErrorKind::UnknownTool, message)
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog")
            .field("scope", self.scope())
            .field("tools", &self.tools())
            .field("diagnostics", &self.diagnostics())
            .finish()
    }
}
