//! Offers the components of a host's own [`PluginSource`].

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use toolcell_catalog::internal::LimitsExt;
use toolcell_catalog::internal::text::duration;
use toolcell_catalog::{BoxError, Diagnostic, Limits, Listing, PluginSource, ScopeId, ToolSource};
use toolcell_sandbox::PluginLocation;

use crate::offer::context::SourceContext;
use crate::offer::{LOAD_TIMEOUT, LoadedPlugin};

const SOURCE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Supplied {
    pub source: Box<dyn PluginSource>,
    pub context: Arc<SourceContext>,
}

#[async_trait]
impl ToolSource for Supplied {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let asked = tokio::time::timeout(SOURCE_TIMEOUT, self.source.plugins(scope)).await;
        let plugins =
            asked.map_err(|_| format!("it gave no answer within {}", duration(SOURCE_TIMEOUT)))??;
        let outcomes = join_all(plugins.iter().map(|plugin| self.context.sandbox.load(plugin))).await;

        let mut listing = Listing::default();
        for (plugin, outcome) in plugins.iter().zip(&outcomes) {
            let (name, settings) = (plugin.name(), plugin.settings());
            let origin = &format!("plugin '{name}'");
            let component = match outcome {
                Ok(component) => component,
                Err(refusal) => {
                    listing.report(Diagnostic::error(origin, refusal).about(name));
                    continue;
                }
            };
            let location = PluginLocation { component: origin.clone(), settings: "its settings".to_owned() };
            let secrets =
                &Vec::from_iter(settings.secrets.iter().map(|(name, it)| (&**name, it.source.clone())));
            let protected = self.context.protected_from(scope, &[]);
            let detector_limits =
                if settings.limits == Limits::default() { Limits::DETECTOR } else { settings.limits };
            LoadedPlugin { origin, location, name, component, settings, protected, secrets, detector_limits }
                .add_to(&mut listing, |_| true);
        }
        Ok(listing)
    }

    fn name(&self) -> &str {
        self.source.name()
    }

    fn timeout(&self) -> Duration {
        LOAD_TIMEOUT
    }
}
