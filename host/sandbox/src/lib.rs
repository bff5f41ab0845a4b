//! Runs components under fuel, time, memory and output limits. No other crate names wasmtime.
//!
//! A [`Sandbox`] turns a plugin's bytes into a [`Component`], once per content, and a component into
//! catalog tools. A call to such a tool takes one of its scope's warm instances or makes a new one, and
//! gives it back only if the guest returned normally.
//!
//! ```
//! use toolcell_catalog::Plugin;
//! use toolcell_sandbox::{Config, Sandbox, Site};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell_catalog::Error> {
//! let sandbox = Sandbox::new(Config::default())?;
//! let plugin = Plugin::new("old", *b"\0asm\x01\0\0\0")?;
//! match sandbox.load(&plugin).await {
//!     Ok(component) => println!("{:?}", component.tools(plugin.name(), plugin.settings(), Site::default())?),
//!     Err(refusal) => assert!(refusal.message().contains("core module")),
//! }
//! # Ok(()) }
//! ```
//!
//! Hosts use the `toolcell` crate. What that does not re-export from here may change in any release.

mod code_cache;
mod compiler;
mod component;
mod connector;
mod console;
mod context;
mod descriptor;
mod detector;
mod engine;
mod fault;
mod grants;
mod handler;
mod instance;
mod loader;
mod memory;
mod open_files;
mod outline;
mod profile;
mod refusal;
mod role;
mod runner;
mod sessions;
mod shared_tools;
mod state;
mod ticker;
#[cfg(feature = "http")]
mod tls;
mod typed;
mod warm;

use std::path::PathBuf;
use std::sync::Arc;

use etcetera::BaseStrategy;
use toolcell_catalog::{Capacity, Digest, Error, ErrorKind, KeyValue, Plugin, Result, ScopeId, Secrets};

pub use self::compiler::Compiler;
pub use self::component::Component;
pub use self::descriptor::Requests;
use self::engine::Machine;
use self::loader::Loader;
pub use self::open_files::open_file_limit;
pub use self::outline::Outline;
pub use self::role::PluginLocation;
#[cfg(feature = "http")]
pub use self::tls::tls;
pub use self::warm::WarmLimits;

/// The largest component that is compiled.
pub const MAX_COMPONENT_SIZE: u64 = 128 << 20;
/// From this size on, as with an interpreter in it, a component takes seconds to compile.
pub const LARGE_COMPONENT: u64 = 4 << 20;

/// How a [`Sandbox`] is set up.
#[derive(Clone, Default)]
pub struct Config {
    /// Where compiled code is kept between runs, if anywhere.
    pub code_cache: Option<PathBuf>,
    /// How many instances are kept between calls.
    pub warm: WarmLimits,
    /// How many calls will run at once, which sizes the pool.
    pub capacity: Capacity,
    /// How many instances will serve streams at once, which sizes it too.
    pub streams: usize,
    /// Where components are compiled.
    pub compiler: Compiler,
    /// What stands behind the grants.
    pub services: Services,
    /// Whether what guests print, or log as an error, is logged above `debug`.
    pub logs_guest_output: bool,
}

impl Config {
    /// The usual place for [`code_cache`](Self::code_cache), if the user has a home.
    pub fn user_cache() -> Option<PathBuf> {
        etcetera::choose_base_strategy().ok().map(|user| user.cache_dir().join("toolcell"))
    }
}

/// What the host supplies for its plugins' grants.
#[derive(Clone, Default)]
pub struct Services {
    /// For the `keyvalue` grant.
    pub keyvalue: Option<Arc<dyn KeyValue>>,
    /// For secrets that are kept in a vault.
    pub secrets: Option<Arc<dyn Secrets>>,
    /// Whether plugins may learn the machine's time zone.
    pub local_time_zone: bool,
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
    /// Whether instances come from the pool. Without it, making one is several times slower.
    pub pooled: bool,
}

impl Sandbox {
    /// Starts the engine and its two threads, which end with the last tool that uses them.
    pub fn new(config: Config) -> Result<Self> {
        let machine = Machine::new(&config).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("the WebAssembly engine could not start: {error:#}"))
        })?;
        Ok(Self(Arc::new(Loader::new(machine, config))))
    }

    /// Compiles and describes a plugin, unless the outcome for this content is known.
    pub async fn load(&self, plugin: &Plugin) -> Result<Component> {
        self.0.load(plugin).await
    }

    /// The outcome for this content, if [`load`](Self::load) would not need its bytes.
    pub fn known(&self, digest: Digest) -> Option<Result<Component>> {
        self.0.known(digest)
    }

    /// Drops the idle instances, those of sessions too, for whose scope and plugin `goes` is true.
    pub fn retire(&self, goes: impl Fn(&ScopeId, &str) -> bool) {
        self.0.machine().warm.retire(|scope, instance| goes(scope, instance.plugin()));
        let sessions = &self.0.machine().sessions;
        sessions.retire(|tenant, env, instance| {
            ScopeId::new(tenant, env).is_ok_and(|it| goes(&it, instance.plugin()))
        });
    }

    /// See [`Config::logs_guest_output`].
    pub fn logs_guest_output(&self) -> bool {
        self.0.machine().logs_guest_output
    }

    /// What the sandbox holds and has done.
    pub fn stats(&self) -> Stats {
        let machine = self.0.machine();
        let (warm_instances, warm_memory) = machine.warm.totals();
        let ((warm_hits, warm_misses), (compile_cache_hits, compilations)) =
            (machine.warm.lookups(), self.0.lookups());
        let (sessions, pooled) = (machine.sessions.count(), machine.pooled);
        Stats {
            warm_instances,
            warm_memory,
            sessions,
            warm_hits,
            warm_misses,
            compile_cache_hits,
            compilations,
            pooled,
        }
    }
}
