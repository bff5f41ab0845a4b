//! Counts in memory what tenants and users have used of their quotas.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_trait::async_trait;
use dashmap::DashMap;
use easy_ext::ext;
use parking_lot::RwLock;

use super::{Account, Quota, QuotaChanges, QuotaHolder, Quotas};
use crate::call::{Call, CallExt};
use crate::model::{Erasure, Error, ErrorKind, Result, Sweeper, TenantId, Usage};

/// Quotas that are counted in this process's memory. Clones share the table and the counts.
#[derive(Clone, Debug, Default)]
pub struct QuotaTable(Arc<QuotaState>);

/// What an admin has set for one tenant in the database.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TenantSettings {
    /// Whether all of the tenant's calls are refused.
    pub is_suspended: bool,
    /// The limits that replace the table's own.
    pub quotas: QuotaChanges,
}

#[derive(Debug, Default)]
struct QuotaState {
    settings: RwLock<Settings>,
    has_limits: AtomicBool,
    counts: DashMap<QuotaHolder, Counts>,
    sweeper: Sweeper,
    epoch: OnceLock<Instant>,
}

#[derive(Debug, Default)]
struct Settings {
    tenants: QuotasByTenant,
    users: QuotasByTenant,
    stored: HashMap<TenantId, TenantSettings>,
}

/// The default quota, and the quotas of the listed tenants.
type QuotasByTenant = (Quota, HashMap<TenantId, Quota>);

#[derive(Debug, Default)]
struct Counts {
    account: Account,
    in_progress: u64,
    /// How many of the calls in progress wait for a person.
    paused: u64,
}

impl Counts {
    fn running(&self) -> u64 {
        self.in_progress.saturating_sub(self.paused)
    }
}

impl QuotaTable {
    /// Replaces the tenants' quotas, and keeps the counts. `default` is for the tenants that are not listed.
    pub fn set(&self, default: Quota, tenants: impl IntoIterator<Item = (TenantId, Quota)>) {
        let quotas = (default, tenants.into_iter().collect());
        self.change(|settings| settings.tenants = quotas);
    }

    /// Like [`set`](Self::set), for the quota that each user has. A user's calls count against the tenant's quota too.
    pub fn set_per_user(&self, default: Quota, tenants: impl IntoIterator<Item = (TenantId, Quota)>) {
        let quotas = (default, tenants.into_iter().collect());
        self.change(|settings| settings.users = quotas);
    }

    fn change(&self, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.0.settings.write();
        change(&mut settings);
        let is_set = |(default, listed): &QuotasByTenant| *default != Quota::default() || !listed.is_empty();
        let has_limits = is_set(&settings.tenants) || is_set(&settings.users) || !settings.stored.is_empty();
        self.0.has_limits.store(has_limits, Relaxed);
    }

    fn begin_at(&self, holder: &QuotaHolder, is_in_callers_place: bool, now: Instant) -> Result<()> {
        self.with_counts(holder, now, |quota, counts| {
            let running = if is_in_callers_place { 0 } else { counts.running() };
            counts.account.admit(holder, quota, running).map(|()| counts.in_progress += 1)
        })
    }

    fn end_at(&self, holder: &QuotaHolder, fuel: u64, now: Instant) {
        self.with_counts(holder, now, |_, counts| {
            counts.in_progress = counts.in_progress.saturating_sub(1);
            counts.account.fuel += fuel as f64;
        });
    }

    fn with_counts<T>(
        &self,
        holder: &QuotaHolder,
        now: Instant,
        work: impl FnOnce(&Quota, &mut Counts) -> T,
    ) -> T {
        let now = now.saturating_duration_since(*self.0.epoch.get_or_init(|| now)).as_secs_f64();
        let quota = self.quota(holder);
        let mut counts = self.0.counts.get_mut(holder).unwrap_or_else(|| {
            self.forget_idle_holders(now);
            self.0.counts.entry(holder.clone()).or_default()
        });
        counts.account.catch_up(&quota, now);
        work(&quota, &mut counts)
    }

    fn forget_idle_holders(&self, now: f64) {
        let all = &self.0.counts;
        self.0.sweeper.sweep_if_large(all.len(), || {
            all.retain(|holder, Counts { account, in_progress, paused }| {
                account.catch_up(&self.quota(holder), now);
                *in_progress + *paused > 0 || account.calls + account.fuel > 0.0
            });
            all.len()
        });
    }
}

/// Methods of [`QuotaTable`] for quotas that are decided or stored elsewhere.
#[ext(QuotaTableExt)]
pub impl QuotaTable {
    /// The holder's quota: the tenant's own or else the default, with the stored changes.
    fn quota(&self, QuotaHolder { tenant, user }: &QuotaHolder) -> Quota {
        let settings = self.0.settings.read();
        let (default, listed) = if user.is_some() { &settings.users } else { &settings.tenants };
        let quota = *listed.get(tenant).unwrap_or(default);
        match settings.stored.get(tenant) {
            Some(stored) if user.is_some() => stored.quotas.for_user(quota),
            Some(stored) => stored.quotas.for_tenant(quota),
            None => quota,
        }
    }

    /// Fails if the tenant is suspended.
    fn check_active(&self, tenant: &TenantId) -> Result<()> {
        if self.has_limits() && self.0.settings.read().stored.get(tenant).is_some_and(|it| it.is_suspended) {
            let message = format!("tenant '{tenant}' is suspended. Only the operator can resume it.");
            return Err(Error::new(ErrorKind::Denied, message));
        }
        Ok(())
    }

