//! The snapshot of a scope's tools, and the calls that start from it.

mod clashes;
mod lookup;
mod shapes;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use serde_json::Value;

use self::clashes::without_clashes;
pub(crate) use self::lookup::{NotFound, spell_wanted};
use crate::audit::Unknown;
use crate::call::Target;
use crate::dispatch::{self, Gate};
use crate::text::{clip, nearest, one_line};
use crate::{
    Arguments, Call, CallOptions, Connector, Detector, Diagnostic, DiagnosticKind, Error, ErrorKind,
    GuardOptions, GuardStream, Output, Provider, Result, ScopeId, Tool, ToolFilter,
};

const PROVIDERS_AT_ONCE: usize = 16;

/// The tools of one scope at one moment. It never changes, and cloning it is cheap.
///
/// A call through a catalog runs the code that it was built with, even after a reload.
#[derive(Clone)]
pub struct Catalog(Arc<Snapshot>);

struct Snapshot {
    scope: ScopeId,
    /// The tools, and then the context providers, each sorted by id.
    entries: Vec<Tool>,
    /// The positions of the tools, sorted by name.
    by_name: Vec<usize>,
    /// The position of one exclusive tool of each plugin that has any, sorted by plugin.
    exclusive: Vec<usize>,
    unlisted: Unlisted,
    diagnostics: Vec<Diagnostic>,
    gate: Arc<Gate>,
    narrowed_from: Option<(Catalog, ToolFilter)>,
}

/// The plugins that are no tools. Of two with one name, the earlier counts: an earlier source's, and within
/// one the nearest level's.
#[derive(Clone, Default)]
pub(crate) struct Unlisted {
    pub detectors: Vec<Arc<dyn Detector>>,
    pub connectors: Vec<Arc<dyn Connector>>,
}

impl Catalog {
    /// Takes tools and providers with their origins.
    pub(crate) fn new(
        scope: ScopeId,
        offered: Vec<(Tool, String)>,
        unlisted: Unlisted,
        mut diagnostics: Vec<Diagnostic>,
        gate: Arc<Gate>,
    ) -> Self {
        let (providers, tools) = offered.into_iter().partition(|(it, _)| it.provider_traits().is_some());
        let entries =
            [tools, providers].into_iter().flat_map(|it| without_clashes(it, &mut diagnostics)).collect();
        Self::of(scope, entries, unlisted, BTreeSet::from_iter(diagnostics).into_iter().collect(), gate, None)
    }

    fn of(
        scope: ScopeId,
        entries: Vec<Tool>,
        unlisted: Unlisted,
        diagnostics: Vec<Diagnostic>,
        gate: Arc<Gate>,
        narrowed_from: Option<(Catalog, ToolFilter)>,
    ) -> Self {
        let tools = entries.partition_point(|entry| entry.provider_traits().is_none());
        let mut by_name: Vec<usize> = (0..tools).collect();
        by_name.sort_by_key(|&position| entries[position].name());
        let mut exclusive = Vec::from_iter((0..tools).filter(|&position| entries[position].is_exclusive()));
        exclusive.dedup_by_key(|position| entries[*position].id().plugin());
        Self(Arc::new(Snapshot {
            scope,
            entries,
            by_name,
            exclusive,
            unlisted,
            diagnostics,
            gate,
            narrowed_from,
        }))
    }

    /// The part of this catalog that `filter` names. The rest can be neither seen nor called, except by a
    /// plugin that was granted it.
    pub fn narrowed(&self, filter: &ToolFilter) -> Self {
        let entries = self.entries().iter().filter(|entry| filter.admits(entry)).cloned().collect();
        let diagnostics =
            self.diagnostics().iter().filter(|it| filter.concerns_caller(it)).cloned().collect();
        let kept = self.filter().map_or_else(|| filter.clone(), |earlier| earlier.intersection(filter));
        let from = (self.whole().clone(), kept);
        Self::of(
            self.scope().clone(),
            entries,
            self.0.unlisted.clone(),
            diagnostics,
            self.0.gate.clone(),
            Some(from),
        )
    }

    /// What all of its narrowings let through, if it was narrowed.
    #[doc(hidden)]
    pub fn filter(&self) -> Option<&ToolFilter> {
        self.0.narrowed_from.as_ref().map(|(_, filter)| filter)
    }

    /// Whose catalog this is.
    pub fn scope(&self) -> &ScopeId {
        &self.0.scope
    }

    /// Every tool, sorted by plugin and operation.
    pub fn tools(&self) -> &[Tool] {
        &self.0.entries[..self.0.by_name.len()]
    }

