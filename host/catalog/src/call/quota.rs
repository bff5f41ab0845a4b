//! How much of the node a tenant may use over time.

mod table;

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::table::{QuotaTable, QuotaTableExt};
use crate::call::Call;
use crate::model::text::duration;
use crate::model::{Error, ErrorKind, Result, TenantId, Usage};

/// Decides whether a tenant may make another call. [`QuotaTable`] is a ready-made one.
#[async_trait]
pub trait Quotas: Send + Sync + 'static {
    /// Counts a call in, or refuses it, usually as [`ErrorKind::Busy`]. It comes before every other check.
    /// Nested calls count as part of their parent. A call to a name that the catalog lacks has the tool `toolcell/unknown`.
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

    fn per_second(self) -> f64 {
        self.amount as f64 / self.period.as_secs_f64().max(1e-9)
    }
}

/// What a tenant has spent, and had not got back at `as_of`. Amounts, so that a new rate applies to them at once.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
#[expect(missing_docs, reason = "each is named as in a quota")]
pub struct Account {
    pub calls: f64,
    pub fuel: f64,
    /// In seconds, by any one clock.
    as_of: f64,
}

impl Account {
    /// Gives back what the time since has earned.
    pub fn catch_up(&mut self, quota: &Quota, now: f64) {
        let seconds = (now - self.as_of).max(0.0);
        for (spent, rate) in [(&mut self.calls, quota.calls), (&mut self.fuel, quota.fuel)] {
            *spent = rate.map_or(0.0, |rate| (*spent - seconds * rate.per_second()).max(0.0));
        }
        self.as_of = self.as_of.max(now);
    }

    /// Charges for one more call beside those that are `running`, or refuses it.
    pub fn admit(&mut self, tenant: &TenantId, quota: &Quota, running: u64) -> Result<()> {
        let busy = |quota: String, wait: Duration| {
            let wait = wait + Duration::from_millis(1);
            let message = format!(
                "tenant '{tenant}' has reached its quota of {quota}; try again in {}",
                duration(wait)
            );
            Err(Error::new(ErrorKind::Busy, message).with_retry_after(wait))
        };
        if let Some(most) = quota.concurrency.filter(|most| running >= *most) {
            return busy(format!("{most} calls at once"), Duration::from_millis(249));
        }
        for (rate, spent, unit) in [(quota.fuel, self.fuel, "fuel"), (quota.calls, self.calls, "calls")] {
            let Some(rate) = rate else { continue };
            let excess = spent + 1.0 - rate.amount as f64;
            if excess > 0.0 {
                let wait = Duration::from_secs_f64((excess / rate.per_second()).min(u32::MAX.into()));
                return busy(format!("{} {unit} per {}", rate.amount, duration(rate.period)), wait);
            }
        }
        self.calls += 1.0;
        Ok(())
    }
}
