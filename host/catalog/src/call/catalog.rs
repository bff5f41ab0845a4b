//! The snapshot of a scope's tools, and the calls that start from it.

mod clashes;
mod lookup;
mod offers;
mod shapes;
mod tables;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use easy_ext::ext;
use futures_util::future::join_all;
use serde_json::Value;

use self::clashes::without_clashes;
pub(crate) use self::lookup::{NotFound, Wanted};
pub(crate) use self::offers::{CALL_TOOL, RUN_CODE_TOOL, SEARCH_TOOLS};
pub(crate) use self::tables::TableInterner;
use self::tables::Tables;
use crate::call::connector::pick_connector;
use crate::call::context::Target;
use crate::call::dispatch::{self, Dispatcher};
use crate::call::{
    Call, Connector, Detector, Diagnostic, DiagnosticKind, GuardOptions, GuardStream, Handler, Interpreter,
    Provider, Tool, ToolExt, ToolFilter,
};
use crate::capacity::workers::Workers;
use crate::model::{
    Arguments, CallOptions, Digest, Error, ErrorKind, Offer, Output, Result, ScopeId, ToolId,
};
use crate::settings::Approve;

const PROVIDERS_AT_ONCE: usize = 16;

/// A snapshot of one scope's tools. A catalog never changes, and cloning it is cheap.
///
/// A call through a catalog runs the code that it was built with, even after a reload.
#[derive(Clone)]
pub struct Catalog(Arc<Snapshot>);

struct Snapshot {
    scope: ScopeId,
    tables: Arc<Tables>,
    non_tools: NonToolPlugins,
    dispatcher: Arc<Dispatcher>,
    narrowed_from: Option<(Catalog, ToolFilter)>,
    /// The catalog whose tools this one offers in other ways than by themselves.
    offered_from: Option<(Catalog, Offer)>,
}

/// The plugins that are not tools. If two have the same name, the earlier in the list counts: that of the earlier
/// source, and within a source that of the most specific level.
#[derive(Clone, Default)]
pub(crate) struct NonToolPlugins {
    pub detectors: Vec<Arc<dyn Detector>>,
    pub connectors: Vec<Arc<dyn Connector>>,
    pub interpreter: Option<Arc<dyn Interpreter>>,
    /// What would be tools, if they matched their pins.
    pub withheld: Vec<Tool>,
    /// The handlers behind the entries that have a stand-in, by its key.
    pub handlers: Vec<(Digest, Arc<dyn Handler>)>,
}

impl Catalog {
    /// Builds a catalog from the `offered` tools and providers, each with its origin.
    pub(crate) fn new(
        scope: ScopeId,
        offered: Vec<(Tool, String)>,
        non_tools: NonToolPlugins,
        mut diagnostics: Vec<Diagnostic>,
        dispatcher: Arc<Dispatcher>,
    ) -> Self {
        let (providers, tools) = offered.into_iter().partition(|(it, _)| it.provider_descriptor().is_some());
        let entries =
            [tools, providers].into_iter().flat_map(|it| without_clashes(it, &mut diagnostics)).collect();
        let tables =
            dispatcher.tables.intern(entries, BTreeSet::from_iter(diagnostics).into_iter().collect());
        Self(Arc::new(Snapshot {
            scope,
            tables,
            non_tools,
            dispatcher,
            narrowed_from: None,
            offered_from: None,
        }))
    }

    /// Returns the part of this catalog that `filter` admits. The other tools can be neither seen nor called,
    /// except by a plugin that was granted them.
    pub fn narrowed(&self, filter: &ToolFilter) -> Self {
        if let Some((callable, offer)) = &self.0.offered_from {
            return callable.narrowed(filter).offering(*offer);
        }
        let kept = self.filter().map_or_else(|| filter.clone(), |earlier| earlier.intersection(filter));
        Self(Arc::new(Snapshot {
            scope: self.scope().clone(),
            tables: self.0.tables.narrowed(filter),
            non_tools: self.0.non_tools.clone(),
            dispatcher: self.0.dispatcher.clone(),
            narrowed_from: Some((self.whole().clone(), kept)),
            offered_from: None,
        }))
    }

    /// The scope that this catalog belongs to.
    pub fn scope(&self) -> &ScopeId {
        &self.0.scope
    }

    /// Every tool, sorted by plugin and operation.
    pub fn tools(&self) -> &[Tool] {
        self.0.tables.tools()
    }

