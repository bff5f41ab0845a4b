//! Turns bytes into a component: compiles, links and describes them, once for each content.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use toolcell_catalog::internal::Sweeper;
use toolcell_catalog::{Digest, Error, ErrorKind, Plugin, Result};
use wasmtime::component::Component as Compiled;

use super::refusal;
use crate::compile::{
    CodeCache, CompileError, Compiler, SourceLines, check_header, has_interpreter, is_large, not_compiled,
    with_progress,
};
use crate::instance::SharedEngine;
use crate::store::is_host_exhausted;
use crate::worlds::{
    self, Candidate, Component, DescribePermits, Loaded, is_host_error, off_thread, refused,
};

/// Each compilation uses every core. Only one may be of a large plugin, so that a small plugin need not wait.
const COMPILATIONS_AT_ONCE: usize = 2;
/// How long a refusal is remembered after it was last asked for.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(3600);
/// A plugin that timed out or killed its compiler is tried again after this long, as the host may have been overloaded.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);
/// The retry also waits this many times as long as the attempt took, so that retries use little processor time.
const RETRY_FACTOR: u32 = 10;

pub(crate) struct Loader {
    engine: Arc<SharedEngine>,
    /// Whoever holds an entry's lock is loading that content, and the others wait for the outcome.
    entries: Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Entry>>>>,
    sweeper: Sweeper,
    compiler: Compiler,
    compiling: Semaphore,
    compiling_large: Semaphore,
    pub(super) describe_permits: DescribePermits,
    #[cfg_attr(not(feature = "openapi"), expect(dead_code, reason = "no document is read"))]
    openapi_runner: Option<fn() -> Vec<u8>>,
    reads_debug_information: bool,
    cache_hits: AtomicU64,
    compilations: AtomicU64,
}

/// The outcome of loading one content. Code lives as long as something uses it. A refusal is kept, or each scope would
/// wait for it again.
enum Entry {
    Loaded(Weak<Loaded>),
    Refused { error: Error, retry_at: Instant, asked: Instant },
}

impl Entry {
    fn outcome(&mut self) -> Option<Result<Component>> {
        match self {
            Self::Loaded(loaded) => loaded.upgrade().map(Component).map(Ok),
            Self::Refused { error, retry_at, .. }
                if error.kind() == ErrorKind::Timeout && *retry_at < Instant::now() =>
            {
                None
            }
            Self::Refused { error, asked, .. } => {
                *asked = Instant::now();
                Some(Err(error.clone()))
            }
        }
    }

    fn is_wanted(&self) -> bool {
        match self {
            Self::Loaded(loaded) => loaded.strong_count() > 0,
            Self::Refused { asked, .. } => asked.elapsed() < REFUSAL_LIFETIME,
        }
    }
}

impl Loader {
    pub fn new(
        engine: Arc<SharedEngine>,
        compiler: Compiler,
        openapi_runner: Option<fn() -> Vec<u8>>,
        reads_debug_information: bool,
    ) -> Self {
        Self {
            engine,
            compiler,
            openapi_runner,
            reads_debug_information,
            entries: Mutex::default(),
            sweeper: Sweeper::default(),
            compiling: Semaphore::new(COMPILATIONS_AT_ONCE),
            compiling_large: Semaphore::new(1),
            describe_permits: DescribePermits::new(),
            cache_hits: AtomicU64::new(0),
            compilations: AtomicU64::new(0),
        }
    }

    pub fn engine(&self) -> &SharedEngine {
        &self.engine
    }

    /// Returns how often the compile cache had a component, and how often one was compiled.
    pub fn lookups(&self) -> (u64, u64) {
        (self.cache_hits.load(Relaxed), self.compilations.load(Relaxed))
    }

    pub fn known(&self, digest: Digest) -> Option<Result<Component>> {
        self.entries.lock().get(&digest)?.try_lock().ok()?.outcome()
    }

    pub async fn load(self: &Arc<Self>, plugin: &Plugin) -> Result<Component> {
        self.compiler.check_trusted(plugin).map_err(refused)?;
        self.load_trusted(plugin).await
    }

