//! Offers the stream guard that is part of the host. It is the last source, so any other of its name wins.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use toolcell_catalog::{
    BoxError, Detector, Error, ErrorKind, GuardOptions, Limits, Listing, Plugin, Result, STREAM_GUARD,
    ScopeId, ToolSource, Watcher,
};
use toolcell_sandbox::Sandbox;

pub(crate) struct Bundled(Arc<LazyGuard>);

/// It is compiled for the first stream, so a host that opens none does not pay for it.
struct LazyGuard {
    sandbox: Sandbox,
    loaded: OnceCell<Arc<dyn Detector>>,
}

impl Bundled {
    pub fn new(sandbox: Sandbox) -> Self {
        Self(Arc::new(LazyGuard { sandbox, loaded: OnceCell::new() }))
    }
}

#[async_trait]
impl ToolSource for Bundled {
    async fn list(&self, _: &ScopeId) -> Result<Listing, BoxError> {
        let mut listing = Listing::default();
        listing.add_detector(self.0.clone());
        Ok(listing)
    }

    fn name(&self) -> &str {
        "the bundled plugins"
    }
}

impl LazyGuard {
    async fn get(&self) -> Result<&Arc<dyn Detector>> {
        let load = async || {
            let plugin = Plugin::new(STREAM_GUARD, toolcell_bundled::STREAM_GUARD)?;
            let component = self.sandbox.load(&plugin).await;
            let component = component.map_err(|why| {
                Error::new(why.kind(), format!("the bundled stream guard did not load: {why}"))
            })?;
            let detector = component.detector(STREAM_GUARD, plugin.settings(), Limits::DETECTOR);
            detector.ok_or_else(|| Error::new(ErrorKind::Internal, "the bundled stream guard is no detector"))
        };
        self.loaded.get_or_try_init(load).await
    }
}

#[async_trait]
impl Detector for LazyGuard {
    fn name(&self) -> &str {
        STREAM_GUARD
    }

    fn is_bundled(&self) -> bool {
        true
    }

    async fn formats(&self) -> Result<&[String]> {
        self.get().await?.formats().await
    }

    async fn open(
        &self,
        scope: &ScopeId,
        options: &GuardOptions,
        ceilings: &Limits,
    ) -> Result<Box<dyn Watcher>> {
        self.get().await?.open(scope, options, ceilings).await
    }
}
