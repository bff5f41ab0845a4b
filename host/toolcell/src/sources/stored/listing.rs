//! Picks a scope's stored plugins, and their settings.

use std::collections::BTreeMap;

use toolcell_catalog::internal::{ListingExt, PluginLevel};
use toolcell_catalog::{Diagnostic, Listing, ScopeId};
use toolcell_sandbox::PluginLocation;

use super::Stored;
use super::index::{EntriesByDepth, Entry, LoadState, layers};
use crate::offer::LoadedPlugin;
use crate::offer::last_good::still_compiling;
use crate::offer::merge::MergedSettings;
use crate::offer::overrides::{self, Layer};

impl Stored {
    /// Blocks on the file system where a plugin is granted folders.
    pub(super) fn listing(
        &self,
        plugins: &BTreeMap<String, EntriesByDepth>,
        scope: &ScopeId,
        is_early: bool,
    ) -> Listing {
        let (mut operators, mut uploads) = (Vec::new(), Vec::new());
        for mut entries in plugins.values().cloned() {
            uploads.extend(entries[2].take_if(|it| it.is_tenants).map(|it| [None, None, Some(it)]));
            operators.push(entries);
        }
        let mut listing = self.listing_of(&operators, scope, is_early);
        if !uploads.is_empty() {
            listing.set_uploads(self.listing_of(&uploads, scope, is_early));
        }
        listing
    }

    fn listing_of(&self, plugins: &[EntriesByDepth], scope: &ScopeId, is_early: bool) -> Listing {
        let mut listing = Listing::default();
        let mut chosen = Vec::new();
        for entries in plugins {
            if let Some((winner, entry)) = choose(entries, is_early, &mut listing) {
                chosen.push((winner, entry, layers(entries)));
            }
        }
        // Nearer levels come last, since of two detectors for one format the later is used.
        chosen.sort_by_key(|(winner, ..)| *winner);
        for (winner, entry, layers) in chosen {
            self.offer(entry, &layers, winner, scope, &mut listing);
        }
        listing
    }

    fn offer(&self, entry: &Entry, layers: &[Layer], winner: usize, scope: &ScopeId, listing: &mut Listing) {
        let Entry { name, origin, code, .. } = entry;
        let merged = if entry.is_tenants {
            self.settings_of_upload(entry, layers, scope)
        } else {
            overrides::settings(layers, winner, scope)
        };
        let MergedSettings { settings, warnings, secrets, detector_limits } = match merged {
            Ok(merged) => merged,
            Err(error) => return listing.report(error),
        };
        for warning in warnings {
            listing.report(Diagnostic::warning(origin, warning).about(name));
        }
        let Some(component) = &code.component else { return };
        let granting_level = &PluginLevel::visible_to(scope)[overrides::granting_depth(layers, winner)];
        let location = PluginLocation {
            component: origin.clone(),
            settings: format!("its stored settings for {granting_level}"),
        };
        let links = self.links(&settings);
        let protected = self.0.context.protected_from(scope, &links);
        let (settings, secrets) = (&settings, &secrets);
        LoadedPlugin { origin, location, name, component, settings, protected, secrets, detector_limits }
            .add_to(listing, |_| true);
    }
}

/// Returns the entry whose code is in use now, with its depth, and reports what has failed or is still compiling.
fn choose<'a>(
    entries: &'a EntriesByDepth,
    is_early: bool,
    listing: &mut Listing,
) -> Option<(usize, &'a Entry)> {
    let mut layers = layers(entries);
    loop {
        let winner = overrides::winner(&layers)?;
        let entry = entries[winner].as_deref()?;
        let is_first_load = entry.is_loading() && entry.code.component.is_none();
        let has_settings = layers[winner..].iter().any(|layer| layer.sidecar.is_some());
        // While a large plugin compiles, the one that it overrides stays in use, unless that would get its grants.
        if is_first_load && entry.is_large() && !is_early && !has_settings {
            listing.report(still_compiling(&entry.origin, &entry.name, false));
            layers[winner].has_component = false;
            continue;
        }
        listing.claim(&entry.name);
        if let Some(error) = entry.load_error() {
            listing.report(error);
        }
        if is_first_load || (entry.state == LoadState::Overdue && !entry.is_large()) {
            listing.report(still_compiling(&entry.origin, &entry.name, true));
            return None;
        }
        return Some((winner, entry));
    }
}
