//! What every source of components does once it has one.

use std::time::Duration;

use toolcell_catalog::{Diagnostic, Listing, PluginSettings, Tool};
use toolcell_sandbox::Component;

/// The sandbox bounds each plugin's load, and a source may have hundreds to compile.
pub(crate) const LOAD_TIMEOUT: Duration = Duration::from_secs(3600);

/// Kept for the built-in tools, so that no plugin can pose as one.
const RESERVED: [&str; 3] = ["list_tools", "reload_tools", "code_exec"];

/// A loaded plugin, and the file or source to blame for it.
pub(crate) struct Offer<'a> {
    pub origin: &'a str,
    pub name: &'a str,
    pub component: &'a Component,
    pub settings: &'a PluginSettings,
}

impl Offer<'_> {
    /// Lists those of its tools that are `wanted`.
    pub fn add_to(&self, listing: &mut Listing, mut wanted: impl FnMut(&Tool) -> bool) {
        let error = |message| Diagnostic::error(self.origin, message).about(self.name);
        let tools = match self.component.tools(self.name, self.settings) {
            Ok(tools) => tools,
            Err(refusal) => return listing.report(error(refusal.to_string())),
        };
        for tool in tools.into_iter().filter(|tool| wanted(tool)) {
            // With `__` in it, a bare name could take the calls that are meant for another plugin.
            let poses = !self.settings.prefix && tool.id().operation().contains("__");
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
    }
}
