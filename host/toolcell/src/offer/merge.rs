//! Merges a plugin's sidecars key by key, the nearest winning.

use std::collections::BTreeMap;
use std::path::Path;

use toolcell_catalog::internal::LimitsExt;
use toolcell_catalog::{DirGrant, Limits, PluginSettings, ScopeId, Secret, SecretScheme, SecretSource};

use crate::config::sidecar::{self, Sidecar};
use crate::config::template;
use crate::config::toml::merge;
use crate::offer::levels::DEFAULT;

pub(super) struct Merger<'a, 's> {
    scope: &'s ScopeId,
    settings: PluginSettings,
    detector_limits: Limits,
    dirs: Vec<(&'a sidecar::Dir, SidecarLocation<'a>)>,
    databases: Vec<(&'a sidecar::Database, SidecarLocation<'a>)>,
    /// Each secret, with the location of the sidecar that set its source.
    secrets: BTreeMap<&'a str, (sidecar::Secret, Option<SidecarLocation<'a>>)>,
    written_secrets: Vec<(&'a str, SecretSource)>,
}

/// The result of merging a plugin's sidecars for one scope.
pub(crate) struct MergedSettings<'a> {
    pub settings: PluginSettings,
    /// A warning for each folder, database or secret that was written but is not granted.
    pub warnings: Vec<String>,
    /// The source of every secret and database URL in the sidecars, even of one that is withheld or overridden.
    pub secrets: Vec<(&'a str, SecretSource)>,
    /// The sidecars' limits over a detector's defaults. Whether the plugin is a detector is known only once it has
    /// loaded.
    pub detector_limits: Limits,
}

/// The folder and the level's depth of a sidecar.
#[derive(Clone, Copy)]
pub(super) struct SidecarLocation<'a> {
    pub folder: &'a Path,
    pub depth: usize,
}

impl<'a, 's> Merger<'a, 's> {
    pub fn new(scope: &'s ScopeId) -> Self {
        Self {
            scope,
            settings: PluginSettings::default(),
            detector_limits: Limits::DETECTOR,
            dirs: Vec::new(),
            databases: Vec::new(),
            secrets: BTreeMap::new(),
            written_secrets: Vec::new(),
        }
    }

    /// Adds a sidecar that is nearer than those so far. Without `may_grant`, its grants and secrets are not given.
    pub fn add(&mut self, sidecar: &'a Sidecar, location: SidecarLocation<'a>, may_grant: bool) {
        self.written_secrets.extend(secret_sources(sidecar, location.folder, self.scope));
        self.settings.descriptions.extend(sidecar.descriptions.clone());
        replace(&mut self.settings.exclusive, &sidecar.exclusive);
        replace(&mut self.settings.approve, &sidecar.approve);
        replace(&mut self.settings.records_failures, &sidecar.record);
        replace(&mut self.settings.interpreter_fuel, &sidecar.limits.fuel.map(|it| it.0));
        replace(&mut self.settings.operations, &sidecar.operations.clone().map(Some));
        if may_grant {
            // Both express trust in one plugin's code, so other code of its name does not inherit them.
            replace(&mut self.settings.state, &sidecar.state.as_ref().map(|it| it.0));
            replace(&mut self.settings.read_only, &sidecar.read_only);
        }
        let PluginSettings { isolation, prefix, limits, reply, config, hosts, env, keyvalue, calls, .. } =
            &mut self.settings;
        replace(isolation, &sidecar.isolation);
        replace(prefix, &sidecar.prefix);
        let written = &sidecar.limits;
        for limits in [limits, &mut self.detector_limits] {
            *limits = written.over(*limits);
        }
        *reply = written.reply.map_or(*reply, |it| it.0);
        merge(config, &sidecar.config);
        if !may_grant {
            return;
        }
        replace(hosts, &sidecar.allow.hosts);
        replace(env, &sidecar.allow.env);
        replace(keyvalue, &sidecar.allow.keyvalue);
        replace(calls, &sidecar.allow.calls);
        replace(
            &mut self.dirs,
            &sidecar.allow.dirs.as_ref().map(|dirs| dirs.iter().map(|dir| (dir, location)).collect()),
        );
        if let Some(databases) = &sidecar.allow.databases {
            self.databases = databases.iter().map(|database| (database, location)).collect();
        }
        for (name, nearer) in &sidecar.secrets {
            let (secret, from) = self.secrets.entry(name).or_default();
            secret.shared = nearer.shared.or(secret.shared);
            secret.hosts = nearer.hosts.clone().or(secret.hosts.take());
            secret.scheme = nearer.scheme.clone().or(secret.scheme.take());
            if nearer.source.is_some() {
                (secret.source, *from) = (nearer.source.clone(), Some(location));
            }
        }
    }

