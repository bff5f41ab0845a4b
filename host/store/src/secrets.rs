//! The rows of stored secrets. They arrive encrypted, and a row changes only from the version that was read.

use std::time::Duration;

use easy_ext::ext;
use toolcell_catalog::{Result, ScopeId, TenantId};

use crate::Store;
use crate::database::{Database, failed};
use crate::keys::random_hex;
use crate::sql::{self, Query};

const IS_ROW: &str = "tenant = $1 AND env = $2 AND end_user = $3 AND name = $4";
const SELECT: &str =
    "SELECT tenant, env, end_user, name, version, consent, expires_ms, about, sealed FROM secrets";
const IS_CURRENT: &str = "(expires_ms IS NULL OR expires_ms >= {now})";

type Columns = (String, String, String, String, String, Option<String>, Option<i64>, String, String);

/// Names a secret's row.
#[derive(Clone)]
pub struct SecretId {
    /// The scope that has the secret.
    pub scope: ScopeId,
    /// The user whose secret it is, or `None` for the scope's.
    pub user: Option<String>,
    /// The secret's name.
    pub name: String,
}

/// A stored secret.
#[derive(Clone)]
pub struct SecretRow {
    /// Whose secret it is, and its name.
    pub id: SecretId,
    /// The version that was read. Empty for a row that is not stored yet.
    pub version: String,
    /// While the user has yet to consent: a hash of the link's id, and when the row expires.
    pub consent: Option<(String, i64)>,
    /// What may be shown of the secret, as JSON.
    pub about: String,
    /// The secret, encrypted.
    pub sealed: String,
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(SecretsExt)]
pub impl Store {
    /// Returns a secret's row, if it has one.
    async fn secret(&self, id: &SecretId) -> Result<Option<SecretRow>> {
        if self.is_absent() {
            return Ok(None);
        }
        let read = || async {
            let database = self.database().await?;
            let select = row_query(database, &format!("{SELECT} WHERE {IS_ROW} AND {IS_CURRENT}"), id).rows();
            select.fetch_optional(&database.readers).await.map_err(failed)?.map(row).transpose()
        };
        self.with_retries(read).await
    }

    /// Returns the row that waits for the consent with this hash.
    async fn secret_awaiting(&self, consent: &str) -> Result<Option<SecretRow>> {
        let database = self.database().await?;
        let select =
            database.query(&format!("{SELECT} WHERE consent = $1 AND {IS_CURRENT}")).bind(consent).rows();
        select.fetch_optional(&database.readers).await.map_err(failed)?.map(row).transpose()
    }

    /// Returns the secrets of a scope, or of one of its users, by name.
    async fn secrets(&self, scope: &ScopeId, user: Option<&str>) -> Result<Vec<SecretRow>> {
        let database = self.database().await?;
        let select = format!(
            "{SELECT} WHERE tenant = $1 AND env = $2 AND end_user = $3 AND consent IS NULL ORDER BY name"
        );
        let select = database.query(&select).bind(scope.tenant().as_str()).bind(scope.env().as_str());
        let rows = select.bind(user.unwrap_or_default()).rows().fetch_all(&database.readers).await;
        rows.map_err(failed)?.into_iter().map(row).collect()
    }

    /// Returns the number of rows that a tenant has, in all of its scopes.
    async fn count_secrets(&self, tenant: &TenantId) -> Result<i64> {
        let count = sql::query_scalar("SELECT COUNT(*) FROM secrets WHERE tenant = $1").bind(tenant.as_str());
        count.fetch_one(&self.database().await?.readers).await.map_err(failed)
    }

    /// Writes a row, whatever is stored under its name.
    async fn put_secret(&self, row: &SecretRow) -> Result<()> {
        let sql = upsert("TRUE");
        self.with_retries(|| self.write_secret(row, &sql)).await.map(drop)
    }

