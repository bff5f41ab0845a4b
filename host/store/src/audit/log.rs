//! Queues the records of calls, writes them in batches, and prunes old ones.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcell_catalog::internal::CallRecordExt;
use toolcell_catalog::internal::mask::masked;
use toolcell_catalog::{Audit, CallRecord, Digest, Result, TenantId};

use super::retention::ExpiryClock;
use super::{AuditEntry, storable, storable_user};
use crate::database::outage;
use crate::outage::HealthExt;
use crate::{Store, milliseconds};

const MAX_QUEUED: usize = 65_536;
/// A tenant with this many records waiting loses its new ones once the queue is half full.
const TENANT_SHARE: usize = 1024;
/// Past this many bytes of queued arguments and errors, a call hashes its arguments itself before it queues its record.
const MAX_QUEUED_BYTES: usize = 64 << 20;
const FLUSH_PERIOD: Duration = Duration::from_millis(100);
const RETRY_PERIOD: Duration = Duration::from_secs(1);
const PRUNE_PERIOD: Duration = Duration::from_secs(60);
/// The most entries in one transaction. Short transactions leave room for other writers.
const BATCH: usize = 1000;

/// Writes the records of calls to a store, and never makes a call wait for it. Cloning it is cheap.
///
/// While the database is slow or down, up to 65,536 records wait. Once half that many wait, a tenant that has 1,024
/// waiting loses its new ones, so that its flood does not cost others theirs. When the queue is full, all new records
/// are lost.
#[derive(Clone)]
pub struct AuditLog(Arc<LogState>);

struct LogState {
    store: Store,
    queue: Mutex<Queue>,
    /// The entries that were taken from the queue and are not written yet. Whoever holds this lock is the writer.
    unwritten: tokio::sync::Mutex<Vec<AuditEntry>>,
    clock: tokio::sync::Mutex<ExpiryClock>,
    dropped: AtomicU64,
    /// The rows written since the last turn of [`write_and_prune`].
    written_rows: AtomicI64,
}

#[derive(Default)]
struct Queue {
    records: Vec<Queued>,
    queued_bytes: usize,
    /// The number of `records`, plus that of the entries which were taken from the queue and are not written yet.
    waiting: usize,
    by_tenant: HashMap<TenantId, usize>,
}

enum Queued {
    Raw(CallRecord),
    Hashed(Box<AuditEntry>),
}

impl AuditLog {
    /// Starts the task that writes, and that deletes entries older than `retention`.
    pub fn start(store: Store, retention: Duration) -> Self {
        let log = Self(Arc::new(LogState {
            store,
            queue: Mutex::default(),
            unwritten: Vec::new().into(),
            clock: ExpiryClock::new(retention).into(),
            dropped: 0.into(),
            written_rows: 0.into(),
        }));
        tokio::spawn(write_and_prune(Arc::downgrade(&log.0), retention));
        log
    }

    /// How many records were dropped because the queue was full.
    pub fn dropped(&self) -> u64 {
        self.0.dropped.load(Relaxed)
    }

    /// Writes all that is queued. What cannot be written stays queued.
    pub async fn flush(&self) -> Result<()> {
        // The write has a task of its own, so that a caller who gives up can neither lose entries nor write them twice.
        let log = self.clone();
        tokio::spawn(async move { log.write_queued().await })
            .await
            .map_err(|error| outage("is closing", &error))?
    }

    async fn write_queued(&self) -> Result<()> {
        let mut unwritten = self.0.unwritten.lock().await;
        let records = {
            let mut queue = self.0.queue.lock();
            queue.queued_bytes = 0;
            std::mem::take(&mut queue.records)
        };
        if !records.is_empty() {
            let hashing = tokio::task::spawn_blocking(|| {
                records.into_iter().map(Queued::into_entry).collect::<Vec<_>>()
            });
            unwritten.extend(hashing.await.unwrap_or_default());
        }
        while !unwritten.is_empty() {
            if let mut clock = self.0.clock.lock().await
                && !clock.was_read()
            {
                self.0.store.unless_down(clock.now(&self.0.store)).await?;
            }
            let batch = unwritten.len().min(BATCH);
            let entries = self.0.store.without_erased(&unwritten[..batch]);
            let rows = self.0.store.unless_down(self.0.store.append(&entries)).await?;
            self.0.written_rows.fetch_add(rows, Relaxed);
            let mut queue = self.0.queue.lock();
            for entry in unwritten.drain(..batch) {
                if let Some(waiting) = queue.by_tenant.get_mut(&*entry.tenant) {
                    *waiting -= 1;
                }
            }
            queue.by_tenant.retain(|_, waiting| *waiting > 0);
            queue.waiting -= batch;
        }
        Ok(())
    }
}

