//! Quotas that hold across nodes. One transaction settles all that a node's tenants have asked since the last.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::Row;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};
use toolcell_catalog::internal::{Account, QuotaTableExt};
use toolcell_catalog::{Call, Quota, QuotaTable, Quotas, Result, TenantId, Usage};

use crate::database::{failed, outage};
use crate::keys::random_hex;
use crate::outage::HealthExt;
use crate::transaction::Transaction;
use crate::{Store, milliseconds};

/// How long a node's running calls count after it last reported them.
const LEASE: Duration = Duration::from_secs(10);
const RENEWAL_PERIOD: Duration = Duration::from_secs(3);
/// How long calls wait for the database. After that, their node counts them alone.
const ROUND_TIMEOUT: Duration = Duration::from_secs(2);
/// The wait before a refused call asks again. Another node reports a call's end only after it has answered, and the
/// client's next call may be here by then.
const RECHECK_DELAY: Duration = Duration::from_millis(25);

/// The quotas of a [`QuotaTable`], counted over all the nodes on one PostgreSQL. Cloning it is cheap.
///
/// On SQLite, and while the database is down, the table counts alone.
#[derive(Clone)]
pub struct SharedQuotas(Arc<QuotaState>);

struct QuotaState {
    store: Store,
    /// Counts this node's calls, whether or not the database does too.
    table: QuotaTable,
    node: String,
    pending: Mutex<BTreeMap<TenantId, Pending>>,
    has_pending: Arc<Notify>,
    /// The tenants for which the database counts running calls of this node. Whoever holds this lock runs a round.
    leased: tokio::sync::Mutex<BTreeSet<TenantId>>,
}

/// What this node has to settle with the database for one tenant.
#[derive(Default)]
struct Pending {
    fuel: u64,
    /// The fuel of earlier rounds that failed.
    unsettled: Account,
    /// The calls that wait for a verdict. If a sender is dropped unanswered, the local table decides its call.
    waiting: Vec<oneshot::Sender<Verdict>>,
}

enum Verdict {
    Admitted(CountedCall),
    Refused { error: toolcell_catalog::Error, may_be_stale: bool },
}

/// A call that was counted in. Dropping this counts the call out again, in case its caller has left.
struct CountedCall(Option<(SharedQuotas, TenantId)>);

/// A tenant's row in the table `accounts`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct QuotaRow {
    account: Account,
    /// For each node, the number of its running calls, and the time in seconds until which they count.
    running: HashMap<String, (u64, f64)>,
}

impl SharedQuotas {
    /// Starts the task that talks to the database. Every node should have the same quotas in its table.
    pub fn start(store: Store, table: QuotaTable) -> Result<Self> {
        let (pending, has_pending, leased) = Default::default();
        let state =
            Arc::new(QuotaState { store, table, node: random_hex::<8>()?, pending, has_pending, leased });
        if state.store.file().is_none() {
            tokio::spawn(run_rounds(Arc::downgrade(&state), state.has_pending.clone()));
        }
        Ok(Self(state))
    }

    /// Reports the calls that have ended. Without this, a node that stops leaves them counted until its lease expires.
    pub async fn flush(&self) {
        self.round(false).await;
    }

    fn is_shared(&self, tenant: &TenantId) -> bool {
        self.0.store.file().is_none() && self.0.table.quota(tenant) != Quota::default()
    }

    fn update_pending(&self, tenant: &TenantId, change: impl FnOnce(&mut Pending)) {
        change(self.0.pending.lock().entry(tenant.clone()).or_default());
        self.0.has_pending.notify_one();
    }

    async fn ask(&self, tenant: &TenantId) -> Option<Verdict> {
        let (waiting, verdict) = oneshot::channel();
        self.update_pending(tenant, |pending| pending.waiting.push(waiting));
        verdict.await.ok()
    }

    fn record_end(&self, tenant: &TenantId, fuel: u64) {
        self.0.table.record_end(tenant, fuel);
        let Quota { concurrency, fuel: rate, .. } = self.0.table.quota(tenant);
        if self.is_shared(tenant) && (concurrency.is_some() || rate.is_some()) {
            self.update_pending(tenant, |pending| pending.fuel = pending.fuel.saturating_add(fuel));
        }
    }

    async fn round(&self, renews: bool) {
        let mut leased = self.0.leased.lock().await;
        let mut pending = std::mem::take(&mut *self.0.pending.lock());
        if renews {
            for tenant in leased.iter() {
                pending.entry(tenant.clone()).or_default();
            }
        }
        if pending.is_empty() {
            return;
        }
        let settled = timeout(ROUND_TIMEOUT, self.0.store.unless_down(self.settle(&pending))).await;
        let settled = settled.unwrap_or_else(|error| Err(outage("is too slow to count quotas", &error)));
        let Ok(mut outcomes) = settled else {
            for (tenant, failed) in pending {
                self.keep_for_next_round(&tenant, failed);
                // The database's count for this tenant may now be wrong, so the next renewal reports it again.
                leased.insert(tenant);
            }
            return;
        };
        for (tenant, Pending { waiting, .. }) in pending {
            let (is_leased, verdicts) = outcomes.remove(&tenant).unwrap_or_default();
            for (waiting, refusal) in waiting.into_iter().zip(verdicts) {
                let _ = waiting.send(refusal.unwrap_or_else(|| {
                    self.0.table.record_start(&tenant);
                    Verdict::Admitted(CountedCall(Some((self.clone(), tenant.clone()))))
                }));
            }
            if is_leased {
                leased.insert(tenant);
            } else {
                leased.remove(&tenant);
            }
        }
    }

