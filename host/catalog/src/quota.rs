//! How much of the node a tenant may use over time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use dashmap::DashMap;
use parking_lot::{Mutex, RwLock};

use crate::text::duration;
use crate::{Call, Error, ErrorKind, Result, TenantId, Usage};

/// Below this many tenants, looking for idle ones is not worth a pass.
const FEW_TENANTS: usize = 1024;

/// Decides whether a tenant may make another call. [`QuotaTable`] is a ready-made one.
#[async_trait]
pub trait Quotas: Send + Sync + 'static {
    /// Counts a call in, or refuses it, usually as [`ErrorKind::Busy`]. It comes before every other check.
    /// Nested calls count as part of their parent.
    async fn begin(&self, call: &Call) -> Result<()>;

    /// Counts out a call that `begin` let in, however it ended. It must not block.
    fn end(&self, call: &Call, usage: Usage);
}

/// What one tenant may use, over all of its environments. What is None has no quota.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// Calls in progress, running or waiting.
    pub concurrency: Option<u64>,
    /// Calls begun.
    pub calls: Option<Rate>,
    /// Fuel burnt. A call is charged when it ends, so those in progress can overdraw it.
    pub fuel: Option<Rate>,
}

/// An amount for each period. All of it may be spent at once, and it comes back evenly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    amount: u64,
    period: Duration,
}

impl Rate {
    /// An amount of 0 counts as 1.
    pub fn new(amount: u64, period: Duration) -> Self {
        Self { amount: amount.max(1), period }
    }

    /// How long it takes for `spent` to come back.
    fn time_for(self, spent: u64) -> Duration {
        let seconds = self.period.as_secs_f64() * spent as f64 / self.amount as f64;
        Duration::from_secs_f64(seconds.min(u32::MAX.into()))
    }
}

/// Quotas that are counted in this process's memory. Clones share the table and the counts.
#[derive(Clone, Debug, Default)]
pub struct QuotaTable(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    quotas: RwLock<(Quota, HashMap<TenantId, Quota>)>,
    accounts: DashMap<TenantId, Account>,
    sweep_at: Mutex<usize>,
}

/// What a tenant owes of a rate is kept as the time at which all of it will be back.
#[derive(Debug)]
struct Account {
    running: u64,
    calls_back: Instant,
    fuel_back: Instant,
}

impl QuotaTable {
    /// Replaces the quotas, and keeps the counts. `default` is for the tenants that are not listed.
    pub fn set(&self, default: Quota, tenants: impl IntoIterator<Item = (TenantId, Quota)>) {
        let quotas = (default, tenants.into_iter().collect());
        *self.0.quotas.write() = quotas;
    }

    fn quota(&self, tenant: &TenantId) -> Quota {
        let (default, tenants) = &*self.0.quotas.read();
        *tenants.get(tenant).unwrap_or(default)
    }

    fn begin_at(&self, tenant: &TenantId, now: Instant) -> Result<()> {
        let quota = self.quota(tenant);
        if !self.0.accounts.contains_key(tenant) {
            self.forget_idle_tenants(now);
        }
        let new = || Account { running: 0, calls_back: now, fuel_back: now };
        let mut account = self.0.accounts.entry(tenant.clone()).or_insert_with(new);
        let busy = |quota: String, wait: Duration| {
            let wait = wait + Duration::from_millis(1);
            let message = format!(
                "tenant '{tenant}' has reached its quota of {quota}; try again in {}",
                duration(wait)
            );
            Err(Error::new(ErrorKind::Busy, message).with_retry_after(wait))
        };
        if let Some(most) = quota.concurrency.filter(|most| account.running >= *most) {
            return busy(format!("{most} calls at once"), Duration::from_millis(249));
        }
        for (rate, back, unit) in
            [(quota.fuel, account.fuel_back, "fuel"), (quota.calls, account.calls_back, "calls")]
        {
            let Some(rate) = rate else { continue };
            let owed = back.saturating_duration_since(now) + rate.time_for(1);
            // The slack makes up for rounding each call's share to a nanosecond.
            if owed > rate.period + rate.time_for(1) / 1000 {
                return busy(
                    format!("{} {unit} per {}", rate.amount, duration(rate.period)),
                    owed - rate.period,
                );
            }
        }
        account.running += 1;
        if let Some(rate) = quota.calls {
            account.calls_back = account.calls_back.max(now) + rate.time_for(1);
        }
        Ok(())
    }

    fn end_at(&self, tenant: &TenantId, fuel: u64, now: Instant) {
        let rate = self.quota(tenant).fuel;
        if let Some(mut account) = self.0.accounts.get_mut(tenant) {
            account.running = account.running.saturating_sub(1);
            account.fuel_back =
                account.fuel_back.max(now) + rate.map_or(Duration::ZERO, |it| it.time_for(fuel));
        }
    }

    fn forget_idle_tenants(&self, now: Instant) {
        let (accounts, mut sweep_at) = (&self.0.accounts, self.0.sweep_at.lock());
        if accounts.len() >= FEW_TENANTS.max(*sweep_at) {
            accounts.retain(|_, it| it.running > 0 || it.calls_back.max(it.fuel_back) > now);
            *sweep_at = accounts.len() * 2;
        }
    }
}

#[async_trait]
impl Quotas for QuotaTable {
    async fn begin(&self, call: &Call) -> Result<()> {
        self.begin_at(call.scope().tenant(), Instant::now())
    }

    fn end(&self, call: &Call, usage: Usage) {
        self.end_at(call.scope().tenant(), usage.fuel, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        for tenant in (0..10 * FEW_TENANTS).map(|n| n.to_string().parse().unwrap()) {
            table.begin_at(&tenant, now).unwrap();
            table.end_at(&tenant, 1, now);
        }
        assert!(table.0.accounts.len() <= FEW_TENANTS);
        assert!(table.begin_at(&acme, now).is_err());
    }
}
