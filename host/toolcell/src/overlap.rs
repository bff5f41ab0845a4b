//! Refuses grants that would let a plugin widen its own, or read a secret. All of it blocks on the file system.

use std::path::{Path, PathBuf};

use toolcell_catalog::{PluginSettings, Route, SecretSource};

pub(crate) const OVERLAPS: &str = "overlaps the plugin folder, the settings, the data or the compile cache";

pub(crate) fn has_writable(settings: &PluginSettings) -> bool {
    settings.dirs.iter().any(|dir| dir.write)
}

/// The error says why the plugin must be withdrawn.
pub(crate) fn check(
    settings: &PluginSettings,
    protected: &[PathBuf],
    links: &[Route],
    secrets: &[(&str, SecretSource)],
) -> Result<(), String> {
    check_writable(settings, protected, links).and_then(|()| check_secrets(settings, secrets))
}

fn check_writable(settings: &PluginSettings, protected: &[PathBuf], links: &[Route]) -> Result<(), String> {
    match settings.dirs.iter().find(|dir| dir.write && overlaps(&dir.host, protected, links)) {
        Some(dir) => {
            Err(format!("its writable folder {} {OVERLAPS}. Grant a folder apart from those.", dir.guest))
        }
        None => Ok(()),
    }
}

pub(crate) fn overlaps(folder: &Path, protected: &[PathBuf], links: &[Route]) -> bool {
    let folder = Route::of(folder);
    let overlaps = |kept: &Route| kept.passes_through(&folder) || folder.end().starts_with(kept.end());
    links.iter().any(overlaps) || protected.iter().any(|path| overlaps(&Route::of(path)))
}

fn check_secrets(settings: &PluginSettings, secrets: &[(&str, SecretSource)]) -> Result<(), String> {
    let is_readable = |source: &SecretSource| match source {
        SecretSource::Env(name) => settings.env.contains(name),
        SecretSource::File(path) => {
            settings.dirs.iter().any(|dir| Route::of(path).passes_through(&Route::of(&dir.host)))
        }
        _ => false,
    };
    match secrets.iter().find(|(_, source)| is_readable(source)) {
        Some((name, _)) => {
            Err(format!("it could read its secret '{name}' through `env` or `dirs`. Keep them apart."))
        }
        None => Ok(()),
    }
}
