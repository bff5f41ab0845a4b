//! Decides, from the small files alone, which components a scope gets and with what settings.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use toolcell_catalog::{Diagnostic, Listing, PluginSettings, ScopeId, check_name};

use super::enabled::{Enabled, plugin_key};
use super::last_good::{LastGood, Slot};
use super::layout::{self, File, Level};
use super::settings::Merged;
use super::{read, sidecar};

pub(super) struct Plan {
    pub plugins: Vec<Planned>,
    pub enabled: Enabled,
    /// The diagnostics so far.
    pub listing: Listing,
}

pub(super) struct Planned {
    pub file: File,
    pub depth: usize,
    pub settings: PluginSettings,
    pub slot: Slot,
}

impl Plan {
    /// Blocks on the file system.
    pub fn make(root: &Path, scope: &ScopeId, focus: Option<&str>, last_good: &LastGood) -> io::Result<Self> {
        let levels = layout::levels(root, scope)?;
        levels.iter().for_each(|level| last_good.forget_what_is_gone(level));
        let mut listing = Listing::default();
        let enabled = Enabled::nearest(&levels, last_good, &mut listing);
        let mut plan = Self { plugins: Vec::new(), enabled, listing };

        let depths = levels.iter().enumerate();
        let winners: BTreeMap<&str, usize> = depths
            .flat_map(|(depth, level)| level.components.keys().map(move |key| (key.as_str(), depth)))
            .collect();
        for (&key, &depth) in &winners {
            if !plan.enabled.wants(depth, key) {
                continue;
            }
            let namesakes = &levels[depth].components[key];
            match plan.settle(&levels, key, depth, scope) {
                Ok((file, settings)) => {
                    plan.plugins.push(Planned {
                        file,
                        depth,
                        settings,
                        slot: last_good.slot(&levels[depth], key),
                    });
                }
                Err(error) => {
                    plan.listing.report(error.about(&namesakes[0].stem));
                    plan.enabled.excuse(key);
                }
            }
        }
        plan.warn_of_orphans(&levels, &winners);
        focus.into_iter().for_each(|plugin| plan.narrow_to(plugin));
        Ok(plan)
    }

    /// The component's file and its sidecars merged. Any fault withdraws the plugin: a typo in a
    /// revocation must not leave the grant standing.
    fn settle(
        &mut self,
        levels: &[Level],
        key: &str,
        home: usize,
        scope: &ScopeId,
    ) -> Result<(File, PluginSettings), Diagnostic> {
        let component = layout::only(&levels[home].components[key])?;
        check_name(&component.stem)
            .map_err(|error| Diagnostic::error(&component.origin, format!("{error}. Rename the file.")))?;
        let mut merged = Merged::new(scope);
        for (depth, level) in levels.iter().enumerate() {
            let Some(namesakes) = level.sidecars.get(key) else { continue };
            let file = layout::only(namesakes)?;
            let sidecar = read::text(&file.path).and_then(|text| sidecar::parse(&text)).map_err(|why| {
                Diagnostic::error(
                    &file.origin,
                    format!("{why} Until it is mended, '{}' is withdrawn.", component.stem),
                )
            })?;
            sidecar
                .warnings
                .iter()
                .for_each(|warning| self.listing.report(Diagnostic::warning(&file.origin, warning)));
            merged.lay_over(sidecar, &level.path, depth, depth >= home);
        }
        for name in merged.sourceless_secrets() {
            let message = format!("its secret '{name}' is never set. Give it `env` or `file` in a sidecar.");
            self.listing.report(Diagnostic::warning(&component.origin, message));
        }
        Ok((component.clone(), merged.finish()))
    }

    /// A misspelt sidecar would otherwise leave its plugin on the defaults, unnoticed.
    fn warn_of_orphans(&mut self, levels: &[Level], components: &BTreeMap<&str, usize>) {
        let sidecars = levels.iter().flat_map(|level| &level.sidecars);
        for (_, files) in sidecars.filter(|(key, _)| !components.contains_key(key.as_str())) {
            let message = "no plugin beside or above it has its name. The sidecar of jq.wasm is jq.toml.";
            self.listing.report(Diagnostic::warning(&files[0].origin, message));
        }
    }

    fn narrow_to(&mut self, plugin: &str) {
        let key = plugin_key(plugin);
        let is_it = |planned: &Planned| planned.file.stem.eq_ignore_ascii_case(&key);
        if self.plugins.iter().any(|planned| is_it(planned) && planned.settings.calls.is_empty()) {
            self.plugins
                .extract_if(.., |planned| !is_it(planned))
                .for_each(|it| self.enabled.excuse(&it.file.stem));
        }
    }
}
