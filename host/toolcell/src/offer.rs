//! What every source of components shares: levels, overrides, last good code, and turning a component into tools.

pub(crate) mod context;
pub(crate) mod handles;
#[cfg(feature = "http-client")]
pub(crate) mod http_client;
pub(crate) mod last_good;
pub(crate) mod levels;
pub(crate) mod merge;
pub(crate) mod overlap;
pub(crate) mod overrides;

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use toolcell_catalog::internal::text::{clip, nearest};
use toolcell_catalog::internal::{CODE_EXEC, ListingExt, RUN_CODE, ToolExt};
use toolcell_catalog::{
    Approve, Diagnostic, DiagnosticKind, Limits, Listing, PluginSettings, SecretSource, Tool,
};
use toolcell_sandbox::{Component, PluginLocation};

use crate::config::read;
use crate::offer::overlap::Protected;

/// How long a source may take to list its tools. It may have hundreds of plugins to compile, each within the sandbox's
/// own limit.
pub(crate) const LOAD_TIMEOUT: Duration = Duration::from_secs(3600);

/// The names of the built-in tools, which no plugin may pose as.
const RESERVED: [&str; 3] = ["list_tools", "reload_tools", "code_exec"];

/// A loaded plugin that is about to be listed. `origin` is the file or source that its diagnostics name.
pub(crate) struct LoadedPlugin<'a> {
    pub origin: &'a str,
    pub location: PluginLocation,
    pub name: &'a str,
    pub component: &'a Component,
    pub settings: &'a PluginSettings,
    pub protected: Protected<'a>,
    /// The secrets that the plugin must not be able to read through its grants.
    pub secrets: &'a [(&'a str, SecretSource)],
    /// The limits that replace those in the settings if the plugin is a detector.
    pub detector_limits: Limits,
}

impl LoadedPlugin<'_> {
    /// Lists the plugin as a detector, as the runner of plans or of scripts, or else by its `wanted` tools and providers. Returns
    /// false if the whole plugin is refused.
    pub fn add_to(self, listing: &mut Listing, mut wanted: impl FnMut(&Tool) -> bool) -> bool {
        if let Some(detector) = self.component.detector(self.name, self.settings, self.detector_limits) {
            listing.add_detector(detector);
            return true;
        }
        let error = |message| Diagnostic::error(self.origin, message).about(self.name);
        let mut is_replacement = |bundled: &str, work: &str| {
            // Cargo names the built file with `_` for `-`.
            let is_named = self.name.replace('_', "-").eq_ignore_ascii_case(bundled);
            if !is_named {
                listing.report(error(format!(
                    "it runs {work}, which only a plugin named '{bundled}' may. Rename it to replace the bundled one."
                )));
            }
            is_named
        };
        if let Some(runner) = self.component.runner(self.name, self.settings) {
            return is_replacement(CODE_EXEC, "plans").then(|| listing.set_runner(runner)).is_some();
        }
        if let Some(interpreter) = self.component.interpreter(self.name) {
            return is_replacement(RUN_CODE, "scripts")
                .then(|| listing.set_interpreter(interpreter))
                .is_some();
        }
        let refusals = self.protected.refusals(self.settings, self.secrets);
        if !refusals.is_empty() {
            listing.report(error(refusals.join(" Also, ")));
            return false;
        }
        #[cfg(feature = "openapi")]
        if let Some((key, handler)) =
            self.component.api_handler(self.name, self.settings, self.location.clone())
        {
            // Ignoring the key would offer every operation.
            if self.settings.config.contains_key("operations") {
                let why = "it is withdrawn, since `operations` belongs above the first table of its sidecar.";
                listing.report(error(why.to_owned()));
                return false;
            }
            listing.add_handler(key, handler);
        }
        let tools = match self.component.tools(self.name, self.settings, self.location) {
            Ok(tools) => tools,
            Err(refusal) => {
                listing.report(error(refusal.to_string()));
                return false;
            }
        };
        if let Some(why) = unknown_approval(self.settings, self.component) {
            listing.report(error(why));
            return false;
        }
        if let Some(connector) = self.component.connector(self.name) {
            listing.add_connector(connector);
        }
        if let Some(why) = self.component.provider_error() {
            listing.report(Diagnostic::new(DiagnosticKind::ProviderError, self.origin, why).about(self.name));
        }
        let left_out =
            self.component.left_out().iter().cloned().chain(self.component.check_settings(self.settings));
        let unmatched = unmatched_selections(self.component, self.settings, &tools);
        for warning in
            left_out.chain(unmatched).chain(unknown_operations(self.settings, self.component, &tools))
        {
            listing.report(Diagnostic::warning(self.origin, warning).about(self.name));
        }
        for warning in unset_secrets(self.origin, self.settings) {
            listing.report(warning.about(self.name));
        }
        for tool in tools.into_iter().filter(|tool| wanted(tool)) {
            // With `__` in it, a bare name could take the calls that are meant for another plugin.
            let is_bare = !self.settings.prefix && tool.provider_descriptor().is_none();
            let poses = is_bare && tool.id().operation().contains("__");
            if poses || RESERVED.contains(&tool.name()) {
                let rival = if poses { "another plugin could have" } else { "Toolcell reserves" };
                let id = tool.id();
                listing.report(error(format!(
                    "'{id}' is left out, since its name clashes with one that {rival}. Keep `prefix = true`."
                )));
            } else {
                listing.add(self.origin, tool);
            }
        }
        true
    }
}

