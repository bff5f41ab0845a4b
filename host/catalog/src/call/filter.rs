//! Which tools and diagnostics a narrowed caller gets.

use crate::call::{Diagnostic, DiagnosticKind, Tool};
use crate::model::ToolIdExt;

/// Selects the tools that a caller may see and call. See [`Catalog::narrowed`](crate::Catalog::narrowed).
///
/// An entry is a plugin (`jq`), a tool (`text__stats`), or the start of tools' names (`mcp__github__*`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolFilter {
    narrowings: Vec<Entries>,
    hides_reload: bool,
    /// Narrowings that admit every read-only tool too.
    writers: Vec<Entries>,
}

/// The entries of one narrowing. A filter admits a tool only if all of its narrowings do.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Entries(Vec<String>);

impl ToolFilter {
    /// Creates a filter that admits the tools that any of the entries names.
    pub fn new(entries: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            narrowings: vec![Entries(entries.into_iter().map(Into::into).collect())],
            hides_reload: false,
            writers: Vec::new(),
        }
    }

    /// Whether the filter admits this tool. The built-in `list_tools` is always admitted.
    pub fn admits(&self, tool: &Tool) -> bool {
        match tool.name() {
            // `list_tools` shows only the tools that the filter admits.
            "list_tools" if tool.is_builtin() => true,
            "reload_tools" if tool.is_builtin() && self.hides_reload => false,
            _ => {
                self.narrowings.iter().all(|it| it.admits(tool))
                    && (tool.hints().read_only || self.admits_as_writer(tool))
            }
        }
    }

    /// Whether the filter would admit this tool just as well if it were not read-only.
    pub(crate) fn admits_as_writer(&self, tool: &Tool) -> bool {
        self.writers.iter().all(|it| it.admits(tool))
    }

    /// Whether the caller is told of this diagnostic.
    pub(crate) fn concerns_caller(&self, diagnostic: &Diagnostic) -> bool {
        let is_outage = diagnostic.is_outage || diagnostic.kind == DiagnosticKind::UpstreamError;
        let Some(plugin) = &diagnostic.plugin else {
            return diagnostic.is_outage || self.narrowings.is_empty();
        };
        self.narrowings.iter().all(|it| it.admits_plugin(plugin) || (is_outage && it.names_tools_of(plugin)))
    }

    /// Returns a filter that admits only what both filters do.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let narrowings = self.narrowings.iter().chain(&other.narrowings).cloned().collect();
        let writers = self.writers.iter().chain(&other.writers).cloned().collect();
        Self { narrowings, writers, hides_reload: self.hides_reload || other.hides_reload }
    }
}

/// Methods of [`ToolFilter`] for Toolcell's own crates.
#[easy_ext::ext(ToolFilterExt)]
pub impl ToolFilter {
    /// Returns a filter that admits what `filter` does, or else everything, except for `reload_tools`.
    fn without_reload(filter: Option<ToolFilter>) -> ToolFilter {
        let everything = || Self { narrowings: Vec::new(), writers: Vec::new(), hides_reload: true };
        Self { hides_reload: true, ..filter.unwrap_or_else(everything) }
    }

    /// Returns a filter that admits the read-only tools and those that the entries name, except for `reload_tools`.
    fn read_only_or(entries: Vec<String>) -> ToolFilter {
        Self { narrowings: Vec::new(), writers: vec![Entries(entries)], hides_reload: true }
    }
}

impl Entries {
    fn admits(&self, tool: &Tool) -> bool {
        self.admits_plugin(tool.id().plugin())
            || self.0.iter().any(|entry| match entry.strip_suffix('*') {
                Some(start) => tool.full_name().starts_with(start),
                None => {
                    tool.name() == entry
                        || tool.id().is_spelled(entry)
                        || (!tool.is_prefixed() && tool.id().operation() == entry)
                }
            })
    }

    /// Whether an entry names some of this plugin's tools.
    fn names_tools_of(&self, plugin: &str) -> bool {
        self.0.iter().any(|entry| entry.strip_prefix(plugin).is_some_and(|rest| rest.starts_with("__")))
    }

    fn admits_plugin(&self, plugin: &str) -> bool {
        self.0.iter().any(|entry| entry.strip_suffix("__*").unwrap_or(entry) == plugin)
    }
}
