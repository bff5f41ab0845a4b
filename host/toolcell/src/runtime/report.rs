//! The outcome of a reload, for people, models and programs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};
use toolcell_catalog::internal::{CatalogExt, ToolExt, ToolKind};
use toolcell_catalog::{Catalog, Diagnostic, DiagnosticKind};

/// What loaded and what did not. It displays as lines for people and models.
#[derive(Clone, Debug, Default)]
pub struct Report {
    tools: Vec<String>,
    mcp_tools: Vec<String>,
    providers: Vec<String>,
    detectors: Vec<String>,
    diagnostics: BTreeSet<Diagnostic>,
}

impl Report {
    pub(crate) fn of(catalog: &Catalog) -> Self {
        let names = |wanted: fn(ToolKind) -> bool| {
            catalog
                .tools()
                .iter()
                .filter(|tool| wanted(tool.kind()))
                .map(|tool| tool.name().to_owned())
                .collect()
        };
        Self {
            tools: names(|kind| kind != ToolKind::Builtin),
            mcp_tools: names(|kind| kind == ToolKind::Upstream),
            providers: catalog.providers().map(|provider| provider.name().to_owned()).collect(),
            detectors: catalog
                .detectors()
                .filter(|it| !it.is_bundled())
                .map(|it| it.name().to_owned())
                .collect(),
            diagnostics: catalog.diagnostics().iter().cloned().collect(),
        }
    }

    pub(crate) fn add(&mut self, diagnostics: &[Diagnostic]) {
        self.diagnostics.extend(diagnostics.iter().cloned());
    }

    pub(crate) fn for_operator(self) -> Self {
        Self { diagnostics: self.diagnostics().map(Diagnostic::for_operator).collect(), ..self }
    }

    /// Whether there is no error. There may be warnings.
    pub fn is_ok(&self) -> bool {
        !self.diagnostics().any(Diagnostic::is_error)
    }

    /// The errors, and then the warnings.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter()
    }

    /// The report as `{"ok", "tools", "total_tools", "tool_errors", "missing_enabled", "providers", "provider_errors",
    /// "mcp_tools", "mcp_error", "detectors", "warnings", "text"}`. `text` is the report as it displays.
    pub fn to_json(&self) -> Value {
        let of_kind = |kind| {
            self.diagnostics().filter(move |it| match it.kind {
                DiagnosticKind::MachineError => kind == DiagnosticKind::Error,
                _ => it.kind == kind,
            })
        };
        let messages = |kind| of_kind(kind).map(|it| it.message.as_str()).collect::<Vec<_>>();
        let by_origin = |kind| {
            let mut errors = BTreeMap::<_, String>::new();
            for Diagnostic { origin, message, .. } in of_kind(kind) {
                errors
                    .entry(origin)
                    .and_modify(|all| all.extend([" ", message]))
                    .or_insert_with(|| message.clone());
            }
            errors
        };
        let missing = self.diagnostics().filter_map(|it| match &it.kind {
            DiagnosticKind::MissingEnabled(name) => Some(name),
            _ => None,
        });
        json!({
            "ok": self.is_ok(),
            "tools": self.tools,
            "total_tools": self.tools.len(),
            "tool_errors": by_origin(DiagnosticKind::Error),
            "missing_enabled": missing.collect::<BTreeSet<_>>(),
            "providers": self.providers,
            "provider_errors": by_origin(DiagnosticKind::ProviderError),
            "mcp_tools": self.mcp_tools,
            "mcp_error": Some(messages(DiagnosticKind::UpstreamError).join(" ")).filter(|it| !it.is_empty()),
            "detectors": self.detectors,
            "warnings": messages(DiagnosticKind::Warning),
            "text": self.to_string(),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |names: &[String], what| match names {
            [] => format!("no {what}s"),
            [name] => format!("1 {what}: {name}"),
            _ => format!("{} {what}s: {}", names.len(), names.join(", ")),
        };
        f.write_str(&counted(&self.tools, "tool"))?;
        for (names, what) in [(&self.providers, "context provider"), (&self.detectors, "detector")] {
            if !names.is_empty() {
                write!(f, "\n{}", counted(names, what))?;
            }
        }
        self.diagnostics().try_for_each(|diagnostic| write!(f, "\n{diagnostic}"))?;
        write!(f, "\n{}", if self.is_ok() { "ok" } else { "failed" })
    }
}