    /// Every context provider, sorted by plugin and name.
    pub fn providers(&self) -> impl Iterator<Item = Provider<'_>> {
        let entries = self.entries()[self.tools().len()..].iter();
        entries.filter_map(|entry| Some(Provider { entry, descriptor: entry.provider_descriptor()? }))
    }

    /// Reads the global context providers, a few at a time. Returns each provider with its text or its error.
    pub async fn global_context(&self, options: CallOptions) -> Vec<(Provider<'_>, Result<String>)> {
        // Each `Output` is kept until the last has arrived, since only an `Output` counts against the result budget.
        let mut outputs = Vec::new();
        for some in self.providers().filter(Provider::is_global).collect::<Vec<_>>().chunks(PROVIDERS_AT_ONCE)
        {
            let reads = some.iter().map(|provider| {
                self.clone().run(
                    Wanted::Provider(provider.name()),
                    "{}".into(),
                    options.clone(),
                    Instant::now(),
                )
            });
            outputs.extend(some.iter().copied().zip(join_all(reads).await));
        }
        outputs.into_iter().map(|(provider, output)| (provider, text_of(provider.name(), output))).collect()
    }

    /// Reads a context provider, under the same checks and limits as a call. `request` is an object.
    pub async fn provide(
        &self,
        name: &str,
        request: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<String> {
        text_of(name, self.clone().run(Wanted::Provider(name), request.into(), options, Instant::now()).await)
    }

    /// Opens a [`GuardStream`] for one response of a model.
    pub async fn guard(&self, options: GuardOptions) -> Result<GuardStream> {
        GuardStream::open(self, options).await
    }

    /// The errors and warnings from building the catalog.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.tables.diagnostics
    }

    /// Finds a tool by plugin and operation. `component:jq` names the plugin `jq` too. The error says why the tool
    /// is missing, or suggests a similar one.
    pub fn get(&self, plugin: &str, operation: &str) -> Result<&Tool> {
        self.find(plugin, operation).ok_or_else(|| self.not_found(Wanted::Id(plugin, operation)).error)
    }

    /// Finds a tool by the name that a model uses. The error is as for [`get`](Self::get).
    pub fn named(&self, name: &str) -> Result<&Tool> {
        self.find_named(name).ok_or_else(|| self.not_found(Wanted::Name(name)).error)
    }

    /// Like [`get`](Self::get), but without the cost of looking for a suggestion.
    pub fn find(&self, plugin: &str, operation: &str) -> Option<&Tool> {
        Some(&self.entries()[self.position(Wanted::Id(plugin, operation))?])
    }

    /// Like [`named`](Self::named), but without the cost of looking for a suggestion.
    pub fn find_named(&self, name: &str) -> Option<&Tool> {
        Some(&self.entries()[self.position(Wanted::Name(name))?])
    }

    /// Calls a tool by plugin and operation.
    pub async fn call(
        &self,
        plugin: &str,
        operation: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        self.clone().run(Wanted::Id(plugin, operation), arguments.into(), options, Instant::now()).await
    }

    /// Calls a tool by the name that a model uses.
    pub async fn call_named(
        &self,
        name: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        self.clone().run(Wanted::Name(name), arguments.into(), options, Instant::now()).await
    }

    pub(crate) async fn run(
        self,
        wanted: Wanted<'_>,
        arguments: Arguments,
        options: CallOptions,
        began: Instant,
    ) -> Result<Output> {
        match self.position(wanted) {
            Some(position) if self.is_call_tool(position) => {
                Box::pin(self.run_named_in(position, arguments, options, began)).await
            }
            Some(position) => self.start_at(position, arguments, options, began).await,
            None => Err(Box::pin(dispatch::refuse_unknown(&self, wanted, arguments, options)).await),
        }
    }

    fn start_at(
        self,
        position: usize,
        arguments: Arguments,
        options: CallOptions,
        began: Instant,
    ) -> impl Future<Output = Result<Output>> {
        dispatch::start(Call::new(self, Target::Listed(position), arguments, options, None, began))
    }

    /// Answers a model's tool call with JSON, whatever happens: the result, or `{"error", "kind", "call_id"}`.
    /// The arguments are read [leniently](CallOptions::lenient).
    pub async fn dispatch(&self, name: &str, arguments: impl Into<Arguments>) -> Value {
        self.dispatch_with(name, arguments, CallOptions::new()).await
    }

    /// Like [`dispatch`](Self::dispatch), with options.
    pub async fn dispatch_with(
        &self,
        name: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Value {
        match self.call_named(name, arguments, options.lenient()).await {
            Ok(output) => output.value(),
            Err(error) => error.to_json(),
        }
    }

    pub(crate) fn dispatcher(&self) -> &Dispatcher {
        &self.0.dispatcher
    }

    /// Whether a plugin's calls must queue. The whole catalog decides, since a caller who cannot see the exclusive
    /// tool must still wait for it.
    pub(crate) fn has_exclusive_tool(&self, plugin: &str) -> bool {
        self.whole().0.tables.has_exclusive_tool(plugin)
    }

    pub(crate) fn interpreter(&self) -> Option<&Arc<dyn Interpreter>> {
        self.0.non_tools.interpreter.as_ref()
    }

    pub(crate) fn handler_behind(&self, key: Digest) -> Option<&dyn Handler> {
        self.0.non_tools.handlers.iter().find(|(own, _)| *own == key).map(|(_, handler)| &**handler)
    }

    pub(crate) fn entries(&self) -> &[Tool] {
        &self.0.tables.entries
    }

    pub(crate) fn is_snapshot(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Methods of [`Catalog`] for Toolcell's own crates.
#[ext(CatalogExt)]
pub impl Catalog {
    /// Like [`provide`](Catalog::provide), by the provider's plugin and its own name, and with the call's whole output.
    async fn call_provider(
        &self,
        plugin: &str,
        provider: &str,
        request: Arguments,
        options: CallOptions,
    ) -> Result<Output> {
        let name = ToolId::new(plugin, provider)?.catalog_name(true);
        self.clone().run(Wanted::Provider(&name), request, options, Instant::now()).await
    }

    /// The combination of all filters that narrowed this catalog, or `None` if it was not narrowed.
    fn filter(&self) -> Option<&ToolFilter> {
        self.callable().0.narrowed_from.as_ref().map(|(_, filter)| filter)
    }

    /// The scope's detectors. If two have the same name, the earlier counts.
    fn detectors(&self) -> impl Iterator<Item = &dyn Detector> {
        self.0.non_tools.detectors.iter().map(Arc::as_ref)
    }

    /// Returns the [profile](Handler::profile) of one of this catalog's entries.
    fn profile(&self, tool: &Tool) -> Option<Value> {
        let own = tool.handler();
        own.stand_in_key().map_or(Some(own), |key| self.handler_behind(key))?.profile()
    }

    /// The tools that can be neither seen nor called, since they differ from their pins.
    fn withheld(&self) -> &[Tool] {
        &self.0.non_tools.withheld
    }

    /// The scope's connectors. If two have the same name, the earlier counts.
    fn connectors(&self) -> &[Arc<dyn Connector>] {
        &self.0.non_tools.connectors
    }

    /// The connector that serves a body type, preferring one that is named after the type.
    fn connector(&self, body_type: &str) -> Option<&Arc<dyn Connector>> {
        pick_connector(self.connectors(), body_type)
    }

    /// Like [`call`](Catalog::call), for a tool that is in no catalog.
    async fn call_unlisted(&self, tool: Tool, arguments: Arguments, options: CallOptions) -> Result<Output> {
        let call = Call::new(self.clone(), Target::Unlisted(tool), arguments, options, None, Instant::now());
        dispatch::start(call).await
    }

    /// The workers on which long work for this catalog's tenant runs.
    fn workers(&self) -> &Arc<Workers> {
        &self.0.dispatcher.workers
    }

    /// Whether a call of this name could need approval, itself or for a call that it makes.
    fn may_need_approval(&self, name: &str) -> bool {
        self.whole().0.tables.has_approvals
            || (name == RUN_CODE_TOOL && self.dispatcher().code.approve != Approve::default())
    }

    /// Whether this call needs approval before it starts. The calls that it goes on to make are not foreseen.
    fn needs_approval(&self, name: &str, arguments: &Arguments) -> bool {
        self.tool_behind(name, arguments).is_some_and(Tool::needs_approval)
    }

    /// The catalog with each tool that the caller may call, whether by itself, through `call_tool` or in a script.
    fn callable(&self) -> &Self {
        self.0.offered_from.as_ref().map_or(self, |(callable, _)| callable)
    }

    /// Compiles the plugin that runs scripts, unless that is done, so that the first script need not wait.
    async fn prepare_scripts(&self) -> Result<()> {
        super::code::interpreter(self)?.load().await
    }

    /// The catalog before it was narrowed.
    fn whole(&self) -> &Self {
        let callable = self.callable();
        callable.0.narrowed_from.as_ref().map_or(callable, |(whole, _)| whole)
    }

    /// Whether plugins are still compiling that [`Scope::catalog`](crate::Scope::catalog) would wait for.
    fn is_partial(&self) -> bool {
        self.diagnostics().iter().any(|it| it.kind == DiagnosticKind::Compiling { is_awaited: true })
    }
}

fn text_of(provider: &str, output: Result<Output>) -> Result<String> {
    output?.parse().map_err(|_| Error::new(ErrorKind::Output, format!("'{provider}' gave no text")))
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog")
            .field("scope", self.scope())
            .field("tools", &self.tools())
            .field("diagnostics", &self.diagnostics())
            .finish()
    }
}
