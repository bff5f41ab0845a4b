//! What the sidecars give a plugin, for the commands that edit them. Nothing is compiled.

use std::path::{Path, PathBuf};

use toolcell_catalog::{PluginSettings, ScopeId};

use super::cache::FileCache;
use super::layout::Layout;
use super::plan::Plan;
use super::tree::Tree;
use crate::config::sidecar;
use crate::offer::overlap::Protected;

/// A plugin as one scope has it.
pub struct Granted {
    /// Whose it is.
    pub scope: ScopeId,
    /// From the root, the nearest sidecar that may grant. It need not exist.
    pub sidecar: String,
    /// With all sidecars merged.
    pub settings: PluginSettings,
    /// Each reason why a host would withdraw it.
    pub refusals: Vec<String>,
}

impl Granted {
    /// For each level at or below `level` that sees the component which that one does. `protected` is what no
    /// plugin may read or write. Blocks on the file system.
    pub fn below(root: &Path, ids: &[String], plugin: &str, protected: &[PathBuf]) -> Vec<Self> {
        let layout = Layout::scan(root, None);
        let links = layout.links(root);
        let name = plugin.to_lowercase();
        let tree = Tree::read(layout, None, &FileCache::default());
        let plugin_folders = &[root.to_owned()];
        let of_scope = |scope| {
            let mut plugins = Plan::make(&tree, &scope, None).plugins.into_iter();
            let planned = plugins.find(|it| it.key.name == name && it.key.level.depth() <= ids.len())?;
            let protected = Protected { scope: &scope, paths: protected, plugin_folders, links: &links };
            let refusals = protected.refusals(&planned.merged.settings, &planned.merged.secrets);
            Some(Self { scope, sidecar: planned.sidecar, settings: planned.merged.settings, refusals })
        };
        tree.all_levels()
            .filter(|it| it.ids().take(ids.len()).eq(ids))
            .filter_map(|it| tree.scope_of(it))
            .filter_map(of_scope)
            .collect()
    }
}

/// Whether the text is a sidecar. The error starts with a line number.
pub fn check_sidecar(text: &str) -> Result<(), String> {
    sidecar::parse(text).map(drop)
}
