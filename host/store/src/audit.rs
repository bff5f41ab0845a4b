//! The audit trail: its entries, and how they are written and deleted.

mod log;
mod read;
mod retention;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use easy_ext::ext;
use serde::{Deserialize, Serialize};
use toolcell_catalog::Result;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::internal::{PluginLevel, check_user};

pub use self::log::AuditLog;
pub use self::read::AuditFilter;
pub(crate) use self::read::{entries_of, like_pattern};
use crate::database::failed;
use crate::sql;
use crate::transaction::Transaction;
use crate::{Store, milliseconds, usage};

/// The most audit entries that one database row holds. An entry's id is its row's id times this, plus its index in the
/// row, so this number is part of the stored format.
const ROW_ENTRIES: i64 = 64;
/// How many more rows each pruning deletes than were just written, so that pruning keeps up.
const PRUNING_LEAD: i64 = 500;

/// The stored record of one call, or of one change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AuditEntry {
    /// The entry's id, which rises with each entry of a scope, with gaps.
    pub id: i64,
    /// When the call ended, in milliseconds since 1970.
    pub time_ms: i64,
    /// The tenant. It is empty for a change that concerns every tenant.
    pub tenant: String,
    /// The environment. It is empty for a change that concerns all of them.
    pub env: String,
    /// The end user. For a caller without one it is the key's id, and for a command's change `local:USER`.
    pub user: Option<String>,
    /// The id of the key with which a call was made, or `issuer:NAME` for a token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
    /// The name of the caller's key.
    pub key_name: Option<String>,
    /// The plugin, or `None` if the call ended before its tool was found.
    pub plugin: Option<String>,
    /// The SHA-256 of the plugin, if it is a component.
    pub plugin_digest: Option<String>,
    /// The operation or provider. For a change, its kind and action, such as `plugin.update`.
    pub operation: String,
    /// The SHA-256 of the arguments as they were written. The arguments themselves are not kept.
    pub argument_digest: String,
    /// The id in the call's reply, or that of a plan's step, such as `code-exec-2`.
    pub call_id: Option<String>,
    /// For a nested call, the id of the outermost call that led to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<String>,
    /// Whether another tool made the call.
    pub nested: bool,
    /// `ok`, or the kind of the error.
    pub outcome: String,
    /// The error's message, with credentials masked, and cut to 1,000 bytes.
    pub error: Option<String>,
    /// The fuel burnt.
    pub fuel: u64,
    /// How long the call took, in microseconds.
    pub duration_us: u64,
    /// The instance's peak memory, in bytes.
    pub peak_memory: u64,
    /// What the plugin tried and had not been granted.
    pub refusals: Vec<String>,
    /// Who approved or declined the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    /// The stored approval that decided the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// The id of the failed call's recording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    /// What was changed, if the entry is not a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

/// A change to a configured tool, an updater, a message, a stored plugin, a secret, an approval, a key or a tenant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Change {
    /// What was done, such as `create`, `update`, `delete` or `revoke`.
    pub action: String,
    /// The kind of thing that was changed, such as `configured_tool`, `status_updater`, `plugin` or `key`.
    pub kind: String,
    /// The name of what was changed.
    pub name: String,
    /// The id of a record or key, or the digest of a plugin's current version.
    pub id: Option<String>,
    /// The end user whose secret, approval or key was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

impl Change {
    /// Describes an `action` on the thing of this `kind` and `name`.
    pub fn new(action: &str, kind: &str, name: &str, id: Option<&str>) -> Self {
        let (action, kind, id) = (action.to_owned(), kind.to_owned(), id.map(str::to_owned));
        Self { action, kind, name: storable(name), id, user: None }
    }

    /// Names the end user that the changed thing belongs to.
    pub fn of_user(self, user: Option<&str>) -> Self {
        Self { user: user.map(storable_user), ..self }
    }
}

/// Shortens untrusted text and removes its control characters. PostgreSQL would refuse a whole batch over one NUL.
fn storable(text: &str) -> String {
    one_line(&clip(text, 256))
}

/// Keeps a valid user as it is, since erasing that user must find the entry again.
fn storable_user(user: &str) -> String {
    if check_user(user).is_ok() { user.to_owned() } else { storable(user) }
}

impl AuditEntry {
    /// Whether the entry is a call of this user, or a change by or about them.
    pub(crate) fn concerns(&self, user: &str) -> bool {
        let subject = self.change.as_ref().and_then(|change| change.user.as_deref());
        [self.user.as_deref(), subject].contains(&Some(user))
    }
}

/// The tenant and the environment of a level's rows.
fn level_of(level: &PluginLevel) -> (&str, &str) {
    (level.tenant().unwrap_or_default(), level.env().unwrap_or_default())
}

