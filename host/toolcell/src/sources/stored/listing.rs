//! Picks a scope's stored plugins, and their settings.

use std::collections::BTreeSet;
use std::path::Path;

use toolcell_catalog::internal::{ListingExt, PluginLevel};
use toolcell_catalog::{Diagnostic, DiagnosticKind, Listing, ScopeId};
use toolcell_sandbox::PluginLocation;

use super::Stored;
use super::index::{Entry, Level, State};
use crate::offer::Offer;
use crate::offer::merge::{Merged, Origin, Settled};

impl Stored {
    /// Blocks on the file system where a plugin is granted folders.
    pub(super) fn listing(&self, levels: &[Level; 3], scope: &ScopeId, is_early: bool) -> Listing {
        let mut listing = Listing::default();
        let mut offered = Vec::new();
        for key in BTreeSet::from_iter(levels.iter().flat_map(Level::keys)) {
            let entries = levels.each_ref().map(|level| level.get(key).map(|entry| &**entry));
            offered.extend(home(&entries, is_early, &mut listing).map(|home| (home, entries)));
        }
        // Of two detectors with one format, the later counts.
        offered.sort_by_key(|(home, _)| *home);
        offered.iter().for_each(|(home, entries)| _ = self.offer(entries, *home, scope, &mut listing));
        listing
    }

    fn offer(
        &self,
        entries: &[Option<&Entry>; 3],
        home: usize,
        scope: &ScopeId,
        listing: &mut Listing,
    ) -> Option<bool> {
        let Entry { name, origin, component, .. } = entries[home]?;
        let (mut merged, mut nearest) = (Merged::new(scope), home);
        for (depth, entry) in entries.iter().enumerate().filter_map(|(depth, it)| Some((depth, (*it)?))) {
            if let Some(fault) = entry.settings_fault() {
                listing.report(fault);
                return None;
            }
            if let Some(Ok(sidecar)) = &entry.sidecar {
                merged.lay_over(sidecar, Origin { folder: Path::new(""), depth }, depth >= home);
                nearest = nearest.max(depth);
            }
        }
        let Settled { settings, warnings, secrets, detector_limits } = merged.finish();
        warnings.iter().for_each(|warning| listing.report(Diagnostic::warning(origin, warning).about(name)));
        let site = PluginLocation {
            component: origin.clone(),
            settings: format!("its stored settings for {}", PluginLevel::around(scope)[nearest]),
        };
        let (settings, secrets) = (&settings, &secrets);
        let (component, links) = (component.as_ref()?, &self.links(settings));
        let protected = self.0.base.protected_from(scope, links);
        let offer = Offer { origin, site, name, component, settings, protected, secrets, detector_limits };
        Some(offer.add_to(listing, |_| true))
    }
}

/// The depth whose code serves, if any does now.
fn home(entries: &[Option<&Entry>; 3], is_early: bool, listing: &mut Listing) -> Option<usize> {
    for (depth, entry) in entries.iter().enumerate().rev() {
        let Some(entry) = entry.filter(|it| it.content.is_some()) else { continue };
        let compiling = |is_awaited| {
            let why = "it is offered once compiling ends.";
            Diagnostic::new(DiagnosticKind::Compiling { is_awaited }, &entry.origin, why).about(&entry.name)
        };
        let has_settings = entries[depth..].iter().flatten().any(|it| it.sidecar.is_some());
        let is_awaited = match (&entry.state, &entry.component) {
            // Whatever it overrides serves meanwhile, unless that would get grants which are meant for it.
            (State::Loading { .. }, None) if entry.is_large() && !is_early && !has_settings => {
                listing.report(compiling(false));
                continue;
            }
            (State::Loading { is_overdue }, old) => old.is_none() || (*is_overdue && !entry.is_large()),
            _ => false,
        };
        listing.claim(&entry.name);
        entry
            .load_fault()
            .into_iter()
            .chain(is_awaited.then(|| compiling(true)))
            .for_each(|it| listing.report(it));
        return (!is_awaited).then_some(depth);
    }
    None
}
