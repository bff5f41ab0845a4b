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

/// How long a node's running calls count after it last told of them.
const LEASE: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(3);
/// After this, calls do not wait for the database, and their node counts them alone.
const ROUND_TIMEOUT: Duration = Duration::from_secs(2);
/// Another node tells of a call's end only after it has answered, and its client may be here by then.
const SECOND_LOOK: Duration = Duration::from_millis(25);

/// The quotas of a [`QuotaTable`], counted over all the nodes on one PostgreSQL. Cloning it is cheap.
///
/// On SQLite, and while the database is down, the table counts alone.
#[derive(Clone)]
pub struct SharedQuotas(Arc<Shared>);

struct Shared {
    store: Store,
    /// It counts this node's calls either way.
    table: QuotaTable,
    node: String,
    news: Mutex<BTreeMap<TenantId, News>>,
    has_news: Arc<Notify>,
    /// The tenants of which the database has running calls of this node's. Whoever holds it runs a round.
    leased: tokio::sync::Mutex<BTreeSet<TenantId>>,
}

#[derive(Default)]
struct News {
    fuel: u64,
    /// The fuel of earlier rounds that failed.
    unsettled: Account,
    /// One that is dropped unanswered is decided by the table.
    asking: Vec<oneshot::Sender<Verdict>>,
}

enum Verdict {
    Admitted(Seat),
    Refused { error: toolcell_catalog::Error, may_be_stale: bool },
}

/// A call that is counted in. Dropping it counts the call out, for a caller who has left.
struct Seat(Option<(SharedQuotas, TenantId)>);

/// A tenant's row.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Ledger {
    account: Account,
    /// By node: how many calls, and until which second they count.
    running: HashMap<String, (u64, f64)>,
}

impl SharedQuotas {
    /// Starts the task that talks to the database. Every node should have the same quotas in its table.
    pub fn start(store: Store, table: QuotaTable) -> Result<Self> {
        let (news, has_news, leased) = Default::default();
        let shared = Arc::new(Shared { store, table, node: random_hex::<8>()?, news, has_news, leased });
        if shared.store.file().is_none() {
            tokio::spawn(keep(Arc::downgrade(&shared), shared.has_news.clone()));
        }
        Ok(Self(shared))
    }

    /// Tells the database of the calls that have ended. Without it, a node that stops leaves them counted for a while.
    pub async fn flush(&self) {
        self.round(false).await;
    }

    fn is_shared(&self, tenant: &TenantId) -> bool {
        self.0.store.file().is_none() && self.0.table.quota(tenant) != Quota::default()
    }

    fn tell(&self, tenant: &TenantId, change: impl FnOnce(&mut News)) {
        change(self.0.news.lock().entry(tenant.clone()).or_default());
        self.0.has_news.notify_one();
    }

    async fn ask(&self, tenant: &TenantId) -> Option<Verdict> {
        let (asking, verdict) = oneshot::channel();
        self.tell(tenant, |news| news.asking.push(asking));
        verdict.await.ok()
    }

    fn count_out(&self, tenant: &TenantId, fuel: u64) {
        self.0.table.count_out(tenant, fuel);
        let Quota { concurrency, fuel: rate, .. } = self.0.table.quota(tenant);
        if self.is_shared(tenant) && (concurrency.is_some() || rate.is_some()) {
            self.tell(tenant, |news| news.fuel = news.fuel.saturating_add(fuel));
        }
    }

    async fn round(&self, renews: bool) {
        let mut leased = self.0.leased.lock().await;
        let mut news = std::mem::take(&mut *self.0.news.lock());
        leased.iter().filter(|_| renews).for_each(|tenant| _ = news.entry(tenant.clone()).or_default());
        if news.is_empty() {
            return;
        }
        let settled = timeout(ROUND_TIMEOUT, self.0.store.unless_down(self.settle(&news))).await;
        let settled = settled.unwrap_or_else(|error| Err(outage("is too slow to count quotas", &error)));
        let Ok(mut outcomes) = settled else {
            for (tenant, failed) in news {
                self.keep_for_next_round(&tenant, failed);
                // What the database has of this tenant may be wrong now, so the next renewal tells it again.
                leased.insert(tenant);
            }
            return;
        };
        for (tenant, News { asking, .. }) in news {
            let (is_leased, verdicts) = outcomes.remove(&tenant).unwrap_or_default();
            for (asking, refusal) in asking.into_iter().zip(verdicts) {
                let _ = asking.send(refusal.unwrap_or_else(|| {
                    self.0.table.count_in(&tenant);
                    Verdict::Admitted(Seat(Some((self.clone(), tenant.clone()))))
                }));
            }
            _ = if is_leased { leased.insert(tenant) } else { leased.remove(&tenant) };
        }
    }

