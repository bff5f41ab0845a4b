//! A resource with one limit for the node and another for each tenant.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::TenantId;

/// A limited amount of some resource, such as bytes or calls, that tenants take [`Share`]s of.
pub struct Budget {
    node_limit: usize,
    tenant_limit: usize,
    /// The sum of `tenants`, written under their lock.
    total: AtomicUsize,
    tenants: Mutex<HashMap<TenantId, usize>>,
    freed: Notify,
}

/// One holder's part of a [`Budget`]. Dropping the share returns its amount.
pub struct Share {
    budget: Arc<Budget>,
    tenant: TenantId,
    amount: usize,
}

impl Budget {
    /// Creates a budget with these limits for the whole node and for each tenant.
    pub fn new(node_limit: usize, tenant_limit: usize) -> Arc<Self> {
        Arc::new(Self {
            node_limit,
            tenant_limit,
            total: AtomicUsize::new(0),
            tenants: Mutex::default(),
            freed: Notify::new(),
        })
    }

    /// Returns an empty share for the tenant.
    pub fn share(self: &Arc<Self>, tenant: &TenantId) -> Share {
        Share { budget: self.clone(), tenant: tenant.clone(), amount: 0 }
    }

    /// The amount that all tenants hold together.
    pub fn held(&self) -> usize {
        self.total.load(Relaxed)
    }

    /// Whether the tenant or the node has nothing left.
    pub fn is_spent(&self, tenant: &TenantId) -> bool {
        let is_own_spent = || self.tenants.lock().get(tenant).is_some_and(|own| *own >= self.tenant_limit);
        self.held() >= self.node_limit || (self.held() >= self.tenant_limit && is_own_spent())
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
    /// Raises the share to at least `amount`. Returns false, and changes nothing, if that would exceed a limit.
    pub fn grow_to(&mut self, amount: usize) -> bool {
        amount <= self.amount
            || self
                .change(amount, |own, total, budget| own <= budget.tenant_limit && total <= budget.node_limit)
    }

    /// Waits until the share can be set to `amount`. An amount that exceeds a limit by itself is granted once no
    /// other share counts against that limit.
    pub async fn reserve(&mut self, amount: usize) {
        let fits = |own, total, budget: &Budget| {
            own <= budget.tenant_limit.max(amount) && total <= budget.node_limit.max(amount)
        };
        self.budget.clone().until(|| self.change(amount, fits)).await;
    }

    /// Sets the share to `amount` even if that exceeds a limit, to count something that is already in use.
    pub fn set(&mut self, amount: usize) {
        if amount != self.amount {
            self.change(amount, |_, _, _| true);
        }
    }

    /// Sets the share to `amount` if `fits` accepts the totals that the tenant and the node would then hold.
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