impl Store {
    /// Writes entries, and returns the number of rows that they took.
    ///
    /// Rows that are not full are sent as one JSON text, so that many quiet scopes cost one statement. A full row gets
    /// its own statement, which spares the database parsing it. Only a scope's last row can be short, so the order
    /// holds.
    async fn append(&self, entries: &[AuditEntry]) -> Result<i64> {
        let database = self.database().await?;
        let (full, short): (Vec<_>, Vec<_>) =
            rows_of(entries).into_iter().partition(|(.., entries)| entries.len() == ROW_ENTRIES as usize);
        let rows = (full.len() + short.len()) as i64;
        let mut transaction = Transaction::begin(&database.writers).await?;
        for (time_ms, first_ms, failures, tenant, env, entries) in full {
            let insert = sql::query(
                "INSERT INTO audit (time_ms, first_ms, failures, tenant, env, entries) VALUES ($1, $2, $3, $4, $5, $6)",
            );
            let insert = insert.bind(time_ms).bind(first_ms).bind(failures).bind(tenant).bind(env);
            insert.bind(json_of(&entries)).execute(&mut *transaction).await.map_err(failed)?;
        }
        if !short.is_empty() {
            let insert = database.query(
                "INSERT INTO audit (time_ms, first_ms, failures, tenant, env, entries) \
                 SELECT CAST(value ->> 0 AS BIGINT), CAST(value ->> 1 AS BIGINT), CAST(value ->> 2 AS BIGINT), \
                   value ->> 3, value ->> 4, value ->> 5 FROM {each $1}",
            );
            insert.bind(json_of(&short)).execute(&mut *transaction).await.map_err(failed)?;
        }
        usage::add(database, &mut transaction, entries).await?;
        transaction.commit().await.map(|()| rows)
    }

    /// Deletes expired rows, up to a few more than were just written. Deleting all at once would hold up the writing.
    async fn prune(&self, now_ms: i64, retention: Duration, written_rows: i64) -> Result<u64> {
        let before = now_ms.saturating_sub(retention::duration_ms(retention));
        let max_rows = written_rows + PRUNING_LEAD;
        let deleted =
            sql::query("DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE time_ms < $1 LIMIT $2)")
                .bind(before)
                .bind(max_rows)
                .execute(&self.database().await?.writers);
        let deleted = deleted.await.map_err(failed)?.rows_affected()
            + self.prune_usage(now_ms, before, max_rows).await?;
        if deleted == 0 {
            self.prune_expired().await?;
        }
        Ok(deleted)
    }

    /// Deletes the short-lived rows of other tables whose time has passed.
    async fn prune_expired(&self) -> Result<()> {
        let database = self.database().await?;
        for sql in [
            "DELETE FROM approvals WHERE expires_ms < {now}",
            "DELETE FROM secrets WHERE expires_ms < {now}",
            "DELETE FROM recordings WHERE expires_ms < {now}",
            "DELETE FROM accounts WHERE refilled_ms < {now}",
            "DELETE FROM erasures WHERE time_ms < {now} - 86400000",
        ] {
            database.query(sql).execute(&database.writers).await.map_err(failed)?;
        }
        Ok(())
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(AuditExt)]
pub impl Store {
    /// Records in the audit trail who made some changes. The changes are already made, so a failure is only logged.
    async fn record_changes(
        &self,
        level: &PluginLevel,
        user: Option<&str>,
        changes: impl IntoIterator<Item = Change>,
    ) {
        let (tenant, env) = level_of(level);
        let entry = |change: Change| AuditEntry {
            time_ms: milliseconds(SystemTime::now()),
            tenant: tenant.to_owned(),
            env: env.to_owned(),
            user: user.map(storable_user),
            operation: format!("{}.{}", change.kind, change.action),
            outcome: "ok".to_owned(),
            change: Some(change),
            ..AuditEntry::default()
        };
        let entries = Vec::from_iter(changes.into_iter().map(entry));
        if !entries.is_empty()
            && let Err(error) = self.append(&entries).await
        {
            tracing::error!("the audit trail lacks these changes, since {error}: {}", json_of(&entries));
        }
    }
}

/// A row of the audit table: its latest and earliest times, its number of failed calls, tenant, environment and
/// entries.
type Row<'a> = (i64, i64, i64, &'a str, &'a str, Vec<&'a AuditEntry>);

fn rows_of(entries: &[AuditEntry]) -> Vec<Row<'_>> {
    let mut by_scope = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        by_scope.entry((&*entry.tenant, &*entry.env)).or_default().push(entry);
    }
    let rows = by_scope.iter().flat_map(|(&(tenant, env), entries)| {
        entries.chunks(ROW_ENTRIES as usize).map(move |entries| {
            let times = entries.iter().map(|entry| entry.time_ms);
            let (latest, earliest) =
                (times.clone().max().unwrap_or_default(), times.min().unwrap_or_default());
            let failures = entries.iter().filter(|entry| entry.outcome != "ok").count() as i64;
            (latest, earliest, failures, tenant, env, entries.to_vec())
        })
    });
    rows.collect()
}

fn json_of(rows: &impl Serialize) -> String {
    serde_json::to_string(rows).expect("an entry is plain data")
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

        store.prune(time_ms + 1, Duration::ZERO, written_rows).await.unwrap();
        let left = sql::query_scalar("SELECT COUNT(*) FROM audit");
        let left: i64 = left.fetch_one(&store.database().await.unwrap().readers).await.unwrap();
        assert_eq!(left, PRUNING_LEAD);
    }
}
