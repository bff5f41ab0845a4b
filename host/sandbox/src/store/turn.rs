//! Decides when a running guest must let other work run.

use std::time::{Duration, Instant};

use super::MemoryMeter;

/// How long a guest runs before other tasks get a turn.
const TURN: Duration = Duration::from_millis(1);

/// The turns of one run of guest code.
#[derive(Default)]
pub(crate) struct Turn {
    clock: Clock,
    has_yielded: bool,
    has_moved: bool,
}

#[derive(Default)]
enum Clock {
    /// Nearly every call comes to the host once, to give its context back. It need not pay for reading the clock.
    #[default]
    Unused,
    Stopped,
    Since(Instant),
}

/// Where a guest that yields goes on.
pub(crate) enum Pause {
    OnThisThread,
    OnWorker,
}

impl Turn {
    /// Sends a guest to a worker if it has so much memory that one instruction can take milliseconds.
    pub fn pause_if_large(&mut self, memory: &MemoryMeter) -> Option<Pause> {
        (memory.is_large() && !std::mem::replace(&mut self.has_moved, true)).then_some(Pause::OnWorker)
    }

    /// Whether the guest came to the host at most once, and so ran for about one slice of fuel or less.
    pub fn was_brief(&self) -> bool {
        matches!(self.clock, Clock::Unused | Clock::Stopped) && !self.has_yielded && !self.has_moved
    }

    /// Ends the turn if its time has passed. The next turn begins when the guest next comes to the host.
    pub fn pause_if_over(&mut self) -> Option<Pause> {
        match self.clock {
            Clock::Unused => self.clock = Clock::Stopped,
            Clock::Stopped => self.clock = Clock::Since(Instant::now()),
            Clock::Since(began) if began.elapsed() >= TURN => {
                self.clock = Clock::Stopped;
                // One wait for the network or the scheduler can end a turn, so the first sends no guest to a worker.
                let is_long = std::mem::replace(&mut self.has_yielded, true);
                return Some(if is_long { Pause::OnWorker } else { Pause::OnThisThread });
            }
            Clock::Since(_) => {}
        }
        None
    }
}
