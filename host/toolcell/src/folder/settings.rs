//! Merges a plugin's sidecars key by key, the nearest winning.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value};
use toolcell_catalog::{PluginSettings, ScopeId};

use super::layout::DEFAULT;
use super::sidecar::{Secret, SecretSource, Sidecar};

pub(super) struct Merged<'a> {
    scope: &'a ScopeId,
    settings: PluginSettings,
    /// Whether each secret has a value.
    secrets: BTreeMap<String, bool>,
}

impl<'a> Merged<'a> {
    pub fn new(scope: &'a ScopeId) -> Self {
        Self { scope, settings: PluginSettings::default(), secrets: BTreeMap::new() }
    }

    /// A sidecar above its component may not grant: it was written for other code of the same name.
    pub fn lay_over(&mut self, sidecar: Sidecar, folder: &Path, depth: usize, may_grant: bool) {
        let PluginSettings { isolation, prefix, limits, calls, config, .. } = &mut self.settings;
        replace(isolation, sidecar.isolation);
        replace(prefix, sidecar.prefix);
        replace(&mut limits.fuel, sidecar.fuel);
        replace(&mut limits.timeout, sidecar.timeout);
        replace(&mut limits.memory, sidecar.memory);
        replace(&mut limits.output, sidecar.output);
        merge(config, sidecar.config);
        if !may_grant {
            return;
        }
        replace(calls, sidecar.calls);
        for Secret { name, source, shared } in sidecar.secrets {
            let (SecretSource::Env(place) | SecretSource::File(place)) = &source;
            let (tenant, env) = (self.scope.tenant().as_str(), self.scope.env().as_str());
            if depth > 0 || shared || tenant == DEFAULT || place.contains("{tenant}") {
                let place = place.replace("{tenant}", tenant).replace("{env}", env);
                let is_set = match source {
                    SecretSource::Env(_) => std::env::var_os(place).is_some_and(|value| !value.is_empty()),
                    SecretSource::File(_) => folder.join(place).is_file(),
                };
                self.secrets.insert(name, is_set);
            }
        }
    }

    pub fn finish(mut self) -> PluginSettings {
        self.settings.secrets =
            self.secrets.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect();
        self.settings
    }
}

fn replace<T>(setting: &mut T, nearer: Option<T>) {
    if let Some(nearer) = nearer {
        *setting = nearer;
    }
}

fn merge(config: &mut Map<String, Value>, nearer: Map<String, Value>) {
    for (key, value) in nearer {
        match (config.entry(key).or_insert(Value::Null), value) {
            (Value::Object(table), Value::Object(nearer)) => merge(table, nearer),
            (setting, value) => *setting = value,
        }
    }
}