    /// Writes a row only if the stored one still has its version, or if it is new and none is stored. Returns whether it did.
    async fn replace_secret(&self, row: &SecretRow) -> Result<bool> {
        let sql = match row.version.is_empty() {
            true => upsert("secrets.expires_ms < {now}"),
            false => format!(
                "UPDATE secrets SET version = $5, lease_ms = 0, consent = NULLIF($6, ''), expires_ms = NULLIF($7, 0), \
                 about = $8, sealed = $9 WHERE {IS_ROW} AND version = $10"
            ),
        };
        self.with_retries(|| self.write_secret(row, &sql)).await
    }

    /// Takes the right to replace this version of a row, for a time. Returns false if another has it, or has done so.
    async fn lease_secret(&self, row: &SecretRow, time: Duration) -> Result<bool> {
        let database = self.database().await?;
        let sql = format!(
            "UPDATE secrets SET lease_ms = {{now}} + $6 WHERE {IS_ROW} AND version = $5 AND lease_ms < {{now}}"
        );
        let lease = row_query(database, &sql, &row.id).bind(&row.version).bind(time.as_millis() as i64);
        Ok(lease.execute(&database.writers).await.map_err(failed)?.rows_affected() == 1)
    }

    /// Deletes a row, or only this version of it. Returns whether there was one.
    async fn delete_secret(&self, id: &SecretId, version: Option<&str>) -> Result<bool> {
        let database = self.database().await?;
        let delete =
            row_query(database, &format!("DELETE FROM secrets WHERE {IS_ROW} AND $5 IN ('', version)"), id);
        let deleted = delete.bind(version.unwrap_or_default()).execute(&database.writers).await;
        Ok(deleted.map_err(failed)?.rows_affected() == 1)
    }

    /// Deletes those of the scope's users' secrets of this name whose description starts so.
    async fn delete_users_secrets(&self, id: &SecretId, about: &str) -> Result<()> {
        let database = self.database().await?;
        let sql = "DELETE FROM secrets WHERE tenant = $1 AND env = $2 AND end_user <> $3 AND name = $4 AND about LIKE $5";
        row_query(database, sql, id)
            .bind(format!("{about}%"))
            .execute(&database.writers)
            .await
            .map(drop)
            .map_err(failed)
    }
}

impl Store {
    async fn write_secret(&self, row: &SecretRow, sql: &str) -> Result<bool> {
        let database = self.database().await?;
        let (consent, expires_ms) = row.consent.clone().unwrap_or_default();
        let write = row_query(database, sql, &row.id).bind(random_hex::<8>()?).bind(consent).bind(expires_ms);
        let mut write = write.bind(&row.about).bind(&row.sealed);
        if sql.contains("$10") {
            write = write.bind(&row.version);
        }
        Ok(write.execute(&database.writers).await.map_err(failed)?.rows_affected() == 1)
    }
}

/// A statement that inserts a row, or replaces the stored one if the condition holds.
fn upsert(condition: &str) -> String {
    format!(
        "INSERT INTO secrets VALUES ($1, $2, $3, $4, $5, 0, NULLIF($6, ''), NULLIF($7, 0), $8, $9) \
         ON CONFLICT (tenant, env, end_user, name) DO UPDATE SET version = $5, lease_ms = 0, consent = excluded.consent, \
           expires_ms = excluded.expires_ms, about = $8, sealed = $9 WHERE {condition}"
    )
}

/// A query whose first four parameters name the row.
fn row_query(database: &Database, sql: &str, SecretId { scope, user, name }: &SecretId) -> Query {
    let query = database.query(sql).bind(scope.tenant().as_str()).bind(scope.env().as_str());
    query.bind(user.as_deref().unwrap_or_default()).bind(name)
}

fn row((tenant, env, user, name, version, consent, expires_ms, about, sealed): Columns) -> Result<SecretRow> {
    let id =
        SecretId { scope: ScopeId::new(tenant, env)?, user: Some(user).filter(|it| !it.is_empty()), name };
    Ok(SecretRow { id, version, consent: consent.zip(expires_ms), about, sealed })
}
