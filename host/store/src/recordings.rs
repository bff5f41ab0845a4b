//! The rows of recorded calls. They arrive encrypted, and each tenant keeps only its newest.

use std::time::Duration;

use easy_ext::ext;
use toolcell_catalog::{CallRecord, Result, ScopeId};

use crate::database::failed;
use crate::transaction::Transaction;
use crate::{Store, milliseconds, sql};

const MAX_PER_TENANT: i64 = 100;
const MAX_BYTES_PER_TENANT: i64 = 64 << 20;

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(RecordingsExt)]
pub impl Store {
    /// Stores a call's recording, unless its user was erased meanwhile, and deletes those that no longer fit.
    async fn put_recording(
        &self,
        call: &CallRecord,
        id: &str,
        sealed: &str,
        lifetime: Duration,
    ) -> Result<()> {
        let (tenant, env, ended) = (call.scope().tenant().as_str(), call.scope().env().as_str(), call.time());
        let database = self.database().await?;
        let mut transaction = Transaction::begin(&database.writers).await?;
        if self.was_erased_since(milliseconds(ended), tenant, call.user()) {
            return transaction.roll_back().await;
        }
        let insert = sql::query(
            "INSERT INTO recordings (id, tenant, env, end_user, created_ms, expires_ms, size, sealed) \
             VALUES ($1, $2, $3, NULLIF($4, ''), $5, $6, $7, $8)",
        );
        let insert = insert.bind(id).bind(tenant).bind(env).bind(call.user().unwrap_or_default());
        let insert = insert.bind(milliseconds(ended)).bind(milliseconds(ended + lifetime));
        insert.bind(sealed.len() as i64).bind(sealed).execute(&mut *transaction).await.map_err(failed)?;
        let prune = database.query(
            "DELETE FROM recordings WHERE tenant = $1 AND (expires_ms < {now} OR position IN (SELECT position FROM ( \
               SELECT position, COUNT(*) OVER newest AS number, SUM(size) OVER newest AS bytes \
               FROM recordings WHERE tenant = $1 WINDOW newest AS (ORDER BY position DESC) \
             ) AS ranked WHERE number > $2 OR bytes > $3))",
        );
        let prune = prune.bind(tenant).bind(MAX_PER_TENANT).bind(MAX_BYTES_PER_TENANT);
        prune.execute(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await
    }

    /// Returns one of a scope's recordings, as it was stored.
    async fn recording(&self, scope: &ScopeId, id: &str) -> Result<Option<String>> {
        let read = || async {
            let database = self.database().await?;
            let select = database
                .query("SELECT sealed FROM recordings WHERE tenant = $1 AND env = $2 AND id = $3 AND expires_ms >= {now}");
            let select = select.bind(scope.tenant().as_str()).bind(scope.env().as_str()).bind(id).rows();
            Ok(select.fetch_optional(&database.readers).await.map_err(failed)?.map(|(sealed,)| sealed))
        };
        self.with_retries(read).await
    }
}
