//! Merges a plugin's sidecars key by key, the nearest winning.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use toolcell_catalog::{PluginSettings, ScopeId};

use super::layout::DEFAULT;
use super::sidecar::{Secret, SecretSource, Sidecar};

pub(super) struct Merged<'a> {
    scope: &'a ScopeId,
    settings: PluginSettings,
    secrets: BTreeMap<String, MergedSecret>,
}

#[derive(Default)]
struct MergedSecret {
    shared: bool,
    source: Option<SecretSource>,
    /// Of the sidecar that gave the source.
    folder: PathBuf,
    depth: usize,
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
            let secret = self.secrets.entry(name).or_default();
            replace(&mut secret.shared, shared);
            if let Some(source) = source {
                (secret.source, secret.folder, secret.depth) = (Some(source), folder.to_owned(), depth);
            }
        }
    }

    /// The secrets for which no sidecar has `env` or `file`.
    pub fn sourceless_secrets(&self) -> impl Iterator<Item = &String> {
        self.secrets.iter().filter(|(_, secret)| secret.source.is_none()).map(|(name, _)| name)
    }

    pub fn finish(mut self) -> PluginSettings {
        self.secrets.retain(|_, secret| secret.is_set_for(self.scope));
        self.settings.secrets = self.secrets.into_keys().collect();
        self.settings
    }
}

impl MergedSecret {
    fn is_set_for(&self, scope: &ScopeId) -> bool {
        let Some(source @ (SecretSource::Env(place) | SecretSource::File(place))) = &self.source else {
            return false;
        };
        let (tenant, env) = (scope.tenant().as_str(), scope.env().as_str());
        let reaches = self.depth > 0 || self.shared || tenant == DEFAULT || place.contains("{tenant}");
        let place = place.replace("{tenant}", tenant).replace("{env}", env);
        reaches
            && match source {
                SecretSource::Env(_) => std::env::var_os(place).is_some_and(|value| !value.is_empty()),
                SecretSource::File(_) => self.folder.join(place).is_file(),
            }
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
