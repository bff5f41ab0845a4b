//! Checks a plugin and its settings before they are stored.

use std::path::Path;

use tokio::task::spawn_blocking;
use toolcell_catalog::internal::{ListingExt, PluginLevel, ResolvedPath};
use toolcell_catalog::{Error, ErrorKind, Listing, Plugin, PluginSettings, Result, SecretSource};
use toolcell_sandbox::{Component, PluginLocation};

use super::Stored;
use super::index::layers;
use crate::config::sidecar;
use crate::offer::handles::ComponentHandle;
use crate::offer::levels::{Level, PluginKey};
use crate::offer::merge::MergedSettings;
use crate::offer::{LoadedPlugin, overrides};

impl Stored {
    /// Checks a component by loading it as every node will. Keep the result until the plugin [is live](Self::take_up),
    /// so that it is not loaded twice. `how_to_sign` is the sentence that ends the refusal of a signature.
    pub async fn validate(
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
        let settings = plugin.settings();
        let mut listing = Listing::default();
        let scope = PluginLevel::Everyone.example();
        let offer = LoadedPlugin {
            origin: name,
            location: PluginLocation::default(),
            name,
            component: &component,
            settings,
            protected: self.0.context.protected_from(&scope, &[]),
            secrets: &[],
            detector_limits: settings.limits,
        };
        match offer.add_to(&mut listing, |_| true) {
            true => Ok((plugin, Component::clone(&component))),
            false => Err(refused(&String::from_iter(listing.diagnostics().iter().map(|it| &*it.message)))),
        }
    }

    /// Checks the text of a sidecar, with what it inherits from wider levels.
    pub async fn validate_settings(&self, level: &PluginLevel, name: &str, text: String) -> Result<()> {
        let stored = self.clone();
        let scope = level.example();
        let depth = Level(level.clone()).depth();
        let entries =
            PluginKey::visible_to(&scope, name).map(|key| self.0.index.borrow().entries.get(&key).cloned());
        let check = move || {
            let sidecar = sidecar::parse(&text)?;
            let new = Ok(sidecar.clone());
            let mut layers = layers(&entries);
            let winner = overrides::winner(&layers[..=depth]).unwrap_or(0);
            // The new text inherits only from the valid sidecars of wider levels.
            for (other_depth, layer) in layers.iter_mut().enumerate() {
                layer.sidecar.take_if(|sidecar| other_depth >= depth || sidecar.is_err());
            }
            // A sidecar for everyone is checked as a tenant's, so that what it keeps for `default` is checked too.
            layers[depth.max(1)].sidecar = Some(&new);
            let MergedSettings { settings, secrets, .. } =
                overrides::settings(&layers, winner, &scope).map_err(|error| error.message)?;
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
            let refusals = stored.0.context.protected_from(&scope, &links).refusals(&settings, &secrets);
            match refusals.into_iter().next() {
                Some(why) => Err(why),
                None => Ok(()),
            }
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
        let (context, name) = (self.0.context.clone(), name.to_owned());
        let hash = move || {
            if let Some(signers) = &context.signers {
                signers
                    .check(&wasm, signature.as_deref())
                    .map_err(|why| invalid(format!("{why} {how_to_sign}")))?;
            }
            Plugin::new(&name, wasm)
        };
        let plugin = spawn_blocking(hash).await.map_err(stopped)??;
        self.0.context.sandbox.load(&plugin).await.map(|component| (plugin, component))
    }

    /// The targets of the plugin folders' links, if these settings grant any folder. Blocks on the file system.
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
