//! Checks a plugin and its settings before they are stored.

use std::path::Path;
use std::sync::Arc;

use tokio::task::spawn_blocking;
use toolcell_catalog::internal::{ListingExt, PluginLevel, ResolvedPath};
use toolcell_catalog::{Error, ErrorKind, Listing, Plugin, PluginSettings, Result, SecretSource};
use toolcell_sandbox::{Component, PluginLocation};

use super::Stored;
use super::index::Entry;
use crate::config::sidecar;
use crate::offer::Offer;
use crate::offer::handles::ComponentHandle;
use crate::offer::merge::{Merged, Origin, Settled};

impl Stored {
    /// Loads a component as every node will. Keep what it gives until the plugin is [taken up](Self::take_up), so
    /// that it is not loaded twice. `how_to_sign` is the sentence that ends the refusal of a signature.
    pub async fn vet(
        &self,
        name: &str,
        wasm: Vec<u8>,
        signature: Option<String>,
        how_to_sign: &'static str,
    ) -> Result<(Plugin, Component)> {
        let refused =
            |why: &str| invalid(format!("the plugin '{name}' is refused, and nothing was stored: {why}"));
        let (plugin, component) =
            self.load(name, wasm, signature, how_to_sign).await.map_err(|error| match error.kind() {
                ErrorKind::Busy | ErrorKind::Internal => error,
                _ => refused(error.message()),
            })?;
        let (settings, mut listing) = (plugin.settings(), Listing::default());
        let scope = PluginLevel::Everyone.example();
        let offer = Offer {
            origin: name,
            site: PluginLocation::default(),
            name,
            component: &component,
            settings,
            protected: self.0.base.protected_from(&scope, &[]),
            secrets: &[],
            detector_limits: settings.limits,
        };
        match offer.add_to(&mut listing, |_| true) {
            true => Ok((plugin, Component::clone(&component))),
            false => Err(refused(&String::from_iter(listing.diagnostics().iter().map(|it| &*it.message)))),
        }
    }

    /// Checks the text of a sidecar, with what it inherits from wider levels.
    pub async fn vet_settings(&self, reach: &PluginLevel, name: &str, text: String) -> Result<()> {
        let (stored, scope) = (self.clone(), reach.example());
        let places = PluginLevel::around(&scope).map(|level| (level, name.to_lowercase()));
        let depth = places.iter().position(|(level, _)| level == reach).unwrap_or(0);
        let entries = places.map(|place| self.0.index.borrow().get(&place).cloned());
        let check = move || {
            let (sidecar, folder) = (sidecar::parse(&text)?, Path::new(""));
            let mut merged = Merged::new(&scope);
            let has_code = |entry: &Option<Arc<Entry>>| entry.as_ref().is_some_and(|it| it.content.is_some());
            let home = entries[..=depth].iter().rposition(has_code).unwrap_or(0);
            for (depth, entry) in entries[..depth].iter().enumerate() {
                if let Some(Ok(wider)) = entry.as_ref().and_then(|it| it.sidecar.as_ref()) {
                    merged.lay_over(wider, Origin { folder, depth }, depth >= home);
                }
            }
            // As a tenant's, so that what the root keeps for `default` is checked too.
            merged.lay_over(&sidecar, Origin { folder, depth: depth.max(1) }, true);
            let Settled { settings, secrets, .. } = merged.finish();
            let files = secrets.iter().filter_map(|(_, source)| match source {
                SecretSource::File(path) => Some(path.as_path()),
                _ => None,
            });
            let mut paths = sidecar.allow.dirs.iter().flatten().map(|dir| Path::new(&dir.host)).chain(files);
            if let Some(path) = paths.find(|path| !path.is_absolute()) {
                return Err(format!(
                    "{path:?} must be an absolute path, since stored settings lie in no folder."
                ));
            }
            let links = stored.links(&settings);
            let refusals = stored.0.base.protected_from(&scope, &links).refusals(&settings, &secrets);
            refusals.into_iter().next().map_or(Ok(()), Err)
        };
        let refused = |why| invalid(format!("the settings are refused, and the old ones stay: {why}"));
        spawn_blocking(check).await.map_err(stopped)?.map_err(refused)
    }

    pub(super) async fn load(
        &self,
        name: &str,
        wasm: Vec<u8>,
        signature: Option<String>,
        how_to_sign: &'static str,
    ) -> Result<(Plugin, ComponentHandle)> {
        let (base, name) = (self.0.base.clone(), name.to_owned());
        let hash = move || {
            let signed = base.signers.iter().try_for_each(|it| it.check(&wasm, signature.as_deref()));
            signed
                .map_err(|why| invalid(format!("{why} {how_to_sign}")))
                .and_then(|()| Plugin::new(&name, wasm))
        };
        let plugin = spawn_blocking(hash).await.map_err(stopped)??;
        self.0.base.sandbox.load(&plugin).await.map(|component| (plugin, component))
    }

    /// Blocks on the file system.
    pub(super) fn links(&self, settings: &PluginSettings) -> Vec<ResolvedPath> {
        let folders = self.0.folders.iter().filter(|_| !settings.dirs.is_empty());
        folders.flat_map(|folder| folder.links().to_vec()).collect()
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArguments, message)
}

fn stopped(_: tokio::task::JoinError) -> Error {
    Error::new(ErrorKind::Internal, "the host failed during the check; see its log")
}
