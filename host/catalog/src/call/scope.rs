//! A scope's current catalog, and waiting for the next one.

mod build;

use std::fmt;
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use easy_ext::ext;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout_at};

use crate::call::audit::UnknownCall;
use crate::call::catalog::{NonToolPlugins, NotFound, Wanted};
use crate::call::{Catalog, CatalogExt, Diagnostic, DiagnosticExt, GuardOptions, GuardStream, Registry};
use crate::capacity::workers::Workers;
use crate::capacity::{Stop, until_stopped};
use crate::model::{Arguments, CallOptions, Error, ErrorKind, Output, Result, ScopeId};

/// How long callers wait for an expired catalog to be rebuilt, before they use the expired one.
const MAX_REBUILD_WAIT: Duration = Duration::from_secs(1);
/// The shortest time between two checks for expiry while waiting for a newer catalog.
const MIN_EXPIRY_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A handle on one environment of one tenant. A handle can be kept or requested again, and cloning it is cheap.
#[derive(Clone)]
pub struct Scope {
    registry: Registry,
    slot: Arc<ScopeSlot>,
}

/// The state that all handles on one scope share.
pub(crate) struct ScopeSlot {
    id: ScopeId,
    latest: ArcSwapOption<BuiltCatalog>,
    /// Rises whenever this scope's catalog is invalidated.
    generation: AtomicU64,
    invalidated: Notify,
    building: Arc<tokio::sync::Mutex<()>>,
}

struct BuiltCatalog {
    catalog: Catalog,
    /// The generation before the sources were asked, so that an invalidation during the build is not lost.
    generation: u64,
    finished: Instant,
    ttl: Duration,
    /// When a caller first found the catalog expired.
    found_expired: OnceLock<Instant>,
}

impl ScopeSlot {
    pub(crate) fn invalidate(&self) {
        self.generation.fetch_add(1, SeqCst);
        self.invalidated.notify_waiters();
    }

    pub(crate) fn new(id: ScopeId) -> Self {
        Self {
            id,
            latest: ArcSwapOption::empty(),
            generation: AtomicU64::new(0),
            invalidated: Notify::new(),
            building: Arc::default(),
        }
    }

    pub(crate) fn current(&self, registry: &Registry, now: Instant) -> Option<Catalog> {
        self.good_since(self.generation(registry), now)
    }

    fn good_since(&self, generation: u64, time: Instant) -> Option<Catalog> {
        let latest = self.latest.load();
        let built = latest.as_ref()?;
        let good =
            built.generation >= generation && time.saturating_duration_since(built.finished) <= built.ttl;
        good.then(|| built.catalog.clone())
    }

    /// Both counts only rise, so their sum changes whenever either does.
    fn generation(&self, registry: &Registry) -> u64 {
        self.generation.load(SeqCst) + registry.0.generation.load(SeqCst)
    }
}

impl Scope {
    pub(crate) fn new(registry: Registry, slot: Arc<ScopeSlot>) -> Self {
        Self { registry, slot }
    }

    /// The tenant and environment.
    pub fn id(&self) -> &ScopeId {
        &self.slot.id
    }

    /// Returns the current catalog. If it has expired or was invalidated, it is rebuilt once for all who are waiting.
    ///
    /// If the catalog only expired and rebuilding takes more than a second, the old one is returned in the meantime.
    pub async fn catalog(&self) -> Catalog {
        self.catalog_with(|_| false).await
    }

    async fn latest(&self) -> Catalog {
        let (generation, now) = (self.slot.generation(&self.registry), Instant::now());
        if let Some(catalog) = self.slot.good_since(generation, now) {
            return catalog;
        }
        let next = Box::pin(self.next_catalog(generation, now));
        match self.slot.latest.load_full().filter(|built| built.generation >= generation) {
            None => next.await,
            Some(expired) => {
                let give_up = *expired.found_expired.get_or_init(|| now) + MAX_REBUILD_WAIT;
                timeout_at(give_up.into(), next).await.unwrap_or_else(|_| expired.catalog.clone())
            }
        }
    }