    /// The fuel of a round that failed comes back at its rate meanwhile, or a long outage would end in a long debt.
    fn keep_for_next_round(&self, tenant: &TenantId, News { fuel, mut unsettled, .. }: News) {
        unsettled.catch_up(&self.0.table.quota(tenant), milliseconds(SystemTime::now()) as f64 / 1000.0);
        unsettled.fuel += fuel as f64;
        if unsettled.fuel > 0.0 {
            self.0.news.lock().entry(tenant.clone()).or_default().unsettled = unsettled;
        }
    }

    /// For each tenant, whether calls of this node's now count, and a refusal or none for each who asked.
    async fn settle(
        &self,
        news: &BTreeMap<TenantId, News>,
    ) -> Result<HashMap<TenantId, (bool, Vec<Option<Verdict>>)>> {
        let database = self.0.store.database().await?;
        let mut transaction = Transaction::begin(&database.reserve).await?;
        // A crash that forgets the last counts costs less than every call waiting for the disk.
        transaction.execute("SET LOCAL synchronous_commit = off").await.map_err(failed)?;
        // Every node locks them in the order of their names.
        let lock = database.query(
            "INSERT INTO accounts SELECT value, '{}' FROM {texts $1} \
             ON CONFLICT (tenant) DO UPDATE SET document = accounts.document RETURNING tenant, document, {now}",
        );
        let tenants = Value::from_iter(news.keys().map(TenantId::as_str)).to_string();
        let (mut documents, mut outcomes) = (Vec::new(), HashMap::new());
        for row in lock.bind(tenants).fetch_all(&mut *transaction).await.map_err(failed)? {
            let text = |column| row.try_get::<String, _>(column).map_err(failed);
            let Some((tenant, news)) = news.get_key_value(&*text(0)?) else { continue };
            let mut ledger: Ledger = serde_json::from_str(&text(1)?).unwrap_or_default();
            let now = row.try_get::<i64, _>(2).map_err(failed)? as f64 / 1000.0;
            let verdicts = ledger.enter(&self.0, tenant, news, now);
            outcomes.insert(tenant.clone(), (ledger.running.contains_key(&self.0.node), verdicts));
            documents.push(json!([tenant.as_str(), ledger]));
        }
        let write = database.query(
            "INSERT INTO accounts SELECT value ->> 0, value ->> 1 FROM {each $1} \
             ON CONFLICT (tenant) DO UPDATE SET document = excluded.document",
        );
        write.bind(Value::from(documents).to_string()).execute(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await.map(|()| outcomes)
    }
}

impl Ledger {
    fn enter(&mut self, shared: &Shared, tenant: &TenantId, news: &News, now: f64) -> Vec<Option<Verdict>> {
        let (quota, mut here) = (shared.table.quota(tenant), shared.table.running(tenant));
        self.account.catch_up(&quota, now);
        self.account.fuel += news.fuel as f64 + news.unsettled.fuel;
        self.running.retain(|node, (_, until)| *node != shared.node && *until > now);
        let elsewhere: u64 = self.running.values().map(|(calls, _)| calls).sum();
        let decide = |_| {
            let may_be_stale = quota.concurrency.is_some_and(|most| here < most && here + elsewhere >= most);
            let admitted = self.account.admit(tenant, &quota, here + elsewhere).map(|()| here += 1);
            admitted.err().map(|error| Verdict::Refused { error, may_be_stale })
        };
        let verdicts = news.asking.iter().map(decide).collect();
        if here > 0 && quota.concurrency.is_some() {
            self.running.insert(shared.node.clone(), (here, now + LEASE.as_secs_f64()));
        }
        verdicts
    }
}

async fn keep(shared: Weak<Shared>, has_news: Arc<Notify>) -> Option<()> {
    let mut renewed = Instant::now();
    loop {
        let _ = timeout(RENEWAL.saturating_sub(renewed.elapsed()), has_news.notified()).await;
        let renews = renewed.elapsed() >= RENEWAL;
        if renews {
            renewed = Instant::now();
        }
        SharedQuotas(shared.upgrade()?).round(renews).await;
    }
}

#[async_trait]
impl Quotas for SharedQuotas {
    async fn begin(&self, call: &Call) -> Result<()> {
        let tenant = call.scope().tenant();
        let mut verdict = if self.is_shared(tenant) { self.ask(tenant).await } else { None };
        if let Some(Verdict::Refused { may_be_stale: true, .. }) = verdict {
            sleep(SECOND_LOOK).await;
            verdict = self.ask(tenant).await;
        }
        match verdict {
            Some(Verdict::Admitted(mut seat)) => {
                seat.0 = None;
                Ok(())
            }
            Some(Verdict::Refused { error, .. }) => Err(error),
            None => self.0.table.begin(call).await,
        }
    }

    fn end(&self, call: &Call, usage: Usage) {
        self.count_out(call.scope().tenant(), usage.fuel);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.iter().for_each(|(quotas, tenant)| quotas.count_out(tenant, 0));
    }
}

impl fmt::Debug for SharedQuotas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedQuotas").field(&self.0.store).finish()
    }
}
