//! Deletes all that is stored of a tenant, or of one of its users.
//!
//! An erasure has two steps. The first revokes the keys and tells the nodes, which then keep nothing of the calls in
//! progress. The second deletes the rows, once the writes that were already under way have arrived.

use easy_ext::ext;
use serde_json::Value;
use tokio::time::sleep;
use toolcell_catalog::internal::{Erasure, PluginLevel, user_key_prefix};
use toolcell_catalog::{Bucket, Result, TenantId};

use crate::audit::{AuditExt, entries_of, like_pattern};
use crate::database::{Database, failed, outage};
use crate::keys::KeysExt;
use crate::plugins::{StoredPlugin, count_uses};
use crate::quotas::account_name;
use crate::transaction::Transaction;
use crate::versions::SPREAD_TIME;
use crate::{AuditEntry, Change, Store, sql};

const PAGE: u16 = 500;
/// The tables in which a tenant has rows, but for `keys`, `plugins` and `entries`. Each comes before those that it refers to.
const TENANT_TABLES: [&str; 13] = [
    "recordings",
    "approvals",
    "secrets",
    "messages",
    "schedules",
    "uploads",
    "upload_locks",
    "records",
    "revisions",
    "buckets",
    "usage",
    "audit",
    "tenants",
];
const USER_TABLES: [&str; 4] = ["recordings", "approvals", "secrets", "messages"];

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(ErasureExt)]
pub impl Store {
    /// Erases a tenant or one of its users, and returns once every node has had time to follow. After a failure, it
    /// can be repeated.
    async fn erase(&self, tenant: &TenantId, user: Option<&str>, by: Option<&str>) -> Result<()> {
        let database = self.database().await?;
        let keys = self.key_ids(tenant, user).await?;
        let (mut transaction, revision) = self.announce(Erasure::of(tenant, user)).await?;
        let revoke = "UPDATE keys SET revoked_ms = COALESCE(revoked_ms, {now}), revision = $2 WHERE id IN (SELECT value FROM {texts $1})";
        if database
            .query(revoke)
            .bind(&keys)
            .bind(revision)
            .execute(&mut *transaction)
            .await
            .map_err(failed)?
            .rows_affected()
            > 0
        {
            transaction.execute("UPDATE clock SET had_keys = 1").await.map_err(failed)?;
        }
        if user.is_none() {
            let stop = sql::query("DELETE FROM schedules WHERE tenant = $1").bind(tenant.as_str());
            stop.execute(&mut *transaction).await.map_err(failed)?;
            // Tokens cannot be revoked, so the tenant is suspended until its row goes with the rest.
            let suspend = sql::query(
                "INSERT INTO tenants VALUES ($1, $2, 1, '{}') ON CONFLICT (tenant) DO UPDATE SET revision = $2, suspended = 1",
            );
            suspend.bind(tenant.as_str()).bind(revision).execute(&mut *transaction).await.map_err(failed)?;
        }
        transaction.commit().await?;
        sleep(2 * SPREAD_TIME).await;

        match user {
            Some(user) => self.erase_user(database, tenant, user).await?,
            None => self.erase_tenant(database, tenant).await?,
        }
        let delete =
            database.query("DELETE FROM keys WHERE id IN (SELECT value FROM {texts $1})").bind(&keys);
        delete.execute(&database.writers).await.map_err(failed)?;
        let (level, kind) = match user {
            Some(_) => (PluginLevel::Tenant(tenant.clone()), "user"),
            None => (PluginLevel::Everyone, "tenant"),
        };
        self.record_changes(
            &level,
            by.filter(|by| Some(*by) != user),
            [Change::new("erase", kind, "", None)],
        )
        .await;
        if !database.is_postgres {
            // The log would keep the old pages.
            sql::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&database.writers).await.map_err(failed)?;
        }
        sleep(SPREAD_TIME).await;
        Ok(())
    }
}

impl Store {
    /// Begins a change that makes every node forget the tenant or user.
    async fn announce(&self, erasure: Erasure) -> Result<(Transaction, i64)> {
        let (mut transaction, revision) = self.with_retries(|| self.begin_change()).await?;
        let insert =
            self.database().await?.query("INSERT INTO erasures VALUES ($1, $2, NULLIF($3, ''), {now})");
        let insert = insert.bind(revision).bind(erasure.tenant.to_string());
        let insert = insert.bind(erasure.user.map(|user| user.to_string()).unwrap_or_default());
        insert.execute(&mut *transaction).await.map_err(failed)?;
        Ok((transaction, revision))
    }

    /// The ids of the tenant's or the user's keys, as a JSON list.
    async fn key_ids(&self, tenant: &TenantId, user: Option<&str>) -> Result<String> {
        let (mut ids, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.keys_after(Some(tenant), &after, PAGE).await?;
            let Some(last) = page.last() else { return Ok(Value::from(ids).to_string()) };
            after.clone_from(&last.id);
            ids.extend(
                page.into_iter()
                    .filter(|key| user.is_none() || key.terms.user.as_deref() == user)
                    .map(|key| key.id),
            );
        }
    }

