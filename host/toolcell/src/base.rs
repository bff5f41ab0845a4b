//! What all sources of one runtime share.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use toolcell_catalog::{PluginSettings, Registry, ScopeId, SecretSource, WeakRegistry};
use toolcell_sandbox::Sandbox;

pub(crate) struct Base {
    pub sandbox: Sandbox,
    /// What no plugin may be able to write.
    pub protected: Vec<PathBuf>,
    /// Weak, since the registry owns the sources.
    pub registry: OnceLock<WeakRegistry>,
}

impl Base {
    pub fn registry(&self) -> Option<Registry> {
        self.registry.get()?.upgrade()
    }

    /// Of one scope, or else of all.
    pub fn invalidate(&self, scope: Option<&ScopeId>) {
        match (self.registry(), scope) {
            (Some(registry), None) => registry.invalidate(),
            (Some(registry), Some(id)) => {
                registry.scope(id.tenant(), id.env()).iter().for_each(|it| it.invalidate())
            }
            (None, _) => {}
        }
    }

    /// Refuses grants that would let a plugin widen its own, or read its secrets. Blocks on the file system.
    pub fn check_grants(&self, settings: &PluginSettings) -> Result<(), String> {
        let dirs: Vec<_> = settings.dirs.iter().map(|dir| (dir, resolve(&dir.host))).collect();
        for (dir, host) in dirs.iter().filter(|(dir, _)| dir.write) {
            let overlaps = |kept: &PathBuf| host.starts_with(resolve(kept)) || is_reached_through(kept, host);
            if self.protected.iter().any(overlaps) {
                return Err(format!(
                    "its writable folder {} overlaps the plugin folder, the settings, the data or the compile \
                     cache. Grant a folder apart from those.",
                    dir.guest
                ));
            }
        }
        let is_readable = |source: &SecretSource| match source {
            SecretSource::Env(name) => settings.env.contains(name),
            SecretSource::File(path) => dirs.iter().any(|(_, host)| is_reached_through(path, host)),
            _ => false,
        };
        match settings.secrets.iter().find(|(_, secret)| is_readable(&secret.source)) {
            Some((name, _)) => {
                Err(format!("it could read its secret '{name}' through `env` or `dirs`. Keep them apart."))
            }
            None => Ok(()),
        }
    }
}

/// Whether `path` is in `folder`, or a link on the way to it is.
fn is_reached_through(path: &Path, folder: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let is_link_within =
        |step: &Path| step.is_symlink() && step.parent().is_some_and(|it| resolve(it).starts_with(folder));
    resolve(&path).starts_with(folder) || path.ancestors().any(is_link_within)
}

/// Where a path leads, also if the end of it does not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}
