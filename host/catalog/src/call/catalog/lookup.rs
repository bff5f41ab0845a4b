//! Finds a tool in a catalog, or says why it is not there.

use std::fmt;
use std::time::Duration;

use crate::call::{CODE_EXEC, Catalog, CatalogExt, Diagnostic, DiagnosticKind, Tool};
use crate::model::text::{clip, nearest, one_line};
use crate::model::{Error, ErrorKind, ToolId, ToolIdExt, is_name_in};

/// How the names of upstream servers' tools begin.
const UPSTREAM_PREFIX: &str = "mcp__";
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// A name that the catalog lacks, and the error that says so.
pub(crate) struct NotFound {
    pub wanted: String,
    pub error: Error,
}

/// The tool or provider that a caller asked for. It displays clipped and on one line, for a message or a record.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// A plugin and an operation.
    Id(&'a str, &'a str),
    /// A tool's name for models.
    Name(&'a str),
    Provider(&'a str),
}

impl Catalog {
    /// Returns the index of a tool or provider in [`entries`](Self::entries).
    pub(crate) fn position(&self, wanted: Wanted<'_>) -> Option<usize> {
        match wanted {
            Wanted::Id(plugin, operation) => {
                let id = (without_scheme(plugin), operation);
                self.tools()
                    .binary_search_by_key(&id, |tool| (tool.id().plugin(), tool.id().operation()))
                    .ok()
            }
            Wanted::Name(name) => self.0.tables.position_named(name),
            Wanted::Provider(name) => {
                Some(self.tools().len() + self.providers().position(|provider| provider.name() == name)?)
            }
        }
    }

    pub(crate) fn not_found(&self, wanted: Wanted<'_>) -> NotFound {
        let spelled = wanted.to_string();
        if let Some(why) = self.why_not_offered(wanted) {
            let error =
                Error::new(ErrorKind::UnknownTool, format!("unknown component tool '{spelled}'. {why}"));
            return NotFound { wanted: spelled, error };
        }
        match wanted {
            Wanted::Id(plugin, _) => {
                self.unknown(spelled, |broken| broken == without_scheme(plugin), |tool| tool.id().to_string())
            }
            Wanted::Name(name) => {
                let is_its_plugin = |plugin: &str| {
                    is_name_in(plugin, name) || (plugin, name) == (ToolId::BUILT_IN, CODE_EXEC)
                };
                self.unknown(spelled, is_its_plugin, |tool| tool.name().to_owned())
            }
            Wanted::Provider(name) => {
                let hint = nearest(name, self.providers().map(|it| it.name()))
                    .map(|it| format!(". Did you mean '{it}'?"));
                let message = format!("unknown context provider '{spelled}'{}", hint.unwrap_or_default());
                NotFound { wanted: spelled, error: Error::new(ErrorKind::UnknownTool, message) }
            }
        }
    }

    /// Runs [`not_found`](Self::not_found) on a worker, since looking for a similar name takes as long as thirty
    /// short calls.
    pub(crate) async fn not_found_on_worker(&self, wanted: Wanted<'_>) -> NotFound {
        let (first, operation) = match wanted {
            Wanted::Id(plugin, operation) => (plugin.to_owned(), Some(operation.to_owned())),
            Wanted::Name(name) => (name.to_owned(), None),
            Wanted::Provider(_) => return self.not_found(wanted),
        };
        let catalog = self.clone();
        let search = move || match &operation {
            Some(operation) => catalog.not_found(Wanted::Id(&first, operation)),
            None => catalog.not_found(Wanted::Name(&first)),
        };
        self.workers().run(self.scope().tenant(), search).await.unwrap_or_else(|| self.not_found(wanted))
    }

    fn unknown(
        &self,
        wanted: String,
        is_its_plugin: impl Fn(&str) -> bool,
        spell: fn(&Tool) -> String,
    ) -> NotFound {
        let mut message = format!("unknown component tool '{wanted}'");
        let mut errors =
            self.diagnostics().iter().filter(|it| it.is_error() && it.kind != DiagnosticKind::ProviderError);
        let is_about_it = |it: &&Diagnostic| it.plugin.as_deref().is_some_and(&is_its_plugin);
        let may_hide_it = |it: &&Diagnostic| match (&it.kind, &it.plugin) {
            (DiagnosticKind::UpstreamError, None) => wanted.starts_with(UPSTREAM_PREFIX),
            // A server that offers other tools is up, and only lacks this one.
            (DiagnosticKind::UpstreamError, Some(server)) => {
                is_its_plugin(server) && !self.whole().tools().iter().any(|tool| tool.id().plugin() == server)
            }
            (_, plugin) => it.is_outage && plugin.as_deref().is_none_or(&is_its_plugin),
        };
        if let Some(cause) = errors.clone().find(may_hide_it) {
            let message = format!("'{wanted}' cannot be called now; try again later. {}", cause.message);
            let error = Error::new(ErrorKind::Unavailable, message).with_retry_after(RETRY_AFTER);
            return NotFound { wanted, error };
        } else if let Some(cause) = errors.clone().find(is_about_it) {
            message += &format!(". Its plugin has an error: {}", cause.message);
        } else if self
            .diagnostics()
            .iter()
            .filter(is_about_it)
            .any(|it| matches!(it.kind, DiagnosticKind::Compiling { .. }))
        {
            message += ". Its plugin is still being compiled; try again in a few seconds.";
        } else if let Some(suggestion) = self.suggest(&wanted, &is_its_plugin, spell) {
            message += &format!(". Did you mean '{suggestion}'?");
        } else if let Some(cause) = errors.find(|it| it.kind == DiagnosticKind::Error && it.plugin.is_none())
        {
            message += &format!(". Some tools could not be loaded: {}", cause.message);
        }
        NotFound { wanted, error: Error::new(ErrorKind::UnknownTool, message) }
    }

    /// Suggests a name with a similar spelling, or else a harmless one with the same plugin or operation. Nothing more
    /// distant is suggested, since a model would follow that too.
    fn suggest(
        &self,
        wanted: &str,
        is_its_plugin: impl Fn(&str) -> bool,
        spell: fn(&Tool) -> String,
    ) -> Option<String> {
        let lower = wanted.to_lowercase();
        let is_alike = |name: &String| strsim::osa_distance(&lower, &name.to_lowercase()) <= name.len() / 3;
        let is_related = |tool: &&Tool| {
            let before_operation = wanted.strip_suffix(tool.id().operation());
            is_its_plugin(tool.id().plugin())
                || before_operation.is_some_and(|it| !it.ends_with(char::is_alphanumeric))
        };
        let alike = nearest(wanted, self.tools().iter().map(spell)).filter(is_alike);
        alike.or_else(|| {
            nearest(
                wanted,
                self.tools().iter().filter(|tool| !tool.hints().destructive).filter(is_related).map(spell),
            )
        })
    }
}

impl fmt::Display for Wanted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let safe = |name| one_line(&clip(name, 128));
        match *self {
            Self::Id(plugin, operation) => write!(f, "{}/{}", safe(without_scheme(plugin)), safe(operation)),
            Self::Name(name) | Self::Provider(name) => f.write_str(&safe(name)),
        }
    }
}

fn without_scheme(plugin: &str) -> &str {
    plugin.strip_prefix("component:").unwrap_or(plugin)
}
