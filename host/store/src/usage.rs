//! The audit trail's sums for each scope and minute, so that a plot need not read every entry.

use std::collections::BTreeMap;
use std::time::SystemTime;

use easy_ext::ext;
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::{Result, ScopeId};

use crate::database::{Database, failed, outage};
use crate::outage::HealthExt;
use crate::sql::{self, Connection};
use crate::{AuditEntry, Store, milliseconds};

/// How far back the sums go.
pub const MAX_MINUTES: u32 = 7 * 24 * 60;
const MINUTE_MS: i64 = 60_000;
const MAX_POINTS: u32 = 240;
const SUMS: &str = "CAST(SUM(calls) AS BIGINT), CAST(SUM(errors) AS BIGINT), CAST(SUM(fuel) AS BIGINT), \
                    CAST(SUM(duration_us) AS BIGINT), MAX(max_duration_us)";

#[derive(Clone, Copy, Default, Serialize)]
pub struct Sums {
    pub calls: i64,
    pub errors: i64,
    pub fuel: i64,
    pub duration_us: i64,
    pub max_duration_us: i64,
}

/// A scope's usage over time.
#[derive(Serialize)]
pub struct Series {
    /// The time that each point covers, in milliseconds.
    pub step_ms: i64,
    /// The points, the oldest first.
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Point {
    pub time_ms: i64,
    #[serde(flatten)]
    pub sums: Sums,
}

/// One scope's total usage.
#[derive(Serialize)]
pub struct ScopeUsage {
    /// The scope's tenant.
    pub tenant: String,
    /// The scope's environment.
    pub env: String,
    /// The scope's totals.
    #[serde(flatten)]
    pub sums: Sums,
}

impl Store {
    async fn rank_scopes(&self, minutes: u32) -> Result<Vec<ScopeUsage>> {
        let database = self.database().await?;
        let (first, last) = minute_range(minutes);
        let rows = database.query(&format!(
            "SELECT {SUMS}, tenant, env FROM usage WHERE minute BETWEEN $1 AND $2 GROUP BY tenant, env \
             ORDER BY 1 DESC, tenant, env LIMIT 100"
        ));
        let rows = rows.bind(first).bind(last).try_map(|row: AnyRow| {
            Ok(ScopeUsage { tenant: row.try_get(5)?, env: row.try_get(6)?, sums: sums(&row)? })
        });
        rows.fetch_all(&database.readers).await.map_err(failed)
    }

    /// Deletes up to `max_rows` rows that are older than `before_ms`, or than any plot shows.
    pub(crate) async fn prune_usage(&self, now_ms: i64, before_ms: i64, max_rows: i64) -> Result<u64> {
        let before = (before_ms / MINUTE_MS).max(now_ms / MINUTE_MS - i64::from(MAX_MINUTES));
        let prune = "DELETE FROM usage WHERE (tenant, env, minute) IN \
                     (SELECT tenant, env, minute FROM usage WHERE minute < $1 LIMIT $2)";
        let deleted =
            sql::query(prune).bind(before).bind(max_rows).execute(&self.database().await?.writers).await;
        deleted.map(|done| done.rows_affected()).map_err(failed)
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(UsageExt)]
pub impl Store {
    /// A scope's usage over the last `minutes`, in even steps.
    async fn usage(&self, scope: &ScopeId, minutes: u32) -> Result<Series> {
        let step = minutes.div_ceil(MAX_POINTS).max(1);
        let (steps, step) = (i64::from(minutes.div_ceil(step)), i64::from(step));
        let database = self.database().await?;
        let (first, last) = minute_range(minutes);
        let rows = database.query(&format!(
            "SELECT {SUMS}, (minute - $3) / $5 FROM usage \
             WHERE tenant = $1 AND env = $2 AND minute BETWEEN $3 AND $4 GROUP BY 6"
        ));
        let rows =
            rows.bind(scope.tenant().as_str()).bind(scope.env().as_str()).bind(first).bind(last).bind(step);
        let rows = rows.try_map(|row: AnyRow| Ok((row.try_get::<i64, _>(5)?, sums(&row)?)));
        let known = BTreeMap::from_iter(rows.fetch_all(&database.readers).await.map_err(failed)?);
        let point = |index: i64| Point {
            time_ms: (first + index * step) * MINUTE_MS,
            sums: known.get(&index).copied().unwrap_or_default(),
        };
        Ok(Series { step_ms: step * MINUTE_MS, points: (0..steps).map(point).collect() })
    }

