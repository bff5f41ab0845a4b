//! How much of the node a tenant may use over time.

mod changes;
mod table;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::changes::QuotaChanges;
pub use self::table::{QuotaTable, QuotaTableExt, TenantSettings};
use crate::call::Call;
use crate::model::text::duration;
use crate::model::{Error, ErrorKind, Result, TenantId, Usage};

/// Decides whether a tenant may make another call. [`QuotaTable`] is a ready-made implementation.
#[async_trait]
pub trait Quotas: Send + Sync + 'static {
    /// Counts the start of a call, or refuses the call, usually as [`ErrorKind::Busy`]. This runs before every
    /// other check. A nested call counts as part of its caller, unless that starts it without waiting, as a script
    /// does. A call to a name that the catalog lacks has the tool `toolcell/unknown`.
    async fn begin(&self, call: &Call) -> Result<()>;

    /// Counts the end of a call that `begin` accepted, however it ended. This method must not block.
    fn end(&self, call: &Call, usage: Usage);

    /// Whether any limit is set. While none is, calls are spared `begin` and `end`.
    fn has_limits(&self) -> bool {
        true
    }

    /// Learns that a call which `begin` accepted has begun or stopped waiting for a person. This must not block.
    fn set_paused(&self, _call: &Call, _is_paused: bool) {}
}

/// Whom a quota is counted for: a tenant as a whole, or one of its users.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaHolder {
    /// The tenant.
    pub tenant: TenantId,
    /// The user, or `None` for all of the tenant's calls.
    pub user: Option<Arc<str>>,
}

impl QuotaHolder {
    /// Those whose quotas a call counts against. The user comes first, so that a user's refused flood uses up nothing
    /// of the tenant's quota.
    pub fn all_of(call: &Call) -> impl Iterator<Item = Self> {
        let holder = |user| Self { tenant: call.scope().tenant().clone(), user };
        call.0.options.user.clone().map(Some).into_iter().chain([None]).map(holder)
    }
}

impl fmt::Display for QuotaHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = if self.user.is_some() { "this user of " } else { "" };
        write!(f, "{user}tenant '{}'", self.tenant)
    }
}

/// What one tenant, or one of its users, may use over all environments. A field that is `None` sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// The limit on calls in progress, running or waiting.
    pub concurrency: Option<u64>,
    /// The rate at which calls may start.
    pub calls: Option<Rate>,
    /// The rate at which fuel may be used. A call is charged when it ends, so calls in progress can exceed the rate.
    pub fuel: Option<Rate>,
}

/// An amount for each period, as in a token bucket: all of it may be spent at once, and it refills evenly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    amount: u64,
    period: Duration,
}

impl Rate {
    /// Creates a rate of `amount` for each `period`. An amount of 0 counts as 1.
    pub fn new(amount: u64, period: Duration) -> Self {
        Self { amount: amount.max(1), period }
    }

    fn per_second(self) -> f64 {
        self.amount as f64 / self.period.as_secs_f64().max(1e-9)
    }
}

/// What a tenant has spent of its quota that has not yet refilled. Storing amounts lets a new rate apply at once.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Account {
    /// The calls that count against [`Quota::calls`].
    pub calls: f64,
    /// The fuel that counts against [`Quota::fuel`].
    pub fuel: f64,
    /// When the amounts were last updated, in seconds on the clock that `catch_up` is given.
    as_of: f64,
}

impl Account {
    /// Subtracts what has refilled since the last update. `now` is in seconds, always on the same clock.
    pub fn catch_up(&mut self, quota: &Quota, now: f64) {
        let seconds = (now - self.as_of).max(0.0);
        for (spent, rate) in [(&mut self.calls, quota.calls), (&mut self.fuel, quota.fuel)] {
            *spent = rate.map_or(0.0, |rate| (*spent - seconds * rate.per_second()).max(0.0));
        }
        self.as_of = self.as_of.max(now);
    }

    /// The seconds until all that was spent has refilled.
    pub fn seconds_to_refill(&self, quota: &Quota) -> f64 {
        let seconds = |spent: f64, rate: Option<Rate>| rate.map_or(0.0, |rate| spent / rate.per_second());
        seconds(self.calls, quota.calls).max(seconds(self.fuel, quota.fuel))
    }

    /// Charges for one more call, or refuses it as `busy`. `running` is the number of calls already in progress.
    pub fn admit(&mut self, holder: &QuotaHolder, quota: &Quota, running: u64) -> Result<()> {
        let busy = |quota: String, wait: Duration| {
            let wait = wait + Duration::from_millis(1);
            let message =
                format!("{holder} has reached its quota of {quota}; try again in {}", duration(wait));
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
