//! An amount that the node has, of which no tenant may hold more than its part.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::TenantId;

/// Counts whatever its user says, such as bytes or calls.
pub struct Budget {
    for_node: usize,
    for_tenant: usize,
    held: Mutex<(usize, HashMap<TenantId, usize>)>,
}

/// It is given back on drop.
pub struct Share {
    budget: Arc<Budget>,
    tenant: TenantId,
    amount: usize,
}

impl Budget {
    /// Nothing is held yet.
    pub fn new(for_node: usize, for_tenant: usize) -> Arc<Self> {
        Arc::new(Self { for_node, for_tenant, held: Mutex::default() })
    }

    /// It starts empty.
    pub fn share(self: &Arc<Self>, tenant: &TenantId) -> Share {
        Share { budget: self.clone(), tenant: tenant.clone(), amount: 0 }
    }
}

impl Share {
    /// False if there is no room.
    pub fn grow_to(&mut self, amount: usize) -> bool {
        let more = amount.saturating_sub(self.amount);
        if more == 0 {
            return true;
        }
        let (total, tenants) = &mut *self.budget.held.lock();
        let own = tenants.get(&self.tenant).unwrap_or(&0) + more;
        let fits = *total + more <= self.budget.for_node && own <= self.budget.for_tenant;
        if fits {
            tenants.insert(self.tenant.clone(), own);
            (*total, self.amount) = (*total + more, amount);
        }
        fits
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.amount > 0 {
            let (total, tenants) = &mut *self.budget.held.lock();
            *total -= self.amount;
            let left = tenants.remove(&self.tenant).unwrap_or_default().saturating_sub(self.amount);
            tenants.extend((left > 0).then(|| (self.tenant.clone(), left)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_leaves_room_for_others_and_gives_its_own_back() {
        let budget = Budget::new(15, 10);
        let share = |tenant: &str| budget.share(&tenant.parse().unwrap());
        let mut first = share("acme");
        assert!(first.grow_to(10) && !share("acme").grow_to(1));
        assert!(share("globex").grow_to(5) && !share("globex").grow_to(6));
        drop(first);
        assert_eq!(*budget.held.lock(), (0, HashMap::new()));
    }
}
