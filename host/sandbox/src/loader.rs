//! From bytes to a component: compile, link and describe, once for each content.

mod worlds;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use toolcell_catalog::{Digest, Error, ErrorKind, Plugin, Result};
use wasmtime::component::Component as Compiled;

use crate::code_cache::CodeCache;
use crate::compiler::{Compiler, Failure, with_progress};
use crate::component::{Loaded, World};
use crate::engine::Machine;
use crate::memory::is_host_exhausted;
use crate::refusal::Exported;
use crate::{Component, Config, LARGE_COMPONENT, refusal};

/// Each compilation uses every core. Only one is of a large plugin, so that a small one need not wait for it.
const COMPILATIONS_AT_ONCE: usize = 2;
const DESCRIPTIONS_AT_ONCE: usize = 8;
/// How long a refusal is kept after it was last asked for.
const REFUSAL_MEMORY: Duration = Duration::from_secs(3600);
/// A plugin that was slow to describe itself, or killed its compiler, gets another try, since the machine may have been at fault.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);
/// It also waits this many times as long as it took, so that retries use little of the machine.
const RETRY_FACTOR: u32 = 10;

pub(crate) struct Loader {
    machine: Arc<Machine>,
    code_cache: Option<CodeCache>,
    entries: Mutex<Entries>,
    compiler: Compiler,
    compiling: Semaphore,
    compiling_large: Semaphore,
    parsing: Semaphore,
    describing: Semaphore,
    cache_hits: AtomicU64,
    compilations: AtomicU64,
}

#[derive(Default)]
struct Entries {
    /// Whoever holds an entry's lock is loading that content, and the others wait for the outcome.
    by_digest: HashMap<Digest, Arc<tokio::sync::Mutex<Entry>>>,
    /// Twice as many as the last pruning left, so that pruning takes a constant time for each new entry.
    prune_at: usize,
}

/// Code lives as long as something uses it. A refusal is kept, or each scope would wait for it again.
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
            Self::Refused { asked, .. } => asked.elapsed() < REFUSAL_MEMORY,
        }
    }
}