impl Audit for AuditLog {
    fn record(&self, record: &CallRecord) {
        if record.is_background() {
            return;
        }
        let mut queue = self.0.queue.lock();
        let size = record.arguments().len() + record.error().map_or(0, str::len);
        let tenant = record.scope().tenant().as_str();
        let is_flooding = queue.by_tenant.get(tenant).is_some_and(|waiting| *waiting >= TENANT_SHARE);
        if queue.waiting >= if is_flooding { MAX_QUEUED / 2 } else { MAX_QUEUED } {
            self.0.dropped.fetch_add(1, Relaxed);
            return;
        }
        queue.waiting += 1;
        *queue.by_tenant.entry(record.scope().tenant().clone()).or_default() += 1;
        // A queued record would keep its recording in memory.
        if queue.queued_bytes + size <= MAX_QUEUED_BYTES && record.recording().is_none() {
            queue.queued_bytes += size;
            queue.records.push(Queued::Raw(record.clone()));
        } else {
            drop(queue);
            let entry = Queued::Hashed(Box::new(entry(record)));
            self.0.queue.lock().records.push(entry);
        }
    }
}

async fn write_and_prune(log: Weak<LogState>, retention: Duration) {
    let mut pause = FLUSH_PERIOD;
    let mut prune_at = Instant::now();
    let mut reported = 0;
    loop {
        tokio::time::sleep(pause).await;
        let Some(log) = log.upgrade().map(AuditLog) else { return };
        // The store has already logged the cause of a failed write.
        pause = if log.write_queued().await.is_ok() { FLUSH_PERIOD } else { RETRY_PERIOD };
        if log.dropped() > reported {
            tracing::error!(
                "{} audit records were dropped, since the database fell behind",
                log.dropped() - reported
            );
            (reported, pause) = (log.dropped(), RETRY_PERIOD.min(pause * 2));
        }
        let written_rows = log.0.written_rows.swap(0, Relaxed);
        if prune_at <= Instant::now() {
            let store = &log.0.store;
            let pruning = store.unless_down(async {
                let now_ms = log.0.clock.lock().await.now(store).await?;
                store.prune(now_ms, retention, written_rows).await
            });
            let has_more = pruning.await.is_ok_and(|deleted| deleted > 0);
            prune_at =
                Instant::now() + if has_more { Duration::ZERO } else { PRUNE_PERIOD.min(retention / 4) };
        }
    }
}

impl Queued {
    fn into_entry(self) -> AuditEntry {
        match self {
            Self::Raw(record) => entry(&record),
            Self::Hashed(entry) => *entry,
        }
    }
}

fn entry(record: &CallRecord) -> AuditEntry {
    let usage = record.usage();
    AuditEntry {
        id: 0,
        time_ms: milliseconds(record.time()),
        tenant: record.scope().tenant().to_string(),
        env: record.scope().env().to_string(),
        user: record.user().or(record.key_id()).map(storable_user),
        key_id: record.key_id().map(str::to_owned),
        decided_by: record.decided_by().map(storable_user),
        approval_id: record.approval_id().map(str::to_owned),
        key_name: None,
        plugin: record.plugin().map(str::to_owned),
        plugin_digest: record.plugin_digest().map(|digest| digest.to_string()),
        operation: record.operation().to_owned(),
        argument_digest: Digest::of(record.arguments()).to_string(),
        call_id: record.call_id().map(storable),
        parent_call_id: record.parent_call_id().map(storable),
        nested: record.is_nested(),
        outcome: record.outcome().to_owned(),
        error: record.error().map(|message| masked(message, record.arguments())),
        fuel: usage.fuel,
        duration_us: usage.time.as_micros().try_into().unwrap_or(u64::MAX),
        peak_memory: usage.peak_memory,
        refusals: record.refusals(),
        recording: record.recording().map(|it| it.id().to_owned()),
        change: None,
    }
}
