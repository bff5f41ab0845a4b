//! Finds a name that is typed otherwise than it is stored, as macOS stores accents and a screenshot's spaces.

use std::path::Path;

use cap_std::fs::Dir;
use unicode_normalization::UnicodeNormalization;

/// The text with composed accents, plain spaces and straight apostrophes.
pub(crate) fn as_typed(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let is_odd_space = |character: char| character.is_whitespace() && !character.is_ascii();
    String::from_iter(text.nfc()).replace(is_odd_space, " ").replace(['\u{2018}', '\u{2019}'], "'")
}

/// Replaces each part of a normalized path that does not exist with the name that looks like it, if there is just one.
pub(crate) fn on_disk(root: &Dir, path: String) -> String {
    let may_differ = |text: &str| !text.is_ascii() || text.contains([' ', '\'']);
    if !may_differ(&path) {
        return path;
    }
    let mut parts: Vec<String> = Vec::new();
    for part in path.split('/') {
        let folder = Path::new(".").join(parts.join("/"));
        let is_missing = may_differ(part) && root.symlink_metadata(folder.join(part)).is_err();
        let stored = if is_missing { only_alike(root, &folder, part) } else { None };
        parts.push(stored.unwrap_or_else(|| part.to_owned()));
    }
    parts.join("/")
}

fn only_alike(root: &Dir, folder: &Path, name: &str) -> Option<String> {
    let wanted = as_typed(name);
    let names = root.read_dir(folder).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut alike = names.filter(|name| as_typed(name) == wanted);
    alike.next().filter(|_| alike.next().is_none())
}
