//! Gives the same catalog entries to all scopes that have a component under the same name and settings.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use toolcell_catalog::internal::WeakTool;
use toolcell_catalog::{Digest, Result, Tool};

use crate::role::{PluginLocation, Role};

/// One component's entries, by the fingerprint and the site of each plugin that it serves as. None is kept alive.
#[derive(Default)]
pub(crate) struct SharedTools(Mutex<HashMap<(Digest, PluginLocation), Remembered>>);

#[derive(Default)]
struct Remembered {
    role: Weak<Role>,
    tools: Vec<WeakTool>,
}

/// The entries of one plugin, locked while a listing takes them.
pub(crate) struct PluginTools<'a> {
    pub role: Arc<Role>,
    tools: MappedMutexGuard<'a, Vec<WeakTool>>,
}

impl SharedTools {
    /// The entries for `role`, which gives way to an equal one that is in use.
    pub fn of(&self, fingerprint: Digest, role: Role) -> PluginTools<'_> {
        let mut plugins = self.0.lock();
        // Just before the map would grow, so that the cost is constant for each new plugin.
        if plugins.len() == plugins.capacity() {
            plugins.retain(|_, plugin| plugin.role.strong_count() > 0);
            let live = plugins.len();
            plugins.reserve(live);
        }
        let key = (fingerprint, role.site.clone());
        let mut plugin = MutexGuard::map(plugins, |plugins| plugins.entry(key).or_default());
        let role =
            plugin.role.upgrade().filter(|known| known.settings == role.settings).unwrap_or_else(|| {
                let role = Arc::new(role);
                *plugin = Remembered { role: Arc::downgrade(&role), tools: Vec::new() };
                role
            });
        PluginTools { role, tools: MappedMutexGuard::map(plugin, |plugin| &mut plugin.tools) }
    }
}

impl PluginTools<'_> {
    /// The entry at `place` among the component's operations and providers, which is made if no catalog has it.
    pub fn tool(&mut self, place: usize, make: impl FnOnce() -> Result<Tool>) -> Result<Tool> {
        if self.tools.len() <= place {
            self.tools.resize_with(place + 1, WeakTool::default);
        }
        match self.tools[place].upgrade() {
            Some(tool) => Ok(tool),
            None => make().inspect(|tool| self.tools[place] = WeakTool::of(tool)),
        }
    }
}