    async fn next_catalog(&self, generation: u64, now: Instant) -> Catalog {
        let turn = self.slot.building.clone().lock_owned().await;
        if let Some(catalog) = self.slot.good_since(generation, now) {
            return catalog;
        }
        // The build has its own task, so that a caller who gives up does not cancel it for the others.
        let scope = self.clone();
        let building = tokio::spawn(async move {
            let _turn = turn;
            scope.build().await
        });
        building.await.unwrap_or_else(|_| {
            let shutdown = Diagnostic::error("the host", "it is shutting down").of_outage();
            Catalog::new(
                self.id().clone(),
                Vec::new(),
                NonToolPlugins::default(),
                vec![shutdown],
                self.registry.0.dispatcher.clone(),
            )
        })
    }

    /// Makes this scope rebuild its catalog when it is next needed.
    pub fn invalidate(&self) {
        self.slot.invalidate();
    }

    /// Waits for a catalog that is newer than `seen`. The newer catalog may offer the same tools.
    pub async fn catalog_after(&self, seen: &Catalog) -> Catalog {
        loop {
            let (mine, all) = (self.slot.invalidated.notified(), self.registry.0.invalidated.notified());
            let catalog = self.latest().await;
            if !catalog.is_snapshot(seen.whole()) {
                return catalog;
            }
            let left =
                self.slot.latest.load().as_ref().map(|it| it.ttl.saturating_sub(it.finished.elapsed()));
            tokio::select! {
                () = mine => {}
                () = all => {}
                () = sleep(left.unwrap_or_default().max(MIN_EXPIRY_CHECK_INTERVAL)) => {}
            }
        }
    }

    /// Calls a tool of the current catalog.
    pub async fn call(
        &self,
        plugin: &str,
        operation: &str,
        arguments: impl Into<Arguments>,
    ) -> Result<Output> {
        self.call_with(plugin, operation, arguments, CallOptions::new()).await
    }

    /// Like [`call`](Self::call), with options.
    pub async fn call_with(
        &self,
        plugin: &str,
        operation: &str,
        arguments: impl Into<Arguments>,
        options: CallOptions,
    ) -> Result<Output> {
        let now = Instant::now();
        let (catalog, began) = match self.slot.current(&self.registry, now).filter(|it| !it.is_partial()) {
            Some(catalog) => (catalog, now),
            None => match Box::pin(self.wait_for_catalog(plugin, operation, &options)).await {
                Ok(catalog) => (catalog, Instant::now()),
                Err(NotFound { wanted, error }) => {
                    let (scope, arguments) = (self.id().clone(), arguments.into());
                    let call = UnknownCall { scope, wanted, arguments, options, parent: None };
                    return Err(self.registry.0.dispatcher.record_unknown(call, error));
                }
            },
        };
        catalog.run(Wanted::Id(plugin, operation), arguments.into(), options, began).await
    }

    /// Opens a [`GuardStream`] for one response of a model, with the detectors of the current catalog.
    pub async fn guard(&self, options: GuardOptions) -> Result<GuardStream> {
        self.catalog().await.guard(options).await
    }

    async fn wait_for_catalog(
        &self,
        plugin: &str,
        operation: &str,
        options: &CallOptions,
    ) -> Result<Catalog, NotFound> {
        let catalog = pin!(self.catalog_with(|it| it.find(plugin, operation).is_some()));
        let waited = until_stopped(catalog, Instant::now(), options.deadline, options.cancellation.as_ref());
        waited.await.map_err(|stop| {
            let (kind, what) = match stop {
                Stop::Deadline => (ErrorKind::Timeout, "reached its deadline"),
                Stop::Cancelled => (ErrorKind::Cancelled, "was cancelled"),
            };
            let error = Error::new(kind, format!("the call {what} while the tools were loading"));
            NotFound { wanted: Wanted::Id(plugin, operation).to_string(), error }
        })
    }
}

/// Methods of [`Scope`] for Toolcell's own crates.
#[ext(ScopeExt)]
pub impl Scope {
    /// The workers on which long work for this tenant runs.
    fn workers(&self) -> &Arc<Workers> {
        &self.registry.0.dispatcher.workers
    }

    /// Like [`catalog`](Scope::catalog), but stops waiting for plugins to compile once a partial catalog `suffices`.
    async fn catalog_with(&self, suffices: impl Fn(&Catalog) -> bool) -> Catalog {
        let mut catalog = self.latest().await;
        while catalog.is_partial() && !suffices(&catalog) {
            catalog = Box::pin(self.catalog_after(&catalog)).await;
        }
        catalog
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(self.id()).finish()
    }
}
