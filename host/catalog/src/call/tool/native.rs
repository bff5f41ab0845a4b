//! Makes a tool of a Rust function.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::call::{Call, Handler, Tool, ToolExt};
use crate::model::{Error, Limits, Output, Result, ToolId};
use crate::schema::{Definition, Hints};

impl Tool {
    /// Returns a builder for a native tool, which is written in Rust and runs in the host, outside any sandbox.
    pub fn builder(plugin: &str, operation: &str) -> ToolBuilder {
        ToolBuilder {
            id: ToolId::new(plugin, operation),
            description: String::new(),
            parameters: json!({"type": "object"}),
            result: None,
            hints: Hints::default(),
            is_exclusive: false,
            needs_approval: false,
            limits: Limits { memory: 0, ..Limits::default() },
        }
    }
}

/// Describes a native tool. See [`Tool::builder`].
#[derive(Debug)]
#[must_use]
pub struct ToolBuilder {
    id: Result<ToolId>,
    description: String,
    parameters: Value,
    result: Option<Value>,
    hints: Hints,
    is_exclusive: bool,
    needs_approval: bool,
    limits: Limits,
}

impl ToolBuilder {
    /// Sets what the tool does, for a model to read.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Sets the JSON Schema of the tool's arguments. By default, any object passes.
    pub fn parameters(self, schema: Value) -> Self {
        Self { parameters: schema, ..self }
    }

    /// Sets the JSON Schema of the tool's result.
    pub fn result(self, schema: Value) -> Self {
        Self { result: Some(schema), ..self }
    }

    /// Sets what the tool declares about its effects.
    pub fn hints(self, hints: Hints) -> Self {
        Self { hints, ..self }
    }

    /// Makes the tool run alone among its plugin's calls in a scope, as a read-modify-write operation must.
    pub fn exclusive(self) -> Self {
        Self { is_exclusive: true, ..self }
    }

    /// Makes each call wait for a person's [approval](crate::RegistryBuilder::approver).
    pub fn needs_approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    /// Sets the tool's timeout and output limit. Fuel does not apply, and memory is only reserved at admission.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Builds the tool with the function that runs it. Fails if a name or a schema is invalid.
    pub fn run<F, Fut, T>(self, function: F) -> Result<Tool>
    where
        F: Fn(Call) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T>> + Send,
        T: Into<Output>,
    {
        let id = self.id?;
        let definition = Definition::new(self.description, self.parameters, self.result, self.hints)
            .map_err(|error| Error::invalid(format!("tool '{id}' was refused: {error}")))?
            .exclusive(self.is_exclusive)
            .with_approval(self.needs_approval);
        Ok(Tool::from_parts(id, true, Arc::new(definition), self.limits, Arc::new(Native(function))))
    }
}

struct Native<F>(F);

#[async_trait]
impl<F, Fut, T> Handler for Native<F>
where
    F: Fn(Call) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T>> + Send,
    T: Into<Output>,
{
    async fn run(&self, call: &Call) -> Result<Output> {
        (self.0)(call.clone()).await.map(Into::into)
    }
}
