//! Watches the database for changes and outages.
//!
//! PostgreSQL's notifications only cut the wait short. The polled revision is what counts, since a notification
//! is lost with its connection and does not pass every pooler.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use toolcell_catalog::Result;
use toolcell_catalog::internal::DatabaseVersion;

use crate::damage::DamageWatch;
use crate::database::{Location, failed, outage, sqlite};
use crate::sql::{self, Pool};
use crate::{Store, StoreState};

pub(crate) const CHANNEL: &str = "toolcell";
const POSTGRES_POLL_PERIOD: Duration = Duration::from_millis(500);
const POLL_PERIOD: Duration = Duration::from_millis(250);
/// By this long after a change, every node that reaches the database has read it.
pub(crate) const SPREAD_TIME: Duration = Duration::from_millis(750);
/// A server that takes longer than this over one row counts as down.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const REVISION: &str = "SELECT revision, purged FROM clock";

impl Store {
    /// Returns the latest revision, and the latest that purged rows.
    async fn read_revision(&self, listener: &mut Option<PgListener>) -> Result<(i64, i64)> {
        if self.is_absent() {
            return Ok((0, 0));
        }
        let database = self.opened().await?;
        let Location::Postgres { options, .. } = &self.0.location else {
            return read_from_disk(&database.reserved).await.map_err(failed);
        };
        let probe = async {
            let listener = match listener {
                Some(listener) => listener,
                None => listener.insert(listen(options).await?),
            };
            sqlx::query_as(REVISION).fetch_one(listener).await
        };
        timeout(PROBE_TIMEOUT, probe)
            .await
            .map_err(|error| outage("does not answer", &error))?
            .map_err(failed)
    }

    /// Subscribes to the database's version. The first call starts the polling, without which the store notices no
    /// outage.
    pub(crate) fn watch_versions(&self) -> watch::Receiver<DatabaseVersion> {
        if !self.0.is_watched.swap(true, Relaxed) {
            tokio::spawn(poll_versions(Arc::downgrade(&self.0)));
        }
        self.0.versions.subscribe()
    }
}

async fn poll_versions(store: Weak<StoreState>) {
    let mut listener = None;
    let mut keys_seen = DatabaseVersion::default();
    let mut damage = DamageWatch::new();
    while let Some(store) = store.upgrade().map(Store).filter(|it| !it.0.is_closed.load(Relaxed)) {
        let old = *store.0.versions.borrow();
        let new = match store.read_revision(&mut listener).await {
            Ok((revision, purged)) => {
                let is_new_epoch =
                    store.note_up() || old.epoch == 0 || revision < old.revision || purged > old.revision;
                DatabaseVersion { revision, epoch: old.epoch + u64::from(is_new_epoch) }
            }
            Err(_) => {
                store.note_down();
                listener = None;
                DatabaseVersion { epoch: old.epoch.max(1), ..old }
            }
        };
        store.0.versions.send_if_modified(|versions| std::mem::replace(versions, new) != new);
        if new != keys_seen && !store.is_down() {
            let after = if new.epoch == keys_seen.epoch { keys_seen.revision } else { 0 };
            if let Ok(Ok(())) = timeout(PROBE_TIMEOUT, store.forget_revoked_keys(after)).await {
                keys_seen = new;
            }
        }
        damage.check_if_due(&store);
        drop(store);
        match &mut listener {
            None => sleep(POLL_PERIOD).await,
            Some(connection) => {
                if let Ok(Ok(None) | Err(_)) = timeout(POSTGRES_POLL_PERIOD, connection.try_recv()).await {
                    listener = None;
                }
            }
        }
    }
}

/// Reads the revision and one key from the disk, since SQLite's cache would hide that the file is damaged.
async fn read_from_disk(pool: &Pool) -> sqlx::Result<(i64, i64)> {
    let mut connection = pool.acquire().await?;
    connection.execute("PRAGMA shrink_memory").await?;
    let key = sql::query("SELECT * FROM keys ORDER BY hash LIMIT 1").execute(&mut connection).await;
    // `failed` reports the damage, which has the file checked. Meanwhile the rest of the file may still serve.
    if let Err(error) = key
        && sqlite::is_damage(&error)
    {
        failed(error);
    }
    sql::query_as(REVISION).fetch_one(&mut connection).await
}

async fn listen(options: &PgConnectOptions) -> sqlx::Result<PgListener> {
    let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
    let mut listener = PgListener::connect_with(&pool.connect_lazy_with(options.clone())).await?;
    listener.eager_reconnect(false);
    listener.listen(CHANNEL).await?;
    Ok(listener)
}