    /// Like [`load`](Self::load), for a plugin that even a quick compiler may be given.
    pub(super) async fn load_trusted(self: &Arc<Self>, plugin: &Plugin) -> Result<Component> {
        let entry = self.entry(plugin.digest());
        let mut entry = entry.lock().await;
        if let Some(outcome) = entry.outcome() {
            return outcome;
        }
        let began = Instant::now();
        let outcome = self.load_uncached(plugin).await;
        match &outcome {
            Ok(component) => *entry = Entry::Loaded(Arc::downgrade(&component.0)),
            Err(error) if is_host_error(error.kind()) => {}
            Err(error) => {
                let asked = Instant::now();
                let retry_at = asked + RETRY_TIMEOUT.max((asked - began) * RETRY_FACTOR);
                *entry = Entry::Refused { error: error.clone(), retry_at, asked }
            }
        }
        outcome
    }

    fn entry(&self, digest: Digest) -> Arc<tokio::sync::Mutex<Entry>> {
        let mut entries = self.entries.lock();
        self.sweeper.sweep_if_due(entries.len(), || {
            entries.retain(|_, it| Arc::strong_count(it) > 1 || it.try_lock().is_ok_and(|it| it.is_wanted()));
            entries.len()
        });
        entries.entry(digest).or_insert_with(|| Arc::new(Entry::Loaded(Weak::new()).into())).clone()
    }

    async fn load_uncached(self: &Arc<Self>, plugin: &Plugin) -> Result<Component> {
        #[cfg(feature = "openapi")]
        if let Some(runner) = self.openapi_runner.filter(|_| !crate::compile::is_wasm(plugin.wasm())) {
            return super::openapi::load(self, runner, plugin).await;
        }
        check_header(plugin.wasm()).map_err(refused)?;
        let compiled = self.compile(plugin).await?;
        let world = match worlds::find(&compiled)? {
            Some(world) => world,
            None => refusal::check_foreign_exports(&compiled).map(|()| worlds::FALLBACK).map_err(refused)?,
        };
        let linked =
            self.engine.link(&compiled).map_err(|it| refused(refusal::not_linked(&compiled, &it)))?;
        let source_lines =
            self.reads_debug_information.then(|| SourceLines::of(plugin.wasm())).flatten().map(Arc::new);
        let candidate = Candidate {
            engine: &self.engine,
            permits: &self.describe_permits,
            plugin,
            linked,
            source_lines,
            has_interpreter: has_interpreter(plugin.wasm()),
        };
        Component::describe(world, &candidate).await
    }

    async fn compile(self: &Arc<Self>, plugin: &Plugin) -> Result<Compiled> {
        let (loader, digest) = (self.clone(), plugin.digest());
        let look_up = move || {
            Ok(loader.engine.code_cache.as_ref().and_then(|it| it.get(loader.engine.wasmtime(), digest)))
        };
        if let Some(component) = off_thread(look_up).await? {
            self.cache_hits.fetch_add(1, Relaxed);
            return Ok(component);
        }
        let code = {
            let is_large = is_large(plugin);
            let _large_permit = if is_large { Some(self.compiling_large.acquire().await) } else { None };
            let _permit = self.compiling.acquire().await;
            tracing::debug!(plugin = plugin.name(), "compiling");
            self.compilations.fetch_add(1, Relaxed);
            let cache = self.engine.code_cache.as_ref().map(CodeCache::folder);
            let compiling = self.compiler.run(self.engine.kind, cache, plugin);
            let compiled = if is_large { with_progress(plugin, compiling).await } else { compiling.await };
            compiled.map_err(|failure| match failure {
                CompileError::Refused(why) => refused(why),
                CompileError::Exhausted(why) => Error::new(ErrorKind::Timeout, why),
                CompileError::Host(why) => Error::new(ErrorKind::Internal, why),
            })?
        };
        let loader = self.clone();
        let load = move || {
            let loaded = code.load(loader.engine.wasmtime());
            if loaded.is_ok()
                && let Some(cache) = &loader.engine.code_cache
            {
                cache.put(digest, &code);
            }
            Ok(loaded)
        };
        off_thread(load).await?.map_err(|error| match is_host_exhausted(&error) {
            true => {
                Error::new(ErrorKind::Busy, "the host had no memory to spare for it. Reload to try again.")
            }
            false => refused(not_compiled(&error)),
        })
    }
}
