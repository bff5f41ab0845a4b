//! The files that were uploaded to data sources. A file is deleted with its data source.

use std::ops::Range;

use easy_ext::ext;
use sqlx::Row;
use sqlx::any::AnyRow;
use toolcell_catalog::{Result, ScopeId};

use crate::Store;
use crate::database::failed;
use crate::sql::{self, Query};
use crate::transaction::Transaction;

/// The largest position in a value that both databases can address.
const MAX_POSITION: u64 = 1 << 29;

/// What is stored about a file, beside its content.
pub struct UploadRow {
    /// The name, which is unique in the data source.
    pub name: String,
    /// The content's length in bytes.
    pub size: u64,
    /// The media type.
    pub content_type: String,
    /// The content's encoding. It is empty unless the file is text.
    pub charset: String,
    /// The content's hash, in hexadecimal.
    pub sha256: String,
    /// When the file was uploaded, in milliseconds since 1970.
    pub updated_ms: i64,
}

/// What a tenant's files take of its quotas.
#[derive(Clone, Copy)]
pub struct UploadUsage {
    /// The number of the tenant's files.
    pub tenant_files: u64,
    /// The bytes of the tenant's files.
    pub tenant_bytes: u64,
    /// The bytes of the files of one data source.
    pub source_bytes: u64,
}

/// What became of an upload.
pub enum UploadOutcome {
    /// The file is new.
    Created,
    /// The file replaced one of the same name.
    Replaced,
    /// The scope has no such data source.
    NoSource,
    /// The file does not fit a quota, for this reason.
    Refused(String),
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(UploadsExt)]
pub impl Store {
    /// Stores a file, unless `check` refuses the usage that would result. A replacement that is no larger always fits.
    async fn put_upload(
        &self,
        scope: &ScopeId,
        source: &str,
        file: &UploadRow,
        content: Vec<u8>,
        check: impl FnOnce(UploadUsage) -> Result<(), String>,
    ) -> Result<UploadOutcome> {
        // A tenant's uploads wait here, and not on connections that other tenants need.
        let _turn = self.0.write_turns.semaphore(scope.tenant(), 1).acquire_owned().await;
        let mut transaction = Transaction::begin(&self.database().await?.writers).await?;
        let lock =
            sql::query("INSERT INTO upload_locks VALUES ($1) ON CONFLICT (tenant) DO UPDATE SET tenant = $1");
        lock.bind(scope.tenant().as_str()).execute(&mut *transaction).await.map_err(failed)?;
        let old = "SELECT size FROM uploads WHERE tenant = $1 AND env = $2 AND source = $3 AND name = $4";
        let old = of_source(old, scope, source).bind(file.name.as_bytes()).try_map(|row| number(&row, 0));
        let old = old.fetch_optional(&mut *transaction).await.map_err(failed)?;
        if old.is_none_or(|old| file.size > old) {
            let used = usage(scope, source).fetch_one(&mut *transaction).await.map_err(failed)?;
            let growth = file.size - old.unwrap_or(0);
            let wanted = UploadUsage {
                tenant_files: used.tenant_files + u64::from(old.is_none()),
                tenant_bytes: used.tenant_bytes + growth,
                source_bytes: used.source_bytes + growth,
            };
            if let Err(why) = check(wanted) {
                return transaction.roll_back().await.map(|()| UploadOutcome::Refused(why));
            }
        }
        let put = "INSERT INTO uploads (tenant, env, source, name, size, content_type, charset, sha256, updated_ms, content) \
                   SELECT tenant, env, id, $4, $5, $6, $7, $8, $9, $10 FROM records WHERE tenant = $1 AND env = $2 AND id = $3 \
                   ON CONFLICT (source, name) DO UPDATE SET \
                   size = $5, content_type = $6, charset = $7, sha256 = $8, updated_ms = $9, content = $10";
        let put = of_source(put, scope, source).bind(file.name.as_bytes()).bind(file.size as i64);
        let put = put.bind(&file.content_type).bind(&file.charset).bind(&file.sha256).bind(file.updated_ms);
        let is_stored = match put.bind(content).execute(&mut *transaction).await {
            Ok(done) => done.rows_affected() == 1,
            Err(sqlx::Error::Database(error)) if error.is_foreign_key_violation() => false,
            Err(error) => return Err(failed(error)),
        };
        if !is_stored {
            return transaction.roll_back().await.map(|()| UploadOutcome::NoSource);
        }
        transaction.commit().await?;
        Ok(if old.is_some() { UploadOutcome::Replaced } else { UploadOutcome::Created })
    }

