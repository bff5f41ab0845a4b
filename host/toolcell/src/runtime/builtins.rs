//! `list_tools` and `reload_tools`, which a model uses to see and reload its own scope's tools.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use toolcell_catalog::internal::{CatalogExt, Definition, Handler, ToolExt, ToolIdExt, ToolKind, workers};
use toolcell_catalog::{
    BoxError, Call, Error, ErrorKind, Hints, Limits, Listing, Output, Result, ScopeId, Tool, ToolId,
    ToolSource,
};

use crate::runtime::reload::{Reloader, run_to_completion};

/// The built-in tools' source. It is registered even when it has no tools, so that any scope keeps the watcher alive.
pub(crate) struct Builtins {
    tools: Vec<Tool>,
    _reloader: Arc<Reloader>,
}

enum Builtin {
    List,
    Reload(Arc<Reloader>),
}

impl Builtins {
    /// Returns the definitions of `list_tools` and of `reload_tools`.
    pub fn definitions() -> Result<[Definition; 2]> {
        let define = |description: &str, is_read_only| {
            let mut hints = Hints::default();
            (hints.read_only, hints.idempotent) = (is_read_only, true);
            Definition::new(description.to_owned(), json!({"type": "object", "properties": {}}), None, hints)
        };
        let reload =
            "Reloads the tools after their files have changed, and reports what loaded and what failed.";
        Ok([
            define("Lists the tools that can be called now, with their parameters.", true)?,
            define(reload, false)?,
        ])
    }

    /// Without `definitions`, the source offers no tool.
    pub fn new(reloader: &Arc<Reloader>, definitions: Option<[Definition; 2]>) -> Result<Self> {
        let tool = |name, definition: Definition, builtin| -> Result<Tool> {
            let mut limits = Limits::default();
            limits.memory = 0;
            limits.output = Limits::MAX.output;
            limits.timeout = Duration::from_secs(300);
            Ok(Tool::from_parts(
                ToolId::new(ToolId::BUILT_IN, name)?,
                false,
                definition.into(),
                limits,
                Arc::new(builtin),
            ))
        };
        let mut tools = Vec::new();
        if let Some([list, reload]) = definitions {
            tools.push(tool("list_tools", list, Builtin::List)?);
            tools.push(tool("reload_tools", reload, Builtin::Reload(reloader.clone()))?);
        }
        Ok(Self { tools, _reloader: reloader.clone() })
    }
}

#[async_trait]
impl ToolSource for Builtins {
    async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
        Ok(self.tools.clone().into())
    }

    fn name(&self) -> &str {
        "the built-in tools"
    }
}

#[async_trait]
impl Handler for Builtin {
    async fn run(&self, call: &Call) -> Result<Output> {
        let Self::Reload(reloader) = self else {
            workers::leave_executor().await;
            let tools: Value = call.catalog().tools().iter().map(Tool::to_json).collect();
            return Ok(json!({"tools": tools}).into());
        };
        let registry = reloader
            .context
            .registry()
            .ok_or_else(|| Error::new(ErrorKind::Unavailable, "the host has shut down"))?;
        let scope = registry.scope(call.scope().tenant(), call.scope().env())?;
        let reload = reloader.clone().one_scope(scope, call.catalog().filter().cloned());
        Ok(run_to_completion(reload).await.to_json().into())
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Builtin
    }
}
