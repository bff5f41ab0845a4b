//! Turns at long work, in a line for each tenant.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::TenantId;

const THREADS_PER_TENANT: usize = 2;

/// A lane for each tenant, so that one's slow work never queue ahead of another's.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<TenantId, Weak<Semaphore>>>);

impl Lanes {
    /// Runs `work` on a blocking thread. None if it panicked.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        tenant: &TenantId,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let turn = self.lane(tenant, THREADS_PER_TENANT).acquire_owned().await;
        let working = tokio::task::spawn_blocking(move || {
            // The work goes on if its caller is dropped, so the turn stays with the thread.
            let _turn = turn;
            work()
        });
        working.await.ok()
    }

    /// The tenant's lane, which has `width` permits if it is new.
    pub fn lane(&self, tenant: &TenantId, width: usize) -> Arc<Semaphore> {
        let mut lanes = self.0.lock();
        lanes.get(tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Arc::new(Semaphore::new(width));
            lanes.retain(|_, lane| lane.strong_count() > 0);
            lanes.insert(tenant.clone(), Arc::downgrade(&lane));
            lane
        })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_lane_holds_up_only_its_own_tenant_even_after_its_callers_left() {
        let (lanes, gate) = (Lanes::default(), Arc::new(tokio::sync::Mutex::new(())));
        let (slow, other) = ("slow".parse().unwrap(), "other".parse().unwrap());
        let closed = gate.lock().await;
        for _ in 0..THREADS_PER_TENANT {
            let gate = gate.clone();
            assert_eq!(lanes.run(&slow, move || drop(gate.blocking_lock())).now_or_never(), None);
        }
        assert_eq!(lanes.lane(&slow, THREADS_PER_TENANT).available_permits(), 0);
        assert_eq!(lanes.run(&other, || 7).await, Some(7));
        drop(closed);
        assert_eq!(lanes.run(&slow, || 8).await, Some(8));
    }
}
