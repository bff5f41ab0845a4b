//! Counts each tenant's use of its quota in memory.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_trait::async_trait;
use dashmap::DashMap;
use easy_ext::ext;
use parking_lot::RwLock;

use super::{Account, Quota, Quotas};
use crate::call::Call;
use crate::model::{Result, Sweeper, TenantId, Usage};

/// Quotas that are counted in this process's memory. Clones share the table and the counts.
#[derive(Clone, Debug, Default)]
pub struct QuotaTable(Arc<QuotaState>);

#[derive(Debug, Default)]
struct QuotaState {
    /// The default quota, and the quotas of the listed tenants.
    quotas: RwLock<(Quota, HashMap<TenantId, Quota>)>,
    /// Each tenant's account, with the number of its calls in progress.
    accounts: DashMap<TenantId, (Account, u64)>,
    sweeper: Sweeper,
    epoch: OnceLock<Instant>,
}

impl QuotaTable {
    /// Replaces the quotas, and keeps the counts. `default` is for the tenants that are not listed.
    pub fn set(&self, default: Quota, tenants: impl IntoIterator<Item = (TenantId, Quota)>) {
        let quotas = (default, tenants.into_iter().collect());
        *self.0.quotas.write() = quotas;
    }

    fn begin_at(&self, tenant: &TenantId, now: Instant) -> Result<()> {
        self.with_account(tenant, now, |quota, account, running| {
            account.admit(tenant, quota, *running).map(|()| *running += 1)
        })
    }

    fn end_at(&self, tenant: &TenantId, fuel: u64, now: Instant) {
        self.with_account(tenant, now, |_, account, running| {
            *running = running.saturating_sub(1);
            account.fuel += fuel as f64;
        });
    }

    fn with_account<T>(
        &self,
        tenant: &TenantId,
        now: Instant,
        work: impl FnOnce(&Quota, &mut Account, &mut u64) -> T,
    ) -> T {
        let now = now.saturating_duration_since(*self.0.epoch.get_or_init(|| now)).as_secs_f64();
        let quota = self.quota(tenant);
        let mut entry = self.0.accounts.get_mut(tenant).unwrap_or_else(|| {
            self.forget_idle_tenants(now);
            self.0.accounts.entry(tenant.clone()).or_default()
        });
        let (account, running) = &mut *entry;
        account.catch_up(&quota, now);
        work(&quota, account, running)
    }

    fn forget_idle_tenants(&self, now: f64) {
        let accounts = &self.0.accounts;
        self.0.sweeper.sweep_if_large(accounts.len(), || {
            accounts.retain(|tenant, (account, running)| {
                account.catch_up(&self.quota(tenant), now);
                *running > 0 || account.calls + account.fuel > 0.0
            });
            accounts.len()
        });
    }
}

/// Methods of [`QuotaTable`] for quotas that are decided elsewhere, and fall back on the table.
#[ext(QuotaTableExt)]
pub impl QuotaTable {
    /// The tenant's own quota, or else the default.
    fn quota(&self, tenant: &TenantId) -> Quota {
        let (default, tenants) = &*self.0.quotas.read();
        *tenants.get(tenant).unwrap_or(default)
    }

    /// The number of the tenant's calls in progress in this process.
    fn running(&self, tenant: &TenantId) -> u64 {
        self.0.accounts.get(tenant).map_or(0, |entry| entry.1)
    }

    /// Counts the start of a call that was accepted elsewhere, without checking the quota.
    fn record_start(&self, tenant: &TenantId) {
        self.with_account(tenant, Instant::now(), |_, account, running| {
            *running += 1;
            account.calls += 1.0;
        });
    }

    /// Counts the end of a call, and charges its fuel.
    fn record_end(&self, tenant: &TenantId, fuel: u64) {
        self.end_at(tenant, fuel, Instant::now());
    }
}

#[async_trait]
impl Quotas for QuotaTable {
    async fn begin(&self, call: &Call) -> Result<()> {
        self.begin_at(call.scope().tenant(), Instant::now())
    }

    fn end(&self, call: &Call, usage: Usage) {
        self.record_end(call.scope().tenant(), usage.fuel);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::call::Rate;

    const SECOND: Duration = Duration::from_secs(1);

    fn table(quota: Quota) -> (QuotaTable, TenantId, Instant) {
        let table = QuotaTable::default();
        table.set(quota, []);
        (table, "acme".parse().unwrap(), Instant::now())
    }

    #[test]
    fn a_rate_allows_exactly_its_amount_at_once_and_then_comes_back_evenly() {
        for amount in [1, 3, 6, 7, 1000] {
            let (table, acme, now) =
                table(Quota { calls: Some(Rate::new(amount, SECOND)), ..Quota::default() });
            (0..amount).for_each(|_| table.begin_at(&acme, now).unwrap());
            let wait = table.begin_at(&acme, now).unwrap_err().retry_after().unwrap();
            assert_eq!(wait.as_millis(), u128::from(1000 / amount + 1));
            assert!(table.begin_at(&acme, now + wait / 3).is_err());
            table.begin_at(&acme, now + wait).unwrap();
            table.begin_at(&"globex".parse().unwrap(), now).unwrap();
        }
    }

    #[test]
    fn overdrawn_fuel_must_come_back_first() {
        let (table, acme, now) = table(Quota { fuel: Some(Rate::new(1000, SECOND)), ..Quota::default() });
        table.begin_at(&acme, now).unwrap();
        table.end_at(&acme, 3000, now);
        assert!(table.begin_at(&acme, now + 2 * SECOND).unwrap_err().message().contains("1000 fuel per 1s"));
        table.begin_at(&acme, now + 2 * SECOND + SECOND / 100).unwrap();
        table.end_at(&acme, u64::MAX, now);
        assert!(table.begin_at(&acme, now + 1000 * SECOND).is_err());
    }

    #[test]
    fn only_tenants_that_owe_nothing_are_forgotten() {
        let (table, acme, now) = table(Quota { concurrency: Some(1), ..Quota::default() });
        table.begin_at(&acme, now).unwrap();
        for tenant in (0..10 * Sweeper::LARGE).map(|n| n.to_string().parse().unwrap()) {
            table.begin_at(&tenant, now).unwrap();
            table.end_at(&tenant, 1, now);
        }
        assert!(table.0.accounts.len() <= Sweeper::LARGE);
        assert!(table.begin_at(&acme, now).is_err());
    }
}
