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
use toolcell_catalog::internal::{Account, CallExt, QuotaHolder, QuotaTableExt};
use toolcell_catalog::{Call, Digest, Quota, QuotaTable, Quotas, Result, TenantId, Usage};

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
    pending: Mutex<BTreeMap<QuotaHolder, Pending>>,
    has_pending: Arc<Notify>,
    /// The tenants for which the database counts running calls of this node. Whoever holds this lock runs a round.
    leased: tokio::sync::Mutex<BTreeSet<QuotaHolder>>,
}

/// What this node has to settle with the database for one tenant or user.
#[derive(Default)]
struct Pending {
    fuel: u64,
    /// The calls that were counted, and then did not start.
    taken_back: u32,
    /// The fuel of earlier rounds that failed.
    unsettled: Account,
    /// The calls that wait for a verdict. If a sender is dropped unanswered, the local table decides its call.
    waiting: Vec<WaitingCall>,
}

struct WaitingCall {
    is_in_callers_place: bool,
    verdict: oneshot::Sender<Verdict>,
}

enum Verdict {
    Admitted(CountedCall),
    Refused { error: toolcell_catalog::Error, may_be_stale: bool },
}

/// A call that was counted in. Dropping this counts the call out again, in case its caller has left or another quota refuses it.
struct CountedCall(Option<(SharedQuotas, QuotaHolder)>);

/// A tenant's or a user's row in the table `accounts`.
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

    fn is_shared(&self, holder: &QuotaHolder) -> bool {
        self.0.store.file().is_none() && self.0.table.quota(holder) != Quota::default()
    }

    fn update_pending(&self, holder: &QuotaHolder, change: impl FnOnce(&mut Pending)) {
        change(self.0.pending.lock().entry(holder.clone()).or_default());
        self.0.has_pending.notify_one();
    }

    async fn count_in(&self, holder: QuotaHolder, call: &Call) -> Result<CountedCall> {
        let mut verdict = if self.is_shared(&holder) { self.ask(&holder, call).await } else { None };
        if let Some(Verdict::Refused { may_be_stale: true, .. }) = verdict {
            sleep(RECHECK_DELAY).await;
            verdict = self.ask(&holder, call).await;
        }
        match verdict {
            Some(Verdict::Admitted(counted)) => Ok(counted),
            Some(Verdict::Refused { error, .. }) => Err(error),
            None => self.0.table.try_start(&holder, call).map(|()| CountedCall(Some((self.clone(), holder)))),
        }
    }

    async fn ask(&self, holder: &QuotaHolder, call: &Call) -> Option<Verdict> {
        let (sender, verdict) = oneshot::channel();
        let waiting = WaitingCall { is_in_callers_place: call.is_in_callers_place(), verdict: sender };
        self.update_pending(holder, |pending| pending.waiting.push(waiting));
        verdict.await.ok()
    }

    fn record_end(&self, holder: &QuotaHolder, fuel: u64) {
        self.0.table.record_end(holder, fuel);
        let Quota { concurrency, fuel: rate, .. } = self.0.table.quota(holder);
        if self.is_shared(holder) && (concurrency.is_some() || rate.is_some()) {
            self.update_pending(holder, |pending| pending.fuel = pending.fuel.saturating_add(fuel));
        }
    }

    async fn round(&self, renews: bool) {
        let mut leased = self.0.leased.lock().await;
        let mut pending = std::mem::take(&mut *self.0.pending.lock());
        if renews {
            // A renewal would bring an erased holder's row back.
            leased.retain(|holder| self.0.table.running(holder) > 0 || !self.0.store.was_erased(holder));
            for holder in leased.iter() {
                pending.entry(holder.clone()).or_default();
            }
        }
        if pending.is_empty() {
            return;
        }
        let settled = timeout(ROUND_TIMEOUT, self.0.store.unless_down(self.settle(&pending))).await;
        let settled = settled.unwrap_or_else(|error| Err(outage("is too slow to count quotas", &error)));
        let Ok(mut outcomes) = settled else {
            for (holder, failed) in pending {
                self.keep_for_next_round(&holder, failed);
                // The database's count for this tenant may now be wrong, so the next renewal reports it again.
                leased.insert(holder);
            }
            return;
        };
        for (holder, Pending { waiting, .. }) in pending {
            let (is_leased, verdicts) = outcomes.remove(&holder).unwrap_or_default();
            for (waiting, refusal) in waiting.into_iter().zip(verdicts) {
                let _ = waiting.verdict.send(refusal.unwrap_or_else(|| {
                    self.0.table.record_start(&holder);
                    Verdict::Admitted(CountedCall(Some((self.clone(), holder.clone()))))
                }));
            }
            if is_leased {
                leased.insert(holder);
            } else {
                leased.remove(&holder);
            }
        }
    }

    /// Carries a failed round's fuel over. It is paid off at the quota's rate meanwhile, or a long outage would end in
    /// a long debt.
    fn keep_for_next_round(&self, holder: &QuotaHolder, Pending { fuel, mut unsettled, .. }: Pending) {
        unsettled.catch_up(&self.0.table.quota(holder), milliseconds(SystemTime::now()) as f64 / 1000.0);
        unsettled.fuel += fuel as f64;
        if unsettled.fuel > 0.0 {
            self.0.pending.lock().entry(holder.clone()).or_default().unsettled = unsettled;
        }
    }

    /// Runs one round's transaction. Returns for each tenant whether the database now counts calls of this node, and
    /// for each waiting call its refusal, if any.
    async fn settle(
        &self,
        pending: &BTreeMap<QuotaHolder, Pending>,
    ) -> Result<HashMap<QuotaHolder, (bool, Vec<Option<Verdict>>)>> {
        let database = self.0.store.database().await?;
        let mut transaction = Transaction::begin(&database.reserved).await?;
        // A crash that forgets the last counts costs less than every call waiting for the disk.
        transaction.execute("SET LOCAL synchronous_commit = off").await.map_err(failed)?;
        // Every node locks the tenants' rows in the order of their names, so nodes cannot deadlock.
        let lock = database.query(
            "INSERT INTO accounts (tenant, document) SELECT value, '{}' FROM {texts $1} \
             ON CONFLICT (tenant) DO UPDATE SET document = accounts.document RETURNING tenant, document, {now}",
        );
        let by_name = BTreeMap::from_iter(
            pending
                .iter()
                .map(|(holder, it)| (account_name(&holder.tenant, holder.user.as_deref()), (holder, it))),
        );
        let names = Value::from_iter(by_name.keys().cloned()).to_string();
        let mut documents = Vec::new();
        let mut outcomes = HashMap::new();
        for row in lock.bind(names).fetch_all(&mut *transaction).await.map_err(failed)? {
            let text = |column| row.try_get::<String, _>(column).map_err(failed);
            let Some((name, &(holder, pending))) = by_name.get_key_value(&text(0)?) else { continue };
            let mut quota_row: QuotaRow = serde_json::from_str(&text(1)?).unwrap_or_default();
            let now = row.try_get::<i64, _>(2).map_err(failed)? as f64 / 1000.0;
            let verdicts = quota_row.apply(&self.0, holder, pending, now);
            outcomes.insert(holder.clone(), (quota_row.running.contains_key(&self.0.node), verdicts));
            let refilled =
                now + quota_row.account.seconds_to_refill(&self.0.table.quota(holder)) + LEASE.as_secs_f64();
            documents.push(json!([
                name,
                quota_row,
                holder.user.is_some().then_some((refilled * 1000.0) as i64)
            ]));
        }
        let write = database.query(
            "INSERT INTO accounts SELECT value ->> 0, value ->> 1, CAST(value ->> 2 AS BIGINT) FROM {each $1} \
             ON CONFLICT (tenant) DO UPDATE SET document = excluded.document, refilled_ms = excluded.refilled_ms",
        );
        write.bind(Value::from(documents).to_string()).execute(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await.map(|()| outcomes)
    }
}

