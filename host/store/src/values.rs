//! The storage behind the `keyvalue` grant. Keys are kept as bytes, so both databases sort them alike.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use sqlx::{FromRow, Row};
use tokio::time::timeout;
use toolcell_catalog::{Bucket, KeyValue, Result};

use crate::Store;
use crate::database::{failed, outage};
use crate::sql::{self, Connection, Query};
use crate::transaction::Transaction;

/// A connection that has gone silent must not keep its tenant's turn.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

/// A write to one key. A value of `None` means that the key is absent.
struct Change {
    bucket: Bucket,
    key: String,
    only_if: Option<Option<Vec<u8>>>,
    new: Option<Vec<u8>>,
    /// The key's value before an attempt whose commit was cut off, and so may or may not have happened.
    before_lost_commit: OnceLock<Option<Vec<u8>>>,
}

#[async_trait]
impl KeyValue for Store {
    async fn get(&self, bucket: &Bucket, key: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT value FROM entries JOIN buckets ON id = bucket \
                   WHERE tenant = $1 AND env = $2 AND plugin = $3 AND key = $4";
        let read = || async {
            let row = bucket_query(bucket, sql)
                .bind(key.as_bytes())
                .fetch_optional(&self.database().await?.readers);
            row.await.and_then(|row| row.map(|row| row.try_get(0)).transpose()).map_err(failed)
        };
        self.with_retries(read).await
    }

    async fn set(&self, bucket: &Bucket, key: &str, value: &[u8]) -> Result<()> {
        self.change(bucket, key, None, Some(value)).await.map(drop)
    }

    async fn swap(&self, bucket: &Bucket, key: &str, old: Option<&[u8]>, new: &[u8]) -> Result<bool> {
        self.change(bucket, key, Some(old), Some(new)).await
    }

    async fn delete(&self, bucket: &Bucket, key: &str) -> Result<()> {
        self.change(bucket, key, None, None).await.map(drop)
    }

    async fn keys(&self, bucket: &Bucket, after: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT key FROM entries JOIN buckets ON id = bucket \
                   WHERE tenant = $1 AND env = $2 AND plugin = $3 AND key > $4 ORDER BY key LIMIT $5";
        let read = || async {
            let query = bucket_query(bucket, sql)
                .bind(after.as_bytes())
                .bind(i64::try_from(limit).unwrap_or(i64::MAX));
            query.fetch_all(&self.database().await?.readers).await.map_err(failed)
        };
        let rows = self.with_retries(read).await?;
        let keys = rows.iter().map(|row| row.try_get::<Vec<u8>, _>(0).map_err(failed));
        keys.map(|key| Ok(String::from_utf8_lossy(&key?).into_owned())).collect()
    }
}

impl Store {
    async fn change(
        &self,
        bucket: &Bucket,
        key: &str,
        only_if: Option<Option<&[u8]>>,
        new: Option<&[u8]>,
    ) -> Result<bool> {
        let owned = |value: Option<&[u8]>| value.map(<[u8]>::to_vec);
        let change = Arc::new(Change {
            bucket: bucket.clone(),
            key: key.to_owned(),
            only_if: only_if.map(owned),
            new: owned(new),
            before_lost_commit: OnceLock::new(),
        });
        self.with_retries(|| self.try_change(change.clone())).await?
    }

    /// Makes one attempt at a write. An outer error may be retried, and an inner one may not.
    async fn try_change(&self, change: Arc<Change>) -> Result<Result<bool>> {
        // A cancelled call gives up the wait. The transaction has a task of its own, so it is never left half open.
        let turn = self.0.write_turns.semaphore(change.bucket.scope.tenant(), 1).acquire_owned().await;
        let connection = self.database().await?.writers.acquire().await.map_err(failed)?;
        let writing = async move {
            let _turn = turn;
            change.apply(connection).await
        };
        tokio::spawn(writing).await.map_err(|error| outage("is closing", &error))?
    }
}

impl Change {
    async fn apply(&self, connection: Connection) -> Result<Result<bool>> {
        let writing = async { self.transact(Transaction::begin_on(connection).await?).await };
        timeout(TRANSACTION_TIMEOUT, writing)
            .await
            .unwrap_or_else(|error| Ok(Err(outage("does not answer", &error))))
    }

    async fn transact(&self, mut transaction: Transaction) -> Result<Result<bool>> {
        let Self { bucket, key, only_if, new, before_lost_commit } = self;
        // Writing the bucket's row first makes its writers take turns.
        let lock = "INSERT INTO buckets (tenant, env, plugin, used) VALUES ($1, $2, $3, 0) \
                    ON CONFLICT (tenant, env, plugin) DO UPDATE SET used = buckets.used RETURNING id, used";
        let row = bucket_query(bucket, lock).fetch_one(&mut *transaction).await.map_err(failed)?;
        let (id, used): (i64, i64) = FromRow::from_row(&row).map_err(failed)?;
        let entry = |sql: &'static str| sql::query(sql).bind(id).bind(key.as_bytes());

        let old = entry("SELECT value FROM entries WHERE bucket = $1 AND key = $2")
            .fetch_optional(&mut *transaction);
        let old: Option<Vec<u8>> =
            old.await.map_err(failed)?.map(|row| row.try_get(0)).transpose().map_err(failed)?;
        if only_if.as_ref().is_some_and(|expected| *expected != old) {
            return transaction.roll_back().await.map(|()| Ok(false));
        }
        if before_lost_commit.get().is_some_and(|before| *before != old) && *new != old {
            // Another write has been acknowledged since, and may have come after this one.
            let error = outage("was cut off during a write", &"another has followed it");
            return transaction.roll_back().await.map(|()| Err(error));
        }
        let cost =
            |value: &Option<Vec<u8>>| value.as_ref().map_or(0, |it| Bucket::cost(key, it.len()) as i64);
        let after = used - cost(&old) + cost(new);
        // A bucket whose quota was lowered can still shrink.
        if after > used && after.unsigned_abs() > bucket.quota {
            return transaction.roll_back().await.map(|()| Err(bucket.full()));
        }
        let write = match new {
            None => entry("DELETE FROM entries WHERE bucket = $1 AND key = $2"),
            Some(new) => entry(
                "INSERT INTO entries VALUES ($1, $2, $3) ON CONFLICT (bucket, key) DO UPDATE SET value = excluded.value",
            )
            .bind(new.as_slice()),
        };
        write.execute(&mut *transaction).await.map_err(failed)?;
        sql::query("UPDATE buckets SET used = $1 WHERE id = $2")
            .bind(after)
            .bind(id)
            .execute(&mut *transaction)
            .await
            .map_err(failed)?;
        match transaction.commit().await {
            // The swap may have happened, and a second attempt would then report that it did not.
            Err(error) if only_if.is_some() => Ok(Err(error)),
            outcome => outcome.map(|()| Ok(true)).inspect_err(|_| _ = before_lost_commit.set(old)),
        }
    }
}

/// A query whose first three parameters name the bucket.
fn bucket_query(bucket: &Bucket, sql: &'static str) -> Query {
    sql::query(sql)
        .bind(bucket.scope.tenant().as_str())
        .bind(bucket.scope.env().as_str())
        .bind(&bucket.plugin)
}
