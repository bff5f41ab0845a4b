//! Times a plugin that runs plans, leaving out the time that the host works for it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The shortest sleep, so that a clock which is paused just short of its end is not polled in a busy loop.
const MIN_SLEEP: Duration = Duration::from_millis(20);

/// The time that a plugin has left. The clock is paused while the host works for the plugin.
pub(super) struct Clock(Mutex<Remaining>);

struct Remaining {
    left: Duration,
    running_since: Option<Instant>,
}

impl Clock {
    pub fn new(limit: Duration) -> Self {
        Self(Mutex::new(Remaining { left: limit, running_since: Some(Instant::now()) }))
    }

    pub async fn paused_during<T>(&self, work: impl Future<Output = T>) -> T {
        let left = self.left();
        *self.0.lock() = Remaining { left, running_since: None };
        let done = work.await;
        self.0.lock().running_since = Some(Instant::now());
        done
    }

    pub async fn expired(&self) {
        while !self.left().is_zero() {
            // A guest that uses up the task's budget on every turn would keep a plain timer from firing.
            tokio::task::coop::unconstrained(tokio::time::sleep(self.left().max(MIN_SLEEP))).await;
        }
    }

    fn left(&self) -> Duration {
        let Remaining { left, running_since } = *self.0.lock();
        left.saturating_sub(running_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }
}
