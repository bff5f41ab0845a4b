//! Finds files that look as if they were meant for the plugin folder, and are not read.

use std::fs;
use std::path::Path;

use super::layout::is_visible;
use crate::config::plugin_file;

/// Parts of a name which say that a file is set aside on purpose, or only describes another file.
const SET_ASIDE: [&str; 19] = [
    "archive", "asc", "backup", "bak", "d", "disabled", "dist", "example", "in", "map", "off", "old", "orig",
    "sample", "sha256", "sig", "swp", "template", "tmp",
];
const SETTINGS_FORMATS: [&str; 11] =
    ["cfg", "conf", "config", "ini", "json", "json5", "jsonc", "tml", "tolm", "yaml", "yml"];
/// Typos for `wasm`, and the forms of WebAssembly that are not loaded.
const CODE_FORMATS: [&str; 5] = ["cwasm", "wams", "was", "wat", "wsam"];
/// What other programs and people call the files with fixed names, without punctuation.
const OTHER_NAMES: [(&str, &[&str]); 2] = [
    ("mcp", &["mcp", "mcpconfig", "mcpservers", "mcpsettings", "claudedesktopconfig"]),
    ("enabled", &["enabled", "enable", "enabledtools", "enabledplugins"]),
];
/// Bounds the work for a large subfolder, since the watcher looks several times a second.
const MAX_ENTRIES: usize = 200;

/// What the host does read, by lower-case stem.
pub(super) struct KnownStems<'a> {
    /// Whether this level or one above has a component with the stem.
    pub has_plugin: &'a dyn Fn(&str) -> bool,
    /// Whether this level has a sidecar with the stem.
    pub has_sidecar: &'a dyn Fn(&str) -> bool,
}

/// The warning for an entry that the host ignores, if the entry looks meant for the host.
pub(super) fn warning(path: &Path, known: &KnownStems) -> Option<String> {
    let name = lower_case_name(path);
    if let Some(meant) = meant_name(&name, known) {
        return Some(format!(
            "it is not read. If it is meant, save it as {meant}. If not, start its name with `_`."
        ));
    }
    has_plugin_files(path, &name, known).then(|| {
        "the files in it are not read. Move them up, or into tenants/TENANT/. If they are not meant, start the \
         folder's name with `_`."
            .to_owned()
    })
}

/// Whether a file is named like a component, a sidecar, `enabled.json` or `mcp.json`.
pub(super) fn has_plugin_file_name(path: &Path) -> bool {
    is_plugin_file(path, &|_| true)
}

/// The name under which a file would be read.
fn meant_name(name: &str, known: &KnownStems) -> Option<String> {
    let is_hidden = name.starts_with(['_', '.']) && !name.starts_with(".mcp.json");
    let parts = Vec::from_iter(name.trim_start_matches('.').split('.').map(str::trim));
    let (stem, last) = (*parts.first()?, *parts.last()?);
    if is_hidden
        || name.ends_with('~')
        || parts.len() == 1
        || parts[1..].iter().any(|part| SET_ASIDE.contains(part))
    {
        return None;
    }
    // An editor or a browser may have added an extension, as in `time.toml.txt`.
    if let Some(end) = parts[1..].iter().rposition(|part| matches!(*part, "wasm" | "toml" | "minisig")) {
        return Some(parts[..end + 2].join("."));
    }
    // An API's own download is named like `openapi.json`, `swagger.yaml` or `pets.swagger.json`.
    if let Some(at) = parts.iter().position(|part| part.ends_with("openapi") || part.ends_with("swagger")) {
        let format = parts[at + 1..].iter().find(|part| matches!(**part, "json" | "yaml" | "yml"));
        let plugin =
            stem.trim_end_matches("openapi").trim_end_matches("swagger").trim_end_matches(['-', '_']);
        if let Some(format) = format.or((at > 0).then_some(&"json")) {
            return Some(format!("{}.openapi.{format}", if plugin.is_empty() { "NAME" } else { plugin }));
        }
    }
    let is_settings = parts[1..].iter().any(|part| SETTINGS_FORMATS.contains(part));
    // A copy's name has a suffix to ignore, as in `mcp (1).json`.
    let word = String::from_iter(stem.trim_end_matches("copy").chars().filter(char::is_ascii_alphabetic));
    match OTHER_NAMES.iter().find(|(_, others)| others.contains(&word.as_str())) {
        Some((fixed, _)) if is_settings || last == "txt" => Some(format!("{fixed}.json")),
        _ if is_settings && (known.has_plugin)(stem) && !(known.has_sidecar)(stem) => {
            Some(format!("{stem}.toml"))
        }
        _ if CODE_FORMATS.contains(&last) && !(known.has_plugin)(stem) => Some(format!("{stem}.wasm")),
        _ => None,
    }
}

/// Whether a subfolder that is no tenant's or environment's has files that only those can have.
fn has_plugin_files(folder: &Path, name: &str, known: &KnownStems) -> bool {
    if !is_visible(folder)
        || name.rsplit(['.', '-', '_', ' ']).next().is_some_and(|last| SET_ASIDE.contains(&last))
    {
        return false;
    }
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES);
    (name == "tenant" && folder.is_dir())
        || entries.any(|entry| is_plugin_file(&entry.path(), known.has_plugin))
}

fn is_plugin_file(path: &Path, has_plugin: &dyn Fn(&str) -> bool) -> bool {
    let name = lower_case_name(path);
    match name.rsplit_once('.') {
        _ if !is_visible(path) => false,
        _ if plugin_file::stem(&name).is_some() => true,
        Some(("enabled" | "mcp", "json")) => true,
        Some((stem, "toml")) => has_plugin(stem),
        _ => false,
    }
}

fn lower_case_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
