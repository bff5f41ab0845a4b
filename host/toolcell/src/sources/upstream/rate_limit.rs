//! Slows the reading of what a server sends unasked, so that a flood costs the server's time and not the host's.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

const BYTES_PER_SECOND: f64 = (1 << 20) as f64;
/// A server that has been quiet may send this many seconds' worth at once.
const BURST: Duration = Duration::from_secs(32);
/// Bytes that are only skipped cost this many times less than those that are parsed.
pub(super) const SKIPPED_PER_BYTE: usize = 16;

/// A token bucket, kept as the time at which it will be full again.
pub(super) struct TokenBucket(Mutex<Instant>);

impl TokenBucket {
    pub fn new() -> Self {
        Self(Instant::now().into())
    }

    /// Takes `bytes` from the bucket. If that leaves it in debt, returns the time at which the debt is paid.
    pub fn charge(&self, bytes: usize) -> Option<Instant> {
        let now = Instant::now();
        let mut full_at = self.0.lock();
        *full_at = now.max(*full_at) + Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        (*full_at - now > BURST).then(|| *full_at - BURST)
    }

    pub async fn spend(&self, bytes: usize) {
        if let Some(time) = self.charge(bytes) {
            sleep_until(time).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_free_and_more_must_wait() {
        let rate_limit = TokenBucket::new();
        assert!(rate_limit.charge(31 << 20).is_none());
        assert!(rate_limit.charge(1000 << 20).is_some());
        assert!(rate_limit.charge(1).is_some());
    }
}
