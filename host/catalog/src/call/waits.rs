//! The time that a call spends waiting for people, which does not count against its timeout.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The least time that a waiting call seems to have left, so that its timer is not set again in a tight loop.
const MIN_TIME_LEFT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Waits {
    /// Spares the lock for the calls that never wait.
    has_waited: AtomicBool,
    state: Mutex<WaitState>,
}

#[derive(Default)]
struct WaitState {
    in_progress: u32,
    since: Option<Instant>,
    ended: Duration,
    may_wait: bool,
}

impl Waits {
    /// Counts the beginning or the end of one wait. Returns whether that stopped the clock, or started it again.
    pub fn count(&self, begins: bool) -> bool {
        self.has_waited.store(true, Relaxed);
        let state = &mut *self.state.lock();
        state.in_progress = if begins { state.in_progress + 1 } else { state.in_progress - 1 };
        match (state.in_progress, state.since) {
            (0, Some(since)) => (state.ended, state.since) = (state.ended + since.elapsed(), None),
            (_, None) => state.since = Some(Instant::now()),
            _ => return false,
        }
        true
    }

    /// Whether the call may wait long. Waits that overlap keep the same memory, so the first one's answer holds for all.
    pub fn may_wait(&self, has_room: impl FnOnce() -> bool) -> bool {
        let state = &mut *self.state.lock();
        if state.in_progress == 0 {
            state.may_wait = has_room();
        }
        state.may_wait
    }

    pub fn total(&self) -> Duration {
        if !self.has_waited.load(Relaxed) {
            return Duration::ZERO;
        }
        let state = self.state.lock();
        state.ended + state.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Moves a deadline by the time that was spent waiting.
    pub fn extend(&self, deadline: Instant) -> Instant {
        if !self.has_waited.load(Relaxed) {
            return deadline;
        }
        let moved = deadline + self.total();
        if self.state.lock().since.is_some() { moved.max(Instant::now() + MIN_TIME_LEFT) } else { moved }
    }
}
