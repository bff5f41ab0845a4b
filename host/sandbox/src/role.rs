//! The name, settings and grants under which a component runs.

use std::sync::Arc;

use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{CallExt, Destination};
use toolcell_catalog::{Call, PluginSettings};

use crate::Services;

/// A component as a plugin: under a name, with settings. Scopes that give it the same ones share it.
pub(crate) struct Role {
    pub name: Arc<str>,
    pub settings: PluginSettings,
    pub site: PluginLocation,
    pub services: Arc<Services>,
    /// For a connector: all that it may reach of the hosts in its settings.
    pub origins: Option<Vec<Destination>>,
    #[cfg(feature = "http")]
    pub clients: crate::grants::http::Clients,
}

/// Where an operator finds a plugin, for messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PluginLocation {
    /// Such as `plugins/weather.wasm`.
    pub component: String,
    /// Where a grant would have to go, such as `plugins/weather.toml`.
    pub settings: String,
}

impl Role {
    pub fn new(name: &str, settings: PluginSettings, site: PluginLocation, services: Arc<Services>) -> Self {
        Self {
            name: name.into(),
            settings,
            site,
            services,
            origins: None,
            #[cfg(feature = "http")]
            clients: Default::default(),
        }
    }

    pub fn without_grants(name: &str) -> Arc<Self> {
        Arc::new(Self::new(name, PluginSettings::default(), PluginLocation::default(), Arc::default()))
    }

    /// Tells the log, the audit trail and the call's error what was refused, and the line that allows it.
    pub fn refuse(&self, call: &Call, what: &str, line: &str) -> String {
        let message = self.refusal(what, line);
        if call.note_refusal(&message) {
            self.warn(call, &message);
        }
        message
    }

    pub fn refusal(&self, what: &str, line: &str) -> String {
        let PluginLocation { component, settings } = &self.site;
        let (what, line) = (clip(what, 400), clip(line, 400));
        let fix = match (&self.origins, line.strip_prefix("[allow] hosts")) {
            (None, _) => format!(" To allow it, add to {settings}:  {line}"),
            (Some(_), Some(list)) => {
                format!(" To allow it, add to the server's settings:  [delivery] hosts{list}")
            }
            // A connector has no sidecar.
            (Some(_), None) => String::new(),
        };
        one_line(&format!("{component} was refused {what}.{fix}"))
    }

    pub fn warn(&self, call: &Call, message: &str) {
        let (tenant, env) = (call.scope().tenant().as_str(), call.scope().env().as_str());
        tracing::warn!(plugin = &*self.name, tenant, env, "{message}");
    }
}
