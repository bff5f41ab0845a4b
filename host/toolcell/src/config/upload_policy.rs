//! The limits that an operator sets on the plugins that tenants upload.

use serde::Deserialize;
use toolcell_catalog::internal::covers_tool_name;
use toolcell_catalog::internal::{HostPatternExt, LimitsExt};
use toolcell_catalog::{HostPattern, Limits, PluginSettings, SecretSource, TenantId};

use super::sidecar::{self, Grants, LimitsTable};
use super::toml::{Integer, Size};

const DEFAULT_PLUGINS: u64 = 20;
const DEFAULT_SIZE: u64 = 32 << 20;

/// The table `[uploads]`: who may upload plugins for their own scope, and the most that those may be granted.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct UploadPolicy {
    /// Tenants' ids, or `*` for all.
    tenants: Vec<String>,
    plugins: Option<Integer<1, 1000>>,
    size: Option<Size<{ toolcell_sandbox::MAX_COMPONENT_SIZE }>>,
    #[serde(default, deserialize_with = "sidecar::hosts")]
    hosts: Option<Vec<HostPattern>>,
    #[serde(default, deserialize_with = "sidecar::keyvalue_quota")]
    keyvalue: Option<Option<u64>>,
    #[serde(default)]
    calls: Vec<String>,
    #[serde(default)]
    stored_secrets: bool,
    #[serde(default)]
    limits: LimitsTable,
}

impl UploadPolicy {
    /// Whether this tenant may upload.
    pub fn admits(&self, tenant: &TenantId) -> bool {
        self.tenants.iter().any(|it| it == "*" || it == tenant.as_str())
    }

    /// The most plugins that one scope may upload.
    pub fn max_plugins(&self) -> usize {
        self.plugins.map_or(DEFAULT_PLUGINS, |it| it.0) as usize
    }

    /// The most bytes of one component.
    pub fn max_size(&self) -> usize {
        self.size.map_or(DEFAULT_SIZE, |it| it.0) as usize
    }

    /// Checks what a tenant wrote, before anything of the host is looked at. Returns what the policy lacks.
    pub(crate) fn check(&self, sidecar: &sidecar::Sidecar) -> Result<(), String> {
        let refused = |what: &str| Err(format!("the operator's [uploads] does not allow {what}."));
        let Grants { hosts, dirs, databases, env, keyvalue, calls } = &sidecar.allow;
        let is_allowed =
            |host: &HostPattern| self.hosts.iter().flatten().any(|allowed| allowed.includes(host));
        if let Some(host) = hosts.iter().flatten().find(|host| !is_allowed(host)) {
            return refused(&format!("the host {host}"));
        }
        // As in a sidecar, a pattern does not cover Toolcell's own tools, whose names may be bare.
        let may_be_own =
            |tool: &str| !tool.ends_with('*') && (!tool.contains("__") || tool.starts_with("toolcell__"));
        let is_covered = |tool: &String| {
            self.calls.contains(tool) || (!may_be_own(tool) && covers_tool_name(&self.calls, tool))
        };
        if let Some(tool) = calls.iter().flatten().find(|tool| !is_covered(tool)) {
            return refused(&format!("calls to '{tool}'"));
        }
        if dirs.iter().flatten().next().is_some() || env.iter().flatten().next().is_some() {
            return refused("folders or variables of the host");
        }
        if keyvalue.flatten() > self.keyvalue.flatten() {
            return refused("that much key-value storage");
        }
        for (name, secret) in &sidecar.secrets {
            if !self.stored_secrets || !matches!(secret.source, Some(SecretSource::Stored(_))) {
                return refused(&format!("the secret '{name}'"));
            }
        }
        for sidecar::Database { grant, .. } in databases.iter().flatten() {
            // Without `hosts`, its URL may name any public host.
            let hosts = grant.hosts.clone().unwrap_or_else(|| Vec::from_iter("*".parse()));
            let is_stored = self.stored_secrets && matches!(grant.url, SecretSource::Stored(_));
            if !is_stored || !hosts.iter().all(is_allowed) {
                let name = &grant.name;
                return refused(&format!(
                    "the database '{name}', which needs a stored URL and allowed `hosts`"
                ));
            }
        }
        if sidecar.record == Some(true) {
            return refused("`record`");
        }
        if sidecar.prefix == Some(false) {
            return refused("`prefix = false`");
        }
        let asked = sidecar.limits.over(self.cap(Limits::default()));
        let reply = |limits: &LimitsTable| limits.reply.map_or(PluginSettings::default().reply, |it| it.0);
        if self.cap(asked) != asked
            || sidecar.limits.reply.is_some() && reply(&sidecar.limits) > reply(&self.limits)
        {
            return refused("such high limits");
        }
        Ok(())
    }

    /// Lowers a plugin's limits to the policy's, which matters where those are below the defaults.
    pub(crate) fn lower_limits(&self, settings: &mut PluginSettings) {
        settings.limits = self.cap(settings.limits);
        let most = self.limits.fuel.map_or(PluginSettings::default().interpreter_fuel, |it| it.0);
        settings.interpreter_fuel = settings.interpreter_fuel.min(most);
    }

    fn cap(&self, limits: Limits) -> Limits {
        limits.capped(&self.limits.over(Limits::default()))
    }
}
