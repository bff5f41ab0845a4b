//! The audit trail: its entries, and how they are written, read and deleted.

mod log;

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use toolcell_catalog::{Result, ScopeId};

pub use self::log::AuditLog;
use crate::database::{failed, outage};
use crate::transaction::Transaction;
use crate::{Store, milliseconds, usage};

/// The most in a row. An entry's id is its row's times this, plus its place, so the figure is part of the format.
const ROW_ENTRIES: i64 = 64;
/// How many rows are read at once. A quiet scope has few entries in each, so later reads take more.
const FIRST_READ_ROWS: i64 = 16;
const LATER_READ_ROWS: i64 = 64;
/// By this many rows, each pruning gains on the writing.
const PRUNING_LEAD: i64 = 500;

/// The stored record of one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AuditEntry {
    /// Rises with each entry of a scope, with gaps.
    pub id: i64,
    /// When the call ended, in milliseconds since 1970.
    pub time_ms: i64,
    /// The tenant.
    pub tenant: String,
    /// The environment.
    pub env: String,
    /// Who called. Over HTTP, it is the key's id.
    pub user: Option<String>,
    /// None if the call ended before its tool was found.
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
        let (database, mut trail) = (self.database().await?, Vec::new());
        let (mut before, mut wanted) = (before.unwrap_or(i64::MAX).max(1), FIRST_READ_ROWS);
        while trail.len() < usize::from(limit) {
            let page = "SELECT id, entries FROM audit WHERE tenant = $1 AND env = $2 AND id <= $3 \
                        ORDER BY id DESC LIMIT $4";
            let page = sqlx::query_as(page).bind(scope.tenant().as_str()).bind(scope.env().as_str());
            let page = page.bind((before - 1) / ROW_ENTRIES).bind(wanted).fetch_all(&database.readers);
            let rows: Vec<(i64, String)> = page.await.map_err(failed)?;
            let Some((oldest, _)) = rows.last() else { break };
            for (row, entries) in &rows {
                trail.extend(entries_of(*row, entries)?.into_iter().rev().filter(|entry| entry.id < before));
                if trail.len() >= usize::from(limit) {
                    break;
                }
            }
            (before, wanted) = (oldest * ROW_ENTRIES, LATER_READ_ROWS);
        }
        trail.truncate(limit.into());
        Ok(trail)
    }

    /// Gives the number of rows that the entries took.
    ///
    /// Rows that are not full travel as one JSON text, so that many quiet scopes cost one statement. A full row has its
    /// own, which spares the database parsing it. Only a scope's last row can be short, so the order holds.
    async fn append(&self, entries: &[AuditEntry]) -> Result<i64> {
        let database = self.database().await?;
        let (full, short): (Vec<_>, Vec<_>) =
            rows_of(entries).into_iter().partition(|(.., entries)| entries.len() == ROW_ENTRIES as usize);
        let rows = (full.len() + short.len()) as i64;
        let mut transaction = Transaction::begin(&database.writers).await?;
        for (time_ms, tenant, env, entries) in full {
            let insert =
                sqlx::query("INSERT INTO audit (time_ms, tenant, env, entries) VALUES ($1, $2, $3, $4)");
            let insert = insert.bind(time_ms).bind(tenant).bind(env).bind(json_of(&entries));
            insert.execute(&mut *transaction).await.map_err(failed)?;
        }
        if !short.is_empty() {
            let insert = database.query(
                "INSERT INTO audit (time_ms, tenant, env, entries) \
                 SELECT CAST(value ->> 0 AS BIGINT), value ->> 1, value ->> 2, value ->> 3 FROM {each $1}",
            );
            insert.bind(json_of(&short)).execute(&mut *transaction).await.map_err(failed)?;
        }
        usage::add(database, &mut transaction, entries).await?;
        transaction.commit().await.map(|()| rows)
    }

    /// Deletes more rows than were just written, if so many are old. To delete all would hold up the writing.
    async fn prune(&self, before: SystemTime, written_rows: i64) -> Result<u64> {
        let most = written_rows + PRUNING_LEAD;
        let deleted =
            sqlx::query("DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE time_ms < $1 LIMIT $2)")
                .bind(milliseconds(before))
                .bind(most)
                .execute(&self.database().await?.writers);
        Ok(deleted.await.map_err(failed)?.rows_affected() + self.prune_usage(before, most).await?)
    }
}

/// The time of its latest entry, the tenant, the environment and the entries.
type Row<'a> = (i64, &'a str, &'a str, Vec<&'a AuditEntry>);

fn rows_of(entries: &[AuditEntry]) -> Vec<Row<'_>> {
    let mut by_scope = BTreeMap::<_, Vec<_>>::new();
    entries.iter().for_each(|entry| by_scope.entry((&*entry.tenant, &*entry.env)).or_default().push(entry));
    let rows = by_scope.iter().flat_map(|(&(tenant, env), entries)| {
        entries.chunks(ROW_ENTRIES as usize).map(move |entries| {
            (
                entries.iter().map(|entry| entry.time_ms).max().unwrap_or_default(),
                tenant,
                env,
                entries.to_vec(),
            )
        })
    });
    rows.collect()
}

fn json_of(rows: &impl Serialize) -> String {
    serde_json::to_string(rows).expect("an entry is plain data")
}

fn entries_of(row: i64, json: &str) -> Result<Vec<AuditEntry>> {
    let entries: Vec<AuditEntry> = serde_json::from_str(json)
        .map_err(|error| outage("has an audit entry that cannot be read", &error))?;
    Ok(entries.into_iter().zip(row * ROW_ENTRIES..).map(|(entry, id)| AuditEntry { id, ..entry }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pruning_gains_on_the_writing_however_many_scopes_call() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::in_folder(folder.path()).unwrap();
        let time_ms = milliseconds(SystemTime::now()) - 1;
        let call_of =
            |tenant: i64| AuditEntry { tenant: tenant.to_string(), time_ms, ..AuditEntry::default() };
        let entries = Vec::from_iter((0..2 * PRUNING_LEAD).map(call_of));
        store.append(&entries).await.unwrap();
        let written_rows = store.append(&entries).await.unwrap();

        store.prune(SystemTime::now(), written_rows).await.unwrap();
        let left = sqlx::query_scalar("SELECT COUNT(*) FROM audit");
        let left: i64 = left.fetch_one(&store.database().await.unwrap().readers).await.unwrap();
        assert_eq!(left, PRUNING_LEAD);
    }
}
