//! How the levels of one plugin override each other.
//!
//! The nearest component wins. The sidecars of all levels are merged, but one above that component may not grant,
//! since it was written for other code of the same name.

use std::collections::BTreeSet;
use std::path::Path;

use toolcell_catalog::{Diagnostic, ScopeId};
use toolcell_sandbox::Sandbox;

use super::levels::PluginKey;
use super::merge::{MergedSettings, Merger, SidecarLocation};
use crate::config::sidecar::Sidecar;

/// What one level has under a plugin's name. A slice of layers is indexed by depth.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layer<'a> {
    /// A source may clear this while a new component compiles, so that a wider one stays in use meanwhile.
    pub has_component: bool,
    pub sidecar: Option<&'a Result<Sidecar, Diagnostic>>,
    /// The folder that the sidecar's relative paths start from.
    pub folder: Option<&'a Path>,
}

/// The depth of the component that a scope gets.
pub(crate) fn winner(layers: &[Layer]) -> Option<usize> {
    layers.iter().rposition(|layer| layer.has_component)
}

/// The depth at which a new grant would take effect for the component at depth `winner`.
pub(crate) fn granting_depth(layers: &[Layer], winner: usize) -> usize {
    layers.iter().rposition(|layer| layer.sidecar.is_some()).unwrap_or(0).max(winner)
}

/// The settings of the component at depth `winner`. Any invalid sidecar is an error that withdraws the plugin: a typo
/// in a revocation must not leave the grant standing.
pub(crate) fn settings<'a>(
    layers: &[Layer<'a>],
    winner: usize,
    scope: &ScopeId,
) -> Result<MergedSettings<'a>, Diagnostic> {
    let mut merger = Merger::new(scope);
    for (depth, layer) in layers.iter().enumerate() {
        if let Some(sidecar) = layer.sidecar {
            let location = SidecarLocation { folder: layer.folder.unwrap_or(Path::new("")), depth };
            merger.add(sidecar.as_ref().map_err(Diagnostic::clone)?, location, depth >= winner);
        }
    }
    Ok(merger.finish())
}

/// Drops the idle instances of the `changed` plugins, except in scopes where a nearer component overrides the change.
/// `winner` is given a plugin's keys in one scope, and returns the depth of the component in use.
pub(crate) fn retire(
    sandbox: &Sandbox,
    changed: &BTreeSet<PluginKey>,
    winner: impl Fn(&[PluginKey]) -> Option<usize>,
) {
    if !changed.is_empty() {
        sandbox.retire(|scope, plugin| {
            let keys = PluginKey::visible_to(scope, plugin);
            keys[winner(&keys).unwrap_or(0)..].iter().any(|key| changed.contains(key))
        });
    }
}
