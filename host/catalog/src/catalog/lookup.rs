//! Finds a tool in a catalog, or says why it is not there.

use std::time::Duration;

use crate::id::{MAX_CATALOG_NAME, is_name_in};
use crate::text::{clip, nearest, one_line};
use crate::{CODE_EXEC, Catalog, Diagnostic, DiagnosticKind, Error, ErrorKind, Result, Tool, ToolId};

/// How the names of upstream servers' tools begin.
const UPSTREAM_PREFIX: &str = "mcp__";
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// A name that the catalog lacks, and the error that says so.
pub(crate) struct NotFound {
    pub wanted: String,
    pub error: Error,
}

impl From<NotFound> for Error {
    fn from(not_found: NotFound) -> Self {
        not_found.error
    }
}

impl Catalog {
    pub(crate) fn position(&self, plugin: &str, operation: &str) -> Result<usize, NotFound> {
        let bare = without_scheme(plugin);
        let found = self
            .tools()
            .binary_search_by_key(&(bare, operation), |tool| (tool.id().plugin(), tool.id().operation()));
        found.map_err(|_| {
            self.unknown(
                &spell_wanted(plugin, operation),
                |broken| broken == bare,
                |tool| tool.id().to_string(),
            )
        })
    }

    pub(crate) fn position_named(&self, name: &str) -> Result<usize, NotFound> {
        match self.0.by_name.binary_search_by_key(&name, |&position| self.0.entries[position].name()) {
            Ok(found) => Ok(self.0.by_name[found]),
            Err(_) => {
                if name.len() > MAX_CATALOG_NAME
                    && let Some(position) = self.tools().iter().position(|tool| tool.full_name() == name)
                {
                    return Ok(position);
                }
                let is_its_plugin = |plugin: &str| {
                    is_name_in(plugin, name) || (plugin, name) == (ToolId::BUILT_IN, CODE_EXEC)
                };
                Err(self.unknown(&clip(name, 128), is_its_plugin, |tool| tool.name().to_owned()))
            }
        }
    }

    fn unknown(
        &self,
        wanted: &str,
        is_its_plugin: impl Fn(&str) -> bool,
        spell: fn(&Tool) -> String,
    ) -> NotFound {
        let wanted = one_line(wanted);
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

    /// A name that is spelled much alike, or else one with the same plugin or operation. A model would follow a
    /// far-fetched suggestion too.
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
        alike.or_else(|| nearest(wanted, self.tools().iter().filter(is_related).map(spell)))
    }
}

/// A pair that a caller asked for, made fit for a message or a record.
pub(crate) fn spell_wanted(plugin: &str, operation: &str) -> String {
    one_line(&format!("{}/{}", clip(without_scheme(plugin), 128), clip(operation, 128)))
}

fn without_scheme(plugin: &str) -> &str {
    plugin.strip_prefix("component:").unwrap_or(plugin)
}