    /// Takes over what the database has for these tenants. With `are_all`, it has nothing for any other.
    fn set_stored(&self, tenants: Vec<(TenantId, TenantSettings)>, are_all: bool) {
        self.change(|Settings { stored, .. }| {
            if are_all {
                stored.clear();
            }
            for (tenant, settings) in tenants {
                _ = if settings == TenantSettings::default() {
                    stored.remove(&tenant)
                } else {
                    stored.insert(tenant, settings)
                };
            }
        });
    }

    /// Drops the stored settings and the counts of an erased tenant or user.
    fn forget(&self, erasure: Erasure) {
        self.change(|settings| settings.stored.retain(|tenant, _| !erasure.covers(tenant.as_str(), None)));
        self.0.counts.retain(|holder, _| !erasure.covers(holder.tenant.as_str(), holder.user.as_deref()));
    }

    /// The number of the holder's calls that run or wait for admission in this process.
    fn running(&self, holder: &QuotaHolder) -> u64 {
        self.0.counts.get(holder).map_or(0, |counts| counts.running())
    }

    /// Counts the start of a call, or refuses it.
    fn try_start(&self, holder: &QuotaHolder, call: &Call) -> Result<()> {
        self.begin_at(holder, call.is_in_callers_place(), Instant::now())
    }

    /// Counts the start of a call that was accepted elsewhere, without checking the quota.
    fn record_start(&self, holder: &QuotaHolder) {
        self.with_counts(holder, Instant::now(), |_, counts| {
            counts.in_progress += 1;
            counts.account.calls += 1.0;
        });
    }

    /// Undoes the count of a call that another holder's quota has then refused.
    fn take_back(&self, holder: &QuotaHolder) {
        self.with_counts(holder, Instant::now(), |_, counts| {
            counts.in_progress = counts.in_progress.saturating_sub(1);
            counts.account.calls = (counts.account.calls - 1.0).max(0.0);
        });
    }

    /// Counts the end of a call, and charges its fuel.
    fn record_end(&self, holder: &QuotaHolder, fuel: u64) {
        self.end_at(holder, fuel, Instant::now());
    }
}

#[async_trait]
impl Quotas for QuotaTable {
    async fn begin(&self, call: &Call) -> Result<()> {
        self.check_active(call.scope().tenant())?;
        for (index, holder) in QuotaHolder::all_of(call).enumerate() {
            self.try_start(&holder, call).inspect_err(|_| {
                QuotaHolder::all_of(call).take(index).for_each(|counted| self.take_back(&counted));
            })?;
        }
        Ok(())
    }

    fn end(&self, call: &Call, usage: Usage) {
        QuotaHolder::all_of(call).for_each(|holder| self.record_end(&holder, usage.fuel));
    }

    fn has_limits(&self) -> bool {
        self.0.has_limits.load(Relaxed)
    }

    fn set_paused(&self, call: &Call, is_paused: bool) {
        for holder in QuotaHolder::all_of(call) {
            self.with_counts(&holder, Instant::now(), |_, counts| {
                counts.paused = if is_paused { counts.paused + 1 } else { counts.paused.saturating_sub(1) };
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::call::Rate;

    const SECOND: Duration = Duration::from_secs(1);

    fn holder(tenant: &str) -> QuotaHolder {
        QuotaHolder { tenant: tenant.parse().unwrap(), user: None }
    }

    fn table(quota: Quota) -> (QuotaTable, QuotaHolder, Instant) {
        let table = QuotaTable::default();
        table.set(quota, []);
        (table, holder("acme"), Instant::now())
    }

    #[test]
    fn a_rate_allows_exactly_its_amount_at_once_and_then_comes_back_evenly() {
        for amount in [1, 3, 6, 7, 1000] {
            let (table, acme, now) =
                table(Quota { calls: Some(Rate::new(amount, SECOND)), ..Quota::default() });
            (0..amount).for_each(|_| table.begin_at(&acme, false, now).unwrap());
            let wait = table.begin_at(&acme, false, now).unwrap_err().retry_after().unwrap();
            assert_eq!(wait.as_millis(), u128::from(1000 / amount + 1));
            assert!(table.begin_at(&acme, false, now + wait / 3).is_err());
            table.begin_at(&acme, false, now + wait).unwrap();
            table.begin_at(&holder("globex"), false, now).unwrap();
        }
    }

    #[test]
    fn overdrawn_fuel_must_come_back_first() {
        let (table, acme, now) = table(Quota { fuel: Some(Rate::new(1000, SECOND)), ..Quota::default() });
        table.begin_at(&acme, false, now).unwrap();
        table.end_at(&acme, 3000, now);
        assert!(
            table
                .begin_at(&acme, false, now + 2 * SECOND)
                .unwrap_err()
                .message()
                .contains("1000 fuel per 1s")
        );
        table.begin_at(&acme, false, now + 2 * SECOND + SECOND / 100).unwrap();
        table.end_at(&acme, u64::MAX, now);
        assert!(table.begin_at(&acme, false, now + 1000 * SECOND).is_err());
    }

    #[test]
    fn only_tenants_that_owe_nothing_are_forgotten() {
        let (table, acme, now) = table(Quota { concurrency: Some(1), ..Quota::default() });
        table.begin_at(&acme, false, now).unwrap();
        for tenant in (0..10 * Sweeper::LARGE).map(|n| holder(&n.to_string())) {
            table.begin_at(&tenant, false, now).unwrap();
            table.end_at(&tenant, 1, now);
        }
        assert!(table.0.counts.len() <= Sweeper::LARGE);
        assert!(table.begin_at(&acme, false, now).is_err());
    }
}
