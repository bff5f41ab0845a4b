//! Tells which parts of a plugin folder a plugin may read.
//!
//! Sidecars and `mcp.json` have settings and tokens in them, and a tenant's folder is that tenant's alone. A folder
//! of documents beside a sidecar is fine.

use std::fs;
use std::path::{Path, PathBuf};

use toolcell_catalog::internal::ResolvedPath;

use super::{Protected, is_nested};

/// Whether reading in `folder`, whose links are resolved, could show private parts of the plugin folder `root`.
pub(super) fn is_shown_by(folder: &Path, root: &Path, protected: &Protected) -> bool {
    let has_name = |path: &PathBuf| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case("tenants"));
    let tenants = entries(root).filter(has_name).max().unwrap_or_else(|| root.join("tenants"));
    let own = ResolvedPath::of(&tenants.join(protected.scope.tenant().as_str()));
    let is_in_own = folder.starts_with(own.end()) && folder != own.end();
    let root = ResolvedPath::of(root);
    // A component is no secret, and an author may link to one in a project that the plugin reads.
    let mut linked = protected
        .links
        .iter()
        .map(ResolvedPath::end)
        .filter(|end| !has_extension(end, "wasm") && *end != root.end());

    if root.end().starts_with(folder) || linked.clone().any(|end| end.starts_with(folder)) {
        true
    } else if is_in_own {
        // Each folder in a tenant's is an environment's, which matters once it has settings.
        folder.parent() == Some(own.end()) && entries(folder).any(|path| is_settings(&path))
    } else {
        is_nested(ResolvedPath::of(&tenants).end(), folder) || linked.any(|end| folder.starts_with(end))
    }
}

fn is_settings(path: &Path) -> bool {
    has_extension(path, "toml") || path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("mcp.json"))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
