//! The crate's entry point, with its configuration and its statistics.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use etcetera::BaseStrategy;
use toolcell_catalog::internal::{Erasure, PluginSettingsExt};
use toolcell_catalog::{Capacity, Digest, Error, ErrorKind, Plugin, Result, ScopeId};

use super::loader::Loader;
use crate::compile::Compiler;
use crate::instance::{EngineConfig, SharedEngine};
use crate::pool::WarmLimits;
use crate::store::Services;
use crate::worlds::{self, Component};

/// How a [`Sandbox`] is set up.
#[derive(Clone, Default)]
pub struct Config {
    /// Where compiled code is kept between runs, if anywhere.
    pub code_cache: Option<PathBuf>,
    /// How many instances are kept between calls.
    pub warm: WarmLimits,
    /// How many calls will run at once, which sizes the pool.
    pub capacity: Capacity,
    /// How many instances will serve streams at once, which also sizes the pool.
    pub streams: usize,
    /// Where components are compiled.
    pub compiler: Compiler,
    /// The storage and other services behind the grants.
    pub services: Services,
    /// Whether what guests print, or log as an error, is logged above `debug`.
    pub logs_guest_output: bool,
    /// Whether backtraces have lines. Reading a plugin's DWARF is work that no limit covers, so this is for authors.
    pub reads_debug_information: bool,
    /// Gives the component that makes the requests of OpenAPI documents. Without it, a document is refused.
    pub openapi_runner: Option<fn() -> Vec<u8>>,
}

impl Config {
    /// Returns the usual folder for [`code_cache`](Self::code_cache), if the user has a home folder.
    pub fn user_cache() -> Option<PathBuf> {
        etcetera::choose_base_strategy().ok().map(|user| user.cache_dir().join("toolcell"))
    }
}

/// The engine, the compiled code and the warm instances. Cloning it is cheap.
#[derive(Clone)]
pub struct Sandbox(Arc<Loader>);

/// What a runtime holds and has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Instances that are kept for another call, or are serving one.
    pub warm_instances: usize,
    /// The bytes that those instances count as.
    pub warm_memory: u64,
    /// Idle instances that are kept for a session.
    pub sessions: usize,
    /// Calls that found a warm instance.
    pub warm_hits: u64,
    /// Calls that could have used a warm instance, and found none.
    pub warm_misses: u64,
    /// Components whose code was found in the compile cache.
    pub compile_cache_hits: u64,
    /// Components that were compiled, as opposed to found in a cache.
    pub compilations: u64,
    /// Whether instances come from wasmtime's pool. Without the pool, making an instance is several times slower.
    pub pooled: bool,
    /// The bytes of memory that are now kept mapped under [`WarmLimits::resident`].
    pub resident_memory: u64,
}

impl Sandbox {
    /// Starts the engine and its thread, which ends with the last tool that uses it.
    pub fn new(config: Config) -> Result<Self> {
        let kept = config.warm.instances.saturating_add(config.warm.sessions).saturating_add(config.streams);
        // Twice the calls leaves room for nested calls, and for describing.
        let slots = kept.saturating_add(config.capacity.calls.saturating_mul(2)).max(64);
        let engine = SharedEngine::start(EngineConfig {
            slots,
            // A script that waits for a person keeps its instance, and gives up its place among the calls.
            script_slots: config.capacity.calls.saturating_mul(2).max(32),
            quick: config.compiler.is_quick(),
            code_cache: config.code_cache,
            limits: config.warm,
            services: config.services,
            logs_guest_output: config.logs_guest_output,
            link_worlds: worlds::link,
        });
        let engine = engine.map_err(|error| {
            Error::new(ErrorKind::Internal, format!("the WebAssembly engine could not start: {error:#}"))
        })?;
        Ok(Self(Arc::new(Loader::new(
            engine,
            config.compiler,
            config.openapi_runner,
            config.reads_debug_information,
        ))))
    }

    /// Compiles and describes a plugin, unless the outcome for this content is known.
    pub async fn load(&self, plugin: &Plugin) -> Result<Component> {
        self.0.load(plugin).await
    }

    /// Like [`load`](Self::load), for one of Toolcell's own plugins, which even a quick compiler may be given.
    pub async fn load_bundled(&self, plugin: &Plugin) -> Result<Component> {
        self.0.load_trusted(plugin).await
    }

    /// Returns the outcome for this content, if [`load`](Self::load) would not need its bytes.
    pub fn known(&self, digest: Digest) -> Option<Result<Component>> {
        self.0.known(digest)
    }

    /// Drops the idle instances, those of sessions too, for whose scope and plugin `should_drop` returns true.
    pub fn retire(&self, should_drop: impl Fn(&ScopeId, &str) -> bool) {
        self.0.engine().warm.retire(|key, instance| should_drop(&key.scope, instance.plugin()));
        let sessions = &self.0.engine().sessions;
        sessions.retire(|tenant, env, instance| {
            ScopeId::new(tenant, env).is_ok_and(|it| should_drop(&it, instance.plugin()))
        });
    }

    /// Drops the idle instances and the sessions of an erased tenant or user.
    pub fn erase(&self, erasure: Erasure) {
        self.0.engine().erasures.fetch_add(1, Relaxed);
        self.0.engine().sessions.erase(erasure);
        self.0.engine().warm.retire(|key, instance| {
            // An instance that users share may have something of each of them.
            let is_shared = instance.store.data().binding.settings.shares_instances();
            let erasure = Erasure { user: erasure.user.filter(|_| !is_shared), ..erasure };
            erasure.covers(key.scope.tenant().as_str(), key.user.as_deref())
        });
    }

    /// See [`Config::logs_guest_output`].
    pub fn logs_guest_output(&self) -> bool {
        self.0.engine().logs_guest_output
    }

    /// Returns what the sandbox holds and has done.
    pub fn stats(&self) -> Stats {
        let engine = self.0.engine();
        let (warm_instances, warm_memory) = engine.warm.totals();
        let (warm_hits, warm_misses) = engine.warm.lookups();
        let (compile_cache_hits, compilations) = self.0.lookups();
        Stats {
            warm_instances,
            warm_memory,
            sessions: engine.sessions.count(),
            warm_hits,
            warm_misses,
            compile_cache_hits,
            compilations,
            pooled: engine.kind.pooled,
            resident_memory: engine.resident_memory(),
        }
    }
}
