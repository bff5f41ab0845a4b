//! Times a plugin that runs plans, leaving out the host's work for it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// So that a clock that stands just short of its end is not asked without pause.
const LEAST_SLEEP: Duration = Duration::from_millis(20);

/// A plugin's time. It stands while the host works for the plugin.
pub(super) struct Clock(Mutex<Reading>);

struct Reading {
    left: Duration,
    running_since: Option<Instant>,
}

impl Clock {
    pub fn new(limit: Duration) -> Self {
        Self(Mutex::new(Reading { left: limit, running_since: Some(Instant::now()) }))
    }

    pub async fn standing<T>(&self, work: impl Future<Output = T>) -> T {
        let left = self.left();
        *self.0.lock() = Reading { left, running_since: None };
        let done = work.await;
        self.0.lock().running_since = Some(Instant::now());
        done
    }

    pub async fn expired(&self) {
        while !self.left().is_zero() {
            // A guest that uses up the task's budget on every turn would keep a plain timer from firing.
            tokio::task::coop::unconstrained(tokio::time::sleep(self.left().max(LEAST_SLEEP))).await;
        }
    }

    fn left(&self) -> Duration {
        let Reading { left, running_since } = *self.0.lock();
        left.saturating_sub(running_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }
}
