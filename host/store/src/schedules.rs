//! When updaters are due, who runs them, and how their runs went. Leases go by the database's clock.

use easy_ext::ext;
use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::{Result, ScopeId};

use crate::Store;
use crate::database::failed;
use crate::internal::{LEASE, RecordRow};
use crate::sql;

const RUNS_KEPT: i64 = 1000;

/// The state of one updater's schedule.
pub struct ScheduleRow {
    /// The updater's id.
    pub updater: String,
    /// When the updater is next due, in milliseconds since 1970.
    pub due_ms: i64,
    /// The latest run, as JSON.
    pub last_run: Option<String>,
    /// Whether a run holds the lease.
    pub is_running: bool,
}

/// An updater that is due to run.
pub struct Due {
    /// The updater's tenant.
    pub tenant: String,
    /// The updater's environment.
    pub env: String,
    /// The updater's id.
    pub updater: String,
    /// When the updater became due, in milliseconds since 1970.
    pub due_ms: i64,
}

/// The right to run an updater.
pub struct Lease {
    updater: String,
    /// Rises with each lease, so that a node can tell when it has lost its own.
    fence: i64,
    /// When the updater's last successful run began.
    pub polled_ms: i64,
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(SchedulesExt)]
pub impl Store {
    /// The schedules of a scope's updaters.
    async fn schedules(&self, scope: &ScopeId) -> Result<Vec<ScheduleRow>> {
        let database = self.database().await?;
        let select = database.query(
"SELECT updater, due_ms, last_run, lease_ms - {now} FROM schedules WHERE tenant = $1 AND env = $2");
        let rows = select.bind(scope.tenant().as_str()).bind(scope.env().as_str()).try_map(|row: AnyRow| {
            Ok(ScheduleRow {
                updater: row.try_get(0)?,
                due_ms: row.try_get(1)?,
                last_run: row.try_get(2)?,
                is_running: row.try_get::<i64, _>(3)? >= 0,
            })
        });
        rows.fetch_all(&database.readers).await.map_err(failed)
    }

    /// The due updaters that are neither running nor suspended, the longest due first, and at most `of_each_tenant` for each tenant.
    async fn due_updaters(&self, of_each_tenant: u16) -> Result<Vec<Due>> {
        let database = self.database().await?;
        let due = database.query(
            "SELECT tenant, env, updater, due_ms FROM (\
               SELECT *, ROW_NUMBER() OVER (PARTITION BY tenant ORDER BY due_ms) AS turn FROM (\
                 SELECT tenant, env, updater, due_ms FROM schedules \
                 WHERE due_ms <= {now} AND lease_ms < {now} \
                 AND tenant NOT IN (SELECT tenant FROM tenants WHERE suspended = 1) ORDER BY due_ms LIMIT 10000) AS due) AS ranked \
             WHERE turn <= $1 ORDER BY due_ms LIMIT 500",
        );
        let due = due.bind(i64::from(of_each_tenant)).try_map(|row: AnyRow| {
            Ok(Due {
                tenant: row.try_get(0)?,
                env: row.try_get(1)?,
                updater: row.try_get(2)?,
                due_ms: row.try_get(3)?,
            })
        });
        due.fetch_all(&database.readers).await.map_err(failed)
    }

    /// Takes an updater's lease, or returns `None` while another run has it. A `tick` is the time that was due and the
    /// next one: of all who ask with the same tick, only one gets the lease.
    async fn lease_updater(&self, updater: &str, tick: Option<(i64, i64)>) -> Result<Option<Lease>> {
        let database = self.database().await?;
        let (due_ms, next_ms) = tick.unwrap_or((-1, -1));
        let take = database.query(
            "UPDATE schedules SET lease_ms = {now} + $2, fence = fence + 1, \
               due_ms = CASE WHEN $3 < 0 THEN due_ms ELSE $4 END \
             WHERE updater = $1 AND lease_ms < {now} AND ($3 < 0 OR due_ms = $3) RETURNING fence, polled_ms",
        );
        let take = take.bind(updater).bind(LEASE.as_millis() as i64).bind(due_ms).bind(next_ms).try_map(
            |row: AnyRow| {
                Ok(Lease { updater: updater.to_owned(), fence: row.try_get(0)?, polled_ms: row.try_get(1)? })
            },
        );
        Ok(take.fetch_all(&database.writers).await.map_err(failed)?.pop())
    }

