//! What the host keeps in an instance's store: its settings, its memory meter, its log and its grants.

mod binding;
pub(crate) mod grants;
mod log;
mod memory;
mod progress;
mod services;
mod state;
mod stdio;
pub(crate) mod tape;
#[cfg(feature = "http")]
mod tls;
mod trace;
mod yield_clock;

pub use self::binding::PluginLocation;
pub(crate) use self::binding::{PluginBinding, Remedy};
pub(crate) use self::memory::{MemoryMeter, OverMemoryLimit, is_host_exhausted};
pub use self::services::Services;
pub(crate) use self::state::{MAX_HANDLES, MAX_HEADERS, State};
pub(crate) use self::stdio::{OverOutputLimit, ProgramIo};
#[cfg(feature = "http")]
pub use self::tls::tls;
pub(crate) use self::yield_clock::{Pause, YieldClock};
