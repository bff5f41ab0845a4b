//! What the sidecars give a plugin, for the commands that edit them. Nothing is compiled.

use std::path::{Path, PathBuf};

use toolcell_catalog::{PluginSettings, ScopeId};

use super::cache::FileCache;
use super::layout::Layout;
use super::selection::Selection;
use super::tree::Tree;
use crate::config::sidecar;
use crate::offer::overlap::Protected;

/// A plugin as one scope has it.
pub struct Granted {
    /// The scope that has the plugin.
    pub scope: ScopeId,
    /// The path, from the root, of the nearest sidecar that may grant. The file need not exist.
    pub sidecar: String,
    /// The plugin's settings, with all sidecars merged.
    pub settings: PluginSettings,
    /// Each reason why a host would withdraw the plugin.
    pub refusals: Vec<String>,
}

impl Granted {
    /// The plugin at the level that `ids` names (none, a tenant, or a tenant and an environment), and at each level
    /// below that does not override its component. `protected` is what no plugin may read or write. Blocks on the file
    /// system.
    pub fn below(root: &Path, ids: &[String], plugin: &str, protected: &[PathBuf]) -> Vec<Self> {
        let layout = Layout::scan(root, None);
        let links = layout.links(root);
        let name = plugin.to_lowercase();
        let tree = Tree::read(layout, None, &FileCache::default());
        let plugin_folders = &[root.to_owned()];
        let of_scope = |scope| {
            let mut plugins = Selection::make(&tree, &scope, None).plugins.into_iter();
            let selected = plugins.find(|it| it.key.name == name && it.key.level.depth() <= ids.len())?;
            let protected = Protected { scope: &scope, paths: protected, plugin_folders, links: &links };
            let refusals = protected.refusals(&selected.merged.settings, &selected.merged.secrets);
            Some(Self { scope, sidecar: selected.sidecar, settings: selected.merged.settings, refusals })
        };
        tree.levels()
            .filter(|it| it.ids().take(ids.len()).eq(ids))
            .filter_map(|it| tree.scope_of(it))
            .filter_map(of_scope)
            .collect()
    }
}

/// Checks that the text is a valid sidecar. The error starts with a line number.
pub fn check_sidecar(text: &str) -> Result<(), String> {
    sidecar::parse(text).map(drop)
}