    async fn erase_tenant(&self, database: &Database, tenant: &TenantId) -> Result<()> {
        // The bulk goes outside the change, which would hold up every other tenant's changes.
        let of_tables = TENANT_TABLES.map(|table| format!("DELETE FROM {table} WHERE tenant = $1"));
        let others = [
            "DELETE FROM entries WHERE bucket IN (SELECT id FROM buckets WHERE tenant = $1)",
            "DELETE FROM accounts WHERE tenant = $1 OR substr(tenant, 1, length($1) + 1) = $1 || '/'",
        ];
        for sql in others.into_iter().chain(of_tables.iter().map(String::as_str)) {
            database.query(sql).bind(tenant.as_str()).execute(&database.writers).await.map_err(failed)?;
        }
        let (mut transaction, revision) = self.announce(Erasure::of(tenant, None)).await?;
        let delete = sql::query_scalar("DELETE FROM plugins WHERE tenant = $1 RETURNING document")
            .bind(tenant.as_str());
        let documents: Vec<Option<String>> = delete.fetch_all(&mut *transaction).await.map_err(failed)?;
        for document in documents.into_iter().flatten() {
            let plugin = serde_json::from_str(&document)
                .map_err(|it| outage("has a plugin that cannot be read", &it))?;
            count_uses(&mut transaction, &plugin, &StoredPlugin::default(), None).await.map_err(failed)?;
            sql::query("UPDATE clock SET purged = $1")
                .bind(revision)
                .execute(&mut *transaction)
                .await
                .map_err(failed)?;
        }
        transaction.commit().await
    }

    async fn erase_user(&self, database: &Database, tenant: &TenantId, user: &str) -> Result<()> {
        let of_tables =
            USER_TABLES.map(|table| format!("DELETE FROM {table} WHERE tenant = $1 AND end_user = $2"));
        let decisions = "UPDATE approvals SET decided_by = NULL WHERE tenant = $1 AND decided_by = $2";
        for sql in of_tables.iter().map(String::as_str).chain([decisions]) {
            database
                .query(sql)
                .bind(tenant.as_str())
                .bind(user)
                .execute(&database.writers)
                .await
                .map_err(failed)?;
        }
        let account =
            sql::query("DELETE FROM accounts WHERE tenant = $1").bind(account_name(tenant, Some(user)));
        account.execute(&database.writers).await.map_err(failed)?;
        let buckets = sql::query_scalar("SELECT id FROM buckets WHERE tenant = $1").bind(tenant.as_str());
        for bucket in buckets.fetch_all(&database.readers).await.map_err(failed)? {
            erase_values(database, bucket, user).await?;
        }
        anonymize_trail(database, tenant, user).await?;
        self.announce(Erasure::of(tenant, Some(user))).await?.0.commit().await
    }
}

/// Deletes a user's keys from a bucket, and gives their room back.
async fn erase_values(database: &Database, bucket: i64, user: &str) -> Result<()> {
    let start = user_key_prefix(user).into_bytes();
    // No text has this byte.
    let end = [&start[..], &[0xff]].concat();
    let mut transaction = Transaction::begin(&database.writers).await?;
    let free =
        |bytes: i64| sql::query("UPDATE buckets SET used = used - $2 WHERE id = $1").bind(bucket).bind(bytes);
    // Writers lock the bucket's row first, so this does too.
    free(0).execute(&mut *transaction).await.map_err(failed)?;
    let delete = sql::query_scalar(
        "DELETE FROM entries WHERE bucket = $1 AND key >= $2 AND key < $3 RETURNING CAST(length(key) + length(value) AS BIGINT)",
    );
    let sizes: Vec<i64> =
        delete.bind(bucket).bind(start).bind(end).fetch_all(&mut *transaction).await.map_err(failed)?;
    let freed = sizes.iter().map(|size| size + Bucket::cost("", 0) as i64).sum();
    free(freed).execute(&mut *transaction).await.map_err(failed)?;
    transaction.commit().await
}

/// Takes the user out of the audit trail. The entries stay, since their place in a row is their id.
async fn anonymize_trail(database: &Database, tenant: &TenantId, user: &str) -> Result<()> {
    let pattern = like_pattern(user);
    let mut after = (String::new(), 0);
    loop {
        let select = sql::query_as(
            "SELECT env, id, CASE WHEN entries LIKE $4 THEN entries ELSE '[]' END FROM audit \
             WHERE tenant = $1 AND (env, id) > ($2, $3) ORDER BY env, id LIMIT $5",
        );
        let select = select.bind(tenant.as_str()).bind(&after.0).bind(after.1).bind(&pattern);
        let rows: Vec<(String, i64, String)> =
            select.bind(i64::from(PAGE)).fetch_all(&database.readers).await.map_err(failed)?;
        if rows.is_empty() {
            return Ok(());
        }
        for (env, id, json) in rows {
            let old = entries_of(id, &json)?;
            let new = Vec::from_iter(old.iter().cloned().map(|entry| anonymized(entry, user)));
            if new != old {
                let update = sql::query("UPDATE audit SET entries = $2 WHERE id = $1").bind(id);
                update
                    .bind(serde_json::json!(new).to_string())
                    .execute(&database.writers)
                    .await
                    .map_err(failed)?;
            }
            after = (env, id);
        }
    }
}

fn anonymized(mut entry: AuditEntry, user: &str) -> AuditEntry {
    if entry.user.take_if(|it| it == user).is_some() {
        (entry.error, entry.refusals, entry.argument_digest, entry.key_id, entry.recording) =
            Default::default();
    }
    entry.decided_by.take_if(|it| it == user);
    if let Some(change) = &mut entry.change
        && change.user.take_if(|it| it == user).is_some()
    {
        change.name.clear();
    }
    entry
}
