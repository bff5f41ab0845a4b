//! Joins wasmtime's engine, the linker and the idle instances.

use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use wasmtime::Engine;
use wasmtime::component::{Component, InstancePre, Linker};

use super::Instance;
use crate::compile::{Ticker, new_engine};
use crate::pool::{Lease, OpenFiles, Sessions, WarmCache, WarmKey, WarmLimits, open_file_limit};
use crate::store::grants::{self, Grant, Grants};
use crate::store::{Services, State};

/// An instance with more handles is not kept: its leaked files and streams would hold the host's descriptors.
pub(crate) const MAX_IDLE_HANDLES: usize = 64;

/// What all components of a sandbox share.
pub(crate) struct SharedEngine {
    pub wasmtime: Engine,
    linker: Linker<State>,
    pub ticker: Ticker,
    pub open_files: Arc<OpenFiles>,
    pub warm: WarmCache<Box<Instance>>,
    pub sessions: Sessions<Box<Instance>>,
    pub services: Arc<Services>,
    /// Whether wasmtime allocates instances from a pool.
    pub pooled: bool,
    pub logs_guest_output: bool,
    /// Dropping this sender ends the thread that drops idle instances.
    _alive: mpsc::Sender<()>,
}

impl SharedEngine {
    /// Starts an engine with room for `slots` instances. `link_worlds` defines the imports beyond WASI and the grants.
    pub fn start(
        slots: usize,
        limits: WarmLimits,
        services: Services,
        logs_guest_output: bool,
        link_worlds: fn(&mut Linker<State>) -> wasmtime::Result<()>,
    ) -> wasmtime::Result<Arc<Self>> {
        let (wasmtime, pooled) = new_engine(slots)?;
        let mut linker = Linker::new(&wasmtime);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        link_worlds(&mut linker)?;
        Grants::link(&mut linker)?;

        let (alive, ended) = mpsc::channel();
        let engine = Arc::new(Self {
            ticker: Ticker::start(&wasmtime)?,
            open_files: Arc::new(OpenFiles::within(open_file_limit())),
            warm: WarmCache::new(limits),
            sessions: Sessions::new(limits),
            services: Arc::new(services),
            wasmtime,
            linker,
            pooled,
            logs_guest_output,
            _alive: alive,
        });
        let weak = Arc::downgrade(&engine);
        let idle = limits.idle.min(limits.session_idle);
        std::thread::Builder::new()
            .name("toolcell-sweeper".into())
            .spawn(move || sweep(&weak, &ended, idle))?;
        Ok(engine)
    }

    /// Resolves a component's imports.
    pub fn link(&self, component: &Component) -> wasmtime::Result<InstancePre<State>> {
        self.linker.instantiate_pre(component).or_else(|error| {
            let mut linker = self.linker.clone();
            grants::link_revised_batch(&mut linker)?;
            linker.instantiate_pre(component).map_err(|_| error)
        })
    }

    /// Keeps an instance for a later call, unless it would hold too many handles or descriptors.
    pub fn keep_warm(&self, key: WarmKey, mut instance: Lease<Box<Instance>>) {
        let (weight, handles) = instance.weigh();
        // Idle instances must not hold the descriptors that running ones need.
        let is_crowding = instance.store.data().grants.holds_open_files()
            && self.open_files.is_half_full(key.scope.tenant());
        if handles <= MAX_IDLE_HANDLES && !is_crowding {
            self.warm.put(key, instance, weight);
        }
    }

    /// Frees slots of the pool, if it can. Sessions are dropped last, but are dropped: one tenant's could fill it.
    pub fn make_room(&self) -> bool {
        self.warm.make_room() || self.sessions.make_room()
    }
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
