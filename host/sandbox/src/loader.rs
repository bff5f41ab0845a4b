//! From bytes to a component: compile, link and describe, once for each content.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use toolcell_catalog::text::duration;
use toolcell_catalog::{Digest, Error, ErrorKind, Limits, Plugin, PluginSettings, Result};

use crate::code_cache::CodeCache;
use crate::component::Loaded;
use crate::engine::Machine;
use crate::instance::{Code, Instance};
use crate::state::Role;
use crate::{Component, descriptor, refusal};

/// Each compilation uses every core. A second one keeps a small plugin from waiting on a large one.
const COMPILATIONS_AT_ONCE: usize = 2;
const COMPILE_TIMEOUT: Duration = Duration::from_secs(120);
const DESCRIPTIONS_AT_ONCE: usize = 8;
/// How long a refusal is kept after it was last asked for.
const REFUSAL_MEMORY: Duration = Duration::from_secs(3600);
/// A plugin that was slow to describe itself gets another try, since the machine may have been at fault.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Loader {
    machine: Arc<Machine>,
    code_cache: Option<CodeCache>,
    /// Whoever holds an entry's lock is loading that content, and the others wait for the outcome.
    entries: Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Entry>>>>,
    compiling: Semaphore,
    describing: Semaphore,
    compilations: AtomicU64,
}

/// Code lives as long as something uses it. A refusal is kept, or each scope would wait for it again.
enum Entry {
    Loaded(Weak<Loaded>),
    Refused { error: Error, at: Instant, asked: Instant },
}

impl Entry {
    fn outcome(&mut self) -> Option<Result<Component>> {
        match self {
            Self::Loaded(loaded) => loaded.upgrade().map(Component).map(Ok),
            Self::Refused { error, at, .. }
                if error.kind() == ErrorKind::Timeout && at.elapsed() > RETRY_TIMEOUT =>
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
    pub fn new(machine: Machine, code_cache: Option<PathBuf>) -> Self {
        Self {
            code_cache: code_cache.and_then(|folder| CodeCache::open(folder, &machine.engine)),
            machine: Arc::new(machine),
            entries: Mutex::default(),
            compiling: Semaphore::new(COMPILATIONS_AT_ONCE),
            describing: Semaphore::new(DESCRIPTIONS_AT_ONCE),
            compilations: AtomicU64::new(0),
        }
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn compilations(&self) -> u64 {
        self.compilations.load(Relaxed)
    }

    pub fn known(&self, digest: Digest) -> Option<Result<Component>> {
        self.entries.lock().get(&digest)?.try_lock().ok()?.outcome()
    }

    pub async fn load(self: &Arc<Self>, plugin: &Plugin) -> Result<Component> {
        let entry = self.entry(plugin.digest());
        let mut entry = entry.lock().await;
        if let Some(outcome) = entry.outcome() {
            return outcome;
        }
        let outcome = self.load_anew(plugin).await;
        match &outcome {
            Ok(component) => *entry = Entry::Loaded(component.downgrade()),
            Err(error) if is_hosts_fault(error.kind()) => {}
            Err(error) => {
                *entry = Entry::Refused { error: error.clone(), at: Instant::now(), asked: Instant::now() }
            }
        }
        outcome
    }

    fn entry(&self, digest: Digest) -> Arc<tokio::sync::Mutex<Entry>> {
        let mut entries = self.entries.lock();
        if !entries.contains_key(&digest) {
            entries.retain(|_, it| Arc::strong_count(it) > 1 || it.try_lock().is_ok_and(|it| it.is_wanted()));
        }
        entries.entry(digest).or_insert_with(|| Arc::new(Entry::Loaded(Weak::new()).into())).clone()
    }

    async fn load_anew(self: &Arc<Self>, plugin: &Plugin) -> Result<Component> {
        refusal::check_header(plugin.wasm()).map_err(refused)?;
        let code = {
            let _turn = self.compiling.acquire().await;
            let (loader, plugin) = (self.clone(), plugin.clone());
            timeout(COMPILE_TIMEOUT, off_thread(move || loader.compile_and_link(&plugin))).await.map_err(
                |_| {
                    let why = format!(
                        "it did not compile within {}. Build it in release mode.",
                        duration(COMPILE_TIMEOUT)
                    );
                    refused(why)
                },
            )??
        };
        let description = self.describe(plugin.name(), &code).await?;
        let parse = move || descriptor::parse(&description).map_err(|why| format!("{why}. {AUTHORS_FAULT}"));
        let _turn = self.compiling.acquire().await;
        let operations = off_thread(parse).await?;
        Ok(Component(Arc::new(Loaded {
            machine: self.machine.clone(),
            digest: plugin.digest(),
            code,
            operations,
        })))
    }

    fn compile_and_link(&self, plugin: &Plugin) -> Result<Code, String> {
        let Machine { engine, linker, .. } = &*self.machine;
        let component = match self.code_cache.as_ref().and_then(|cache| cache.get(engine, plugin.digest())) {
            Some(component) => component,
            None => {
                tracing::debug!(plugin = plugin.name(), "compiling");
                self.compilations.fetch_add(1, Relaxed);
                let component = wasmtime::component::Component::from_binary(engine, plugin.wasm())
                    .map_err(|error| refusal::not_compiled(&error))?;
                self.code_cache.iter().for_each(|cache| cache.put(plugin.digest(), &component));
                component
            }
        };
        let [describe, invoke] = refusal::check_world(&component)?;
        let linked = linker.instantiate_pre(&component).map_err(|error| refusal::not_linked(&error))?;
        Ok(Code { linked, describe, invoke })
    }

    /// The answer is shared by every scope, so the instance gets no settings, and limits that none can set.
    async fn describe(&self, name: &str, code: &Code) -> Result<String> {
        let mut limits = Limits::default();
        (limits.fuel, limits.timeout) = (1_000_000_000, Duration::from_secs(5));
        (limits.memory, limits.output) = (512 << 20, descriptor::MAX_SIZE);
        let role = Arc::new(Role { name: name.into(), settings: PluginSettings::default() });

        let _turn = self.describing.acquire().await;
        let (kind, what) = loop {
            let mut instance = Instance::new(&self.machine, role.clone());
            match timeout(limits.timeout, instance.describe(&self.machine, code, &limits)).await {
                Ok(Ok(description)) => return Ok(description),
                Ok(Err(fault)) if fault.kind() == ErrorKind::Busy && self.machine.warm.make_room() => {}
                Ok(Err(fault)) if fault.is_type_mismatch() => {
                    return Err(refused(refusal::wrong_exports(&fault.error)));
                }
                Ok(Err(fault)) => break (fault.kind(), fault.what()),
                Err(_) => {
                    let what =
                        format!("did not answer within its time limit of {}", duration(limits.timeout));
                    break (ErrorKind::Timeout, what);
                }
            }
        };
        let advice =
            if is_hosts_fault(kind) { "It is tried again with the next catalog." } else { AUTHORS_FAULT };
        Err(Error::new(kind, format!("asked to describe itself, it {what}. {advice}")))
    }
}

const AUTHORS_FAULT: &str = "The plugin's author must mend this.";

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
