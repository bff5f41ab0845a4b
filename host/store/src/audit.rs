//! The audit trail: its entries, and how they are written, read and deleted.

mod log;

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sqlx::Row;
use toolcell_catalog::{Result, ScopeId};

pub use self::log::AuditLog;
use crate::database::{failed, outage};
use crate::transaction::Transaction;
use crate::{Store, milliseconds, usage};

/// The stored record of one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AuditEntry {
    /// Rises with each entry.
    pub id: i64,
    /// When the call ended, in milliseconds since 1970.
    pub time_ms: i64,
    /// The tenant.
    pub tenant: String,
    /// The environment.
    pub env: String,
    /// Who called. Over HTTP, it is the key's id.
    pub user: Option<String>,
    /// None if the tool does not exist.
    pub plugin: Option<String>,
    /// The SHA-256 of the component, if it was one.
    pub plugin_digest: Option<String>,
    /// The operation or provider.
    pub operation: String,
    /// The SHA-256 of the arguments as they were written. They themselves are not kept.
    pub argument_digest: String,
    /// The caller's id for the call, or that of a plan's step, such as `code-exec-2`.
    pub call_id: Option<String>,
    /// Whether another tool made the call.
    pub nested: bool,
    /// `ok`, or the kind of the error.
    pub outcome: String,
    /// The fuel burnt.
    pub fuel: u64,
    /// How long it took, in microseconds.
    pub duration_us: u64,
    /// The most bytes that the instance held.
    pub peak_memory: u64,
    /// What the plugin tried and had not been granted.
    pub refusals: Vec<String>,
}

impl Store {
    /// A scope's newest entries whose id is below `before`.
    pub async fn audit_trail(
        &self,
        scope: &ScopeId,
        before: Option<i64>,
        limit: u16,
    ) -> Result<Vec<AuditEntry>> {
        let rows = sqlx::query("SELECT id, record FROM audit WHERE tenant = $1 AND env = $2 AND id < $3 ORDER BY id DESC LIMIT $4")
            .bind(scope.tenant().as_str())
            .bind(scope.env().as_str())
            .bind(before.unwrap_or(i64::MAX))
            .bind(i64::from(limit))
            .fetch_all(&self.database().await?.readers);
        let read = |row: &sqlx::any::AnyRow| {
            let entry = serde_json::from_str(&row.try_get::<String, _>(1).map_err(failed)?);
            let entry = entry.map_err(|error| outage("has an audit entry that cannot be read", &error))?;
            Ok(AuditEntry { id: row.try_get(0).map_err(failed)?, ..entry })
        };
        rows.await.map_err(failed)?.iter().map(read).collect()
    }

    /// The batch travels as one JSON text, so one prepared statement serves for any size.
    async fn append(&self, entries: &[AuditEntry]) -> Result<()> {
        let database = self.database().await?;
        let insert = database.query(
            "INSERT INTO audit (time_ms, tenant, env, record) SELECT CAST(value ->> 'time_ms' AS BIGINT), \
             value ->> 'tenant', value ->> 'env', CAST(value AS TEXT) FROM {each $1}",
        );
        let batch = serde_json::to_string(entries).expect("an entry is plain data");
        let mut transaction = Transaction::begin(&database.writers).await?;
        insert.bind(batch).execute(&mut *transaction).await.map_err(failed)?;
        usage::add(database, &mut transaction, entries).await?;
        transaction.commit().await
    }

    async fn prune(&self, before: SystemTime) -> Result<u64> {
        let deleted =
            sqlx::query("DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE time_ms < $1 LIMIT 5000)")
                .bind(milliseconds(before))
                .execute(&self.database().await?.writers);
        Ok(deleted.await.map_err(failed)?.rows_affected() + self.prune_usage(before).await?)
    }
}
