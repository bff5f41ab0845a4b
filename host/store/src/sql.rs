//! Queries that run on either database.
//!
//! The queries use the arguments and rows of sqlx's `Any` driver, but not its connections. An `Any` connection can only
//! be set up by a URL, and so always sends PostgreSQL the parameter `extra_float_digits`, which PgBouncer refuses.

use futures_util::TryStreamExt;
use sqlx::any::{AnyArguments, AnyQueryResult, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::{
    Any, Decode, Either, Encode, Error, Execute, FromRow, PgPool, Postgres, Result, Row, SqlSafeStr, Sqlite,
    SqlitePool, Type,
};
use sqlx_core::any::AnyConnectionBackend;

pub(crate) enum Pool {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

/// A connection to either database, which goes back to its pool on drop.
pub(crate) enum Connection {
    Postgres(PoolConnection<Postgres>),
    Sqlite(PoolConnection<Sqlite>),
}

/// What a query runs on.
pub(crate) enum Source<'a> {
    Pool(&'a Pool),
    Connection(&'a mut Connection),
}

/// A statement with its arguments, and the function that reads each of its rows.
pub(crate) struct Query<F = fn(AnyRow) -> Result<AnyRow>> {
    statement: sqlx::query::Query<'static, Any, AnyArguments>,
    read: F,
}

pub(crate) fn query(sql: impl SqlSafeStr) -> Query {
    Query { statement: sqlx::query(sql), read: Ok }
}

/// Reads the first column.
pub(crate) fn query_scalar<T: Type<Any> + for<'r> Decode<'r, Any>>(
    sql: impl SqlSafeStr,
) -> Query<fn(AnyRow) -> Result<T>> {
    query(sql).try_map(|row| row.try_get(0))
}

pub(crate) fn query_as<T: for<'r> FromRow<'r, AnyRow>>(
    sql: impl SqlSafeStr,
) -> Query<fn(AnyRow) -> Result<T>> {
    query(sql).rows()
}

impl Query {
    pub fn try_map<F>(self, read: F) -> Query<F> {
        Query { statement: self.statement, read }
    }

    /// Reads each row as a tuple.
    pub fn rows<T: for<'r> FromRow<'r, AnyRow>>(self) -> Query<fn(AnyRow) -> Result<T>> {
        self.try_map(|row| T::from_row(&row))
    }
}

impl<T, F: FnMut(AnyRow) -> Result<T>> Query<F> {
    pub fn bind<'t>(self, value: impl Encode<'t, Any> + Type<Any>) -> Self {
        Self { statement: self.statement.bind(value), ..self }
    }

    pub async fn execute(self, source: impl Into<Source<'_>>) -> Result<AnyQueryResult> {
        Ok(self.run(source.into()).await?.0)
    }

    pub async fn fetch_all(self, source: impl Into<Source<'_>>) -> Result<Vec<T>> {
        Ok(self.run(source.into()).await?.1)
    }

    /// Runs a statement that returns at most one row.
    pub async fn fetch_optional(self, source: impl Into<Source<'_>>) -> Result<Option<T>> {
        Ok(self.fetch_all(source).await?.into_iter().next())
    }

    pub async fn fetch_one(self, source: impl Into<Source<'_>>) -> Result<T> {
        self.fetch_optional(source).await?.ok_or(Error::RowNotFound)
    }

    async fn run(mut self, source: Source<'_>) -> Result<(AnyQueryResult, Vec<T>)> {
        let connection = match source {
            Source::Pool(pool) => &mut pool.acquire().await?,
            Source::Connection(connection) => connection,
        };
        let arguments = self.statement.take_arguments().map_err(Error::Encode)?;
        let mut results = connection.driver().fetch_many(self.statement.sql(), true, arguments);
        let mut done = AnyQueryResult::default();
        let mut rows = Vec::new();
        while let Some(result) = results.try_next().await? {
            match result {
                Either::Left(more) => done.extend([more]),
                Either::Right(row) => rows.push((self.read)(row)?),
            }
        }
        Ok((done, rows))
    }
}

impl Pool {
    pub async fn acquire(&self) -> Result<Connection> {
        match self {
            Self::Postgres(pool) => pool.acquire().await.map(Connection::Postgres),
            Self::Sqlite(pool) => pool.acquire().await.map(Connection::Sqlite),
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Postgres(pool) => pool.close().await,
            Self::Sqlite(pool) => pool.close().await,
        }
    }
}

impl Connection {
    /// Runs a statement that has no arguments, without preparing it.
    pub async fn execute(&mut self, sql: &'static str) -> Result<()> {
        self.driver().fetch_many(sql.into_sql_str(), false, None).try_for_each(async |_| Ok(())).await
    }

    pub fn close_on_drop(&mut self) {
        match self {
            Self::Postgres(connection) => connection.close_on_drop(),
            Self::Sqlite(connection) => connection.close_on_drop(),
        }
    }

    fn driver(&mut self) -> &mut dyn AnyConnectionBackend {
        match self {
            Self::Postgres(connection) => &mut **connection,
            Self::Sqlite(connection) => &mut **connection,
        }
    }
}

impl<'a> From<&'a Pool> for Source<'a> {
    fn from(pool: &'a Pool) -> Self {
        Self::Pool(pool)
    }
}

impl<'a> From<&'a mut Connection> for Source<'a> {
    fn from(connection: &'a mut Connection) -> Self {
        Self::Connection(connection)
    }
}
