//! Decides, from the small files alone, which components a scope gets and with what settings.

use std::collections::{BTreeMap, BTreeSet};

use toolcell_catalog::internal::{CODE_EXEC, check_name};
use toolcell_catalog::{Diagnostic, Listing, ScopeId};

use super::enabled::{Enabled, plugin_key};
use super::layout::{self, File};
use super::tree::{ParsedLevel, Tree};
use crate::offer::levels::PluginKey;
use crate::offer::merge::MergedSettings;
use crate::offer::overrides;
use crate::offer::overrides::Layer;

pub(super) struct Plan<'a> {
    pub plugins: Vec<Planned<'a>>,
    pub enabled: Enabled,
    /// The diagnostics so far.
    pub listing: Listing,
    /// Whether all but one plugin was left out, since nothing else will be called.
    pub is_narrowed: bool,
}

pub(super) struct Planned<'a> {
    pub file: &'a File,
    pub key: PluginKey,
    pub merged: MergedSettings<'a>,
    /// Where a grant would take effect: the nearest sidecar that may grant, or else one beside the component.
    pub sidecar: String,
}

impl<'a> Plan<'a> {
    /// A scope that sees an unreadable level gets nothing.
    pub fn make(tree: &'a Tree, scope: &ScopeId, focus: Option<&str>) -> Self {
        let levels = &tree.view(scope).unwrap_or_default();
        let (mut enabled, mut listing) = (Enabled::nearest(levels), Listing::default());
        enabled.error.take().into_iter().for_each(|error| listing.report(error));
        let mut plan = Self { plugins: Vec::new(), enabled, listing, is_narrowed: false };

        let components = BTreeSet::from_iter(levels.iter().flat_map(|contents| contents.components.keys()));
        for &name in &components {
            let layers = Vec::from_iter(levels.iter().map(|contents| tree.layer(contents, name)));
            // If every component of this name is still compiling, the widest is reported as such.
            let widest = || levels.iter().position(|contents| contents.components.contains_key(name));
            let Some(depth) = overrides::winner(&layers).or_else(widest) else { continue };
            if !plan.enabled.wants(depth, name) {
                // No list can enable a name such as `jq (1)`, so it was not left out by choice.
                let file = &levels[depth].components[name][0];
                if let Err(error) = check_name(&file.stem) {
                    plan.listing
                        .report(Diagnostic::warning(&file.origin, format!("{error}. Rename the file.")));
                }
                continue;
            }
            match plan.settle(levels, &layers, name, depth, scope) {
                Ok(planned) => plan.plugins.push(planned),
                Err(error) => {
                    plan.listing.report(error.about(&levels[depth].components[name][0].stem));
                    plan.enabled.excuse(name);
                }
            }
        }
        plan.plugins.sort_by_key(|planned| (planned.key.level.depth(), &planned.file.stem));
        plan.warn_of_orphans(levels, &components);
        levels.iter().flat_map(|contents| &contents.unread).for_each(|it| plan.listing.report(it.clone()));
        focus.into_iter().for_each(|plugin| plan.narrow_to(plugin));
        plan
    }

    pub fn files(self) -> BTreeMap<PluginKey, File> {
        self.plugins.into_iter().map(|planned| (planned.key, planned.file.clone())).collect()
    }

    /// Finds the component's file and merges its sidecars. An error withdraws the plugin.
    fn settle(
        &mut self,
        levels: &[&'a ParsedLevel],
        layers: &[Layer<'a>],
        name: &str,
        depth: usize,
        scope: &ScopeId,
    ) -> Result<Planned<'a>, Diagnostic> {
        let file = layout::only(&levels[depth].components[name])?;
        check_name(&file.stem)
            .map_err(|error| Diagnostic::error(&file.origin, format!("{error}. Rename the file.")))?;
        let merged = overrides::settings(layers, depth, scope).map_err(|mut error| {
            error.message += &format!(" Until it is mended, '{}' is withdrawn.", file.stem);
            error
        })?;
        for warning in &merged.warnings {
            self.listing.report(Diagnostic::warning(&file.origin, warning));
        }
        let sidecar = match levels[overrides::granting_depth(layers, depth)].sidecars.get(name) {
            Some(sidecar) => sidecar.origin.clone(),
            None => format!("{}.toml", &file.origin[..file.origin.len() - ".wasm".len()]),
        };
        let key = PluginKey { level: levels[depth].level.clone(), name: name.to_owned() };
        Ok(Planned { file, key, merged, sidecar })
    }

    /// A misspelt sidecar would otherwise leave its plugin on the defaults, unnoticed.
    fn warn_of_orphans(&mut self, levels: &[&ParsedLevel], components: &BTreeSet<&String>) {
        let sidecars = levels.iter().flat_map(|contents| &contents.sidecars);
        for (_, sidecar) in sidecars.filter(|(name, _)| !components.contains(name)) {
            let message = "no plugin beside or above it has its name. The sidecar of jq.wasm is jq.toml.";
            self.listing.report(Diagnostic::warning(&sidecar.origin, message));
        }
    }

    fn narrow_to(&mut self, plugin: &str) {
        let name = plugin_key(plugin);
        let is_it = |planned: &Planned| {
            planned.key.name == name || (name == CODE_EXEC && planned.key.name == "code_exec")
        };
        // The plugin that runs plans is there even if the folder lacks it.
        self.is_narrowed = name == CODE_EXEC
            || self.plugins.iter().any(|planned| is_it(planned) && planned.merged.settings.calls.is_empty());
        if self.is_narrowed {
            self.plugins
                .extract_if(.., |planned| !is_it(planned))
                .for_each(|it| self.enabled.excuse(&it.file.stem));
        }
    }
}