    /// Renews a lease. Returns false if it has been lost.
    async fn renew_lease(&self, lease: &Lease) -> Result<bool> {
        let database = self.database().await?;
        let renew =
            database.query("UPDATE schedules SET lease_ms = {now} + $3 WHERE updater = $1 AND fence = $2");
        let renew = renew.bind(lease.updater.as_str()).bind(lease.fence).bind(LEASE.as_millis() as i64);
        Ok(renew.execute(&database.writers).await.map_err(failed)?.rows_affected() == 1)
    }

    /// Records a run. If the lease still holds, the window moves to its `polled_ms`, and the updater is not due
    /// before `rest_until_ms`.
    async fn end_run(&self, lease: Lease, run: &str, rest_until_ms: i64) -> Result<()> {
        self.with_retries(|| self.record_run(&lease, run, rest_until_ms)).await
    }

    /// An updater's runs whose position is below `before`, the newest first.
    async fn runs(&self, updater: &str, before: i64, limit: u16) -> Result<Vec<RecordRow>> {
        let runs = sql::query("SELECT position, document FROM runs WHERE updater = $1 AND position < $2 ORDER BY position DESC LIMIT $3")
            .bind(updater)
            .bind(before)
            .bind(i64::from(limit))
            .try_map(|row: AnyRow| Ok(RecordRow { position: row.try_get(0)?, document: row.try_get(1)? }));
        runs.fetch_all(&self.database().await?.readers).await.map_err(failed)
    }

    /// On SQLite, ends all leases. The file has one server, so any lease that it finds at startup is a dead process's.
    async fn end_leases_if_alone(&self) -> Result<()> {
        let database = self.database().await?;
        if database.is_postgres {
            return Ok(());
        }
        let ends = [
            "UPDATE schedules SET lease_ms = 0, fence = fence + 1 WHERE lease_ms > 0",
            "UPDATE messages SET lease_ms = 0 WHERE status = 'pending'",
        ];
        for sql in ends {
            sql::query(sql).execute(&database.writers).await.map_err(failed)?;
        }
        Ok(())
    }
}

impl Store {
    async fn record_run(&self, lease: &Lease, run: &str, rest_until_ms: i64) -> Result<()> {
        let updater_query = |sql| sql::query(sql).bind(lease.updater.as_str());
        let steps = [
            updater_query(
                "INSERT INTO runs (updater, document) SELECT updater, $2 FROM schedules WHERE updater = $1 \
                 AND NOT EXISTS (SELECT 1 FROM runs WHERE updater = $1 AND document = $2)",
            )
            .bind(run),
            updater_query(
                "DELETE FROM runs WHERE updater = $1 AND position <= \
                 (SELECT position FROM runs WHERE updater = $1 ORDER BY position DESC LIMIT 1 OFFSET $2)",
            )
            .bind(RUNS_KEPT),
            // The fence rises, or a renewal that is still under way could take the lease back.
            updater_query(
                "UPDATE schedules SET lease_ms = 0, fence = fence + 1, last_run = $3, polled_ms = $4, \
                 due_ms = CASE WHEN due_ms < $5 THEN $5 ELSE due_ms END WHERE updater = $1 AND fence = $2",
            )
            .bind(lease.fence)
            .bind(run)
            .bind(lease.polled_ms)
            .bind(rest_until_ms),
        ];
        for step in steps {
            step.execute(&self.database().await?.writers).await.map_err(failed)?;
        }
        Ok(())
    }
}