    /// Returns a file, with the bytes that it has in `range`.
    async fn upload(
        &self,
        scope: &ScopeId,
        source: &str,
        name: &str,
        range: Range<u64>,
    ) -> Result<Option<(UploadRow, Vec<u8>)>> {
        const SELECT: &str = "SELECT name, size, content_type, charset, sha256, updated_ms, \
                              CASE WHEN $6 > 0 THEN substr(content, CAST($5 AS INTEGER), CAST($6 AS INTEGER)) END \
                              FROM uploads WHERE tenant = $1 AND env = $2 AND source = $3 AND name = $4";
        let [start, end] = [range.start, range.end].map(|it| it.min(MAX_POSITION) as i64);
        let read = || async {
            let select =
                of_source(SELECT, scope, source).bind(name.as_bytes()).bind(start + 1).bind(end - start);
            let select = select.try_map(|row| {
                Ok((upload_row(&row)?, row.try_get::<Option<Vec<u8>>, _>(6)?.unwrap_or_default()))
            });
            select.fetch_optional(&self.database().await?.readers).await.map_err(failed)
        };
        self.with_retries(read).await
    }

    /// The files whose names start with `prefix` and sort after `after`, in that order.
    async fn uploads(
        &self,
        scope: &ScopeId,
        source: &str,
        prefix: &str,
        after: &str,
        limit: u16,
    ) -> Result<Vec<UploadRow>> {
        const SELECT: &str = "SELECT name, size, content_type, charset, sha256, updated_ms FROM uploads \
                              WHERE tenant = $1 AND env = $2 AND source = $3 AND name > $4 AND name >= $5 AND name < $6 \
                              ORDER BY name LIMIT $7";
        let read = || async {
            // No text has the byte 0xff.
            let end = [prefix.as_bytes(), &[0xff]].concat();
            let select =
                of_source(SELECT, scope, source).bind(after.as_bytes()).bind(prefix.as_bytes()).bind(end);
            let select = select.bind(i64::from(limit)).try_map(|row| upload_row(&row));
            select.fetch_all(&self.database().await?.readers).await.map_err(failed)
        };
        self.with_retries(read).await
    }

    /// What the files of a tenant, and those of one of its data sources, take now.
    async fn upload_usage(&self, scope: &ScopeId, source: &str) -> Result<UploadUsage> {
        usage(scope, source).fetch_one(&self.database().await?.readers).await.map_err(failed)
    }

    /// Deletes a file. Returns false if there is none.
    async fn delete_upload(&self, scope: &ScopeId, source: &str, name: &str) -> Result<bool> {
        let delete = "DELETE FROM uploads WHERE tenant = $1 AND env = $2 AND source = $3 AND name = $4";
        let delete = of_source(delete, scope, source).bind(name.as_bytes());
        Ok(delete.execute(&self.database().await?.writers).await.map_err(failed)?.rows_affected() == 1)
    }
}

/// A query whose first three parameters are the tenant, the environment and the data source.
fn of_source(sql: &'static str, scope: &ScopeId, source: &str) -> Query {
    sql::query(sql).bind(scope.tenant().as_str()).bind(scope.env().as_str()).bind(source)
}

fn usage(scope: &ScopeId, source: &str) -> Query<fn(AnyRow) -> sqlx::Result<UploadUsage>> {
    const SELECT: &str = "SELECT COUNT(*), CAST(COALESCE(SUM(size), 0) AS BIGINT), \
                          CAST(COALESCE(SUM(CASE WHEN env = $2 AND source = $3 THEN size END), 0) AS BIGINT) \
                          FROM uploads WHERE tenant = $1";
    of_source(SELECT, scope, source).try_map(|row| {
        Ok(UploadUsage {
            tenant_files: number(&row, 0)?,
            tenant_bytes: number(&row, 1)?,
            source_bytes: number(&row, 2)?,
        })
    })
}

fn upload_row(row: &AnyRow) -> sqlx::Result<UploadRow> {
    Ok(UploadRow {
        name: String::from_utf8_lossy(&row.try_get::<Vec<u8>, _>(0)?).into_owned(),
        size: number(row, 1)?,
        content_type: row.try_get(2)?,
        charset: row.try_get(3)?,
        sha256: row.try_get(4)?,
        updated_ms: row.try_get(5)?,
    })
}

fn number(row: &AnyRow, column: usize) -> sqlx::Result<u64> {
    row.try_get(column).map(i64::unsigned_abs)
}