/// The error for an operation that `approve` names and the plugin lacks. The one that was meant must not run unasked.
fn unknown_approval(settings: &PluginSettings, component: &Component) -> Option<String> {
    let Approve::Named(names) = &settings.approve else { return None };
    let operations = component.operations();
    let unknown = names.iter().find(|name| !operations.clone().any(|it| it.eq_ignore_ascii_case(name)))?;
    let guess = match unknown.as_str() {
        "writes" | "all" => format!(r#" Did you mean approve = "{unknown}", without brackets?"#),
        _ => nearest(unknown, operations).map(|it| format!(" Did you mean '{it}'?")).unwrap_or_default(),
    };
    Some(format!("it is withdrawn, since it has no operation '{}' to approve.{guess}", clip(unknown, 128)))
}

/// A warning for each entry of `operations` that selects nothing.
fn unmatched_selections(
    component: &Component,
    settings: &PluginSettings,
    tools: &[Tool],
) -> impl Iterator<Item = String> {
    let selects = |entry: &&String| tools.iter().any(|tool| component.selects(entry, tool.id().operation()));
    settings.operations.iter().flatten().filter(move |entry| !selects(entry)).map(|entry| {
        let entry = clip(entry, 128);
        format!(
            "`operations` has '{entry}', which is no operation's name or tag. `toolcell inspect` lists them."
        )
    })
}

/// A warning for each operation that the settings name and the plugin lacks.
fn unknown_operations<'a>(
    settings: &'a PluginSettings,
    component: &'a Component,
    tools: &'a [Tool],
) -> impl Iterator<Item = String> {
    let providers = tools.iter().filter(|it| it.provider_descriptor().is_some());
    let operations = component.operations().chain(providers.map(|it| it.id().operation()));
    let described = settings.descriptions.keys().map(|key| (key, "describe"));
    let vouched = settings.read_only.iter().map(|key| (key, "call read-only"));
    described.chain(vouched).chain(settings.exclusive.iter().map(|key| (key, "run alone"))).filter_map(
        move |(key, purpose)| {
            let guess = nearest(key, operations.clone()).filter(|it| !it.eq_ignore_ascii_case(key))?;
            Some(format!("it has no operation '{}' to {purpose}. Did you mean '{guess}'?", clip(key, 128)))
        },
    )
}

/// Warns of secrets that are not set, since a service's answer to a request without one rarely says so. A vault is not
/// asked.
fn unset_secrets(origin: &str, settings: &PluginSettings) -> impl Iterator<Item = Diagnostic> {
    settings.secrets.iter().filter_map(move |(name, secret)| {
        let missing = match &secret.source {
            SecretSource::Env(variable) if std::env::var(variable).unwrap_or_default().trim().is_empty() => {
                format!("The variable {variable}")
            }
            SecretSource::File(path) if is_blank(path) => format!("The file {}", path.file_name()?.display()),
            _ => return None,
        };
        let warning = Diagnostic::warning(
            origin,
            format!("its secret '{name}' is not set, so requests go without it."),
        );
        Some(warning.with_operator_note(&format!("{missing} is missing or empty.")))
    })
}

fn is_blank(file: &Path) -> bool {
    match file.metadata() {
        Ok(_) => read::text(file).is_ok_and(|text| text.trim().is_empty()),
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}

/// Logs a diagnostic for the operator, as an error or a warning.
pub fn log_diagnostic(diagnostic: &Diagnostic) {
    let diagnostic = diagnostic.for_operator();
    if diagnostic.is_error() {
        tracing::error!("{}", diagnostic.message);
    } else {
        tracing::warn!("{}", diagnostic.message);
    }
}
