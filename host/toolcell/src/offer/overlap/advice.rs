//! Says which folder to grant in place of one that is refused.

use std::fs;
use std::path::{Path, PathBuf};

use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::internal::text::one_line;

use super::Protected;
use crate::offer::levels::DEFAULT;

/// The subfolders of a home folder that are suggested first.
const USUAL: [&str; 4] = ["documents", "projects", "desktop", "downloads"];
const EXAMPLES: usize = 3;
/// Bounds the work for a folder with a great many entries.
const MAX_ENTRIES: usize = 1000;

/// The advice that ends the refusal of a grant of `folder`.
pub(super) fn other_folder(
    folder: &Path,
    protected: &Protected,
    is_refused: impl Fn(&Path) -> bool,
) -> String {
    let is_within = |path: &&PathBuf| ResolvedPath::of(path).end().starts_with(folder);
    let Some(contained) =
        protected.paths.iter().find(is_within).filter(|_| !is_refused(&folder.join("Documents")))
    else {
        return "Grant a folder apart from those.".to_owned();
    };
    // Tenants read their plugins' errors, and must not learn from them what the host's folders have.
    if protected.scope.tenant().as_str() != DEFAULT {
        return "Grant a subfolder instead, such as its Documents.".to_owned();
    }
    // For a grant of `/` or `/home`, the user's own folders are the ones worth suggesting.
    let home = std::env::home_dir()
        .map(|home| ResolvedPath::of(&home))
        .filter(|home| home.end().starts_with(folder));
    let folder = home.as_ref().map_or(folder, ResolvedPath::end);
    let is_free = |path: &PathBuf| !is_refused(path);
    let subfolders = if folder.parent().is_some() { subfolders(folder) } else { Vec::new() };
    let mut examples = Vec::from_iter(subfolders.into_iter().filter(is_free).take(EXAMPLES));
    if examples.is_empty() {
        examples.push(folder.join("Documents"));
    }
    let examples = Vec::from_iter(examples.iter().map(|path| path.display().to_string())).join(" or ");
    one_line(&format!("It holds {}. Grant a subfolder instead, such as {examples}.", contained.display()))
}

/// The subfolders that are not hidden, the usual ones first.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES);
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut folders = Vec::from_iter(visible.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())));
    folders.sort_by_cached_key(|entry| {
        let name = entry.file_name();
        (USUAL.iter().position(|usual| name.eq_ignore_ascii_case(usual)).unwrap_or(USUAL.len()), name)
    });
    folders.iter().map(fs::DirEntry::path).collect()
}
