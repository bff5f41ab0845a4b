//! A semaphore for each tenant, which exists while it is in use.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::TenantId;

/// A lane for each tenant, so that one's slow work never queues ahead of another's.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<TenantId, Weak<Semaphore>>>);

impl Lanes {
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
