//! Shares the cores between guests that compute for long.
//!
//! If they all sat in the executor's queue, every request would wait a tick for each of them, at each of
//! its steps. So only as many as there are cores may be queued. The rest wait here, tenant by tenant.

use std::num::NonZero;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::yield_now;
use toolcell_catalog::{Lanes, TenantId};

/// A host may stop polling a call that has been given its turn. That must not halt the others.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Turns {
    cores: usize,
    node: Semaphore,
    tenants: Lanes,
}

impl Turns {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { cores, node: Semaphore::new(cores), tenants: Lanes::default() }
    }

    /// Returns when the guest may run for another tick.
    pub async fn wait(&self, tenant: &TenantId) {
        let lane = self.tenants.lane(tenant, self.cores);
        let turn = async { (lane.acquire().await, self.node.acquire().await) };
        let _turn = tokio::time::timeout(LONGEST_WAIT, turn).await;
        // Tokio's own yield lets timers and sockets be polled before the guest goes on.
        yield_now().await;
    }
}