    /// Every context provider, sorted by plugin and name.
    pub fn providers(&self) -> impl Iterator<Item = Provider<'_>> {
        let entries = self.entries()[self.tools().len()..].iter();
        entries.filter_map(|entry| Some(Provider { entry, traits: entry.provider_traits()? }))
    }

    /// Reads the global providers, a few at a time. Each has its own text or its own error.
    pub async fn global_context(&self, options: CallOptions) -> Vec<(Provider<'_>, Result<String>)> {
        let mut texts = Vec::new();
        for some in self.providers().filter(Provider::is_global).collect::<Vec<_>>().chunks(PROVIDERS_AT_ONCE)
        {
            let reads = some.iter().map(|provider| self.provide(provider.name(), "{}", options.clone()));
            texts.extend(some.iter().copied().zip(join_all(reads).await));
        }
        texts
    }

    /// Reads a context provider, under the same checks and limits as a call. `request` is an object.
    pub async fn provide(
        &self,
        name: &str,
        request: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<String> {
        let found = self.providers().position(|provider| provider.name() == name).ok_or_else(|| {
            let wanted = one_line(&clip(name, 128));
            let hint = nearest(name, self.providers().map(|it| it.name()))
                .map(|it| format!(". Did you mean '{it}'?"));
            let message = format!("unknown context provider '{wanted}'{}", hint.unwrap_or_default());
            NotFound { wanted, error: Error::new(ErrorKind::UnknownTool, message) }
        });
        let found = found.map(|position| self.tools().len() + position);
        let output = self.run(found, request.into(), options).await?;
        output.parse().map_err(|_| Error::new(ErrorKind::Output, format!("'{name}' gave no text")))
    }

    /// Opens a stream for one response of a model.
    pub async fn guard(&self, options: GuardOptions) -> Result<GuardStream> {
        GuardStream::open(self, options).await
    }

    #[doc(hidden)]
    pub fn detectors(&self) -> impl Iterator<Item = &dyn Detector> {
        self.0.unlisted.detectors.iter().map(Arc::as_ref)
    }

    #[doc(hidden)]
    pub fn connectors(&self) -> &[Arc<dyn Connector>] {
        &self.0.unlisted.connectors
    }

    #[doc(hidden)]
    pub fn connector(&self, body_type: &str) -> Option<&Arc<dyn Connector>> {
        crate::connector::pick(self.connectors(), body_type)
    }

    /// What went wrong while the catalog was built.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// Finds a tool by plugin and operation. `component:jq` names the plugin `jq` too.
    pub fn get(&self, plugin: &str, operation: &str) -> Result<&Tool> {
        Ok(&self.0.entries[self.position(plugin, operation)?])
    }

    /// Finds a tool by the name that a model uses.
    pub fn named(&self, name: &str) -> Result<&Tool> {
        Ok(&self.0.entries[self.position_named(name)?])
    }

    /// Calls a tool by plugin and operation.
    pub async fn call(
        &self,
        plugin: &str,
        operation: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        self.run(self.position(plugin, operation), arguments.into(), options).await
    }

    /// Calls a tool by the name that a model uses.
    pub async fn call_named(
        &self,
        name: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        self.run(self.position_named(name), arguments.into(), options).await
    }

    /// [`call`](Self::call) for a tool that is in no catalog.
    #[doc(hidden)]
    pub async fn call_unlisted(
        &self,
        tool: Tool,
        arguments: Arguments,
        options: CallOptions,
    ) -> Result<Output> {
        dispatch::run(&Call::new(
            self.clone(),
            Target::Unlisted(tool),
            arguments,
            options,
            None,
            Instant::now(),
        ))
        .await
    }

    async fn run(
        &self,
        found: Result<usize, NotFound>,
        arguments: Arguments,
        options: CallOptions,
    ) -> Result<Output> {
        dispatch::run(&self.clone().prepare(found, arguments, options, Instant::now())?).await
    }

    pub(crate) fn prepare(
        self,
        found: Result<usize, NotFound>,
        arguments: Arguments,
        options: CallOptions,
        began: Instant,
    ) -> Result<Call> {
        match found {
            Ok(position) => Ok(Call::new(self, Target::Listed(position), arguments, options, None, began)),
            Err(NotFound { wanted, error }) => {
                let call = Unknown { scope: self.scope().clone(), wanted, arguments, options, parent: None };
                Err(self.gate().turn_away(call, error))
            }
        }
    }

    /// Answers a model's tool call with JSON, whatever happens: the result, or `{"error", "kind", "call_id"}`.
    /// The arguments are read [leniently](CallOptions::lenient).
    pub async fn dispatch(&self, name: &str, arguments: impl Into<Arguments>) -> Value {
        self.dispatch_with(name, arguments, CallOptions::new()).await
    }

    /// [`dispatch`](Self::dispatch) with options.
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

    pub(crate) fn gate(&self) -> &Gate {
        &self.0.gate
    }

    /// Whether a plugin's calls must queue. A caller that is not shown the exclusive tool must wait for it too.
    pub(crate) fn has_exclusive_tool(&self, plugin: &str) -> bool {
        let Snapshot { exclusive, entries, .. } = &*self.whole().0;
        exclusive.binary_search_by_key(&plugin, |&position| entries[position].id().plugin()).is_ok()
    }

    pub(crate) fn entries(&self) -> &[Tool] {
        &self.0.entries
    }

    /// The catalog before it was narrowed.
    #[doc(hidden)]
    pub fn whole(&self) -> &Self {
        self.0.narrowed_from.as_ref().map_or(self, |(whole, _)| whole)
    }

    /// Whether [`Scope::catalog`](crate::Scope::catalog) would wait for a later one.
    #[doc(hidden)]
    pub fn is_partial(&self) -> bool {
        self.diagnostics().iter().any(|it| it.kind == DiagnosticKind::Compiling { is_awaited: true })
    }

    pub(crate) fn is_snapshot(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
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