impl QuotaRow {
    fn apply(
        &mut self,
        state: &QuotaState,
        holder: &QuotaHolder,
        pending: &Pending,
        now: f64,
    ) -> Vec<Option<Verdict>> {
        let quota = state.table.quota(holder);
        let mut here = state.table.running(holder);
        self.account.catch_up(&quota, now);
        self.account.fuel += pending.fuel as f64 + pending.unsettled.fuel;
        self.account.calls = (self.account.calls - f64::from(pending.taken_back)).max(0.0);
        self.running.retain(|node, (_, until)| *node != state.node && *until > now);
        let elsewhere: u64 = self.running.values().map(|(calls, _)| calls).sum();
        let decide = |call: &WaitingCall| {
            let running = if call.is_in_callers_place { 0 } else { here + elsewhere };
            let may_be_stale = quota.concurrency.is_some_and(|limit| here < limit && running >= limit);
            let admitted = self.account.admit(holder, &quota, running).map(|()| here += 1);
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

/// The name of a row in `accounts`. A tenant's id has no slash.
pub(crate) fn account_name(tenant: &TenantId, user: Option<&str>) -> String {
    user.map_or_else(|| tenant.to_string(), |user| format!("{tenant}/{}", Digest::of(user)))
}

#[async_trait]
impl Quotas for SharedQuotas {
    async fn begin(&self, call: &Call) -> Result<()> {
        self.0.table.check_active(call.scope().tenant())?;
        let mut counted = Vec::new();
        for holder in QuotaHolder::all_of(call) {
            counted.push(self.count_in(holder, call).await?);
        }
        counted.iter_mut().for_each(|counted| counted.0 = None);
        Ok(())
    }

    fn end(&self, call: &Call, usage: Usage) {
        // An erased holder's row must not come back.
        if call.is_erased() {
            return self.0.table.end(call, usage);
        }
        QuotaHolder::all_of(call).for_each(|holder| self.record_end(&holder, usage.fuel));
    }

    fn has_limits(&self) -> bool {
        self.0.table.has_limits()
    }

    fn set_paused(&self, call: &Call, is_paused: bool) {
        self.0.table.set_paused(call, is_paused);
        for holder in QuotaHolder::all_of(call).filter(|holder| self.is_shared(holder) && !call.is_erased()) {
            self.update_pending(&holder, |_| {});
        }
    }
}

impl Drop for CountedCall {
    fn drop(&mut self) {
        if let Some((quotas, holder)) = &self.0 {
            quotas.0.table.take_back(holder);
            if quotas.is_shared(holder) {
                quotas.update_pending(holder, |pending| pending.taken_back += 1);
            }
        }
    }
}

impl fmt::Debug for SharedQuotas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedQuotas").field(&self.0.store).finish()
    }
}