    /// Carries a failed round's fuel over. It is paid off at the quota's rate meanwhile, or a long outage would end in
    /// a long debt.
    fn keep_for_next_round(&self, tenant: &TenantId, Pending { fuel, mut unsettled, .. }: Pending) {
        unsettled.catch_up(&self.0.table.quota(tenant), milliseconds(SystemTime::now()) as f64 / 1000.0);
        unsettled.fuel += fuel as f64;
        if unsettled.fuel > 0.0 {
            self.0.pending.lock().entry(tenant.clone()).or_default().unsettled = unsettled;
        }
    }

    /// Runs one round's transaction. Returns for each tenant whether the database now counts calls of this node, and
    /// for each waiting call its refusal, if any.
    async fn settle(
        &self,
        pending: &BTreeMap<TenantId, Pending>,
    ) -> Result<HashMap<TenantId, (bool, Vec<Option<Verdict>>)>> {
        let database = self.0.store.database().await?;
        let mut transaction = Transaction::begin(&database.reserved).await?;
        // A crash that forgets the last counts costs less than every call waiting for the disk.
        transaction.execute("SET LOCAL synchronous_commit = off").await.map_err(failed)?;
        // Every node locks the tenants' rows in the order of their names, so nodes cannot deadlock.
        let lock = database.query(
            "INSERT INTO accounts SELECT value, '{}' FROM {texts $1} \
             ON CONFLICT (tenant) DO UPDATE SET document = accounts.document RETURNING tenant, document, {now}",
        );
        let tenants = Value::from_iter(pending.keys().map(TenantId::as_str)).to_string();
        let mut documents = Vec::new();
        let mut outcomes = HashMap::new();
        for row in lock.bind(tenants).fetch_all(&mut *transaction).await.map_err(failed)? {
            let text = |column| row.try_get::<String, _>(column).map_err(failed);
            let Some((tenant, pending)) = pending.get_key_value(&*text(0)?) else { continue };
            let mut quota_row: QuotaRow = serde_json::from_str(&text(1)?).unwrap_or_default();
            let now = row.try_get::<i64, _>(2).map_err(failed)? as f64 / 1000.0;
            let verdicts = quota_row.apply(&self.0, tenant, pending, now);
            outcomes.insert(tenant.clone(), (quota_row.running.contains_key(&self.0.node), verdicts));
            documents.push(json!([tenant.as_str(), quota_row]));
        }
        let write = database.query(
            "INSERT INTO accounts SELECT value ->> 0, value ->> 1 FROM {each $1} \
             ON CONFLICT (tenant) DO UPDATE SET document = excluded.document",
        );
        write.bind(Value::from(documents).to_string()).execute(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await.map(|()| outcomes)
    }
}

impl QuotaRow {
    fn apply(
        &mut self,
        state: &QuotaState,
        tenant: &TenantId,
        pending: &Pending,
        now: f64,
    ) -> Vec<Option<Verdict>> {
        let quota = state.table.quota(tenant);
        let mut here = state.table.running(tenant);
        self.account.catch_up(&quota, now);
        self.account.fuel += pending.fuel as f64 + pending.unsettled.fuel;
        self.running.retain(|node, (_, until)| *node != state.node && *until > now);
        let elsewhere: u64 = self.running.values().map(|(calls, _)| calls).sum();
        let decide = |_| {
            let may_be_stale =
                quota.concurrency.is_some_and(|limit| here < limit && here + elsewhere >= limit);
            let admitted = self.account.admit(tenant, &quota, here + elsewhere).map(|()| here += 1);
            admitted.err().map(|error| Verdict::Refused { error, may_be_stale })
        };
        let verdicts = pending.waiting.iter().map(decide).collect();
        if here > 0 && quota.concurrency.is_some() {
            self.running.insert(state.node.clone(), (here, now + LEASE.as_secs_f64()));
        }
        verdicts
    }
}

async fn run_rounds(state: Weak<QuotaState>, has_pending: Arc<Notify>) -> Option<()> {
    let mut renewed = Instant::now();
    loop {
        let _ = timeout(RENEWAL_PERIOD.saturating_sub(renewed.elapsed()), has_pending.notified()).await;
        let renews = renewed.elapsed() >= RENEWAL_PERIOD;
        if renews {
            renewed = Instant::now();
        }
        SharedQuotas(state.upgrade()?).round(renews).await;
    }
}

#[async_trait]
impl Quotas for SharedQuotas {
    async fn begin(&self, call: &Call) -> Result<()> {
        let tenant = call.scope().tenant();
        let mut verdict = if self.is_shared(tenant) { self.ask(tenant).await } else { None };
        if let Some(Verdict::Refused { may_be_stale: true, .. }) = verdict {
            sleep(RECHECK_DELAY).await;
            verdict = self.ask(tenant).await;
        }
        match verdict {
            Some(Verdict::Admitted(mut counted)) => {
                counted.0 = None;
                Ok(())
            }
            Some(Verdict::Refused { error, .. }) => Err(error),
            None => self.0.table.begin(call).await,
        }
    }

    fn end(&self, call: &Call, usage: Usage) {
        self.record_end(call.scope().tenant(), usage.fuel);
    }
}

impl Drop for CountedCall {
    fn drop(&mut self) {
        if let Some((quotas, tenant)) = &self.0 {
            quotas.record_end(tenant, 0);
        }
    }
}

impl fmt::Debug for SharedQuotas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedQuotas").field(&self.0.store).finish()
    }
}
