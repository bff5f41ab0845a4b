//! A semaphore for each tenant, which exists while it is in use.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::model::{Sweeper, TenantId};

/// A semaphore for each tenant, so that one tenant's slow work never queues ahead of another's.
#[derive(Default)]
pub struct TenantSemaphores {
    by_tenant: Mutex<HashMap<TenantId, Weak<Semaphore>>>,
    sweeper: Sweeper,
}

impl TenantSemaphores {
    /// Returns the tenant's semaphore, which is created with `permits` unless it is already in use.
    pub fn semaphore(&self, tenant: &TenantId, permits: usize) -> Arc<Semaphore> {
        let mut by_tenant = self.by_tenant.lock();
        if let Some(semaphore) = by_tenant.get(tenant).and_then(Weak::upgrade) {
            return semaphore;
        }
        self.sweeper.sweep_if_due(by_tenant.len(), || {
            by_tenant.retain(|_, semaphore| semaphore.strong_count() > 0);
            by_tenant.len()
        });
        let semaphore = Arc::new(Semaphore::new(permits));
        by_tenant.insert(tenant.clone(), Arc::downgrade(&semaphore));
        semaphore
    }
}
