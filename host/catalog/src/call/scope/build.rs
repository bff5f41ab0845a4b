//! Asks the sources, and builds a scope's next catalog from their answers.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::{BuiltCatalog, Scope};
use crate::call::catalog::NonToolPlugins;
use crate::call::{
    CODE_EXEC, Catalog, Diagnostic, DiagnosticExt, DiagnosticKind, Listing, OpenWorkspace, Pins, Runner,
    Tool, ToolSource,
};
use crate::model::text::duration;
use crate::model::{Error, ErrorKind, Result, ScopeId, ToolId, ToolIdExt};

/// How soon a source that failed as a whole is asked again.
const RETRY_FAILED_SOURCE: Duration = Duration::from_secs(10);

impl Scope {
    pub(super) async fn build(&self) -> Catalog {
        let registry = &self.registry.0;
        let generation = self.slot.generation(&self.registry);
        let answers = join_all(registry.sources.iter().map(|source| ask(&**source, self.id()))).await;

        let mut gathered = SourceResults::default();
        for (source, answer) in registry.sources.iter().zip(answers) {
            match answer {
                Ok(listing) => gathered.add(source.name(), listing),
                Err(why) => gathered.fail(Diagnostic::error(source.name(), why)),
            }
        }
        gathered.add_uploads();
        for error in gathered.withhold_changed() {
            // No source knows of this error, so none has logged it.
            if self.slot.latest.load().as_ref().is_none_or(|it| !it.catalog.diagnostics().contains(&error)) {
                let (tenant, env) = (self.id().tenant().as_str(), self.id().env().as_str());
                tracing::warn!(tenant, env, "{}", error.for_operator().message);
            }
            gathered.diagnostics.push(error);
        }
        if let Some(workspace) = gathered.workspace.take() {
            match code_exec(gathered.runner.take(), workspace).await {
                Ok(tool) => gathered.tools.insert(0, (tool, "the built-in tools".to_owned())),
                Err(why) => gathered.fail(Diagnostic::error(CODE_EXEC, why).about(ToolId::BUILT_IN)),
            }
        }
        let SourceResults { tools, non_tools, diagnostics, needs_retry, .. } = gathered;
        // If the machine failed to read a file, a catalog that has only expired is better than the incomplete new one.
        let is_unread = diagnostics.iter().any(|it| it.kind == DiagnosticKind::MachineError);
        let catalog = match self.slot.latest.load_full() {
            Some(expired) if is_unread && expired.generation >= generation => expired.catalog.clone(),
            _ => Catalog::new(self.id().clone(), tools, non_tools, diagnostics, registry.dispatcher.clone()),
        };
        let built = BuiltCatalog {
            catalog: catalog.clone(),
            generation,
            finished: Instant::now(),
            ttl: if needs_retry { registry.ttl.min(RETRY_FAILED_SOURCE) } else { registry.ttl },
            found_expired: OnceLock::new(),
        };
        self.slot.latest.store(Some(Arc::new(built)));
        catalog
    }
}

/// What the sources have returned so far.
#[derive(Default)]
struct SourceResults {
    /// The tools and providers, each with its origin.
    tools: Vec<(Tool, String)>,
    non_tools: NonToolPlugins,
    diagnostics: Vec<Diagnostic>,
    runner: Option<Arc<dyn Runner>>,
    workspace: Option<Arc<dyn OpenWorkspace>>,
    claims: Vec<String>,
    uploads: Option<Box<Listing>>,
    pins: Vec<Pins>,
    needs_retry: bool,
}

impl SourceResults {
    fn add(&mut self, source: &str, mut listing: Listing) {
        listing.remove_claimed(&self.claims, source, "a stored plugin");
        self.uploads = self.uploads.take().or(listing.uploads);
        self.claims.append(&mut listing.claims);
        self.pins.append(&mut listing.pins);
        self.needs_retry |= listing.diagnostics.iter().any(|it| it.is_outage);
        let with_origin = |(tool, origin): (_, Option<String>)| (tool, origin.unwrap_or(source.to_owned()));
        self.tools.extend(listing.tools.into_iter().map(with_origin));
        self.non_tools.detectors.extend(listing.detectors.into_iter().rev());
        self.non_tools.connectors.extend(listing.connectors.into_iter().rev());
        self.non_tools.handlers.extend(listing.handlers);
        self.diagnostics.extend(listing.diagnostics);
        self.runner = self.runner.take().or(listing.runner);
        self.non_tools.interpreter = self.non_tools.interpreter.take().or(listing.interpreter);
        self.workspace = self.workspace.take().or(listing.workspace);
    }

    /// Adds the tenant's uploads last. One must not get the calls of an operator's plugin, even while that is broken.
    fn add_uploads(&mut self) {
        const SOURCE: &str = "the uploads";
        let Some(mut uploads) = self.uploads.take() else { return };
        let offered = self.tools.iter().map(|(tool, _)| tool.id().plugin());
        let broken = self.diagnostics.iter().filter(|it| it.is_error()).filter_map(|it| it.plugin.as_deref());
        let mut taken = Vec::from_iter(offered.chain(broken).map(str::to_owned));
        taken.dedup();
        taken.append(&mut self.claims);
        uploads.remove_claimed(&taken, SOURCE, "a plugin of the operator's");
        self.add(SOURCE, *uploads);
    }

    /// Sets aside the tools that differ from their pins, and returns the errors that say so.
    fn withhold_changed(&mut self) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for pins in &self.pins {
            let (withheld, found) = pins.withhold(&mut self.tools);
            self.non_tools.withheld.extend(withheld);
            errors.extend(found);
        }
        errors
    }

    fn fail(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic.of_outage());
        self.needs_retry = true;
    }
}

async fn code_exec(runner: Option<Arc<dyn Runner>>, workspace: Arc<dyn OpenWorkspace>) -> Result<Tool> {
    let missing =
        "no plugin runs the workspace's plans. Add code-exec.wasm, or turn on the feature `bundled`.";
    runner.ok_or_else(|| Error::new(ErrorKind::Unavailable, missing))?.tool(workspace).await
}

async fn ask(source: &dyn ToolSource, scope: &ScopeId) -> Result<Listing, String> {
    let listing = AssertUnwindSafe(async { source.list(scope).await }).catch_unwind();
    match tokio::time::timeout(source.timeout(), listing).await {
        Ok(Ok(answer)) => answer.map_err(|error| format!("it could not list its tools: {error}")),
        Ok(Err(_panic)) => Err("it panicked while it listed its tools".to_owned()),
        Err(_) => Err(format!("it did not list its tools within {}", duration(source.timeout()))),
    }
}