    pub fn finish(mut self) -> MergedSettings<'a> {
        let mut warnings = Vec::new();
        for (dir, location) in &self.dirs {
            // Two tenants' users may have the same name.
            let is_shared = dir.shared || (!dir.write && dir.per_user.is_none());
            match self.fill_if_allowed(&dir.host, is_shared, *location) {
                Ok(host) => {
                    let mut grant = DirGrant::new(location.folder.join(host), &dir.guest);
                    (grant.write, grant.quota) = (dir.write, dir.quota.unwrap_or(grant.quota));
                    grant.per_user.clone_from(&dir.per_user);
                    self.settings.dirs.push(grant);
                }
                Err(why) => warnings.push(format!("its folder {} {why}", dir.guest)),
            }
        }
        for (sidecar::Database { grant, shared }, location) in &self.databases {
            match filled(&grant.url, location.folder, |text| self.fill_if_allowed(text, *shared, *location)) {
                Ok(url) => {
                    let mut grant = grant.clone();
                    grant.url = url;
                    self.settings.databases.push(grant);
                }
                Err(why) => warnings.push(format!("its database '{}' {why}", grant.name)),
            }
        }
        for (name, (secret, location)) in &self.secrets {
            match self.secret(name, secret, *location) {
                Ok(secret) => drop(self.settings.secrets.insert((*name).to_owned(), secret)),
                Err(why) => warnings.push(format!("its secret '{name}' {why}")),
            }
        }
        let Self { settings, written_secrets: secrets, detector_limits, .. } = self;
        MergedSettings { settings, warnings, secrets, detector_limits }
    }

    fn secret(
        &self,
        name: &str,
        written: &sidecar::Secret,
        location: Option<SidecarLocation>,
    ) -> Result<Secret, String> {
        let never_set = "is never set. Give it `env`, `file` or `stored` in a sidecar.";
        let (source, location) = written.source.as_ref().zip(location).ok_or(never_set)?;
        let mut source = filled(source, location.folder, |text| {
            self.fill_if_allowed(text, written.shared == Some(true), location)
        })?;
        if let SecretSource::Stored(stored) = &mut source
            && stored.name.is_empty()
        {
            name.clone_into(&mut stored.name);
        }
        let mut secret = Secret::new(source, written.hosts.clone().unwrap_or_default());
        secret.scheme = written.scheme.clone().unwrap_or(SecretScheme::Bearer);
        Ok(secret)
    }

    /// Fills in the placeholders of a path or a name, unless it is meant for another tenant.
    fn fill_if_allowed(&self, text: &str, shared: bool, location: SidecarLocation) -> Result<String, String> {
        if location.depth == 0
            && !shared
            && self.scope.tenant().as_str() != DEFAULT
            && !text.contains("{tenant}")
        {
            return Err("is set at the root, and so for tenant `default` alone. Put {tenant} in it, or say \
                        `shared = true`."
                .to_owned());
        }
        template::fill(text, self.scope)
    }
}

/// The sources of a sidecar's secrets and database URLs, whether or not this scope gets them.
fn secret_sources<'a>(
    sidecar: &'a Sidecar,
    folder: &Path,
    scope: &ScopeId,
) -> impl Iterator<Item = (&'a str, SecretSource)> {
    let secrets = sidecar.secrets.iter().filter_map(|(name, it)| Some((name, it.source.as_ref()?)));
    let urls = sidecar.allow.databases.iter().flatten().map(|it| (&it.grant.name, &it.grant.url));
    secrets.chain(urls).filter_map(|(name, source)| {
        let source = filled(source, folder, |text| Ok(template::spell(text, scope)));
        Some((name.as_str(), source.ok()?))
    })
}

fn filled(
    source: &SecretSource,
    folder: &Path,
    fill: impl Fn(&str) -> Result<String, String>,
) -> Result<SecretSource, String> {
    Ok(match source {
        SecretSource::Env(name) => SecretSource::Env(fill(name)?),
        SecretSource::File(path) => SecretSource::File(folder.join(fill(&path.to_string_lossy())?)),
        SecretSource::Vault(key) => SecretSource::Vault(fill(key)?),
        other => other.clone(),
    })
}

fn replace<T: Clone>(setting: &mut T, nearer: &Option<T>) {
    if let Some(nearer) = nearer {
        setting.clone_from(nearer);
    }
}
