//! An amount that the node has, of which no tenant may hold more than its part.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::TenantId;

/// Counts whatever its user says, such as bytes or calls.
pub struct Budget {
    for_node: usize,
    for_tenant: usize,
    /// The sum of `tenants`, written under their lock.
    total: AtomicUsize,
    tenants: Mutex<HashMap<TenantId, usize>>,
    freed: Notify,
}

/// What one holder has of a budget. It is given back on drop.
pub struct Share {
    budget: Arc<Budget>,
    tenant: TenantId,
    amount: usize,
}

impl Budget {
    /// Nothing is held yet.
    pub fn new(for_node: usize, for_tenant: usize) -> Arc<Self> {
        let (total, tenants, freed) = Default::default();
        Arc::new(Self { for_node, for_tenant, total, tenants, freed })
    }

    /// It starts empty.
    pub fn share(self: &Arc<Self>, tenant: &TenantId) -> Share {
        Share { budget: self.clone(), tenant: tenant.clone(), amount: 0 }
    }

    /// What all tenants hold.
    pub fn held(&self) -> usize {
        self.total.load(Relaxed)
    }

    /// Whether the tenant or the node has nothing left.
    pub fn is_spent(&self, tenant: &TenantId) -> bool {
        let is_own_spent = || self.tenants.lock().get(tenant).is_some_and(|own| *own >= self.for_tenant);
        self.held() >= self.for_node || (self.held() >= self.for_tenant && is_own_spent())
    }

    /// Returns once the tenant and the node have something left.
    pub async fn until_unspent(&self, tenant: &TenantId) {
        self.until(|| !self.is_spent(tenant)).await;
    }

    async fn until(&self, mut is_met: impl FnMut() -> bool) {
        loop {
            let freed = self.freed.notified();
            if is_met() {
                return;
            }
            freed.await;
        }
    }
}

impl Share {
    /// False if there is no room.
    pub fn grow_to(&mut self, amount: usize) -> bool {
        amount <= self.amount
            || self.change(amount, |own, total, budget| own <= budget.for_tenant && total <= budget.for_node)
    }

    /// Waits for room. An amount that is over a limit by itself waits until it is alone under that limit.
    pub async fn reserve(&mut self, amount: usize) {
        let fits = |own, total, budget: &Budget| {
            own <= budget.for_tenant.max(amount) && total <= budget.for_node.max(amount)
        };
        self.budget.clone().until(|| self.change(amount, fits)).await;
    }

    /// Counts what is held already, whether or not there is room for it.
    pub fn set(&mut self, amount: usize) {
        if amount != self.amount {
            self.change(amount, |_, _, _| true);
        }
    }

    /// `fits` is given what the tenant and the node would then hold.
    fn change(&mut self, amount: usize, fits: impl Fn(usize, usize, &Budget) -> bool) -> bool {
        let mut tenants = self.budget.tenants.lock();
        let own = tenants.get(&self.tenant).unwrap_or(&0) - self.amount + amount;
        let total = self.budget.held() - self.amount + amount;
        if !fits(own, total, &self.budget) {
            return false;
        }
        match own {
            0 => tenants.remove(&self.tenant),
            _ => tenants.insert(self.tenant.clone(), own),
        };
        self.budget.total.store(total, Relaxed);
        drop(tenants);
        if amount < std::mem::replace(&mut self.amount, amount) {
            self.budget.freed.notify_waiters();
        }
        true
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Share").field(&self.amount).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_tenant_leaves_room_for_others_and_gives_its_own_back() {
        let budget = Budget::new(15, 10);
        let share = |tenant: &str| budget.share(&tenant.parse().unwrap());
        let mut first = share("acme");
        assert!(first.grow_to(10) && !share("acme").grow_to(1));
        assert!(share("globex").grow_to(5) && !share("globex").grow_to(6));
        drop(first);
        assert_eq!((budget.held(), budget.tenants.lock().len()), (0, 0));
    }

    #[test]
    fn an_overdrawn_tenant_waits_alone() {
        let (budget, acme) = (Budget::new(30, 10), "acme".parse().unwrap());
        let (mut first, mut second) = (budget.share(&acme), budget.share(&acme));
        first.set(12);
        assert!(budget.is_spent(&acme) && !budget.is_spent(&"globex".parse().unwrap()));
        let mut reserving = pin!(second.reserve(40));
        first.set(1);
        assert!(!budget.is_spent(&acme) && reserving.as_mut().now_or_never().is_none());
        drop(first);
        assert!(reserving.now_or_never().is_some());
    }
}
