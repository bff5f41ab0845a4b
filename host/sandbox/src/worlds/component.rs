//! A loaded component of any world. Each world's file adds the methods that concern only that world.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use toolcell_catalog::internal::text::matches_pattern;
use toolcell_catalog::{Digest, PluginSettings, Result, Tool};

use super::connector::ConnectorCode;
use super::describe::Candidate;
use super::shared_tools::SharedTools;
use super::{Described, World};
use crate::compile::is_large;
use crate::instance::SharedEngine;
use crate::store::PluginLocation;

/// A plugin's code, compiled, linked and described. All scopes share it, and cloning it is cheap.
#[derive(Clone)]
pub struct Component(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    engine: Arc<SharedEngine>,
    pub(super) digest: Digest,
    pub(super) is_large: bool,
    pub(super) has_interpreter: bool,
    world: Option<&'static str>,
    described: Arc<dyn Described>,
    /// The component's connector, which it may export whatever its world.
    pub(super) connector: Option<Arc<ConnectorCode>>,
    pub(super) tools: SharedTools,
}

impl Component {
    /// Finishes loading a linked component, by asking it to describe itself.
    pub(crate) async fn describe(world: &dyn World, candidate: &Candidate<'_>) -> Result<Self> {
        let connector = ConnectorCode::find(candidate).await?;
        let described = world.describe(candidate).await?;
        Ok(Self(Arc::new(Loaded {
            engine: candidate.engine.clone(),
            digest: candidate.plugin.digest(),
            is_large: is_large(candidate.plugin),
            has_interpreter: candidate.has_interpreter,
            world: world.name(),
            described,
            connector,
            tools: SharedTools::default(),
        })))
    }

    /// Makes a plugin of something that is not WebAssembly, and whose calls another component runs.
    #[cfg(feature = "openapi")]
    pub(super) fn run_by(
        runner: &Self,
        digest: Digest,
        world: &'static str,
        described: impl Described,
    ) -> Self {
        Self(Arc::new(Loaded {
            engine: runner.engine().clone(),
            digest,
            is_large: runner.0.is_large,
            has_interpreter: false,
            world: Some(world),
            described: Arc::new(described),
            connector: None,
            tools: SharedTools::default(),
        }))
    }

    /// Returns the component's operations and providers, as catalog entries for a plugin with this name and these
    /// settings. All who ask with the same ones get the same entries. Fails on an invalid name.
    pub fn tools(
        &self,
        name: &str,
        settings: &PluginSettings,
        location: PluginLocation,
    ) -> Result<Vec<Tool>> {
        self.0.described.tools(self, name, settings, location)
    }

    /// Returns the names of all of the operations, whichever of them a plugin's settings select.
    pub fn operations(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.described.operations().into_iter().flat_map(|all| all.keys()).map(String::as_str)
    }

    /// Returns a sentence for each function or operation that cannot be offered, which says why.
    pub fn left_out(&self) -> &[String] {
        self.0.described.left_out()
    }

    /// Returns a sentence for each setting that is likely a mistake for this component.
    pub fn check_settings(&self, settings: &PluginSettings) -> Vec<String> {
        self.0.described.check_settings(settings)
    }

    /// Whether an entry of a sidecar's `operations` selects this operation, by its name or by one of its labels.
    pub fn selects(&self, entry: &str, operation: &str) -> bool {
        let entry = entry.trim().to_lowercase();
        let labels = self.0.described.labels(operation).iter().map(String::as_str);
        labels.chain([operation]).any(|name| matches_pattern(&entry, &name.to_lowercase()))
    }

    /// Returns the name of the component's world, if that is one of Toolcell's.
    pub fn world(&self) -> Option<&'static str> {
        self.0.world
    }

    /// Returns what the component's world has learnt about it, if that is a `T`.
    pub(super) fn described<T: Described>(&self) -> Option<&T> {
        (&*self.0.described as &dyn Any).downcast_ref()
    }

    /// Like [`described`](Self::described), for a caller that keeps the result.
    pub(super) fn share_described<T: Described>(&self) -> Option<Arc<T>> {
        (self.0.described.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// Identifies the plugins whose instances are interchangeable within a scope.
    pub(super) fn fingerprint(&self, name: &str, settings: &PluginSettings) -> Digest {
        // Only a derived trait is sure to cover a setting that is added later. `Hash` will not do: it gives a hasher
        // the same input for some different paths, and two tenants' folders must never be taken for one.
        Digest::of(format!("{:?}", (name, self.0.digest, settings)))
    }

    pub(super) fn engine(&self) -> &Arc<SharedEngine> {
        &self.0.engine
    }
}

impl PartialEq for Component {
    fn eq(&self, other: &Self) -> bool {
        self.0.digest == other.0.digest
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Component").field(&self.0.digest).finish()
    }
}
