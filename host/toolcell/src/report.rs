use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};
use toolcell_catalog::{Catalog, Diagnostic, DiagnosticKind};

/// What loaded and what did not. It displays as lines for people and models.
#[derive(Clone, Debug)]
pub struct Report {
    tools: Vec<String>,
    diagnostics: BTreeSet<Diagnostic>,
}

impl Report {
    pub(crate) fn of(catalog: &Catalog) -> Self {
        Self {
            tools: catalog.tools().iter().map(|tool| tool.name().to_owned()).collect(),
            diagnostics: catalog.diagnostics().iter().cloned().collect(),
        }
    }

    pub(crate) fn add(&mut self, diagnostics: &[Diagnostic]) {
        self.diagnostics.extend(diagnostics.iter().cloned());
    }

    /// Whether there is no error. There may be warnings.
    pub fn is_ok(&self) -> bool {
        !self.diagnostics().any(Diagnostic::is_error)
    }

    /// The errors, and then the warnings.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter()
    }

    /// `{"ok", "tools", "total_tools", "tool_errors", "missing_enabled", "warnings"}`, and the keys for
    /// context providers and upstream MCP servers, of which a runtime has none.
    pub fn to_json(&self) -> Value {
        let (mut errors, mut missing, mut warnings) =
            (BTreeMap::<_, String>::new(), BTreeSet::new(), Vec::new());
        for Diagnostic { kind, origin, message, .. } in self.diagnostics() {
            match kind {
                DiagnosticKind::Error => {
                    errors
                        .entry(origin)
                        .and_modify(|all| all.extend([" ", message]))
                        .or_insert_with(|| message.clone());
                }
                DiagnosticKind::MissingEnabled(name) => {
                    missing.insert(name);
                }
                _ => warnings.push(message),
            }
        }
        json!({
            "ok": self.is_ok(),
            "tools": self.tools,
            "total_tools": self.tools.len(),
            "tool_errors": errors,
            "missing_enabled": missing,
            "warnings": warnings,
            "providers": [],
            "provider_errors": {},
            "mcp_tools": [],
            "mcp_error": null,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tools.len() {
            0 => write!(f, "no tools")?,
            1 => write!(f, "1 tool: {}", self.tools[0])?,
            count => write!(f, "{count} tools: {}", self.tools.join(", "))?,
        }
        self.diagnostics().try_for_each(|diagnostic| write!(f, "\n{diagnostic}"))?;
        write!(f, "\n{}", if self.is_ok() { "ok" } else { "failed" })
    }
}