impl Loader {
    pub fn new(machine: Arc<Machine>, config: Config) -> Self {
        Self {
            code_cache: config.code_cache.and_then(|folder| CodeCache::open(folder, &machine.engine)),
            machine,
            compiler: config.compiler,
            parsing: Semaphore::new(COMPILATIONS_AT_ONCE),
            entries: Mutex::default(),
            compiling: Semaphore::new(COMPILATIONS_AT_ONCE),
            compiling_large: Semaphore::new(1),
            describing: Semaphore::new(DESCRIPTIONS_AT_ONCE),
            cache_hits: AtomicU64::new(0),
            compilations: AtomicU64::new(0),
        }
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// How often the compile cache had a component, and how often one was compiled.
    pub fn lookups(&self) -> (u64, u64) {
        (self.cache_hits.load(Relaxed), self.compilations.load(Relaxed))
    }

    pub fn known(&self, digest: Digest) -> Option<Result<Component>> {
        self.entries.lock().by_digest.get(&digest)?.try_lock().ok()?.outcome()
    }

    pub async fn load(self: &Arc<Self>, plugin: &Plugin) -> Result<Component> {
        let entry = self.entry(plugin.digest());
        let mut entry = entry.lock().await;
        if let Some(outcome) = entry.outcome() {
            return outcome;
        }
        let began = Instant::now();
        let outcome = self.load_anew(plugin).await;
        match &outcome {
            Ok(component) => *entry = Entry::Loaded(component.downgrade()),
            Err(error) if is_hosts_fault(error.kind()) => {}
            Err(error) => {
                let asked = Instant::now();
                let retry_at = asked + RETRY_TIMEOUT.max((asked - began) * RETRY_FACTOR);
                *entry = Entry::Refused { error: error.clone(), retry_at, asked }
            }
        }
        outcome
    }

    fn entry(&self, digest: Digest) -> Arc<tokio::sync::Mutex<Entry>> {
        let Entries { by_digest, prune_at } = &mut *self.entries.lock();
        if by_digest.len() >= *prune_at && !by_digest.contains_key(&digest) {
            by_digest
                .retain(|_, it| Arc::strong_count(it) > 1 || it.try_lock().is_ok_and(|it| it.is_wanted()));
            *prune_at = 2 * by_digest.len();
        }
        by_digest.entry(digest).or_insert_with(|| Arc::new(Entry::Loaded(Weak::new()).into())).clone()
    }

    async fn load_anew(self: &Arc<Self>, plugin: &Plugin) -> Result<Component> {
        refusal::check_header(plugin.wasm()).map_err(refused)?;
        let component = self.compile(plugin).await?;
        let exported = refusal::check_world(&component).map_err(refused)?;
        let linked =
            self.machine.link(&component).map_err(|it| refused(refusal::not_linked(&component, &it)))?;
        let connection = self.connection(plugin.name(), &component, &linked).await?;
        let world = match exported {
            Exported::Operations(operations) => {
                self.tool_world(plugin.name(), &component, linked, operations).await?
            }
            Exported::Functions => self.typed_world(plugin, component, linked).await?,
            Exported::Detection => self.detector_world(plugin.name(), linked).await?,
            Exported::Runner => self.runner_world(plugin.name(), linked).await?,
            Exported::ConnectorAlone => World::ConnectorAlone,
        };
        let (machine, digest) = (self.machine.clone(), plugin.digest());
        let (is_large, tools) = (is_large(plugin), Default::default());
        Ok(Component(Arc::new(Loaded { machine, digest, is_large, world, connection, tools })))
    }

    async fn compile(self: &Arc<Self>, plugin: &Plugin) -> Result<Compiled> {
        let (loader, digest) = (self.clone(), plugin.digest());
        let look_up =
            move || Ok(loader.code_cache.as_ref().and_then(|it| it.get(&loader.machine.engine, digest)));
        if let Some(component) = off_thread(look_up).await? {
            self.cache_hits.fetch_add(1, Relaxed);
            return Ok(component);
        }
        let code = {
            let is_large = is_large(plugin);
            let _large_turn = if is_large { Some(self.compiling_large.acquire().await) } else { None };
            let _turn = self.compiling.acquire().await;
            tracing::debug!(plugin = plugin.name(), "compiling");
            self.compilations.fetch_add(1, Relaxed);
            let compiling = self.compiler.run(&self.machine, plugin);
            let compiled = if is_large { with_progress(plugin, compiling).await } else { compiling.await };
            compiled.map_err(|failure| match failure {
                Failure::Refused(why) => refused(why),
                Failure::Exhausted(why) => Error::new(ErrorKind::Timeout, why),
                Failure::Host(why) => Error::new(ErrorKind::Internal, why),
            })?
        };
        let loader = self.clone();
        let load = move || {
            let loaded = code.load(&loader.machine.engine);
            loader.code_cache.iter().filter(|_| loaded.is_ok()).for_each(|cache| cache.put(digest, &code));
            Ok(loaded)
        };
        off_thread(load).await?.map_err(|error| match is_host_exhausted(&error) {
            true => {
                Error::new(ErrorKind::Busy, "the host had no memory to spare for it. Reload to try again.")
            }
            false => refused(refusal::not_compiled(&error)),
        })
    }
}

fn is_large(plugin: &Plugin) -> bool {
    plugin.wasm().len() as u64 >= LARGE_COMPONENT
}

fn is_hosts_fault(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Busy | ErrorKind::Internal)
}

fn refused(why: String) -> Error {
    Error::new(ErrorKind::Unavailable, why)
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T> {
    let outcome = spawn_blocking(work).await;
    outcome
        .unwrap_or_else(|error| Err(format!("the host failed while it loaded it: {error}")))
        .map_err(refused)
}
