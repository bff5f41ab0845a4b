//! A scope's data sources, configured tools and updaters. They are read whole, and changed only if nobody else has.

use std::ops::RangeInclusive;

use easy_ext::ext;
use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::{Result, ScopeId};

use crate::Store;
use crate::database::failed;
use crate::sql::{self, Connection};

/// A stored record, or a stored run of an updater.
pub struct RecordRow {
    /// The row's number, which rises in the order of creation.
    pub position: i64,
    /// The record or run as JSON.
    pub document: String,
}

/// A change to one of a scope's records.
pub enum RecordChange {
    /// Creates or replaces a record.
    Put {
        /// The record's id.
        id: String,
        /// The record as JSON.
        document: String,
        /// The schedule, if the record is an updater.
        timing: Option<Timing>,
    },
    /// Deletes a record.
    Delete {
        /// The record's id.
        id: String,
    },
}

/// The schedule that is stored with an updater.
pub struct Timing {
    /// When the updater is next due, in milliseconds since 1970.
    pub due_ms: i64,
    /// Where the next polling window may start. A new updater, or one outside this range, starts at the range's end.
    pub polled_ms: RangeInclusive<i64>,
}

impl Store {
    async fn read_records(&self, scope: &ScopeId) -> Result<(i64, Vec<RecordRow>)> {
        let mut connection = self.database().await?.readers.acquire().await.map_err(failed)?;
        let revision = revision_of(&mut connection, scope).await.map_err(failed)?;
        if revision == 0 {
            return Ok((0, Vec::new()));
        }
        let rows = sql::query(
            "SELECT position, document FROM records WHERE tenant = $1 AND env = $2 ORDER BY position",
        )
        .bind(scope.tenant().as_str())
        .bind(scope.env().as_str())
        .try_map(|row: AnyRow| Ok(RecordRow { position: row.try_get(0)?, document: row.try_get(1)? }));
        Ok((revision, rows.fetch_all(&mut connection).await.map_err(failed)?))
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(RecordsExt)]
pub impl Store {
    /// The scope's revision and its records. The revision may be older than the records, but never newer.
    async fn records(&self, scope: &ScopeId) -> Result<(i64, Vec<RecordRow>)> {
        if self.is_absent() {
            return Ok((0, Vec::new()));
        }
        self.with_retries(|| self.read_records(scope)).await
    }

    /// Makes all of the changes. Makes none, and returns false, if the scope is past the revision that was `seen`.
    async fn change_records(&self, scope: &ScopeId, seen: i64, changes: Vec<RecordChange>) -> Result<bool> {
        let (mut transaction, revision) = self.with_retries(|| self.begin_change()).await?;
        if revision_of(&mut transaction, scope).await.map_err(failed)? != seen {
            return transaction.roll_back().await.map(|()| false);
        }
        sql::query(
            "INSERT INTO revisions VALUES ($1, $2, $3) ON CONFLICT (tenant, env) DO UPDATE SET revision = $3",
        )
        .bind(scope.tenant().as_str())
        .bind(scope.env().as_str())
        .bind(revision)
        .execute(&mut *transaction)
        .await
        .map_err(failed)?;
        for change in changes {
            write(&mut transaction, scope, change).await.map_err(failed)?;
        }
        transaction.commit().await.map(|()| true)
    }

    /// The fingerprint of the key that credentials were last encrypted under. Empty if none were.
    async fn key_fingerprint(&self) -> Result<String> {
        let read = sql::query_scalar("SELECT fingerprint FROM credentials_key");
        read.fetch_one(&self.database().await?.readers).await.map_err(failed)
    }

    /// Replaces the key's fingerprint. Returns false if the stored one is no longer `old`.
    async fn replace_key_fingerprint(&self, old: &str, new: &str) -> Result<bool> {
        let replace = sql::query("UPDATE credentials_key SET fingerprint = $2 WHERE fingerprint = $1");
        let done = replace.bind(old).bind(new).execute(&self.database().await?.writers).await;
        Ok(done.map_err(failed)?.rows_affected() == 1)
    }

    /// The tenants and environments that changed after a revision.
    async fn changed_scopes(&self, after: i64) -> Result<Vec<(String, String)>> {
        let changed = sql::query_as("SELECT tenant, env FROM revisions WHERE revision > $1").bind(after);
        changed.fetch_all(&self.database().await?.readers).await.map_err(failed)
    }
}

async fn revision_of(connection: &mut Connection, scope: &ScopeId) -> sqlx::Result<i64> {
    let revision = sql::query_scalar("SELECT revision FROM revisions WHERE tenant = $1 AND env = $2")
        .bind(scope.tenant().as_str())
        .bind(scope.env().as_str());
    Ok(revision.fetch_optional(connection).await?.unwrap_or(0))
}

async fn write(connection: &mut Connection, scope: &ScopeId, change: RecordChange) -> sqlx::Result<()> {
    let (RecordChange::Put { id, .. } | RecordChange::Delete { id }) = &change;
    let record_query =
        |sql| sql::query(sql).bind(id.as_str()).bind(scope.tenant().as_str()).bind(scope.env().as_str());
    let RecordChange::Put { document, timing, .. } = &change else {
        return record_query("DELETE FROM records WHERE id = $1 AND tenant = $2 AND env = $3")
            .execute(connection)
            .await
            .map(drop);
    };
    let put = "INSERT INTO records (id, tenant, env, document) VALUES ($1, $2, $3, $4) \
               ON CONFLICT (id) DO UPDATE SET document = $4";
    record_query(put).bind(document.as_str()).execute(&mut *connection).await?;
    if let Some(timing) = timing {
        // A run of the old definition loses its lease, and so cannot move the window.
        let put = "INSERT INTO schedules VALUES ($1, $2, $3, $4, $5, 0, 0, NULL) ON CONFLICT (updater) DO UPDATE SET \
                   due_ms = $4, lease_ms = 0, fence = schedules.fence + 1, \
                   polled_ms = CASE WHEN schedules.polled_ms BETWEEN $6 AND $5 THEN schedules.polled_ms ELSE $5 END";
        record_query(put)
            .bind(timing.due_ms)
            .bind(*timing.polled_ms.end())
            .bind(*timing.polled_ms.start())
            .execute(connection)
            .await?;
    }
    Ok(())
}
