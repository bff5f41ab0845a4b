//! Limits how often a guest reports progress.

use std::time::{Duration, Instant};

const UNTHROTTLED_REPORTS: u32 = 100;
const INTERVAL: Duration = Duration::from_millis(50);

/// Lets a call's first progress reports through, and after those only one in each interval.
#[derive(Default)]
pub(crate) struct ProgressThrottle {
    passed: u32,
    latest: Option<Instant>,
}

impl ProgressThrottle {
    /// Returns whether a report may be sent now, and if so counts it.
    pub fn admits(&mut self) -> bool {
        let now = Instant::now();
        let admitted =
            self.passed < UNTHROTTLED_REPORTS || self.latest.is_none_or(|latest| now - latest >= INTERVAL);
        if admitted {
            self.passed = self.passed.saturating_add(1);
            self.latest = Some(now);
        }
        admitted
    }
}
