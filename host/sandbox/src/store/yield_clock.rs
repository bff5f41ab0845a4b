//! Decides when a running guest must let other work run.

use std::time::{Duration, Instant};

use super::MemoryMeter;

/// How long a guest runs before it yields.
const PERIOD: Duration = Duration::from_millis(1);

/// Times one run of guest code.
#[derive(Default)]
pub(crate) struct YieldClock {
    /// When the current period began. `None` until the guest has shown that it may run for long.
    since: Option<Instant>,
    has_called_host: bool,
    has_yielded: bool,
    has_moved: bool,
}

/// Where a guest that yields goes on.
pub(crate) enum Pause {
    OnThisThread,
    OnWorker,
}

impl YieldClock {
    /// Starts the clock when the guest calls the host, except for a first call with fuel left in its slice. Nearly
    /// every guest makes one, to drop its `context` handle, and should not pay for reading the clock.
    pub fn note_host_call(&mut self, is_slice_spent: bool) {
        let is_later_call = std::mem::replace(&mut self.has_called_host, true);
        if is_later_call || is_slice_spent {
            self.start();
        }
    }

    pub fn start(&mut self) {
        self.since.get_or_insert_with(Instant::now);
    }

    pub fn restart(&mut self) {
        self.since = Some(Instant::now());
    }

    /// Whether the guest burnt less than a slice of fuel, and called the host at most once.
    pub fn never_started(&self) -> bool {
        self.since.is_none()
    }

    /// Sends a guest to a worker if it has so much memory that one instruction can take milliseconds.
    pub fn pause_if_large(&mut self, memory: &MemoryMeter) -> Option<Pause> {
        (memory.is_large() && !std::mem::replace(&mut self.has_moved, true)).then_some(Pause::OnWorker)
    }

    pub fn pause_if_due(&mut self) -> Option<Pause> {
        self.since.filter(|since| since.elapsed() >= PERIOD)?;
        // One wait for the network or the scheduler can use up a period, so the first sends no guest to a worker.
        Some(if std::mem::replace(&mut self.has_yielded, true) {
            Pause::OnWorker
        } else {
            Pause::OnThisThread
        })
    }
}
