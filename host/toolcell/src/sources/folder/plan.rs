//! Decides, from the small files alone, which components a scope gets and with what settings.

use std::collections::BTreeMap;

use toolcell_catalog::internal::{CODE_EXEC, check_name};
use toolcell_catalog::{Diagnostic, Limits, Listing, PluginSettings, ScopeId, SecretSource};

use super::enabled::{Enabled, plugin_key};
use super::layout::{self, File};
use super::tree::{Level, Place, Tree};
use crate::offer::merge::{Merged, Origin, Settled};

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
    pub place: Place,
    pub settings: PluginSettings,
    pub detector_limits: Limits,
    /// Those that are withheld or overridden too.
    pub written_secrets: Vec<(&'a str, SecretSource)>,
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

        let mut winners = BTreeMap::new();
        for (depth, level) in levels.iter().enumerate() {
            for key in level.components.keys() {
                let winner = winners.entry(key.as_str()).or_insert(depth);
                if *winner < depth && !tree.is_awaited(&(level.address.clone(), key.clone())) {
                    *winner = depth;
                }
            }
        }
        for (&key, &depth) in &winners {
            if !plan.enabled.wants(depth, key) {
                // No list can enable a name such as `jq (1)`, so it was not left out by choice.
                let file = &levels[depth].components[key][0];
                if let Err(error) = check_name(&file.stem) {
                    plan.listing
                        .report(Diagnostic::warning(&file.origin, format!("{error}. Rename the file.")));
                }
                continue;
            }
            match plan.settle(levels, key, depth, scope) {
                Ok(planned) => plan.plugins.push(planned),
                Err(error) => {
                    plan.listing.report(error.about(&levels[depth].components[key][0].stem));
                    plan.enabled.excuse(key);
                }
            }
        }
        plan.plugins.sort_by_key(|planned| (planned.place.0.len(), &planned.file.stem));
        plan.warn_of_orphans(levels, &winners);
        levels.iter().flat_map(|level| &level.unread).for_each(|it| plan.listing.report(it.clone()));
        focus.into_iter().for_each(|plugin| plan.narrow_to(plugin));
        plan
    }

    pub fn files(self) -> BTreeMap<Place, File> {
        self.plugins.into_iter().map(|planned| (planned.place, planned.file.clone())).collect()
    }

    /// The component's file and its sidecars merged. Any fault withdraws the plugin: a typo in a
    /// revocation must not leave the grant standing.
    fn settle(
        &mut self,
        levels: &[&'a Level],
        key: &str,
        home: usize,
        scope: &ScopeId,
    ) -> Result<Planned<'a>, Diagnostic> {
        let file = layout::only(&levels[home].components[key])?;
        check_name(&file.stem)
            .map_err(|error| Diagnostic::error(&file.origin, format!("{error}. Rename the file.")))?;
        let mut merged = Merged::new(scope);
        let mut nearest = format!("{}.toml", &file.origin[..file.origin.len() - ".wasm".len()]);
        for (depth, level) in levels.iter().enumerate() {
            let Some(sidecar) = level.sidecars.get(key) else { continue };
            let content = sidecar.content.as_ref().map_err(|error| {
                let mut error = error.clone();
                error.message += &format!(" Until it is mended, '{}' is withdrawn.", file.stem);
                error
            })?;
            merged.lay_over(content, Origin { folder: &level.path, depth }, depth >= home);
            if depth >= home {
                nearest.clone_from(&sidecar.origin);
            }
        }
        let Settled { settings, warnings, secrets, detector_limits } = merged.finish();
        warnings.iter().for_each(|warning| self.listing.report(Diagnostic::warning(&file.origin, warning)));
        Ok(Planned {
            file,
            place: (levels[home].address.clone(), key.to_owned()),
            settings,
            detector_limits,
            written_secrets: secrets,
            sidecar: nearest,
        })
    }

    /// A misspelt sidecar would otherwise leave its plugin on the defaults, unnoticed.
    fn warn_of_orphans(&mut self, levels: &[&Level], components: &BTreeMap<&str, usize>) {
        let sidecars = levels.iter().flat_map(|level| &level.sidecars);
        for (_, sidecar) in sidecars.filter(|(key, _)| !components.contains_key(key.as_str())) {
            let message = "no plugin beside or above it has its name. The sidecar of jq.wasm is jq.toml.";
            self.listing.report(Diagnostic::warning(&sidecar.origin, message));
        }
    }

    fn narrow_to(&mut self, plugin: &str) {
        let key = plugin_key(plugin);
        let is_it = |planned: &Planned| {
            planned.place.1 == key || (key == CODE_EXEC && planned.place.1 == "code_exec")
        };
        // The plugin that runs plans is there even if the folder lacks it.
        self.is_narrowed = key == CODE_EXEC
            || self.plugins.iter().any(|planned| is_it(planned) && planned.settings.calls.is_empty());
        if self.is_narrowed {
            self.plugins
                .extract_if(.., |planned| !is_it(planned))
                .for_each(|it| self.enabled.excuse(&it.file.stem));
        }
    }
}
