//! Refuses grants that would let a plugin widen its own grants, or read a secret or the host's own state. These checks
//! block on the file system.

mod advice;
mod plugin_folder;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::{DirGrant, PluginSettings, ScopeId, SecretSource};

pub(crate) const OVERLAPS: &str = "overlaps the plugin folder, the settings, the data or the compile cache";

/// `/proc` shows the host's environment and command line, and with them the credentials key and the database's
/// password.
const PROCESSES: &str = "/proc";
/// `/dev` shows the disks, if the host runs as root.
const DEVICES: &str = "/dev";
const OWN_VARIABLES: &str = "TOOLCELL_";
/// The variables that the host reads its own keys and passwords from.
pub(crate) const OWN_SECRETS: [&str; 5] =
    ["TOOLCELL_CREDENTIALS_KEY", "TOOLCELL_DATABASE", "TOOLCELL_KEY", "TOOLCELL_UPSTREAM_KEY", "PGPASSWORD"];

/// What a plugin of one scope must be kept from.
pub(crate) struct Protected<'a> {
    pub scope: &'a ScopeId,
    /// The protected paths, all absolute. The plugin folders are among them.
    pub paths: &'a [PathBuf],
    /// Unlike the other protected paths, a plugin folder may contain folders that plugins can read.
    pub plugin_folders: &'a [PathBuf],
    /// Where the links in the plugin folders lead.
    pub links: &'a [ResolvedPath],
}

impl Protected<'_> {
    /// Each reason why a plugin with these settings must be withdrawn. `secrets` includes withheld and overridden ones.
    pub fn refusals(&self, settings: &PluginSettings, secrets: &[(&str, SecretSource)]) -> Vec<String> {
        let folders = settings.dirs.iter().filter_map(|dir| self.refuse_folder(dir));
        let variables = settings.env.iter().filter(|name| is_own_variable(name)).map(|name| {
            format!(
                "its `env` has {name}, which is Toolcell's own. Remove it, and give the plugin what it needs under \
                 another name or in [config]."
            )
        });
        let own_secrets = settings.secrets.iter().filter(|(_, it)| self.is_own_secret(&it.source));
        let own_secrets = own_secrets.map(|(name, _)| {
            format!("its secret '{name}' is one of Toolcell's own keys or files. Give the plugin a secret of its own.")
        });
        let own_databases = settings.databases.iter().filter(|it| self.is_own_secret(&it.url)).map(|it| {
            format!("its database '{}' is Toolcell's own. Give the plugin a database of its own.", it.name)
        });
        // An embedder's `secrets` lack the URLs, and a sidecar's have them too.
        let urls = settings.databases.iter().map(|it| (it.name.as_str(), &it.url));
        let sources = secrets.iter().map(|(name, source)| (*name, source)).chain(urls);
        let readable =
            BTreeSet::from_iter(sources.filter(|(_, it)| is_readable(it, settings)).map(|it| it.0));
        let readable = readable.into_iter().map(|name| {
            format!("it could read its secret '{name}' through `env` or `dirs`. Keep them apart.")
        });
        let own = own_secrets.chain(own_databases);
        let mut refusals = Vec::from_iter(folders.chain(variables).chain(own).chain(readable));
        refusals.dedup();
        refusals
    }

    fn refuse_folder(&self, dir: &DirGrant) -> Option<String> {
        let is_refused = |folder: &Path| {
            (dir.write && overlaps(folder, self.paths, self.links))
                || self.is_shown_by(ResolvedPath::of(folder).end())
        };
        if !is_refused(&dir.host) {
            return None;
        }
        let access = if dir.write { "writable" } else { "read-only" };
        let guest = &dir.guest;
        let folder = ResolvedPath::of(&dir.host);
        if is_of_system(folder.end()) {
            return Some(format!(
                "its {access} folder {guest} would show it the host's environment or disks. Grant another."
            ));
        }
        let advice = advice::other_folder(folder.end(), self, is_refused);
        Some(format!("its {access} folder {guest} {OVERLAPS}. {advice}"))
    }

    /// Whether reading in a folder could show something protected. A plugin cannot follow a link out of its folder, so
    /// only where a path ends matters.
    pub fn is_shown_by(&self, folder: &Path) -> bool {
        let mut private = self.paths.iter().filter(|path| !self.plugin_folders.contains(path));
        is_of_system(folder)
            || private.any(|path| is_nested(ResolvedPath::of(path).end(), folder))
            || self.plugin_folders.iter().any(|root| plugin_folder::is_shown_by(folder, root, self))
    }

    fn is_own_secret(&self, source: &SecretSource) -> bool {
        match source {
            SecretSource::Env(name) => OWN_SECRETS.iter().any(|own| own.eq_ignore_ascii_case(name)),
            SecretSource::File(path) => {
                let file = ResolvedPath::of(path);
                is_of_system(file.end())
                    || self.paths.iter().any(|own| ResolvedPath::of(own).end() == file.end())
            }
            _ => false,
        }
    }
}

/// Whether a plugin that writes in `folder` could change a protected file, or redirect a path that leads to one.
pub(crate) fn overlaps(folder: &Path, protected: &[PathBuf], links: &[ResolvedPath]) -> bool {
    let folder = ResolvedPath::of(folder);
    let overlaps = |kept: &ResolvedPath| kept.passes_through(&folder) || folder.end().starts_with(kept.end());
    links.iter().any(overlaps) || protected.iter().any(|path| overlaps(&ResolvedPath::of(path)))
}

fn is_nested(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

fn is_of_system(path: &Path) -> bool {
    path.starts_with(PROCESSES) || path == Path::new(DEVICES)
}

/// Windows ignores the letter case of a variable's name.
pub(crate) fn is_own_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.starts_with(OWN_VARIABLES) || OWN_SECRETS.contains(&name.as_str())
}

fn is_readable(secret: &SecretSource, settings: &PluginSettings) -> bool {
    match secret {
        SecretSource::Env(name) => settings.env.contains(name),
        SecretSource::File(path) => settings
            .dirs
            .iter()
            .any(|dir| ResolvedPath::of(path).passes_through(&ResolvedPath::of(&dir.host))),
        _ => false,
    }
}
