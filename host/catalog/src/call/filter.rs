//! Which tools and diagnostics a narrowed caller gets.

use crate::call::{Diagnostic, DiagnosticKind, Tool};
use crate::model::ToolIdExt;

/// The tools that a caller is narrowed to. See [`Catalog::narrowed`](crate::Catalog::narrowed).
///
/// An entry is a plugin (`jq`), a tool (`text__stats`), or the start of tools' names (`mcp__github__*`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolFilter(Vec<Entries>);

/// The entries of one narrowing. A filter lets through what all of its narrowings do.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Entries(Vec<String>);

impl ToolFilter {
    /// Lets through what any of the entries names.
    pub fn new(entries: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(vec![Entries(entries.into_iter().map(Into::into).collect())])
    }

    /// Whether it lets this tool through.
    pub fn admits(&self, tool: &Tool) -> bool {
        // It only tells the caller what else is let through.
        (tool.is_builtin() && tool.name() == "list_tools") || self.0.iter().all(|it| it.admits(tool))
    }

    /// Whether the caller is told of this diagnostic.
    pub(crate) fn concerns_caller(&self, diagnostic: &Diagnostic) -> bool {
        let is_outage = diagnostic.is_outage || diagnostic.kind == DiagnosticKind::UpstreamError;
        let Some(plugin) = &diagnostic.plugin else { return diagnostic.is_outage };
        self.0.iter().all(|it| it.admits_plugin(plugin) || (is_outage && it.reaches_into(plugin)))
    }

    /// Lets through what both do.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(&other.0).cloned().collect())
    }
}

impl Entries {
    fn admits(&self, tool: &Tool) -> bool {
        self.admits_plugin(tool.id().plugin())
            || self.0.iter().any(|entry| match entry.strip_suffix('*') {
                Some(start) => tool.full_name().starts_with(start),
                None => tool.name() == entry || tool.full_name() == **entry || tool.id().is_spelled(entry),
            })
    }

    /// Whether an entry names some of this plugin's tools.
    fn reaches_into(&self, plugin: &str) -> bool {
        self.0.iter().any(|entry| entry.strip_prefix(plugin).is_some_and(|rest| rest.starts_with("__")))
    }

    fn admits_plugin(&self, plugin: &str) -> bool {
        self.0.iter().any(|entry| entry.strip_suffix("__*").unwrap_or(entry) == plugin)
    }
}
