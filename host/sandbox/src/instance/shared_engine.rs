//! Joins wasmtime's engine, the linker and the idle instances.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::time::{Duration, Instant};

use toolcell_catalog::Digest;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Engine, format_err};

use super::Instance;
use crate::compile::{CodeCache, EngineKind, NativeCode, new_engine, new_resident_engine, new_script_engine};
use crate::pool::{Lease, OpenFiles, Sessions, WarmCache, WarmKey, WarmLimits, open_file_limit};
use crate::store::grants::{self, Grant, Grants};
use crate::store::{Services, State};

/// An instance with more handles is not kept: its leaked files and streams would hold the host's descriptors.
pub(crate) const MAX_IDLE_HANDLES: usize = 64;

/// Defines the imports beyond WASI and the grants.
type LinkWorlds = fn(&mut Linker<State>) -> wasmtime::Result<()>;

/// How a [`SharedEngine`] is set up.
pub(crate) struct EngineConfig {
    /// The most instances that exist at once.
    pub slots: usize,
    /// The most scripts that run or wait at once.
    pub script_slots: usize,
    pub quick: bool,
    pub code_cache: Option<PathBuf>,
    pub limits: WarmLimits,
    pub services: Services,
    pub logs_guest_output: bool,
    pub link_worlds: LinkWorlds,
}

/// What all components of a sandbox share.
pub(crate) struct SharedEngine {
    pub kind: EngineKind,
    linker: Linker<State>,
    /// The linker of the resident pool's engine, which is made when a plugin first needs it.
    resident: OnceLock<wasmtime::Result<Option<Linker<State>>>>,
    resident_budget: u64,
    /// The linker of the engine for scripts, which is also made when it is first needed.
    scripts: OnceLock<wasmtime::Result<Linker<State>>>,
    script_slots: usize,
    link_worlds: LinkWorlds,
    pub code_cache: Option<CodeCache>,
    pub open_files: Arc<OpenFiles>,
    pub warm: WarmCache<Box<Instance>>,
    pub sessions: Sessions<Box<Instance>>,
    /// Counts erasures, so that a stream which was open during one does not keep its instance.
    pub erasures: AtomicU64,
    pub services: Arc<Services>,
    pub logs_guest_output: bool,
    /// Dropping this sender ends the thread that drops idle instances.
    _alive: mpsc::Sender<()>,
}

impl SharedEngine {
    pub fn start(config: EngineConfig) -> wasmtime::Result<Arc<Self>> {
        let EngineConfig {
            slots,
            script_slots,
            quick,
            code_cache,
            limits,
            services,
            logs_guest_output,
            link_worlds,
        } = config;
        let (wasmtime, kind) = new_engine(slots, quick)?;
        let (alive, ended) = mpsc::channel();
        let engine = Arc::new(Self {
            kind,
            linker: new_linker(&wasmtime, link_worlds)?,
            resident: OnceLock::new(),
            resident_budget: limits.resident,
            scripts: OnceLock::new(),
            script_slots,
            link_worlds,
            code_cache: code_cache.and_then(|folder| CodeCache::open(folder, &wasmtime)),
            open_files: Arc::new(OpenFiles::within(open_file_limit())),
            warm: WarmCache::new(limits),
            sessions: Sessions::new(limits),
            services: Arc::new(services),
            logs_guest_output,
            erasures: AtomicU64::new(0),
            _alive: alive,
        });
        let weak = Arc::downgrade(&engine);
        let idle = limits.idle.min(limits.session_idle);
        std::thread::Builder::new()
            .name("toolcell-sweeper".into())
            .spawn(move || sweep(&weak, &ended, idle))?;
        Ok(engine)
    }

    pub fn wasmtime(&self) -> &Engine {
        self.linker.engine()
    }

    /// Resolves a component's imports.
    pub fn link(&self, component: &Component) -> wasmtime::Result<InstancePre<State>> {
        link_with(&self.linker, component)
    }

    /// Loads and links a component once more, for the resident pool. Returns `None` if there is no such pool. Blocks.
    pub(super) fn link_resident(
        &self,
        component: &Component,
        digest: Digest,
    ) -> wasmtime::Result<Option<InstancePre<State>>> {
        let start = || {
            let engine = new_resident_engine(self.kind, self.resident_budget)?;
            engine.map(|engine| new_linker(&engine, self.link_worlds)).transpose()
        };
        let Some(linker) = self.resident.get_or_init(start).as_ref().map_err(|it| format_err!("{it:#}"))?
        else {
            return Ok(None);
        };
        self.link_copy(linker, component, digest).map(Some)
    }

    /// Loads and links a component once more, in the engine for scripts. Blocks.
    pub(super) fn link_for_scripts(
        &self,
        component: &Component,
        digest: Digest,
    ) -> wasmtime::Result<InstancePre<State>> {
        let start = || new_linker(&new_script_engine(self.kind, self.script_slots)?, self.link_worlds);
        self.link_copy(
            self.scripts.get_or_init(start).as_ref().map_err(|it| format_err!("{it:#}"))?,
            component,
            digest,
        )
    }

    fn link_copy(
        &self,
        linker: &Linker<State>,
        component: &Component,
        digest: Digest,
    ) -> wasmtime::Result<InstancePre<State>> {
        // Both engines map the cache's file, and so share its pages.
        let copy = match self.code_cache.as_ref().and_then(|cache| cache.get(linker.engine(), digest)) {
            Some(mapped) => mapped,
            None => NativeCode(component.serialize()?).load(linker.engine())?,
        };
        link_with(linker, &copy)
    }

    /// Returns the bytes of guests' memory that the resident pool's unused slots keep.
    pub fn resident_memory(&self) -> u64 {
        let Some(Ok(Some(linker))) = self.resident.get() else { return 0 };
        linker.engine().pooling_allocator_metrics().map_or(0, |it| it.unused_memory_bytes_resident() as u64)
    }

    /// Keeps an instance for a later call, unless it would hold too many handles or descriptors.
    pub fn keep_warm(&self, key: WarmKey, mut instance: Lease<Box<Instance>>, since: Instant) {
        let (weight, handles) = instance.weigh();
        // Idle instances must not hold the descriptors that running ones need.
        let is_crowding = instance.store.data().grants.holds_open_files()
            && self.open_files.is_half_full(key.scope.tenant());
        if handles <= MAX_IDLE_HANDLES && !is_crowding {
            self.warm.put(key, instance, weight, since);
        }
    }

    /// Frees slots of the pool, if it can. Sessions are dropped last, but are dropped: one tenant's could fill it.
    pub fn make_room(&self) -> bool {
        self.warm.make_room() || self.sessions.make_room()
    }
}

fn new_linker(engine: &Engine, link_worlds: LinkWorlds) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    link_worlds(&mut linker)?;
    Grants::link(&mut linker)?;
    Ok(linker)
}

fn link_with(linker: &Linker<State>, component: &Component) -> wasmtime::Result<InstancePre<State>> {
    linker.instantiate_pre(component).or_else(|error| {
        let mut linker = linker.clone();
        grants::link_revised_batch(&mut linker)?;
        linker.instantiate_pre(component).map_err(|_| error)
    })
}

fn sweep(engine: &Weak<SharedEngine>, ended: &mpsc::Receiver<()>, idle: Duration) {
    let period = (idle / 8).clamp(Duration::from_millis(10), Duration::from_secs(10));
    while ended.recv_timeout(period) == Err(mpsc::RecvTimeoutError::Timeout)
        && let Some(engine) = engine.upgrade()
    {
        engine.warm.sweep();
        engine.sessions.sweep();
    }
}