    /// The hundred scopes that made the most calls in the last `minutes`.
    async fn busiest_scopes(&self, minutes: u32) -> Result<Vec<ScopeUsage>> {
        // A ranking reads every scope's sums. Running one at a time, even if callers give up, leaves connections for
        // other work.
        let turn = self.0.ranking.clone().lock_owned().await;
        let store = self.clone();
        let ranking = tokio::spawn(async move {
            let _turn = turn;
            store.unless_down(store.rank_scopes(minutes)).await
        });
        ranking.await.map_err(|error| outage("is closing", &error))?
    }
}

/// Adds entries to the sums. A nested call counts as part of its parent. Rows are written in one order, so that nodes
/// cannot deadlock.
pub(crate) async fn add(
    database: &Database,
    connection: &mut Connection,
    entries: &[AuditEntry],
) -> Result<()> {
    let mut minutes = BTreeMap::<_, Sums>::new();
    for entry in entries.iter().filter(|entry| !entry.nested && entry.change.is_none()) {
        let sums = minutes.entry((&entry.tenant, &entry.env, entry.time_ms / MINUTE_MS)).or_default();
        sums.calls += 1;
        sums.errors += i64::from(entry.outcome != "ok");
        sums.fuel = sums.fuel.saturating_add_unsigned(entry.fuel);
        sums.duration_us = sums.duration_us.saturating_add_unsigned(entry.duration_us);
        sums.max_duration_us = sums.max_duration_us.max(entry.duration_us as i64);
    }
    let rows = minutes.into_iter().map(|((tenant, env, minute), it)| {
        json!([tenant, env, minute, it.calls, it.errors, it.fuel, it.duration_us, it.max_duration_us])
    });
    let add = database.query(
        "INSERT INTO usage SELECT value ->> 0, value ->> 1, CAST(value ->> 2 AS BIGINT), \
           CAST(value ->> 3 AS BIGINT), CAST(value ->> 4 AS BIGINT), CAST(value ->> 5 AS BIGINT), \
           CAST(value ->> 6 AS BIGINT), CAST(value ->> 7 AS BIGINT) FROM {each $1} WHERE true \
         ON CONFLICT (tenant, env, minute) DO UPDATE SET calls = usage.calls + excluded.calls, \
           errors = usage.errors + excluded.errors, fuel = usage.fuel + excluded.fuel, \
           duration_us = usage.duration_us + excluded.duration_us, \
           max_duration_us = CASE WHEN usage.max_duration_us < excluded.max_duration_us \
             THEN excluded.max_duration_us ELSE usage.max_duration_us END",
    );
    add.bind(Value::from_iter(rows).to_string()).execute(connection).await.map(drop).map_err(failed)
}

/// The first and last minute of a span that ends now. The plots and the ranking share this, so that their totals agree.
fn minute_range(minutes: u32) -> (i64, i64) {
    let last = this_minute();
    (last - i64::from(minutes) + 1, last)
}

fn this_minute() -> i64 {
    milliseconds(SystemTime::now()) / MINUTE_MS
}

fn sums(row: &AnyRow) -> sqlx::Result<Sums> {
    let [calls, errors, fuel, duration_us, max_duration_us] =
        [0, 1, 2, 3, 4].map(|column| row.try_get(column));
    Ok(Sums {
        calls: calls?,
        errors: errors?,
        fuel: fuel?,
        duration_us: duration_us?,
        max_duration_us: max_duration_us?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_plots_and_the_ranking_count_the_same_minutes() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::in_folder(folder.path()).unwrap();
        let scope = ScopeId::new("acme", "prod").unwrap();
        let database = store.database().await.unwrap();
        // With a call in every minute, a span has as many calls as minutes, also if a minute ends meanwhile.
        let call_in = |minute: i64| AuditEntry {
            tenant: "acme".to_owned(),
            env: "prod".to_owned(),
            time_ms: minute * MINUTE_MS,
            ..AuditEntry::default()
        };
        let entries =
            Vec::from_iter((this_minute() - i64::from(MAX_MINUTES)..this_minute() + 60).map(call_in));
        add(database, &mut database.writers.acquire().await.unwrap(), &entries).await.unwrap();

        for minutes in [15, 241, 360, 1440, MAX_MINUTES] {
            let points = store.usage(&scope, minutes).await.unwrap().points;
            let plotted: i64 = points.iter().map(|point| point.sums.calls).sum();
            let ranked = store.busiest_scopes(minutes).await.unwrap()[0].sums.calls;
            assert_eq!([plotted, ranked], [i64::from(minutes); 2]);
        }
    }
}
