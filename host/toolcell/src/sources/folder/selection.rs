//! Decides, from the small files alone, which components a scope gets and with what settings.

use std::collections::{BTreeMap, BTreeSet};

use toolcell_catalog::internal::{CODE_EXEC, RUN_CODE, check_name};
use toolcell_catalog::{Diagnostic, Listing, ScopeId};

use super::enabled::{Enabled, normal_name};
use super::layout::{self, File};
use super::tree::{ParsedLevel, Tree};
use crate::config::plugin_file;
use crate::offer::levels::PluginKey;
use crate::offer::merge::MergedSettings;
use crate::offer::overrides::{self, Layer};

pub(super) struct Selection<'a> {
    pub plugins: Vec<SelectedPlugin<'a>>,
    pub enabled: Enabled,
    /// The diagnostics so far.
    pub listing: Listing,
    /// Whether all but one plugin was left out, since nothing else will be called.
    pub is_narrowed: bool,
}

pub(super) struct SelectedPlugin<'a> {
    pub file: &'a File,
    pub key: PluginKey,
    pub merged: MergedSettings<'a>,
    /// The sidecar in which a grant would take effect: the nearest that may grant, or else one beside the component.
    pub sidecar: String,
}

impl<'a> Selection<'a> {
    /// Selects a scope's plugins. A scope that sees an unreadable level gets none.
    pub fn make(tree: &'a Tree, scope: &ScopeId, focus: Option<&str>) -> Self {
        let levels = &tree.view(scope).unwrap_or_default();
        let mut enabled = Enabled::nearest(levels);
        let mut listing = Listing::default();
        if let Some(error) = enabled.error.take() {
            listing.report(error);
        }
        let mut selection = Self { plugins: Vec::new(), enabled, listing, is_narrowed: false };

        let components = BTreeSet::from_iter(levels.iter().flat_map(|contents| contents.components.keys()));
        for &name in &components {
            let layers = Vec::from_iter(levels.iter().map(|contents| tree.layer(contents, name)));
            // If every component of this name is still compiling, the widest is reported as such.
            let widest = || levels.iter().position(|contents| contents.components.contains_key(name));
            let Some(depth) = overrides::winner(&layers).or_else(widest) else { continue };
            if !selection.enabled.wants(depth, name) {
                // No list can enable a name such as `jq (1)`, so it was not left out by choice.
                let file = &levels[depth].components[name][0];
                if let Err(error) = check_name(&file.stem) {
                    let message = format!("{error}. Rename the file.");
                    selection.listing.report(Diagnostic::warning(&file.origin, message));
                }
                continue;
            }
            match selection.configure(levels, &layers, name, depth, scope) {
                Ok(selected) => selection.plugins.push(selected),
                Err(error) => {
                    selection.listing.report(error.about(&levels[depth].components[name][0].stem));
                    selection.enabled.assume_exists(name);
                }
            }
        }
        selection.plugins.sort_by_key(|selected| (selected.key.level.depth(), &selected.file.stem));
        selection.warn_of_orphans(levels, &components);
        for warning in levels.iter().flat_map(|contents| &contents.ignored) {
            selection.listing.report(warning.clone());
        }
        if let Some(plugin) = focus {
            selection.narrow_to(plugin);
        }
        selection
    }

    pub fn files(self) -> BTreeMap<PluginKey, File> {
        self.plugins.into_iter().map(|selected| (selected.key, selected.file.clone())).collect()
    }

    /// Finds the component's file and merges its sidecars. An error withdraws the plugin.
    fn configure(
        &mut self,
        levels: &[&'a ParsedLevel],
        layers: &[Layer<'a>],
        name: &str,
        depth: usize,
        scope: &ScopeId,
    ) -> Result<SelectedPlugin<'a>, Diagnostic> {
        let file = layout::single_file(&levels[depth].components[name])?;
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
            None => format!("{}.toml", plugin_file::stem(&file.origin).unwrap_or(&file.stem)),
        };
        Ok(SelectedPlugin { file, key: levels[depth].key(name), merged, sidecar })
    }

    /// A misspelt sidecar would otherwise leave its plugin on the defaults, unnoticed.
    fn warn_of_orphans(&mut self, levels: &[&ParsedLevel], components: &BTreeSet<&String>) {
        let sidecars = levels.iter().flat_map(|contents| &contents.sidecars);
        for (name, sidecar) in sidecars.filter(|(name, _)| !components.contains(name)) {
            let message = if name.replace('_', "-") == CODE_EXEC {
                "it has no effect on the bundled code_exec, whose settings, `approve` too, are under [workspace]."
            } else if name.replace('_', "-") == RUN_CODE {
                "it has no effect on run_code, whose settings are under [code]."
            } else {
                "no plugin beside or above it has its name. The sidecar of jq.wasm is jq.toml."
            };
            self.listing.report(Diagnostic::warning(&sidecar.origin, message));
        }
    }

    fn narrow_to(&mut self, plugin: &str) {
        let name = normal_name(plugin);
        let is_focused = |selected: &SelectedPlugin| {
            selected.key.name == name || (name == CODE_EXEC && selected.key.name == "code_exec")
        };
        // The plugin that runs plans is bundled, so it exists even if the folder lacks it.
        self.is_narrowed = name == CODE_EXEC
            || self.plugins.iter().any(|it| is_focused(it) && it.merged.settings.calls.is_empty());
        if self.is_narrowed {
            self.plugins
                .extract_if(.., |selected| !is_focused(selected))
                .for_each(|it| self.enabled.assume_exists(&it.file.stem));
        }
    }
}
