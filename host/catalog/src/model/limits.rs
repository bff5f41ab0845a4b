//! What one call may use, and what it used.

use std::time::Duration;

use easy_ext::ext;

/// The resources that one call may use.
///
/// ```
/// let mut limits = toolcell_catalog::Limits::default();
/// limits.memory = 16 << 20;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Limits {
    /// Units of work, about one per WebAssembly instruction. Default: 10 billion.
    pub fuel: u64,
    /// Wall-clock time, waiting for admission included. Default: 30 seconds.
    pub timeout: Duration,
    /// Bytes in all of an instance's memories and tables together. Default: 128 MiB.
    pub memory: u64,
    /// Bytes of the result and its attachments. Default: 4 MiB.
    pub output: u64,
}

impl Limits {
    /// The highest limits that any call can have.
    pub const MAX: Self = Self {
        fuel: u64::MAX,
        timeout: Duration::from_secs(7 * 24 * 3600),
        memory: 4 << 30,
        output: 1 << 30,
    };
}

/// Methods of [`Limits`] for Toolcell's own crates.
#[ext(LimitsExt)]
pub impl Limits {
    /// The defaults for one chunk of a detector, which must be able to hold and release a call of 8 MiB.
    const DETECTOR: Self =
        Self { fuel: 20_000_000_000, timeout: Duration::from_secs(30), memory: 512 << 20, output: 128 << 20 };

    /// Lowers each limit that is above its ceiling.
    fn capped(self, ceilings: &Self) -> Self {
        Self {
            fuel: self.fuel.min(ceilings.fuel),
            timeout: self.timeout.min(ceilings.timeout),
            memory: self.memory.min(ceilings.memory),
            output: self.output.min(ceilings.output),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { fuel: 10_000_000_000, timeout: Duration::from_secs(30), memory: 128 << 20, output: 4 << 20 }
    }
}

/// The resources that one call used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Fuel used by the guest and by the tools that it called.
    pub fuel: u64,
    /// Wall-clock time.
    pub time: Duration,
    /// The instance's peak memory, in bytes.
    pub peak_memory: u64,
    /// Whether an earlier call had started the instance. If so, the fuel and the time leave out that start, and
    /// the memory includes what earlier calls took. `None` for a stream, and for a call that ran on no instance.
    pub warm: Option<bool>,
}
