//! Makes a plugin's catalog entries. Scopes that have a component under the same name and settings get the same ones.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use toolcell_catalog::internal::{Definition, Handler, PluginSettingsExt, Sweeper, ToolExt, WeakTool};
use toolcell_catalog::{Approve, Digest, PluginSettings, Result, Tool, ToolId};

use super::component::Component;
use super::handler::BoundPlugin;
use super::taping;
use crate::instance::Code;
use crate::store::{PluginBinding, PluginLocation};

/// One component's catalog entries, by the fingerprint and location of each plugin that uses it. None is kept alive.
#[derive(Default)]
pub(super) struct SharedTools {
    plugins: Mutex<HashMap<(Digest, PluginLocation), WeakTools>>,
    /// The binding that was last asked for, with its fingerprint. Most components serve one plugin, and computing the
    /// fingerprint would take much of the time of a catalog's rebuild.
    latest: Mutex<Option<(Weak<PluginBinding>, Digest)>>,
    sweeper: Sweeper,
}

impl SharedTools {
    fn latest_fingerprint(&self, name: &str, settings: &PluginSettings) -> Option<Digest> {
        let (binding, fingerprint) = self.latest.lock().clone()?;
        // Equal configs may differ in the order of their keys, which a guest can see, so only an empty one will do.
        let is_same =
            |it: &PluginBinding| *it.name == *name && it.settings == *settings && settings.config.is_empty();
        binding.upgrade().is_some_and(|it| is_same(&it)).then_some(fingerprint)
    }
}

#[derive(Default)]
struct WeakTools {
    binding: Weak<PluginBinding>,
    tools: Vec<WeakTool>,
}

/// The catalog entries of one plugin, locked while they are being listed.
pub(super) struct PluginTools<'a> {
    pub plugin: BoundPlugin,
    tools: MappedMutexGuard<'a, Vec<WeakTool>>,
}

impl<'a> PluginTools<'a> {
    /// Finds the entries of the plugin with this name, settings and location, or begins an empty set of them.
    pub fn lock(
        component: &'a Component,
        code: &Arc<Code>,
        name: &str,
        settings: &PluginSettings,
        location: PluginLocation,
    ) -> Self {
        let shared = &component.0.tools;
        let fingerprint = shared.latest_fingerprint(name, settings);
        let fingerprint = fingerprint.unwrap_or_else(|| component.fingerprint(name, settings));
        let key = (fingerprint, location.clone());
        let mut plugins = shared.plugins.lock();
        shared.sweeper.sweep_if_due(plugins.len(), || {
            plugins.retain(|_, plugin| plugin.binding.strong_count() > 0);
            plugins.len()
        });
        let mut entry = MutexGuard::map(plugins, |plugins| plugins.entry(key).or_default());
        let binding = match entry.binding.upgrade() {
            Some(in_use) if in_use.settings == *settings => in_use,
            _ => {
                let services = component.engine().services.clone();
                let binding = Arc::new(PluginBinding::new(name, settings.clone(), location, services));
                *entry = WeakTools { binding: Arc::downgrade(&binding), tools: Vec::new() };
                binding
            }
        };
        *shared.latest.lock() = Some((Arc::downgrade(&binding), fingerprint));
        let plugin = BoundPlugin { component: component.clone(), code: code.clone(), binding, fingerprint };
        Self { plugin, tools: MappedMutexGuard::map(entry, |entry| &mut entry.tools) }
    }

    /// Returns an entry for each operation that the settings select. Those that no catalog holds are made, with the
    /// handler for their name.
    pub fn list<'o>(
        mut self,
        operations: impl IntoIterator<Item = (&'o String, &'o Arc<Definition>)>,
        handler: impl Fn(&BoundPlugin, &str) -> Arc<dyn Handler>,
    ) -> Result<Vec<Tool>> {
        let mut listed = Vec::new();
        let BoundPlugin { component, binding, .. } = &self.plugin;
        taping::check_settings(&binding.settings)?;
        let is_selected = |(operation, definition): &(&String, &Arc<Definition>)| {
            let selects = |entries: &Vec<String>| entries.iter().any(|it| component.selects(it, operation));
            definition.is_provider() || binding.settings.operations.as_ref().is_none_or(selects)
        };
        for (index, (operation, definition)) in operations.into_iter().filter(is_selected).enumerate() {
            if self.tools.len() == index {
                self.tools.push(WeakTool::default());
            }
            listed.push(match self.tools[index].upgrade() {
                Some(tool) => tool,
                None => {
                    let tool = self.new_tool(operation, definition, handler(&self.plugin, operation))?;
                    self.tools[index] = WeakTool::of(&tool);
                    tool
                }
            });
        }
        Ok(listed)
    }

    /// Every setting that is read here must be kept by [`entry_settings`].
    fn new_tool(
        &self,
        operation: &str,
        definition: &Arc<Definition>,
        handler: Arc<dyn Handler>,
    ) -> Result<Tool> {
        let PluginBinding { name, settings, .. } = &*self.plugin.binding;
        let id = ToolId::new(name, operation)?;
        let prefixed = settings.prefix || definition.is_provider();
        let mut definition = match settings.description(operation) {
            Some(description) => Arc::new(definition.described(description)),
            None => definition.clone(),
        };
        if settings.exclusive.iter().any(|name| name.eq_ignore_ascii_case(operation)) {
            definition = Arc::new(Arc::unwrap_or_clone(definition).exclusive(true));
        }
        if settings.read_only.iter().any(|name| name.eq_ignore_ascii_case(operation)) {
            definition = Arc::new(Arc::unwrap_or_clone(definition).vouched_read_only());
        }
        if !definition.is_provider() && settings.approve.covers(operation, definition.hints()) {
            definition = Arc::new(Arc::unwrap_or_clone(definition).with_approval(true));
        } else if settings.approve == Approve::Writes {
            definition = Arc::new(Arc::unwrap_or_clone(definition).asking_before_writes());
        }
        Ok(Tool::from_parts(
            id,
            prefixed,
            definition,
            settings.limits_for(self.plugin.component.0.has_interpreter),
            handler,
        ))
    }
}

/// Returns only the settings that shape a plugin's entries, and none of its grants.
#[cfg(feature = "openapi")]
pub(super) fn entry_settings(all: &PluginSettings) -> PluginSettings {
    let mut kept = PluginSettings::default();
    (kept.prefix, kept.limits, kept.isolation) = (all.prefix, all.limits, all.isolation);
    (kept.approve, kept.read_only) = (all.approve.clone(), all.read_only.clone());
    (kept.descriptions, kept.exclusive) = (all.descriptions.clone(), all.exclusive.clone());
    kept.records_failures = all.records_failures;
    kept.operations.clone_from(&all.operations);
    if all.shares_instances() {
        kept.state = toolcell_catalog::StateOwner::Tenant;
    }
    kept
}
