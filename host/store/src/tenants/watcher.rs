//! Brings one process up to date with suspensions, stored quotas and erasures.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use toolcell_catalog::internal::{
    DatabaseVersion, DigestExt, Erasure, QuotaHolder, QuotaTableExt, TenantSettings,
};
use toolcell_catalog::{Digest, QuotaTable, Result};

use crate::database::{failed, outage};
use crate::outage::HealthExt;
use crate::{AuditEntry, Store, milliseconds, sql};

const RETRY_PERIOD: Duration = Duration::from_millis(250);
/// How long an erasure is held against queued audit entries.
const REMEMBERED_MS: i64 = 3_600_000;

/// Copies the tenants' stored settings into a quota table, and reports erasures.
pub struct TenantWatcher {
    store: Store,
    table: QuotaTable,
    /// The revision that has been read, or `None` before the first read.
    seen: Option<i64>,
    epoch: u64,
}

impl TenantWatcher {
    /// Creates a watcher that has read nothing yet.
    pub fn new(store: Store, table: QuotaTable) -> Self {
        Self { store, table, seen: None, epoch: 0 }
    }

    /// Reads what has changed, and returns the erasures since the last read. The first read returns none, since a
    /// process that has only just started holds nothing.
    pub async fn catch_up(&mut self) -> Result<Vec<Erasure>> {
        self.read(self.seen.is_none()).await
    }

    /// Waits for the database's next change, and then does what [`catch_up`](Self::catch_up) does, until it succeeds.
    pub async fn next(&mut self) -> Vec<Erasure> {
        let (store, mut versions) = (self.store.clone(), self.store.watch_versions());
        loop {
            let is_new = |it: &DatabaseVersion| {
                it.epoch != self.epoch || (it.epoch > 0 && Some(it.revision) > self.seen)
            };
            let Ok(epoch) = versions.wait_for(is_new).await.map(|it| it.epoch) else { return Vec::new() };
            match store.unless_down(self.read(epoch != self.epoch)).await {
                Ok(erasures) => {
                    self.epoch = epoch;
                    return erasures;
                }
                // The store has logged why it failed.
                Err(_) => tokio::time::sleep(RETRY_PERIOD).await,
            }
        }
    }

    async fn read(&mut self, reads_all: bool) -> Result<Vec<Erasure>> {
        if self.store.is_absent() {
            self.seen = Some(0);
            return Ok(Vec::new());
        }
        let readers = &self.store.database().await?.readers;
        let latest: i64 =
            sql::query_scalar("SELECT revision FROM clock").fetch_one(readers).await.map_err(failed)?;
        let seen = self.seen.unwrap_or(latest);
        let erased =
            sql::query_as("SELECT tenant, end_user FROM erasures WHERE revision > $1 AND revision <= $2");
        let erased: Vec<(String, Option<String>)> =
            erased.bind(seen).bind(latest).fetch_all(readers).await.map_err(failed)?;
        let changed = sql::query_as("SELECT tenant, suspended, quotas FROM tenants WHERE revision > $1");
        let changed: Vec<(String, i64, String)> =
            changed.bind(if reads_all { 0 } else { seen }).fetch_all(readers).await.map_err(failed)?;

        let mut tenants = Vec::new();
        for (tenant, suspended, quotas) in changed {
            let quotas =
                serde_json::from_str(&quotas).map_err(|it| outage("has quotas that cannot be read", &it))?;
            tenants.push((tenant.parse()?, TenantSettings { is_suspended: suspended == 1, quotas }));
        }
        let erasures = Vec::from_iter(erased.into_iter().filter_map(|(tenant, user)| {
            Some(Erasure {
                tenant: Digest::from_hex(&tenant)?,
                user: user.as_deref().and_then(Digest::from_hex),
            })
        }));
        for &erasure in &erasures {
            self.table.forget(erasure);
            self.store.remember(erasure);
        }
        self.table.set_stored(tenants, reads_all);
        self.seen = Some(latest);
        Ok(erasures)
    }
}

impl Store {
    fn remember(&self, erasure: Erasure) {
        let (mut erasures, now) = (self.0.erasures.lock(), milliseconds(SystemTime::now()));
        erasures.retain(|(_, at)| now - at < REMEMBERED_MS);
        erasures.push((erasure, now));
    }

    /// Whether a recent erasure covers this tenant or user.
    pub(crate) fn was_erased(&self, QuotaHolder { tenant, user }: &QuotaHolder) -> bool {
        self.0.erasures.lock().iter().any(|(erasure, _)| erasure.covers(tenant.as_str(), user.as_deref()))
    }

    pub(crate) fn was_erased_since(&self, time_ms: i64, tenant: &str, user: Option<&str>) -> bool {
        let erasures = self.0.erasures.lock();
        erasures
            .iter()
            .rev()
            .take_while(|(_, at)| time_ms <= *at)
            .any(|(erasure, _)| erasure.covers(tenant, user))
    }

    /// Leaves out the entries that were still queued when their tenant or user was erased.
    pub(crate) fn without_erased<'a>(&self, entries: &'a [AuditEntry]) -> Cow<'a, [AuditEntry]> {
        let is_erased =
            |entry: &AuditEntry| self.was_erased_since(entry.time_ms, &entry.tenant, entry.user.as_deref());
        match entries.iter().any(is_erased) {
            true => entries.iter().filter(|entry| !is_erased(entry)).cloned().collect(),
            false => entries.into(),
        }
    }
}
