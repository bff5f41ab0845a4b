//! Tenants as a whole. A tenant exists by having something stored, and has a row only for what an admin has set.

mod erasure;
mod export;
mod watcher;

use easy_ext::ext;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcell_catalog::internal::{PluginLevel, QuotaChanges};
use toolcell_catalog::{Error, ErrorKind, Result, TenantId};

pub use self::erasure::ErasureExt;
pub use self::export::ExportExt;
pub use self::watcher::TenantWatcher;
use crate::audit::AuditExt;
use crate::database::failed;
use crate::versions::SPREAD_TIME;
use crate::{Change, Store, sql};

/// The tables in which a tenant can first appear, each after the column that names it.
const SOURCES: [(&str, &str); 8] = [
    ("tenant", "tenants"),
    ("tenant", "buckets"),
    ("tenant", "revisions"),
    ("tenant", "plugins"),
    ("tenant", "secrets"),
    ("tenant", "approvals"),
    ("tenant", "audit"),
    ("{tenant of key}", "keys"),
];

/// What an admin has set for a tenant.
#[derive(Serialize)]
pub struct TenantRow {
    /// The tenant's id.
    pub tenant: String,
    /// Whether its keys, calls and updaters are stopped.
    pub suspended: bool,
    /// The limits that replace those of the server's settings, as they were written.
    pub quotas: Value,
}

/// A change to a tenant. What is left out stays.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantChange {
    /// Suspends the tenant, or resumes it.
    pub suspended: Option<bool>,
    /// Replaces all of the stored limits.
    pub quotas: Option<Value>,
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(TenantsExt)]
pub impl Store {
    /// The tenants whose id sorts after `after`.
    async fn tenants(&self, after: &str, limit: u16) -> Result<Vec<TenantRow>> {
        let database = self.database().await?;
        let pages = SOURCES.map(|(column, table)| {
            format!("SELECT * FROM (SELECT DISTINCT {column} AS id FROM {table} WHERE {column} > $1 ORDER BY 1 LIMIT $2) AS page")
        });
        let select = database.query(&format!(
            "SELECT id, COALESCE(suspended, 0), COALESCE(quotas, '{{}}') FROM ({}) AS known \
             LEFT JOIN tenants ON tenant = id ORDER BY id LIMIT $2",
            pages.join(" UNION ")
        ));
        let select = select.bind(after.replace('\0', "")).bind(i64::from(limit)).rows();
        Ok(select.fetch_all(&database.readers).await.map_err(failed)?.into_iter().map(row).collect())
    }

    /// Returns a tenant, or `None` if nothing is stored for it.
    async fn tenant(&self, tenant: &TenantId) -> Result<Option<TenantRow>> {
        let database = self.database().await?;
        let found =
            SOURCES.map(|(column, table)| format!("EXISTS (SELECT 1 FROM {table} WHERE {column} = $1)"));
        let select = database.query(&format!(
            "SELECT $1, COALESCE(suspended, 0), COALESCE(quotas, '{{}}') FROM clock LEFT JOIN tenants ON tenant = $1 WHERE {}",
            found.join(" OR ")
        ));
        Ok(select
            .bind(tenant.as_str())
            .rows()
            .fetch_optional(&database.readers)
            .await
            .map_err(failed)?
            .map(row))
    }

    /// Changes a tenant's settings, records who did, and returns once every node has had time to follow.
    async fn change_tenant(
        &self,
        tenant: &TenantId,
        change: TenantChange,
        by: Option<&str>,
    ) -> Result<TenantRow> {
        if let Some(quotas) = &change.quotas {
            let shape = r#"Write them as in {"concurrency": 8, "calls": "100/s", "per_user": {"fuel": "1_000_000_000/h"}}"#;
            let refused = |why: String| {
                Error::new(ErrorKind::InvalidArguments, format!("the quotas are refused: {why}. {shape}"))
            };
            quotas.as_object().ok_or_else(|| refused("they are no object".to_owned()))?;
            QuotaChanges::deserialize(quotas).map_err(|error| refused(error.to_string()))?;
        }
        let (mut transaction, revision) = self.with_retries(|| self.begin_change()).await?;
        let put = sql::query_as(
            "INSERT INTO tenants VALUES ($1, $2, COALESCE(NULLIF($3, -1), 0), COALESCE(NULLIF($4, ''), '{}')) \
             ON CONFLICT (tenant) DO UPDATE SET revision = $2, suspended = COALESCE(NULLIF($3, -1), tenants.suspended), \
               quotas = COALESCE(NULLIF($4, ''), tenants.quotas) RETURNING tenant, suspended, quotas",
        );
        let put = put.bind(tenant.as_str()).bind(revision).bind(change.suspended.map_or(-1, i64::from));
        let put = put.bind(change.quotas.as_ref().map(Value::to_string).unwrap_or_default());
        let changed = put.fetch_one(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await?;
        let suspension = change.suspended.map(|is_suspended| if is_suspended { "suspend" } else { "resume" });
        let actions = suspension.into_iter().chain(change.quotas.map(|_| "configure"));
        let changes =
            Vec::from_iter(actions.map(|action| Change::new(action, "tenant", tenant.as_str(), None)));
        self.record_changes(&PluginLevel::Tenant(tenant.clone()), by, changes).await;
        tokio::time::sleep(SPREAD_TIME).await;
        Ok(row(changed))
    }
}

fn row((tenant, suspended, quotas): (String, i64, String)) -> TenantRow {
    TenantRow { tenant, suspended: suspended == 1, quotas: serde_json::from_str(&quotas).unwrap_or_default() }
}
