//! The name, settings and grants under which a component runs.

use std::sync::Arc;

use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{CallExt, Destination, PluginSettingsExt};
use toolcell_catalog::{Call, PluginSettings};

use super::Services;

/// The most bytes of a refusal's subject, and of its suggested setting. Both may quote a guest.
const MAX_REFUSAL_PART: usize = 400;

/// A component's name and settings as a plugin. Scopes that give it the same ones share one binding.
pub(crate) struct PluginBinding {
    pub name: Arc<str>,
    pub settings: PluginSettings,
    pub location: PluginLocation,
    pub services: Arc<Services>,
    /// If set, requests may go only to these origins, which `settings.hosts` must allow too. Such a binding has no
    /// sidecar file, and its hosts come from the server's settings.
    pub origins: Option<Vec<Destination>>,
    /// Parts of its secrets that are scrubbed from replies by themselves too.
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "there are no replies"))]
    pub scrubbed: Vec<String>,
    #[cfg(feature = "http")]
    pub clients: super::grants::http::Clients,
}

/// Where an operator finds a plugin, for messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PluginLocation {
    /// The component's file or name, such as `plugins/weather.wasm`.
    pub component: String,
    /// Where a grant would have to go, such as `plugins/weather.toml`.
    pub settings: String,
}

/// What an operator can change to allow something that was refused.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "http"),
    expect(dead_code, reason = "only HTTP requests name a host, or have no remedy")
)]
pub(crate) enum Remedy<'a> {
    /// Add this entry to the allowed hosts.
    AllowHost(&'a str),
    /// Add this line to the plugin's sidecar file.
    Setting(&'a str),
    None,
}

impl PluginBinding {
    pub fn new(
        name: &str,
        settings: PluginSettings,
        location: PluginLocation,
        services: Arc<Services>,
    ) -> Self {
        Self {
            name: name.into(),
            settings,
            location,
            services,
            origins: None,
            scrubbed: Vec::new(),
            #[cfg(feature = "http")]
            clients: Default::default(),
        }
    }

    pub fn without_grants(name: &str) -> Arc<Self> {
        Arc::new(Self::new(name, PluginSettings::default(), PluginLocation::default(), Arc::default()))
    }

    /// Returns the user whose instances serve a call or a stream of this user.
    pub fn instance_user(&self, user: Option<&Arc<str>>) -> Option<Arc<str>> {
        user.filter(|_| !self.settings.shares_instances()).cloned()
    }

    /// Reports a refusal to the log, the audit trail and the call's error, and returns its message.
    pub fn refuse(&self, call: &Call, what: &str, remedy: Remedy) -> String {
        let message = self.refusal(what, remedy);
        if call.note_refusal(&message) {
            self.warn(call, &message);
        }
        message
    }

    /// Returns the message that says what was refused, and how to allow it.
    pub fn refusal(&self, what: &str, remedy: Remedy) -> String {
        let PluginLocation { component, settings } = &self.location;
        let has_sidecar = self.origins.is_none();
        let advice = match remedy {
            Remedy::AllowHost(entry) => {
                let (file, table) = if has_sidecar {
                    (settings.as_str(), "[allow]")
                } else {
                    ("the server's settings", "[delivery]")
                };
                let hosts = format!("hosts = [{entry:?}]");
                format!(
                    " To allow it, add to {file}:  {table} {}",
                    clip(&hosts, MAX_REFUSAL_PART - "[allow] ".len())
                )
            }
            Remedy::Setting(line) if has_sidecar => {
                format!(" To allow it, add to {settings}:  {}", clip(line, MAX_REFUSAL_PART))
            }
            Remedy::Setting(_) | Remedy::None => String::new(),
        };
        one_line(&format!("{component} was refused {}.{advice}", clip(what, MAX_REFUSAL_PART)))
    }

    pub fn warn(&self, call: &Call, message: &str) {
        let (tenant, env) = (call.scope().tenant().as_str(), call.scope().env().as_str());
        tracing::warn!(plugin = &*self.name, tenant, env, "{message}");
    }
}
